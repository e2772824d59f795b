import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import linprog
from scipy.special import expit

from gpuamelia.errors import InputError
from gpuamelia.regression.null import fit_null
from tests.regression.studies import dense_design, make_trait, random_trait


def with_column(trait, column):
    return make_trait(trait.values, np.column_stack([trait.covariates, column]), trait.strata, trait.binary)


@pytest.mark.parametrize("binary", [True, False])
@pytest.mark.parametrize(("covariates", "strata"), [(0, 1), (0, 4), (3, 1), (3, 4)])
def test_equals_statsmodels_on_the_raw_design(binary, covariates, strata):
    trait = random_trait(np.random.default_rng(1), 300, covariates, strata, binary=binary)
    null, design = fit_null(trait), dense_design(trait)
    family = sm.families.Binomial() if binary else sm.families.Gaussian()
    expected = sm.GLM(trait.values, design, family).fit(tol=1e-13)
    assert_allclose(null.fitted, expected.mu, atol=1e-10)
    assert_allclose(null.variance, expected.scale * family.variance(expected.mu), rtol=1e-9)
    assert np.linalg.matrix_rank(np.hstack([design, null.basis])) == design.shape[1]
    assert_allclose(null.basis.T * null.variance @ null.basis, np.eye(covariates), atol=1e-12)
    assert_allclose(null.basis.T * null.variance @ design[:, :strata], 0, atol=1e-11)


@pytest.mark.parametrize("binary", [True, False])
def test_the_covariates_units_change_nothing(binary):
    trait = random_trait(np.random.default_rng(2), 300, 4, binary=binary)
    rescaled = replace(trait, covariates=trait.covariates * [10, 1e-4, 1e-200, 1e5] + [1960, 0, 0, 2e9])
    assert_allclose(fit_null(rescaled).fitted, fit_null(trait).fitted, atol=1e-9)


@pytest.mark.parametrize("covariates", [0, 2])
def test_strata_of_one_group_are_fitted_exactly_and_disturb_nobody(covariates):
    trait = random_trait(np.random.default_rng(3), 400, covariates, 4)
    trait.values[trait.strata == 0], trait.values[trait.strata == 2] = 1, 0
    mixed = trait.strata % 2 == 1
    null = fit_null(with_column(trait, ~mixed * np.arange(400)))
    assert_array_equal(null.residual[~mixed], 0)
    assert_array_equal(null.variance[~mixed], 0)
    alone = fit_null(make_trait(trait.values[mixed], trait.covariates[mixed], trait.strata[mixed]))
    assert_allclose(null.fitted[mixed], alone.fitted, atol=1e-10)


@pytest.mark.parametrize("binary", [True, False])
@pytest.mark.parametrize(("slopes", "message"), [([0, 0], "x2 has one value"), ([2, -0.1], "x2 is a combination")])
def test_a_redundant_covariate_is_named_or_dropped(binary, slopes, message):
    trait = random_trait(np.random.default_rng(4), 200, 2, binary=binary)
    padded = with_column(trait, trait.covariates @ slopes + 0.1)
    with pytest.raises(InputError, match=message):
        fit_null(padded)
    assert_allclose(fit_null(padded, drop_redundant=True).fitted, fit_null(trait).fitted, atol=1e-10)


@pytest.mark.parametrize("binary", [True, False])
def test_a_covariate_that_the_strata_explain_is_harmless(binary):
    trait = random_trait(np.random.default_rng(5), 200, 2, 3, binary=binary)
    null, plain = fit_null(with_column(trait, trait.strata / 7)), fit_null(trait)
    assert_allclose([null.fitted, null.variance], [plain.fitted, plain.variance], atol=1e-10)


@pytest.mark.parametrize("kind", ["the trait", "a threshold", "a batch of cases", "the other batch"])
def test_a_separating_covariate_is_named(kind):
    rng = np.random.default_rng(6)
    trait = random_trait(rng, 500, 2)
    batch = (trait.values == 1) & (np.arange(500) < 40)
    column = {
        "the trait": trait.values,
        "a threshold": trait.values + rng.random(500),
        "a batch of cases": batch,
        "the other batch": ~batch,
    }[kind]
    with pytest.raises(InputError, match=r"covariate x2 separates.*--strata"):
        fit_null(with_column(with_column(trait, column), rng.normal(size=500)))


@pytest.mark.parametrize("stratum_size", [1000, 4])
def test_a_few_people_whom_covariates_predict_perfectly_are_fitted_exactly(stratum_size):
    trait = random_trait(np.random.default_rng(10), 1000, 2, 1000 // stratum_size)
    mixed = np.isin(trait.strata, trait.strata[trait.values == 0]) & np.isin(
        trait.strata, trait.strata[trait.values == 1]
    )
    dose, batch = np.zeros((2, 1000))
    dose[np.flatnonzero(mixed & (trait.values == 1))[:4]] = 1, 1, 2, 1
    batch[np.flatnonzero(mixed & (trait.values == 0))[0]] = 1
    null = fit_null(with_column(with_column(trait, dose), batch))
    rest = dose + batch == 0
    without = fit_null(make_trait(trait.values[rest], trait.covariates[rest], trait.strata[rest]))
    assert null.separated >= 5
    assert_array_equal(null.residual[~rest], 0)
    assert_allclose(null.residual[rest], without.residual, atol=1e-7)


def test_covariates_that_separate_only_together_are_named():
    x = np.random.default_rng(7).normal(size=(200, 3))
    with pytest.raises(InputError, match="x1, with those before it, separates"):
        fit_null(make_trait(x[:, 0] > x[:, 1], x))


def test_a_batch_of_nearly_all_cases_in_a_study_of_few_is_fitted():
    batch = np.arange(5000) < 50
    null = fit_null(make_trait((np.arange(5000) > 0) & (np.arange(5000) < 100), batch[:, None]))
    assert_allclose(null.fitted, np.where(batch, 49 / 50, 50 / 4950), rtol=1e-9)


def test_an_outlier_is_not_taken_for_separation():
    trait = random_trait(np.random.default_rng(8), 300, 1)
    trait.covariates[np.argmax(trait.values)] = 9999
    null = fit_null(trait)
    assert (null.variance > 0).all()
    assert_allclose(null.residual @ dense_design(trait), 0, atol=1e-8)


@pytest.mark.parametrize("seed", range(30))
def test_separation_is_refused_just_when_linear_programming_finds_it(seed):
    rng = np.random.default_rng(seed)
    x = np.column_stack([rng.normal(size=(40, 2)), np.arange(40) < 4])
    trait = make_trait(rng.random(40) < expit(x @ rng.normal(size=3) * 2), x)
    signed = dense_design(trait) * (2 * trait.values - 1)[:, None]
    if linprog(-signed.sum(axis=0), -signed, np.zeros(40), bounds=(-1, 1)).fun < -1e-7:
        with pytest.raises(InputError, match="separates"):
            fit_null(trait)
    else:
        assert_allclose(fit_null(trait).residual @ dense_design(trait), 0, atol=1e-9)


def test_a_trait_with_nothing_left_to_test_is_refused():
    trait = random_trait(np.random.default_rng(9), 50, 2, binary=False)
    halves = np.arange(50) % 2
    for refused, message in [
        (with_column(trait, 3 * trait.values + 1), "x2 completes an exact fit"),
        (make_trait(np.full(50, 0.1), binary=False), "has one value"),
        (make_trait(halves / 3, strata=halves, binary=False), "one value in each stratum"),
        (make_trait(trait.values[:4], trait.covariates[:4], binary=False), "4 people are too few"),
        (make_trait(halves, strata=halves), "no stratum has both"),
    ]:
        with pytest.raises(InputError, match=message):
            fit_null(refused)


def test_strata_need_no_columns():
    null = fit_null(make_trait(np.arange(200_000) % 2, strata=np.arange(200_000) // 2))
    assert null.basis.size == 0
    assert_array_equal(null.fitted, 0.5)


def test_workers_need_no_heavy_library():
    program = (
        "import sys, gpuamelia.regression.burden, gpuamelia.regression.skat\n"
        "print(*{'pandas', 'statsmodels', 'scipy.stats'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True).strip() == ""
