from collections import Counter
from itertools import combinations, permutations, product

import numpy as np
import pytest
from scipy.stats import chisquare

from gpuamelia.engine.permutations import Permutations, unpack
from gpuamelia.model.null_model import NullModel


def null_of(outcome, fitted, strata=None, binary=True):
    outcome, fitted = np.array(outcome, float), np.array(fitted, float)
    strata = np.zeros(len(outcome), int) if strata is None else np.array(strata)
    return NullModel(
        binary, np.arange(len(outcome)), outcome, fitted, fitted * (1 - fitted), np.ones((len(outcome), 1)), strata
    )


def draw(null, count, seed=1, first=0):
    return unpack(Permutations(null, seed).draw(first, count))[:, :count]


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
    choices = product(*(combinations(own, sum(outcome[i] for i in own)) for own in members))
    weights = {cases: odds[list(cases)].prod() for cases in (tuple(sorted(sum(choice, ()))) for choice in choices)}
    labels = draw(null_of(outcome, fitted, strata), 60_000)
    assert_follows([tuple(np.flatnonzero(column).tolist()) for column in labels.T], weights)


def test_people_in_different_blocks_follow_the_enumerated_joint_distribution():
    rng = np.random.default_rng(0)
    fitted, watched, cases = rng.beta(1, 2, 333), [0, 70, 71, 200, 332], 90
    odds, others = fitted / (1 - fitted), np.ones(1)
    for value in np.delete(odds, watched):
        others = np.convolve(others, [1, value])
    weights = {
        flags: np.prod(odds[watched] ** np.array(flags)) * others[cases - sum(flags)]
        for flags in product((0, 1), repeat=len(watched))
    }
    labels = draw(null_of(np.arange(333) < cases, fitted), 60_000)
    assert (labels.sum(0) == cases).all()
    assert_follows(list(map(tuple, labels[watched].T.astype(int).tolist())), weights)


def test_200000_people_keep_their_cases_and_odds_in_small_tables():
    rng = np.random.default_rng(1)
    fitted = np.clip(rng.beta(0.3, 2, 200_000), 1e-12, 1 - 1e-9)
    outcome = rng.random(200_000) < fitted
    source = Permutations(null_of(outcome, fitted), 1)
    labels = unpack(source.draw(0, 32))
    assert (labels.sum(0) == outcome.sum()).all()
    assert labels[fitted > 0.5].mean() == pytest.approx(fitted[fitted > 0.5].mean(), abs=0.01)
    assert sum(table.nbytes for table in source._trees[0]) < 400 * len(fitted)


def test_strata_of_only_cases_or_only_controls_never_change():
    labels = draw(null_of([1, 1, 0, 0, 1, 0], [1, 1, 0, 0, 0.3, 0.7], [0, 0, 1, 1, 2, 2]), 100)
    assert (labels[:4].T == [1, 1, 0, 0]).all()
    assert labels[4].any() and labels[5].any()


def test_residuals_are_shuffled_evenly_within_strata():
    values = draw(null_of([1, 10, 2, 3, 20, 4], [0] * 6, [0, 1, 0, 0, 1, 0], binary=False), 20_000)
    orders = product(permutations([1, 2, 3, 4]), permutations([10, 20]))
    weights = {(a, x, b, c, y, d): 1 for (a, b, c, d), (x, y) in orders}
    assert_follows(list(map(tuple, values.T.astype(int).tolist())), weights)


@pytest.mark.parametrize("kind", ["even", "odds", "quantitative"])
def test_a_permutation_depends_on_the_seed_and_its_number_alone(kind):
    rng = np.random.default_rng(2)
    fitted = np.full(200, 0.4) if kind == "even" else rng.uniform(0.1, 0.7, 200)
    null = null_of(np.arange(200) < 80, fitted, binary=kind != "quantitative")
    whole = draw(null, 1000)
    np.testing.assert_array_equal(draw(null, 50, first=731), whole[:, 731:781])
    assert not {column.tobytes() for column in whole.T} & {column.tobytes() for column in draw(null, 1000, seed=2).T}
