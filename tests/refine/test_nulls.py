"""A gene's null, drawn, walked and enumerated, against the whole cohort's null written out in full."""

import itertools
from collections import Counter

import numpy as np
import pytest
from scipy.special import log_expit
from scipy.stats import chisquare

from gpuamelia.engine.draws import unpack
from gpuamelia.refine.chain import Attraction, Chain
from gpuamelia.refine.exact import enumeration
from gpuamelia.refine.gene_null import GeneNull
from gpuamelia.refine.linear import linear_form
from gpuamelia.refine.moves import as_words
from gpuamelia.refine.poisson_binomial import log_ways
from gpuamelia.refine.problem import Tilt
from tests.refine.studies import gene_for, null_for, scheme_of

# The second stratum has only carriers, and the third only controls.
STRATA = np.array([0, 0, 1, 0, 0, 1, 0, 2, 2])
DOSES = np.array([[1, 0, 1, 2, 0, 0, 0, 0, 1], [1, 1, 0, 0, 0, 1, 0, 0, 0]])
CASES = np.array([1.0, 0, 1, 1, 0, 0, 0, 0, 0])
# Person 4 carries nothing, so their slope must be ignored.
TILT = Tilt(np.array([3, 0, 4, 5]), np.array([-0.4, 0.3, 5.0, 0.7]))

SCHEMES = {
    "even": scheme_of(CASES, STRATA, np.array([0.4, 0.4, 0.5, 0.4, 0.4, 0.5, 0.4, 0, 0])),
    "odds": scheme_of(CASES, STRATA, np.array([0.7, 0.1, 0.2, 0.3, 0.5, 0.8, 0.4, 0, 0])),
    "quantitative": scheme_of(np.array([-2.0, 0.5, 1, 0.5, -3, -1, 4, 0.25, -0.25]), STRATA),
}
every_scheme = pytest.mark.parametrize("scheme", SCHEMES.values(), ids=SCHEMES)
with_and_without_tilt = pytest.mark.parametrize("tilt", [None, TILT], ids=["plain", "tilted"])


def gene_null(scheme, tilt=None):
    return GeneNull(gene_for("t5", DOSES, null_for(CASES)), scheme, tilt)


def burden(values):
    return DOSES.sum(0) @ (values - CASES.mean())


def every_permutation(scheme, tilt=None):
    """People x permutations, and each permutation's chance."""
    members = [np.flatnonzero(stratum == STRATA) for stratum in range(3)]
    orders = [np.concatenate(order) for order in itertools.product(*map(itertools.permutations, members))]
    values = np.empty((9, len(orders)))
    values[np.concatenate(members)] = scheme.values[np.transpose(orders)]
    weight = np.ones(len(orders))
    if scheme.binary:
        weight = np.where(values.T, scheme.case_chance, 1 - scheme.case_chance).prod(1)
    if tilt is not None:
        weight *= np.exp((tilt.slopes * DOSES.any(0)[tilt.people]) @ values[tilt.people])
    return values, weight / weight.sum()


def assert_follows(drawn, values, chances):
    expected = Counter()
    for column, chance in zip(values.T, chances / chances.sum(), strict=True):
        expected[tuple(column)] += chance * drawn.shape[1]
    seen = Counter(map(tuple, drawn.T))
    assert seen.keys() <= expected.keys()
    assert chisquare([seen[key] for key in expected], list(expected.values())).pvalue > 1e-3


@every_scheme
def test_plain_draws(scheme):
    null = gene_null(scheme)
    values, chances = every_permutation(scheme)
    states, log_weights = null.law.tilted(np.zeros(null.gene.size)).draw(np.random.default_rng(1), 30_000)
    np.testing.assert_allclose(log_weights, 0, atol=1e-9)
    assert_follows(null.law.values_of(states).T, values[null.gene.people], chances)


@every_scheme
def test_weights_undo_a_tilt(scheme):
    null = gene_null(scheme)
    values, chances = every_permutation(scheme)
    values = values[null.gene.people]
    slopes = np.linspace(-0.5, 0.7, null.gene.size)
    tilted = null.law.tilted(slopes)
    states, log_weights = tilted.draw(np.random.default_rng(1), 200_000)
    assert np.exp(log_weights).mean() == pytest.approx(1, rel=0.03)
    np.testing.assert_allclose(np.exp(log_weights) @ null.law.values_of(states) / 200_000, values @ chances, atol=0.05)
    if scheme.binary:
        tilted_chances = chances * np.exp(slopes @ values)
        assert tilted.log_mean_factor == pytest.approx(np.log(tilted_chances.sum()))
        np.testing.assert_allclose(tilted.means, values @ tilted_chances / tilted_chances.sum(), atol=1e-9)


@every_scheme
@with_and_without_tilt
@pytest.mark.parametrize("power", [0.0, 1.5])
def test_chain_settles_on_its_target(scheme, tilt, power):
    null = gene_null(scheme, tilt)
    rng = np.random.default_rng(2)
    bound = 0.9 if scheme.binary else -3.1
    chain = Chain(null, rng)
    states, _ = null.law.tilted(np.zeros(null.gene.size)).draw(rng, 100)
    highest = states[np.argmax(null.law.values_of(states) @ DOSES.sum(0)[null.gene.people])]
    words = as_words(np.tile(highest, (9600, 1)), scheme.binary)
    for _ in range(4):
        scores, _ = chain.advance(words, 400, Attraction(power, -1.0, 0.5, 3.0), np.full(9600, bound))
    walked = unpack(words[:, :, 0].T) if scheme.binary else np.hstack(null.law.values_of(words))
    everyone = np.zeros((9, 9600))
    everyone[null.gene.people] = walked
    np.testing.assert_allclose(scores, burden(everyone), atol=1e-12)

    values, chances = every_permutation(scheme, tilt)
    above = burden(values) >= bound
    assert 0.1 < chances[above].sum() < 0.9
    chances *= (np.clip(burden(values), 0.5, 3) + 1) ** power
    assert_follows(walked, values[null.gene.people][:, above], chances[above])


@every_scheme
@with_and_without_tilt
@pytest.mark.parametrize("by_linear_form", [False, True])
def test_enumeration(scheme, tilt, by_linear_form):
    null = gene_null(scheme, tilt)
    outcomes = enumeration(null, linear_form(null.gene) if by_linear_form else None)
    values, chances = every_permutation(scheme, tilt)
    for threshold in np.unique(burden(values).round(9)) - 1e-8:
        assert outcomes.p_value(threshold).p == pytest.approx(chances[burden(values) >= threshold].sum(), 1e-9)


@pytest.mark.parametrize(("people", "mean", "spread"), [(1, 0, 1), (2, 0, 9), (40, 3, 12), (1500, -4, 1), (1500, 0, 3)])
def test_chances_of_every_number_of_cases(people, mean, spread):
    log_odds = np.random.default_rng(people).normal(mean, spread, people)
    expected = np.append(0, np.full(people, -np.inf))
    for each in log_odds:
        expected = np.logaddexp(expected, np.append(-np.inf, expected[:-1] + each)) - np.logaddexp(0, each)
    everyone = np.array([0, people]), np.exp(log_odds), np.ones(people, np.int64)
    found = log_ways(*everyone, np.array([people + 1]), np.array([0, people + 3]))[::-1] + log_expit(-log_odds).sum()
    np.testing.assert_allclose(found, [-np.inf, *expected, -np.inf], atol=1e-6, rtol=0)
