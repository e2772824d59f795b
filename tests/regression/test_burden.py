import mpmath
import numpy as np
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose, assert_array_equal

from gpuamelia.model.p_values import SMALLEST_P
from gpuamelia.regression import batching, logistic
from gpuamelia.regression.burden import fit_burden
from gpuamelia.regression.null import fit_null
from tests.regression.studies import (
    dense_design,
    from_r,
    literal_firth,
    literal_firth_profile,
    make_trait,
    packed,
    random_burden,
    random_trait,
    trait_from_r,
)

designs = pytest.mark.parametrize(("covariates", "strata"), [(0, 1), (0, 3), (3, 1), (3, 3)])


def fit(trait, burdens):
    return fit_burden(fit_null(trait), *packed(burdens))


def table(fits):
    return np.column_stack([fits.beta, fits.se, fits.statistic, fits.p])


def carried_by(trait, cases, controls):
    w = np.zeros(len(trait.values))
    w[np.flatnonzero(trait.values == 1)[:cases]] = w[np.flatnonzero(trait.values == 0)[:controls]] = 1
    return w


@designs
def test_maximum_likelihood_equals_statsmodels(covariates, strata):
    rng = np.random.default_rng(1)
    trait = random_trait(rng, 1500, covariates, strata, share=0.3)
    burdens = [random_burden(rng, trait, *shape) for shape in [(100, 0), (150, 1.5), (400, -1.5), (1500, 0)]]
    fits, design = fit(trait, burdens), dense_design(trait)
    assert fits.method == ["ml"] * 4
    without = sm.Logit(trait.values, design).fit(disp=False)
    for w, found in zip(burdens, table(fits), strict=True):
        full = sm.Logit(trait.values, np.column_stack([design, w])).fit(disp=False)
        chi_square = 2 * (full.llf - without.llf)
        p = float(mpmath.erfc(mpmath.sqrt(chi_square / 2)))
        assert_allclose(found, [full.params[-1], full.bse[-1], chi_square, p], rtol=2e-6)


@designs
def test_least_squares_equals_statsmodels(covariates, strata):
    rng = np.random.default_rng(2)
    trait = random_trait(rng, 300, covariates, strata, binary=False)
    burdens = [random_burden(rng, trait, *shape) for shape in [(1, 0), (30, 0), (60, 1), (300, 0)]]
    fits = fit(trait, burdens)
    assert fits.method == ["ols"] * 4
    for w, found in zip(burdens, table(fits), strict=True):
        full = sm.OLS(trait.values, np.column_stack([dense_design(trait), w])).fit()
        assert_allclose(found, [full.params[-1], full.bse[-1], full.tvalues[-1] ** 2, full.pvalues[-1]], rtol=1e-9)
    full_limits = full.conf_int()[-1]
    assert_allclose([fits.low[-1], fits.high[-1]], full_limits, rtol=1e-9)


@pytest.mark.parametrize("model", ["none", "strata", "covariates", "both"])
def test_firth_equals_logistf(model):
    people, expected = from_r("people"), from_r("logistf").query("model == @model")
    fits = fit(trait_from_r(people, model), people.filter(like="w.").to_numpy().T)
    assert fits.method == ["firth"] * 8
    assert_allclose(fits.beta, expected["beta"], rtol=1e-5, atol=1e-7)  # one beta is exactly 0
    assert_allclose(fits.statistic, expected["statistic"], rtol=1e-5, atol=1e-10)


@designs
@pytest.mark.parametrize("share", [0.5, 0.04])
def test_firth_equals_a_general_optimiser(covariates, strata, share):
    rng = np.random.default_rng(3)
    trait = random_trait(rng, 500, covariates, strata, share)
    burdens = [carried_by(trait, 1, 0), random_burden(rng, trait, 5), random_burden(rng, trait, 25, 3)]
    for w, found in zip(burdens, table(fit(trait, burdens)), strict=True):
        expected = literal_firth(trait.values, np.column_stack([dense_design(trait), w]))
        assert_allclose(found[:3], expected, rtol=2e-5, atol=1e-6)


@designs
@pytest.mark.parametrize(("people", "share"), [(300, 0.06), (3000, 0.4)])
def test_firths_limits_are_those_of_the_profile_likelihood(covariates, strata, people, share):
    rng = np.random.default_rng(11)
    trait = random_trait(rng, people, covariates, strata, share)
    burdens = [carried_by(trait, 1, 0), carried_by(trait, 0, 9), random_burden(rng, trait, 18, 2)]
    fits = fit(trait, burdens)
    for w, beta, low, high in zip(burdens, fits.beta, fits.low, fits.high, strict=True):
        design = np.column_stack([dense_design(trait), w])
        top, *ends = (literal_firth_profile(trait.values, design, slope) for slope in (beta, low, high))
        assert low < beta < high
        assert_allclose(2 * (top - np.array(ends)), 3.841459, rtol=2e-3)


@pytest.mark.parametrize(("cases", "controls"), [(1, 0), (0, 7), (19, 300)])
def test_firth_adds_a_half_to_each_cell_of_a_two_by_two_table(cases, controls):
    trait = make_trait(np.arange(1000) < 50)
    odds_ratio = (cases + 0.5) * (950 - controls + 0.5) / (controls + 0.5) / (50 - cases + 0.5)
    assert_allclose(fit(trait, [carried_by(trait, cases, controls)]).beta, np.log(odds_ratio), rtol=1e-7)


@designs
def test_firth_is_for_few_carriers_and_for_separation(covariates, strata):
    rng = np.random.default_rng(4)
    trait = random_trait(rng, 400, covariates, strata)
    counts = [(20, 20), (19, 100), (100, 19), (400, 30), (30, 400)]
    threshold = carried_by(trait, 40, 0) + carried_by(trait, 400, 40) * rng.uniform(0.5, 0.6, 400) + trait.values
    fits = fit(trait, [*(carried_by(trait, *pair) for pair in counts), threshold])
    assert fits.method == ["ml"] + ["firth"] * 5
    assert np.isfinite(table(fits)).all()


@pytest.mark.parametrize("strata", [1, 3])
def test_the_quadratic_stands_only_where_it_is_right(monkeypatch, strata):
    rng = np.random.default_rng(5)
    trait = random_trait(rng, 20_000, 3, strata, share=0.2)
    burdens = [random_burden(rng, trait, size, effect) for size in (1, 5, 30, 130, 600) for effect in (0, 0, 1, 3)]
    quick = fit(trait, burdens)
    monkeypatch.setattr(logistic, "QUADRATIC_ERROR", 0)
    exact = fit(trait, burdens)
    assert 5 < np.sum(quick.se != exact.se) < 20
    assert_allclose(quick.beta / exact.se, exact.beta / exact.se, atol=3e-5)
    assert_allclose([quick.se, quick.p], [exact.se, exact.p], rtol=1e-4)


@designs
def test_strata_of_one_group_change_nothing(covariates, strata):
    rng = np.random.default_rng(6)
    trait = random_trait(rng, 900, covariates, strata + 2)
    trait.values[trait.strata == 0], trait.values[trait.strata == 2] = 1, 0
    mixed = ~np.isin(trait.strata, [0, 2])
    burdens = np.array([random_burden(rng, trait, size) for size in (12, 60, 400)] + [~mixed * rng.random(900)])
    fits = fit(trait, burdens)
    alone = fit(make_trait(trait.values[mixed], trait.covariates[mixed], trait.strata[mixed]), burdens[:, mixed])
    assert fits.method == alone.method
    assert_allclose(table(fits), table(alone), rtol=1e-6)
    assert_array_equal(np.isnan(fits.p), [False, False, False, True])


@pytest.mark.parametrize("binary", [True, False])
def test_a_predictor_that_adds_nothing_has_no_result(binary):
    rng = np.random.default_rng(7)
    trait = random_trait(rng, 200, 2, 2, binary=binary)
    useless = [np.zeros(200), np.full(200, 0.1), trait.strata / 3, trait.covariates @ [1, 2] + 20, np.zeros(200)]
    found = table(fit(trait, [*useless[:2], random_burden(rng, trait, 9), *useless[2:]]))
    assert np.isfinite(found[2]).all()
    assert np.isnan(np.delete(found, 2, axis=0)).all()
    assert fit(trait, np.empty((0, 200))).method == []


def test_a_null_of_cases_alone_gives_no_results():
    null = fit_null(make_trait(np.ones(20), np.arange(20)[:, None]), drop_redundant=True)
    assert np.isnan(table(fit_burden(null, *packed([np.arange(20.0)])))).all()


@designs
@pytest.mark.parametrize("binary", [True, False])
def test_a_gene_is_fitted_alike_in_any_company(monkeypatch, covariates, strata, binary):
    rng = np.random.default_rng(8)
    trait = random_trait(rng, 600, covariates, strata, binary=binary)
    null, burdens = fit_null(trait), np.array([random_burden(rng, trait, n) for n in rng.integers(0, 120, 20)])
    together = table(fit_burden(null, *packed(burdens)))
    assert_array_equal(np.vstack([table(fit_burden(null, *packed([w]))) for w in burdens]), together)
    monkeypatch.setattr(batching, "BATCH", 200)
    assert_array_equal(table(fit_burden(null, *packed(burdens[::-1])))[::-1], together)


@pytest.mark.parametrize("scale", [1e-9, 1e6])
def test_the_predictors_units_change_only_beta(scale):
    rng = np.random.default_rng(9)
    trait = random_trait(rng, 500, 2)
    burdens = np.array([random_burden(rng, trait, size, 1) for size in (3, 150)])
    assert_allclose(table(fit(trait, burdens * scale)) * [scale, scale, 1, 1], table(fit(trait, burdens)), rtol=1e-7)


def test_p_is_right_in_the_far_tail_and_never_zero():
    trait = make_trait(np.arange(20_000) < 10_000)
    fits = fit(trait, [carried_by(trait, 1050, 20), carried_by(trait, 9000, 20)])
    cells = np.array([[1050, 20], [8950, 9980]])
    g_test = 2 * np.sum(cells * np.log(cells / cells.mean(axis=1, keepdims=True)))
    assert 1e-300 < fits.p[0] < 1e-285
    assert_allclose(fits.p[0], float(mpmath.erfc(mpmath.sqrt(g_test / 2))), rtol=1e-8)
    assert fits.p[1] == SMALLEST_P
    level = make_trait(np.arange(100) < 5, binary=False)
    assert fit(level, [level.values]).p[0] == SMALLEST_P


@pytest.mark.parametrize("seed", range(20))
def test_awkward_little_studies_always_get_a_fit(seed):
    rng = np.random.default_rng(seed)
    trait = random_trait(rng, 40, seed % 3, 1 + seed % 2)
    trait.covariates[:] **= 3
    burdens = [random_burden(rng, trait, size, effect) for size in (1, 2, 4, 15, 40) for effect in (0, 20)]
    fits = fit(trait, [*burdens, trait.values, np.exp(3 * rng.normal(size=40))])
    assert np.isfinite(table(fits)).all()
    assert ((fits.p > 0) & (fits.p <= 1)).all()
    assert ((fits.low < fits.beta) & (fits.beta < fits.high)).all()


def test_least_squares_on_matched_pairs_is_that_on_their_differences():
    rng, pair = np.random.default_rng(10), np.arange(200) // 2
    level = make_trait(rng.normal(size=200), strata=pair, binary=False)
    w = random_burden(rng, level, 50)
    on_differences = sm.OLS(np.diff(level.values)[::2], np.diff(w)[::2]).fit()
    assert_allclose(fit(level, [w]).p, on_differences.pvalues, rtol=1e-9)
