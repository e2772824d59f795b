"""A gene's own null, drawn and walked, against the whole cohort's null written out in full."""

import itertools
from collections import Counter

import numpy as np
import pytest
from scipy.stats import chisquare

from gpuamelia.engine.permutations import unpack
from gpuamelia.model.null_model import NullModel
from gpuamelia.refine import labels
from gpuamelia.refine.chain import Chain
from gpuamelia.refine.counts import log_chances
from gpuamelia.refine.driver import null_of
from gpuamelia.refine.exact import Enumeration
from tests.refine.studies import fold_of

# The second stratum has only carriers, and the third only controls.
STRATA = np.array([0, 0, 1, 0, 0, 1, 0, 2, 2])
DOSES = np.array([[1, 0, 1, 2, 0, 0, 0, 0, 1], [1, 1, 0, 0, 0, 1, 0, 0, 0]])


def tiny_null(kind):
    outcome = np.array([1.0, 0, 1, 1, 0, 0, 0, 0, 0])
    fitted = np.array([0.4, 0.4, 0.5, 0.4, 0.4, 0.5, 0.4, 0, 0])
    if kind == "odds":
        fitted = np.array([0.7, 0.1, 0.2, 0.3, 0.5, 0.8, 0.4, 0, 0])
    if kind == "quantitative":
        outcome, fitted = np.array([-2.0, 0.5, 1, 0.5, -3, -1, 4, 0.25, -0.25]), np.zeros(9)
    return NullModel(kind != "quantitative", np.arange(9), outcome, fitted, np.ones(9), np.ones((9, 1)), STRATA)


def every_permutation(null):
    """People x permutations, and each permutation's chance."""
    members = [np.flatnonzero(stratum == STRATA) for stratum in range(3)]
    orders = [np.concatenate(order) for order in itertools.product(*map(itertools.permutations, members))]
    values = np.empty((9, len(orders)))
    values[np.concatenate(members)] = null.outcome[np.transpose(orders)]
    weight = np.where(values.T, null.fitted, 1 - null.fitted).prod(1) if null.binary else np.ones(len(orders))
    return values, weight / weight.sum()


def burden(null, values):
    return abs(DOSES.sum(0) @ (values - null.fitted[:, None]))


def assert_follows(drawn, values, chances):
    expected, seen = Counter(), Counter(map(tuple, drawn.T))
    for column, chance in zip(values.T, chances / chances.sum(), strict=True):
        expected[tuple(column)] += chance * drawn.shape[1]
    assert seen.keys() <= expected.keys()
    assert chisquare([seen[key] for key in expected], list(expected.values())).pvalue > 1e-3


kinds = pytest.mark.parametrize("kind", ["even", "odds", "quantitative"])


@kinds
def test_draws(kind):
    null = tiny_null(kind)
    own, (values, chances) = null_of(fold_of("t5", DOSES, null), null), every_permutation(null)
    assert_follows(unpack(own.draw(np.random.default_rng(1), 1000)), values[own.gene.people], chances)


def test_draws_for_a_gene_too_large_for_a_table(monkeypatch):
    monkeypatch.setattr(labels, "_LARGEST_TABLE", 0)
    test_draws("even")


@kinds
def test_chain_settles_on_the_null_above_its_bound(kind):
    null, rng, bound = tiny_null(kind), np.random.default_rng(2), 0.83
    own, (values, chances) = null_of(fold_of("t5", DOSES, null), null), every_permutation(null)
    chain, particles = Chain(own, rng), own.particles(rng, 300)
    for _ in range(4):
        scores, _ = chain.advance(particles, np.full(9600, bound), 400)
    walked = unpack(particles[:, :, 0].T) if null.binary else np.hstack(own.residual[particles])
    everyone = np.zeros((9, 9600))
    everyone[own.gene.people] = walked
    np.testing.assert_allclose(scores, burden(null, everyone), atol=1e-12)
    above = burden(null, values) >= bound
    assert 0.1 < chances[above].sum() < 0.9
    assert_follows(walked, values[own.gene.people][:, above], chances[above])


@kinds
def test_enumeration(kind):
    null = tiny_null(kind)
    outcomes, (values, chances) = Enumeration(null_of(fold_of("t5", DOSES, null), null)), every_permutation(null)
    for threshold in np.unique(burden(null, values).round(9)) - 1e-8:
        assert outcomes.p_value(threshold).p == pytest.approx(chances[burden(null, values) >= threshold].sum(), 1e-9)


@pytest.mark.parametrize(("people", "mean", "spread"), [(1, 0, 1), (2, 0, 9), (40, 3, 12), (1500, -4, 1), (1500, 0, 3)])
def test_chances_of_every_number_of_cases(people, mean, spread):
    log_odds = np.random.default_rng(people).normal(mean, spread, people)
    expected = np.append(0, np.full(people, -np.inf))
    for each in log_odds:
        expected = np.logaddexp(expected, np.append(-np.inf, expected[:-1] + each)) - np.logaddexp(0, each)
    np.testing.assert_allclose(log_chances(log_odds, -1, people + 1), [-np.inf, *expected, -np.inf], atol=1e-6, rtol=0)
