from functools import reduce
from itertools import product

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse, stats
from scipy.special import comb

from gpuamelia.regression.null import fit_null
from gpuamelia.regression.single_variant import tail_probabilities
from tests.regression.studies import make_trait, matched_trait, random_trait


def tails(null, doses):
    return np.ravel(tail_probabilities(null, sparse.csr_array(np.atleast_2d(doses))))


def assert_within(found, expected, below, above):
    ratio = np.asarray(found) / expected
    assert np.all((ratio > below) & (ratio < above)), (found, expected)


def literal_binary_tails(null, doses):
    """By the joint distribution of cases and copies in each stratum, built one person at a time."""
    parts = []
    for stratum in np.unique(null.strata):
        people = np.flatnonzero(null.strata == stratum)
        joint = np.zeros((int(null.outcome[people].sum()) + 1, int(doses[people].sum()) + 1))
        joint[0, 0] = 1
        for person in people:
            as_case = np.roll(joint[:-1], int(doses[person]), axis=1) * null.fitted[person]
            joint *= 1 - null.fitted[person]
            joint[1:] += as_case
        parts.append(joint[-1] / joint[-1].sum())
    total = reduce(np.convolve, parts)
    observed = int(doses @ null.outcome)
    return np.array([total[observed:].sum(), total[: observed + 1].sum()])


def random_doses(rng, trait, carriers, effect):
    odds = np.exp(effect * trait.values)
    doses = np.zeros(len(odds))
    doses[rng.choice(len(odds), carriers, replace=False, p=odds / odds.sum())] = rng.choice([1] * 9 + [2], carriers)
    return doses


@pytest.mark.parametrize(
    ("cases", "carriers", "carrier_cases", "tolerance"),
    [
        *[(100, 4, 2, 1e-8), (5000, 140, 0, 1e-8), (100, 200, 60, 1e-8), (25_000, 1, 1, 1e-8)],
        *[(100, 1000, 60, 0.02), (5000, 3000, 700, 0.01), (5000, 3000, 300, 0.01), (100, 300, 1, 0.05)],
        *[(100, 25_000, 0, 0.1), (5000, 300, 0, 0.1), (100, 300, 0, 0.05)],
    ],
)
def test_without_covariates_the_tails_are_hypergeometric(cases, carriers, carrier_cases, tolerance):
    people = 50_000
    doses = np.zeros(people)
    doses[cases - carrier_cases :][:carriers] = 1
    law = stats.hypergeom(people, cases, carriers)
    expected = [law.sf(carrier_cases - 1), law.cdf(carrier_cases)]
    assert_allclose(tails(fit_null(make_trait(np.arange(people) < cases)), doses), expected, rtol=tolerance)


@pytest.mark.parametrize(("carriers", "effect"), [(1, 0), (6, 3), (30, 2), (30, -3)])
def test_few_carriers_match_the_convolution_over_everyone(carriers, effect):
    rng = np.random.default_rng(1)
    trait = random_trait(rng, 3000, 2, 3, share=0.1)
    null = fit_null(trait)
    doses = random_doses(rng, trait, carriers, effect)
    assert_allclose(tails(null, doses), literal_binary_tails(null, doses), rtol=0.03)


@pytest.mark.parametrize(("covariates", "carriers", "tolerance"), [(0, 100, 1e-9), (2, 9, 1e-9), (0, 300, 0.02)])
def test_small_strata_are_conditioned_on_exactly(covariates, carriers, tolerance):
    rng = np.random.default_rng(2)
    trait = matched_trait(rng, 300, (2, 3, 8), covariates)
    null = fit_null(trait)
    doses = random_doses(rng, trait, carriers, 1.5)
    assert_allclose(tails(null, doses), literal_binary_tails(null, doses), rtol=tolerance)


@pytest.mark.parametrize("cases", [10, 500, 2500])
@pytest.mark.parametrize(
    "weights", [(1, 0.97, 0.99), (1, 0.05, 0.9, 1, 0.8, 2, 0.95, 1), tuple(np.linspace(0.3, 1, 10))]
)
def test_weighted_burdens_keep_their_level(cases, weights):
    is_case = np.array(list(product([False, True], repeat=len(weights))))
    count = is_case.sum(axis=1)
    chance = stats.hypergeom.pmf(count, 5000, cases, len(weights)) / comb(len(weights), count)
    person = np.where(is_case, 0, cases) + np.arange(len(weights))
    offsets = np.arange(len(is_case) + 1) * len(weights)
    burdens = sparse.csr_array((np.tile(weights, len(is_case)), person.ravel(), offsets), (len(is_case), 5000))
    for p in tail_probabilities(fit_null(make_trait(np.arange(5000) < cases)), burdens):
        for level in 0.025, 0.005, 0.0005:
            assert chance[p <= level].sum() <= level


@pytest.mark.parametrize("binary", [True, False])
def test_variants_that_follow_a_covariate_keep_their_level(binary):
    rng = np.random.default_rng(3)
    trait = random_trait(rng, 2000, 2, 2, binary=binary)
    trait.covariates[:, 0] = trait.covariates[:, 0] > 0
    doses = rng.random((3000, 2000), np.float32) < 0.6 * trait.covariates[:, 0]
    for p in tail_probabilities(fit_null(trait), sparse.csr_array(doses)):
        assert 0.035 < np.mean(p < 0.05) < 0.062


@pytest.mark.parametrize("binary", [True, False])
def test_a_variant_with_nothing_to_test_has_tails_of_one(binary):
    trait = random_trait(np.random.default_rng(4), 200, 1, 2, binary=binary)
    trait.covariates[:, 0] = np.arange(200) < 30
    doses = sparse.csr_array(np.array([np.zeros(200), trait.strata, trait.covariates[:, 0]]))
    assert_array_equal(tail_probabilities(fit_null(trait), doses), 1)
    assert np.shape(tail_probabilities(fit_null(trait), doses[:0])) == (2, 0)


def test_a_singleton_gets_its_rank_in_its_stratum_with_ties():
    values = np.random.default_rng(5).normal(size=300).round(1)
    strata = np.arange(300) % 2
    found = tail_probabilities(fit_null(make_trait(values, strata=strata, binary=False)), sparse.eye_array(300).tocsr())
    alike = strata == strata[:, None]
    assert_allclose(found[0], np.sum(alike & (values >= values[:, None]), axis=1) / 150)
    assert_allclose(found[1], np.sum(alike & (values <= values[:, None]), axis=1) / 150)


def literal_sum_law(values, carriers):
    """Of the sum of `carriers` of these whole numbers, drawn without replacement."""
    ways = np.zeros((carriers + 1, np.sort(values)[-carriers:].sum() + 1))
    ways[0, 0] = 1
    for value in values:
        ways[1:, value:] += ways[:-1, : ways.shape[1] - value].copy()
    return ways[-1] / ways[-1].sum()


def literal_sum_tails(values, carriers, observed):
    chances = literal_sum_law(values, carriers)
    return np.array([chances[observed:].sum(), chances[: observed + 1].sum()])


@pytest.mark.parametrize("shape", ["normal", "skewed", "outlier", "three values"])
@pytest.mark.parametrize("carriers", [2, 5, 40])
def test_sums_of_residuals_match_the_exact_permutation_tails(shape, carriers):
    rng = np.random.default_rng(6)
    noise = rng.normal(size=3000)
    values = {
        "normal": 10 * noise,
        "skewed": 5 * np.exp(noise),
        "outlier": np.append(5 * noise[1:], 200),
        "three values": np.digitize(noise, [0, 1.3]),
    }[shape]
    values = np.rint(values - values.min()).astype(int)
    null = fit_null(make_trait(values, binary=False))
    for effect in 0, 0, 0, 1.5, -2, 3:
        odds = np.exp(effect * stats.zscore(stats.rankdata(values)))
        people = rng.choice(3000, carriers, replace=False, p=odds / odds.sum())
        if shape == "outlier" and effect > 0:
            people[0] = 2999
        doses = np.isin(np.arange(3000), people) * 1.0
        expected = literal_sum_tails(values, int(doses.sum()), int(doses @ values))
        assert_within(tails(null, doses), expected, 0.5, 4)


@pytest.mark.parametrize("strata", [2, 6, 30])
@pytest.mark.parametrize("carriers", [12, 40])
def test_carriers_who_hold_the_highest_values_of_several_strata(strata, carriers):
    rng = np.random.default_rng(8)
    noise = 5 * rng.normal(size=600)
    values = np.rint(noise - noise.min()).astype(int)
    stratum = np.arange(600) % strata
    doses = np.isin(np.arange(600), np.argsort(noise + 2 * rng.gumbel(size=600))[-carriers:]) * 1.0
    chances = np.ones(1)
    for label in np.unique(stratum[doses > 0]):
        members = stratum == label
        chances = np.convolve(chances, literal_sum_law(values[members], int(doses[members].sum())))
    null = fit_null(make_trait(values, binary=False, strata=stratum))
    assert_within(tails(null, doses)[0], chances[int(doses @ values) :].sum(), 0.4, 4)


def test_a_common_variants_far_tail_is_near_students():
    rng = np.random.default_rng(7)
    doses = rng.binomial(2, 0.3, 100_000)
    values = rng.normal(size=100_000) + 0.08 * doses
    expected = stats.pearsonr(doses, values, alternative="greater").pvalue
    assert expected < 1e-50
    assert_within(tails(fit_null(make_trait(values, binary=False)), doses)[0], expected, 0.5, 2)
