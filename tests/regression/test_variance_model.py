import numpy as np
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from scipy import sparse

from gpuamelia.regression.burden import fit_burden
from gpuamelia.regression.null import fit_null
from tests.regression.studies import dense_design, make_trait, packed, random_burden

NOISE = {
    "normal": lambda rng, people: rng.normal(size=people),
    "skewed": lambda rng, people: np.exp(rng.normal(size=people) / 2) - np.exp(1 / 8),
    "outliers": lambda rng, people: rng.normal(size=people) * np.where(np.arange(people) < 3, 30, 1),
}


def two_ancestries(rng, given_as, noise="normal", people=4000):
    ancestry = (np.arange(people) % 10 < 3).astype(int)
    values = ancestry + NOISE[noise](rng, people) * np.where(ancestry, 1.5, 1)
    covariates = rng.normal(size=(people, 3))
    if given_as != "strata":
        covariates[:, 0] = ancestry + (given_as == "components") * 0.05 * rng.normal(size=people)
    return make_trait(values, covariates, ancestry * (given_as == "strata"), binary=False), ancestry == 1


@pytest.mark.parametrize("noise", NOISE)
@pytest.mark.parametrize("given_as", ["strata", "indicator", "components"])
def test_an_ancestrys_larger_variance_is_found(given_as, noise):
    trait, wider = two_ancestries(np.random.default_rng(1), given_as, noise, people=10_000)
    null = fit_null(trait)
    assert ("strata" if given_as == "strata" else "covariates") in null.variance_note
    assert_allclose(np.sqrt(null.weight[~wider].mean() / null.weight[wider].mean()), 1.5, rtol=0.07)


@pytest.mark.parametrize("given_as", ["strata", "components"])
def test_genes_of_the_wider_ancestry_keep_their_level(given_as):
    rng = np.random.default_rng(2)
    trait, wider = two_ancestries(rng, given_as)
    genes = sparse.csr_array((rng.random((4000, 4000), np.float32) < 0.02) & wider)
    p = fit_burden(fit_null(trait), genes.indptr, genes.indices, genes.data).p
    assert 0.04 < np.mean(p < 0.05) < 0.06


def test_the_fit_is_weighted_least_squares():
    rng = np.random.default_rng(3)
    trait, _ = two_ancestries(rng, "strata")
    null = fit_null(trait)
    design = dense_design(trait)
    without = sm.WLS(trait.values, design, null.weight).fit()
    assert_allclose(null.residual, without.resid * null.weight, atol=1e-10)
    assert_allclose(null.variance, without.scale * null.weight)
    w = random_burden(rng, trait, 40, 0.5)
    full = sm.WLS(trait.values, np.column_stack([design, w]), null.weight).fit()
    fits = fit_burden(null, *packed([w]))
    expected = [full.params[-1], full.bse[-1], full.pvalues[-1], *full.conf_int()[-1]]
    assert_allclose(np.ravel([fits.beta, fits.se, fits.p, fits.low, fits.high]), expected, rtol=1e-8)


@pytest.mark.parametrize("noise", NOISE)
@pytest.mark.parametrize("strata", [1, 25, 300])
def test_a_trait_of_one_variance_is_nearly_always_left_unweighted(noise, strata):
    rng = np.random.default_rng(4)
    labels = np.arange(600) % strata
    traits = (make_trait(NOISE[noise](rng, 600), rng.normal(size=(600, 4)), labels, binary=False) for _ in range(100))
    assert sum(np.ptp(fit_null(trait).weight) > 0 for trait in traits) <= 3


def test_many_small_strata_are_not_overfitted():
    rng = np.random.default_rng(5)
    strata = np.arange(10_000) // 25
    log_variance = 0.25 * rng.normal(size=400)[strata]
    null = fit_null(make_trait(rng.normal(size=10_000) * np.exp(log_variance / 2), strata=strata, binary=False))
    # Each stratum's own variance would be off by 0.29, and one variance for all by 0.25.
    assert np.std(np.log(null.weight) + log_variance) < 0.21


def test_a_stratum_of_one_value_gets_a_bounded_weight():
    strata = np.arange(300) // 100
    null = fit_null(make_trait(np.random.default_rng(6).normal(size=300) * (strata > 0), strata=strata, binary=False))
    assert null.weight.max() <= 16.001 * np.median(null.weight)
