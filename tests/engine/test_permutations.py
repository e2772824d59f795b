from collections import Counter
from itertools import combinations, permutations, product

import numpy as np
import pytest
from scipy.stats import chisquare

from gpuamelia.engine.cuda_samplers import CudaSampler
from gpuamelia.engine.draws import unpack
from gpuamelia.engine.permutations import Permutations, sampler_tables
from gpuamelia.engine.scheme import PermutationScheme
from tests.engine.host_gpu import compile_with_nvrtc, host_gpu


def scheme_of(values, chance, strata=None, binary=True):
    """Return a scheme with no covariates."""
    size = len(values)
    strata = np.zeros(size, int) if strata is None else np.array(strata)
    values = np.array(values, float)
    chance = np.array(chance, float)
    return PermutationScheme(binary, values, strata, chance, chance, np.ones(size), np.empty((size, 0)))


def draw(scheme, count, seed=1, first=0):
    return unpack(Permutations(scheme, seed).draw(first, count))[:, :count]


def assert_follows(drawn, weights):
    seen = Counter(drawn)
    assert seen.keys() <= weights.keys()
    expected = np.array(list(weights.values())) / sum(weights.values()) * len(drawn)
    assert chisquare([seen[key] for key in weights], expected).pvalue > 1e-3


@pytest.mark.parametrize(
    ("outcome", "fitted", "strata"),
    [
        ([1, 1, 1, 0, 0, 0, 0], [3 / 7] * 7, [0] * 7),
        ([1, 1, 1, 0, 0, 0, 0], [0.9, 0.7, 0.5, 0.4, 0.2, 0.2, 0.1], [0] * 7),
        ([1, 0, 1, 0, 0, 1, 0, 0], [0.8, 0.25, 0.6, 0.25, 0.1, 0.25, 0.5, 0.25], [0, 1, 0, 1, 0, 1, 0, 1]),
    ],
)
def test_labellings_are_as_likely_as_the_product_of_their_cases_odds(outcome, fitted, strata):
    odds = np.array(fitted) / (1 - np.array(fitted))
    members = [np.flatnonzero(np.array(strata) == stratum).tolist() for stratum in set(strata)]
    choices = product(*(combinations(people, sum(outcome[i] for i in people)) for people in members))
    weights = {cases: odds[list(cases)].prod() for cases in (tuple(sorted(sum(choice, ()))) for choice in choices)}
    labels = draw(scheme_of(outcome, fitted, strata), 60_000)
    assert_follows([tuple(np.flatnonzero(column).tolist()) for column in labels.T], weights)


def test_people_in_different_blocks_follow_the_enumerated_joint_distribution():
    rng = np.random.default_rng(0)
    fitted = rng.beta(1, 2, 333)
    watched = [0, 70, 71, 200, 332]
    cases = 90
    odds = fitted / (1 - fitted)
    others = np.ones(1)
    for value in np.delete(odds, watched):
        others = np.convolve(others, [1, value])
    weights = {
        flags: np.prod(odds[watched] ** np.array(flags)) * others[cases - sum(flags)]
        for flags in product((0, 1), repeat=len(watched))
    }
    labels = draw(scheme_of(np.arange(333) < cases, fitted), 60_000)
    assert (labels.sum(0) == cases).all()
    assert_follows(list(map(tuple, labels[watched].T.astype(int).tolist())), weights)


def test_200000_people_keep_their_cases_and_odds_in_small_tables():
    rng = np.random.default_rng(1)
    fitted = np.clip(rng.beta(0.3, 2, 200_000), 1e-12, 1 - 1e-9)
    outcome = rng.random(200_000) < fitted
    scheme = scheme_of(outcome, fitted)
    labels = draw(scheme, 32)
    assert (labels.sum(0) == outcome.sum()).all()
    assert labels[fitted > 0.5].mean() == pytest.approx(fitted[fitted > 0.5].mean(), abs=0.01)
    assert sum(table.nbytes for table in sampler_tables(scheme).forest) < 400 * len(fitted)


def test_strata_of_only_cases_or_only_controls_never_change():
    labels = draw(scheme_of([1, 1, 0, 0, 1, 0], [1, 1, 0, 0, 0.3, 0.7], [0, 0, 1, 1, 2, 2]), 100)
    assert (labels[:4].T == [1, 1, 0, 0]).all()
    assert labels[4].any() and labels[5].any()


def test_residuals_are_shuffled_evenly_within_strata():
    values = draw(scheme_of([1, 10, 2, 3, 20, 4], [0] * 6, [0, 1, 0, 0, 1, 0], binary=False), 20_000)
    orders = product(permutations([1, 2, 3, 4]), permutations([10, 20]))
    weights = {(a, x, b, c, y, d): 1 for (a, b, c, d), (x, y) in orders}
    assert_follows(list(map(tuple, values.T.astype(int).tolist())), weights)


def scheme_of_kind(kind):
    """Return a scheme with strata of 1 to 150 people, scattered through the cohort."""
    rng = np.random.default_rng(2)
    strata = rng.permutation(np.repeat(np.arange(5), [150, 1, 2, 64, 33]))
    if kind == "quantitative":
        return scheme_of(rng.normal(size=250), np.zeros(250), strata, binary=False)
    has_odds = np.isin(strata, {"even": [], "odds": [0, 2, 3, 4], "some of each": [2, 3]}[kind])
    chance = np.where(has_odds, rng.uniform(0.1, 0.7, 250), 0.4)
    return scheme_of(rng.random(250) < chance, chance, strata)


KINDS = ["even", "odds", "some of each", "quantitative"]


@pytest.mark.parametrize("kind", KINDS)
def test_a_permutation_depends_on_the_seed_and_its_number_alone(kind):
    scheme = scheme_of_kind(kind)
    whole = draw(scheme, 1000)
    np.testing.assert_array_equal(draw(scheme, 50, first=736), whole[:, 736:786])
    with_another_seed = draw(scheme, 1000, seed=2)
    assert not {column.tobytes() for column in whole.T} & {column.tobytes() for column in with_another_seed.T}


@pytest.mark.parametrize("kind", KINDS)
def test_the_gpu_draws_the_same_permutations(gpu, kind):
    shared = Permutations(scheme_of_kind(kind), seed=7)
    np.testing.assert_array_equal(gpu.to_host(CudaSampler(gpu, shared).draw(64, 150)), shared.draw(64, 150))


def test_the_samplers_compile_with_nvrtc():
    compile_with_nvrtc(host_gpu().kernel("samplers.cu", "shuffle"))


def test_10000_matched_pairs_each_keep_one_case_with_the_right_chance():
    labels = draw(scheme_of(np.tile([1, 0], 10_000), np.tile([0.8, 0.5], 10_000), np.arange(20_000) // 2), 64)
    assert (labels[::2] + labels[1::2] == 1).all()
    assert labels[::2].mean() == pytest.approx(4 / (4 + 1), abs=0.002)
