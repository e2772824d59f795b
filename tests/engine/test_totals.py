"""With covariates, the shared permutations keep the covariates' totals."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.special import expit

from gpuamelia.engine.cuda_samplers import CudaSampler, totals_kernel
from gpuamelia.engine.draws import unpack
from gpuamelia.engine.permutations import Permutations
from gpuamelia.engine.scheme import PermutationScheme
from gpuamelia.model.people import Trait
from gpuamelia.regression.null import fit_null
from tests.engine.host_gpu import compile_with_nvrtc, host_gpu

BOTH_TRAITS = pytest.mark.parametrize("binary", [True, False], ids=["binary", "quantitative"])


def null_of(rng, covariates, binary, strata=None, intercept=0.0):
    """Return the null model of a trait that the first and last covariates raise."""
    size, columns = covariates.shape
    predictor = intercept + 0.6 * covariates[:, 0] + 0.4 * covariates[:, -1]
    values = (rng.random(size) < expit(predictor)) * 1.0 if binary else predictor + rng.normal(size=size)
    strata = np.zeros(size, int) if strata is None else strata
    return fit_null(Trait("y", binary, np.arange(size), values, covariates, tuple("abcdef"[:columns]), strata))


def labels_of(scheme, count):
    return unpack(Permutations(scheme, seed=1).draw(0, count))


def plain(scheme):
    return replace(scheme, covariates=np.empty((len(scheme), 0)))


def projected_variance(doses, design, variance):
    """G'VG - G'VX (X'VX)^-1 X'VG."""
    shared = design.T @ (variance * doses)
    return doses**2 @ variance - shared @ np.linalg.solve(design.T @ (design * variance[:, None]), shared)


@pytest.mark.parametrize(("binary", "intercept"), [(True, 0), (True, -2.5), (False, 0)])
def test_a_gene_tied_to_a_covariate_has_the_projected_variance(binary, intercept):
    rng = np.random.default_rng(0)
    covariates = rng.normal(size=(2000, 3))
    covariates[:, 1] = rng.random(2000) < 0.05  # a small ancestry group
    strata = np.arange(2000) % 3
    null = null_of(rng, covariates, binary, strata, intercept)
    scheme = PermutationScheme.of(null)
    labels = labels_of(scheme, 8000)
    plain_labels = labels_of(plain(scheme), 2000)
    design = np.column_stack([np.eye(3)[strata], covariates])
    for doses in covariates[:, 0] > 0.8, covariates[:, 1] * (rng.random(2000) < 0.6):
        expected = projected_variance(doses * 1.0, design, null.variance)
        assert (doses @ labels).var() == pytest.approx(expected, rel=0.07)
        assert (doses @ plain_labels).var() > 1.4 * expected
    for stratum in range(3):
        in_stratum = strata == stratum
        assert (np.sort(scheme.values[in_stratum]) == np.sort(labels[in_stratum, :50], axis=0).T).all()


@BOTH_TRAITS
def test_the_draws_are_close_to_plain_draws_that_happen_to_keep_the_totals(binary):
    rng = np.random.default_rng(1)
    covariates = rng.normal(size=(100, 1))
    scheme = PermutationScheme.of(null_of(rng, covariates, binary))
    candidates = labels_of(plain(scheme), 100_000)
    drift = (covariates[:, 0] @ candidates) - covariates[:, 0] @ scheme.values
    by_rejection = candidates[:, abs(drift) < 0.1 * drift.std()]
    by_swaps = labels_of(scheme, 20_000)

    np.testing.assert_allclose(by_swaps.mean(axis=1), by_rejection.mean(axis=1), atol=0.05 * scheme.values.std())
    doses = covariates[:, 0] > 0.7
    for cutoff in np.quantile(doses @ by_rejection, [0.9, 0.99]):
        share = np.mean(doses @ by_rejection >= cutoff)
        assert np.mean(doses @ by_swaps >= cutoff) == pytest.approx(share, rel=0.3)
        assert np.mean(doses @ candidates >= cutoff) > 1.3 * share


def test_the_total_of_a_rare_dose_is_kept_exactly():
    rng = np.random.default_rng(2)
    covariates = rng.normal(size=(25_000, 6))
    covariates[:, -1] = dose = rng.binomial(2, 0.004, 25_000)
    scheme = PermutationScheme.of(null_of(rng, covariates, binary=True, intercept=-1.2))
    labels = labels_of(scheme, 256)
    np.testing.assert_array_equal(dose @ labels, dose @ scheme.values)
    assert len({column.tobytes() for column in labels[dose > 0].T}) == 256


def test_rescaled_residuals_stay_orthogonal_to_the_covariates_and_the_intercept():
    rng = np.random.default_rng(3)
    covariates = rng.normal(size=(3000, 2))
    design = np.column_stack([np.ones(3000), covariates])
    precision = np.where(covariates[:, 0] > 0.5, 1 / 9, 1.0)
    precision /= precision.mean()
    outcome = rng.normal(size=3000) / np.sqrt(precision)
    root = np.sqrt(precision)
    fitted = design @ np.linalg.lstsq(design * root[:, None], outcome * root)[0]
    null = replace(
        null_of(rng, covariates, binary=False), outcome=outcome, fitted=fitted, weight=precision, variance=precision
    )
    scheme = PermutationScheme.of(null)
    np.testing.assert_allclose(scheme.observed, null.residual)

    labels = labels_of(scheme, 4000)
    assert (design.T @ labels).var(axis=1).max() < 0.01 * precision.sum()
    spread = scheme.values.var()
    # A shuffle also keeps the total of the values before they are rescaled.
    design = np.column_stack([design, 1 / root])
    for doses in (covariates[:, 0] > 1.5) * 1.0, (covariates[:, 0] < -1) * 1.0:
        expected = spread * projected_variance(doses, design, precision)
        assert (doses @ labels).var() == pytest.approx(expected, rel=0.07)


@BOTH_TRAITS
def test_a_tiny_study_stays_valid(binary):
    rng = np.random.default_rng(4)
    covariates = rng.normal(size=(40, 3))
    doses = covariates[:, 0] + 0.5 * rng.normal(size=40) > 0.5
    p_values = []
    for _ in range(400):
        scheme = PermutationScheme.of(null_of(rng, covariates, binary))
        scores = doses @ labels_of(scheme, 128)[:, :99]
        p_values.append((1 + np.sum(scores >= doses @ scheme.values - 1e-9)) / 100)
    # Twenty are expected at the level, give or take 4.4.
    assert np.sum(np.array(p_values) <= 0.05) <= 29


def test_the_permutations_of_a_word_are_uncorrelated():
    rng = np.random.default_rng(6)
    covariates = np.column_stack([rng.normal(size=(300, 3)), np.arange(300) < 12])
    scheme = PermutationScheme.of(null_of(rng, covariates, binary=True, intercept=-2))
    scores = ((covariates[:, 0] > 0.6) @ labels_of(scheme, 32 * 1000)).reshape(-1, 32)
    assert 32 * scores.mean(axis=1).var() / scores.var() == pytest.approx(1, abs=0.2)


def awkward_scheme(binary):
    rng = np.random.default_rng(5)
    covariates = np.column_stack([rng.normal(size=300), rng.random(300) < 0.1])
    scheme = PermutationScheme.of(null_of(rng, covariates, binary, rng.integers(0, 3, 300), intercept=-2))
    return scheme if binary else replace(scheme, scale=rng.uniform(0.5, 2, 300))


@BOTH_TRAITS
def test_a_permutation_depends_on_the_seed_and_its_number_alone(binary):
    shared = Permutations(awkward_scheme(binary), seed=1)
    np.testing.assert_array_equal(unpack(shared.draw(736, 64)), unpack(shared.draw(0, 1000))[:, 736:800])
    with pytest.raises(ValueError, match="multiple of 32"):
        shared.draw(731, 64)


@BOTH_TRAITS
def test_the_gpu_makes_the_same_swaps(gpu, binary):
    shared = Permutations(awkward_scheme(binary), seed=7)
    np.testing.assert_array_equal(gpu.to_host(CudaSampler(gpu, shared).draw(64, 300)), shared.draw(64, 300))


@BOTH_TRAITS
def test_the_kernel_compiles_with_nvrtc(binary):
    compile_with_nvrtc(totals_kernel(host_gpu(), binary, columns=10))
