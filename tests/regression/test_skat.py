import gzip

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse, stats

from gpuamelia.regression import batching
from gpuamelia.regression import covariance as covariance_module
from gpuamelia.regression.covariance import MatrixBuilder, covariance_factors, score_covariances
from gpuamelia.regression.null import fit_null
from gpuamelia.regression.projection import explained_shares
from gpuamelia.regression.skat import RHO, skat_p, skato_moments, skato_p
from gpuamelia.regression.spectrum import eigenvalues, reduce_exactly
from tests.regression.studies import (
    dense_design,
    from_r,
    make_trait,
    random_genotypes,
    random_trait,
    skat_inputs,
    trait_from_r,
    weighted_and_imputed,
)


def one_gene(null, doses):
    (covariance,) = score_covariances(null, *skat_inputs(doses), np.array([0, len(doses)]))
    return weighted_and_imputed(doses) @ null.residual, covariance


def matrix_of(null, doses):
    factors = covariance_factors(null, sparse.csr_array(weighted_and_imputed(doses)))
    lower = MatrixBuilder(factors).lower_triangle(0, len(doses))
    return lower + np.tril(lower, -1).T


@pytest.mark.parametrize("binary", [True, False])
@pytest.mark.parametrize(("covariates", "strata"), [(0, 1), (0, 3), (3, 1), (3, 3)])
def test_covariances_equal_the_dense_formula(monkeypatch, binary, covariates, strata):
    rng = np.random.default_rng(1)
    trait = random_trait(rng, 300, covariates, strata, binary=binary)
    if binary and strata > 1:
        trait.values[trait.strata == 1] = 1
    null, doses, first = fit_null(trait), random_genotypes(rng, 300, 60, 0.05), np.array([0, 0, 1, 9, 9, 30, 60, 60])
    root = np.sqrt(null.variance)[:, None]
    design, full = dense_design(trait) * root, weighted_and_imputed(doses).T * root
    left = full - design @ np.linalg.lstsq(design, full)[0]
    found = list(score_covariances(null, *skat_inputs(doses), first))
    for low, high, covariance in zip(first[:-1], first[1:], found, strict=True):
        expected = left[:, low:high].T @ left[:, low:high]
        assert_allclose(
            eigenvalues(covariance.diagonal, covariance.off_diagonal), np.linalg.eigvalsh(expected), atol=1e-8
        )
        assert_allclose(covariance.variants * covariance.diagonal[:1].sum(), expected.sum(), atol=1e-8)
    assert_allclose(matrix_of(null, doses), left.T @ left, atol=1e-8)
    shares = explained_shares(null, sparse.csr_array(np.vstack([weighted_and_imputed(doses), np.zeros(300)])))
    assert_allclose(shares[:-1] * np.sum(full**2, axis=0), np.sum(full**2 - left**2, axis=0), atol=1e-8)
    assert shares[-1] == 0
    monkeypatch.setattr(batching, "BATCH", 50)
    for batched, whole in zip(score_covariances(null, *skat_inputs(doses), first), found, strict=True):
        assert_array_equal(batched.diagonal, whole.diagonal)
    monkeypatch.setattr(covariance_module, "MAX_DENSE_STRATA", 0)
    assert_allclose(matrix_of(null, doses), left.T @ left, atol=1e-8)


def test_matched_pairs_give_mcnemars_test():
    null = fit_null(make_trait(np.arange(400) % 2, strata=np.arange(400) // 2))
    doses = np.zeros((1, 400))
    doses[0, :10] = doses[0, 11:51:2] = doses[0, 100:114:2] = 1
    assert_allclose(skat_p(*one_gene(null, doses)), stats.chi2.sf((20 - 7) ** 2 / (20 + 7), 1), rtol=1e-7)


@pytest.mark.parametrize("model", ["none", "strata", "covariates", "both"])
def test_equals_rs_skat_with_missing_calls(model):
    people = from_r("people")
    doses = people.filter(like="g.").to_numpy().T
    for row in from_r("skat").query("model == @model").itertuples():
        gene = one_gene(fit_null(trait_from_r(people, model, row.trait)), doses[row.first - 1 : row.last])
        # R asks Davies' method for an absolute error of 1e-6, and says that it failed for most pairs of variants.
        assert not row.converged or skat_p(*gene) == pytest.approx(row.skat, abs=1e-6)
        assert skato_p(*gene) == pytest.approx(row.skato, rel=3e-3)


@pytest.mark.parametrize("size", [0.1, 1, 3, 20])
def test_two_variants_equal_an_integral_around_the_circle(size):
    scores, covariance = size * np.array([1.0, -0.5]), np.array([[1, 0.6], [0.6, 2]])
    angle = np.linspace(0, np.pi, 2000, endpoint=False)
    stretch = np.sum((np.linalg.cholesky(covariance) @ [np.cos(angle), np.sin(angle)]) ** 2, axis=0)
    assert_allclose(
        skat_p(scores, reduce_exactly(covariance)), np.exp(-scores @ scores / stretch / 2).mean(), rtol=1e-7
    )


def test_the_published_example(data):
    people = pd.read_csv(data / "skat_example.tsv", sep="\t")
    with gzip.open(data / "skat_example.vcf.gz", "rt") as lines:
        doses = np.array([[call.count("1") for call in line.split()[9:]] for line in lines if line[0] != "#"], float)
    doses = np.where(doses.mean(axis=1, keepdims=True) > 1, 2 - doses, doses)
    level = one_gene(fit_null(make_trait(people["yc"], people[["X1", "X2"]], binary=False)), doses)
    status = one_gene(fit_null(make_trait(people["yb"], people[["X1", "X2"]])), doses)
    assert_allclose([skat_p(*level), skat_p(*status), skato_p(*status)], [0.002877041, 0.1401991, 0.1008976], rtol=1e-3)


@pytest.mark.parametrize("p", [0.3, 1e-30, 1e-100])
def test_known_answers_reach_the_far_tail(p):
    independent = np.full(10, np.sqrt(3 * stats.chi2.isf(p, 10) / 10))
    assert_allclose(skat_p(independent, reduce_exactly(3 * np.eye(10))), p, rtol=1e-7)
    for linked in np.array([2.0]), np.array([1.0, 2, 3]):
        gene = linked * stats.norm.isf(p / 2), reduce_exactly(np.outer(linked, linked))
        assert_allclose([skat_p(*gene), skato_p(*gene)], p, rtol=1e-7)


def test_moments_equal_those_of_the_eigenvalues():
    rng = np.random.default_rng(2)
    covariance = matrix_of(fit_null(random_trait(rng, 300, 2)), random_genotypes(rng, 300, 12))
    for rho, *found in zip(RHO, *skato_moments(reduce_exactly(covariance)), strict=True):
        weights = np.linalg.eigvals(((1 - rho) * np.eye(12) + rho) @ covariance).real
        second = np.sum(weights**2)
        assert_allclose(found, [weights.sum(), np.sqrt(2 * second), second**2 / np.sum(weights**4)], rtol=1e-10)


@pytest.mark.parametrize("variants", [2, 30])
def test_skato_falls_steadily_and_follows_the_best_rho(variants):
    rng = np.random.default_rng(3)
    covariance = matrix_of(fit_null(random_trait(rng, 500)), random_genotypes(rng, 500, variants))
    sum_deviation, z = np.sqrt(covariance.sum()), np.array([0, 0.1, 1, 2, 4, 6, 11, 21, 36])
    # These scores are the likeliest with their sum, so the burden test is the best.
    p = np.array(
        [skato_p(covariance.sum(axis=1) / sum_deviation * each, reduce_exactly(covariance)) for each in [*z, 1e3]]
    )
    burden = 2 * stats.norm.sf(z)
    assert p[0] == 1
    assert p[-1] > 0
    assert (np.diff(p) < 0).all()
    assert ((p[:-1] >= 0.99 * burden) & (p[:-1] <= 7.1 * burden)).all()


def test_skato_is_calibrated_on_normal_scores():
    rng = np.random.default_rng(4)
    covariance = matrix_of(fit_null(random_trait(rng, 500)), random_genotypes(rng, 500, 8))
    reduced = reduce_exactly(covariance)
    p = np.array([skato_p(scores, reduced) for scores in rng.multivariate_normal(np.zeros(8), covariance, 2000)])
    assert stats.binomtest(int(np.sum(p < 0.05)), 2000, 0.05).pvalue > 0.001


def test_scores_that_cannot_vary_have_no_p():
    trait = random_trait(np.random.default_rng(5), 100, 1, 2)
    scores, covariance = one_gene(fit_null(trait), np.array([trait.strata, 1 - trait.strata], float))
    assert np.isnan([skat_p(scores, covariance), skato_p(scores, covariance)]).all()
    assert np.isnan(
        [skat_p(np.empty(0), reduce_exactly(np.empty((0, 0)))), skato_p(np.empty(0), reduce_exactly(np.empty((0, 0))))]
    ).all()
    mean, deviation, df = skato_moments(covariance)
    assert_allclose(stats.chi2.sf(-mean / deviation * np.sqrt(2 * df) + df, df), 1)


def test_a_sum_that_cannot_vary_leaves_skat():
    gene = np.array([2.0, -2]), reduce_exactly(np.array([[1.0, -1], [-1, 1]]))
    assert_allclose(skato_p(*gene), 2 * stats.norm.sf(2), rtol=1e-7)
    assert np.isfinite(skato_moments(gene[1])).all()


@pytest.mark.parametrize("people", [60, 300, 1000])
@pytest.mark.parametrize(("max_matrix", "max_dense_strata"), [(4000, 1000), (100, 1000), (100, 0)])
def test_a_condensed_covariance_gives_nearly_the_same_p(monkeypatch, people, max_matrix, max_dense_strata):
    rng = np.random.default_rng(6)
    null, doses = fit_null(random_trait(rng, people, 2, 2)), random_genotypes(rng, people, 400, 0.01)
    scores, _ = one_gene(null, doses)
    dense = reduce_exactly(matrix_of(null, doses))
    monkeypatch.setattr(covariance_module, "MAX_EXACT", 100)
    monkeypatch.setattr(covariance_module, "MAX_MATRIX", max_matrix)
    monkeypatch.setattr(covariance_module, "MAX_DENSE_STRATA", max_dense_strata)
    _, condensed = one_gene(null, doses)
    assert len(condensed.diagonal) <= 100
    assert_allclose(skato_moments(condensed), skato_moments(dense), rtol=1e-2)
    for changed in scores, 1.4 * scores, 2 * scores:
        assert_allclose(skat_p(changed, condensed), skat_p(changed, dense), rtol=2e-2)
    assert_allclose(skato_p(scores + 3, condensed), skato_p(scores + 3, dense), rtol=2e-2)


@pytest.mark.parametrize("people", [60, 1000, 20_000])
@pytest.mark.parametrize("singletons", [False, True])
def test_a_gene_of_hundreds_of_variants_loses_little_by_truncation(people, singletons):
    rng = np.random.default_rng(8)
    null = fit_null(random_trait(rng, people, 2, 2, share=0.1))
    doses = np.zeros((250, people)) if singletons else random_genotypes(rng, people, 250)
    doses[np.arange(250), rng.integers(people, size=250)] = 1
    scores, covariance = one_gene(null, doses)
    whole = reduce_exactly(matrix_of(null, doses))
    assert len(covariance.diagonal) == 100
    for factor in 1, 1.7:
        changed = scores * factor * np.sqrt(whole.trace / (scores @ scores))
        assert_allclose(skat_p(changed, covariance), skat_p(changed, whole), rtol=2e-2)
        assert_allclose(skato_p(changed, covariance), skato_p(changed, whole), rtol=2e-2)


def test_the_share_of_many_missing_calls_is_estimated_closely(monkeypatch):
    rng = np.random.default_rng(7)
    trait = random_trait(rng, 1000, 2)
    null, doses = fit_null(trait), random_genotypes(rng, 1000, 1200, 0.1)
    full = weighted_and_imputed(doses) * np.sqrt(null.variance)
    axes = np.linalg.qr(dense_design(trait) * np.sqrt(null.variance)[:, None]).Q
    dense = full @ full.T - full @ axes @ (full @ axes).T
    monkeypatch.setattr(covariance_module, "MAX_PAIRS", 0)
    monkeypatch.setattr(covariance_module, "MAX_MATRIX", 1000)
    assert_allclose(skato_moments(one_gene(null, doses)[1])[:2], skato_moments(reduce_exactly(dense))[:2], rtol=5e-3)


def test_a_gene_of_twenty_thousand_singletons():
    people, variants = 30_000, 20_000
    null = fit_null(make_trait(np.arange(people) % 2))
    dosage, none = sparse.eye_array(variants, people, format="csr"), sparse.csr_array((variants, people))
    (covariance,) = score_covariances(null, dosage, none, np.zeros(variants), np.array([0, variants]))
    # All the eigenvalues but the sum's are 1/4.
    scores = np.full(variants, np.sqrt(stats.chi2.isf(1e-30, variants - 2 / 3) / 4 / variants))
    assert_allclose(skat_p(scores, covariance), 1e-30, rtol=1e-2)
