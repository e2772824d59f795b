"""Combined p-values, against exact answers and SciPy."""

import itertools
from functools import reduce

import numpy as np
import pytest
from scipy import stats
from scipy.special import logit

from gpuamelia.analysis.carrier_model import CarrierModel
from gpuamelia.meta_analysis.p_values import lancaster, weighted_z, weighted_z_of_counts

DESIGNS = [([3] * 5, [0.5] * 5), ([4, 8], [0.5, 0.02]), ([3, 60], [0.5, 0.1]), ([2] * 7, [0.03] * 7)]


def every_outcome(carriers, shares):
    """Return the model of each possible set of counts, its chance, and each study's upper and lower tail."""
    cases = np.array(list(itertools.product(*(range(count + 1) for count in carriers))), float).T
    carriers, shares = (np.broadcast_to(np.array(values, float)[:, None], cases.shape) for values in (carriers, shares))
    law = stats.binom(carriers, shares)
    return CarrierModel(cases, carriers, logit(shares)), law.pmf(cases).prod(0), law.sf(cases - 1), law.cdf(cases)


def two_sided(upper, lower):
    return np.minimum(2 * np.minimum(upper, lower), 1), np.where(upper < lower, 1.0, -1.0)


@pytest.mark.parametrize(("carriers", "shares"), DESIGNS)
def test_exact_tests_combine_to_the_exact_test_of_all_the_carriers(carriers, shares):
    model, _, upper, lower = every_outcome(carriers, shares)
    chances = [stats.binom.pmf(range(count + 1), count, share) for count, share in zip(carriers, shares, strict=True)]
    of_total = reduce(np.convolve, chances)
    total = model.cases.sum(0).astype(int)
    at_least = np.cumsum(of_total[::-1])[::-1][total]
    at_most = np.cumsum(of_total)[total]

    expected, side = two_sided(at_least, at_most)
    z, p = weighted_z_of_counts(*two_sided(upper, lower), model, "two-sided")
    assert p == pytest.approx(expected, rel=0.15, abs=0)
    assert (np.sign(z) == side)[expected < 0.9].all()
    for alternative, sign, tails, exact in ("greater", 1, upper, at_least), ("less", -1, lower, at_most):
        is_resolved = ((tails < 1 - 1e-4) | (tails == 1) & (model.carriers < 5)).all(0)
        _, p = weighted_z_of_counts(tails, np.full(tails.shape, sign), model, alternative)
        assert p[is_resolved] == pytest.approx(exact[is_resolved], rel=0.15, abs=0)


@pytest.mark.parametrize(("carriers", "shares"), [*DESIGNS, ([10] * 4, [0.2] * 4)])
@pytest.mark.parametrize("follows_the_count", [True, False])
def test_a_test_that_has_no_ties_keeps_its_level(carriers, shares, follows_the_count):
    rng = np.random.default_rng(1)
    model, chance, upper, lower = every_outcome(carriers, shares)
    drawn = rng.choice(len(chance), 10_000, p=chance)
    tail = rng.random((len(carriers), len(drawn)))
    if follows_the_count:
        tail = tail * upper[:, drawn] + (1 - tail) * (1 - lower[:, drawn])
    _, either_way = weighted_z_of_counts(*two_sided(tail, 1 - tail), model.rows(drawn), "two-sided")
    _, greater = weighted_z_of_counts(tail, np.ones(tail.shape), model.rows(drawn), "greater")
    for p, level in itertools.product((either_way, greater), (0.05, 0.005)):
        assert (p <= level).sum() <= stats.binom.isf(0.001, len(p), level)


@pytest.mark.parametrize("studies", [2, 12])
def test_a_test_that_sees_more_than_the_count_loses_nothing_with_each_study(studies):
    # As with vt, when the cases carry the rarest variants. Each study has the expected 4 case carriers of 20, and a p
    # halfway between those of 7 and of 8, so it is worth 7.
    carriers = np.full((studies, 1), 20.0)
    model = CarrierModel(0.2 * carriers, carriers, logit(np.full(carriers.shape, 0.2)))
    tail = np.full(carriers.shape, stats.beta.cdf(0.2, 7.5, 13.5))  # P(X >= 7.5)
    _, p = weighted_z_of_counts(2 * tail, np.ones(tail.shape), model, "two-sided")
    assert p == pytest.approx(2 * stats.binom.sf(7 * studies - 1, 20 * studies, 0.2), rel=0.02, abs=0)


def test_many_carriers_give_the_weighted_sum_of_z():
    z = np.array([[4.0], [-1.0], [2.5]])
    carriers = np.array([[4e5], [1e5], [2e5]])
    shares = np.array([[0.1], [0.5], [0.3]])
    deviations = np.sqrt(carriers * shares * (1 - shares))
    model = CarrierModel(carriers * shares + z * deviations, carriers, logit(shares))
    combined, _ = weighted_z_of_counts(2 * stats.norm.sf(abs(z)), np.sign(z), model, "two-sided")
    assert combined == pytest.approx((deviations * z).sum() / np.linalg.norm(deviations), abs=0.01)


def test_stouffer_and_fisher_match_scipy():
    p = np.array([[1e-40], [0.3], [np.nan], [0.02]])
    weight = np.array([[3.0], [1], [9], [2]])
    expected = stats.combine_pvalues([1e-40 / 2, 1 - 0.3 / 2, 0.02 / 2], "stouffer", weights=[3, 1, 2])
    found = weighted_z(p, np.array([[-1], [1], [np.nan], [-1]]), weight, "two-sided")
    assert np.ravel(found) == pytest.approx([-expected.statistic, 2 * expected.pvalue], rel=1e-9, abs=0)
    expected = stats.combine_pvalues([1e-40, 0.3, 0.02], "fisher")
    assert np.ravel(lancaster(p, np.ones((4, 1)))) == pytest.approx(list(expected), rel=1e-9, abs=0)


def test_lancaster_keeps_its_level_and_a_tiny_study_does_not_dilute():
    p = np.random.default_rng(2).random((3, 5000))
    assert stats.kstest(lancaster(p, np.array([[1.0], [30], [5]]))[1], "uniform").pvalue > 0.01
    assert lancaster(np.array([[1e-8], [1]]), np.array([[1000.0], [1]]))[1] == pytest.approx(1e-8, rel=0.02)


def test_the_smallest_p_stays_a_number():
    p = np.array([[1e-300, 1e-300, 1e-300], [1e-300, 1, 1e-300]])
    direction = np.array([[1.0, 1, 1], [1, 1, -1]])
    weight = np.ones(p.shape)
    model = CarrierModel(20_000 + 3700 * direction * (p < 1), 40_000 * weight, 0 * weight)
    for _, combined in (
        weighted_z(p, direction, weight, "two-sided"),
        weighted_z_of_counts(p, direction, model, "two-sided"),
    ):
        assert np.log10(combined) == pytest.approx([-300, -151, 0], abs=1)
    assert np.log10(lancaster(p, weight)[1]) == pytest.approx([-300, -297.2, -300], abs=0.1)
