"""The far tail of a weighted sum of values that are drawn without replacement, within strata.

Each person is drawn independently, with one of their stratum's weights at random, and the number drawn in each stratum
is then conditioned on. The double saddlepoint for that (Robinson 1982) knows that no extreme value can be drawn twice.
A stratum with one draw can't repeat a value, so its exact cumulant generating function is used.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy.special import expit, ndtr

from gpuamelia.model.arrays import Floats
from gpuamelia.regression.saddlepoint import r_star_correction


class _Objective(NamedTuple):
    """K, less the tilts times their targets, at one tilt of the sum and one of each stratum's count."""

    height: float
    sum_slope: float
    count_slopes: Floats
    count_variances: Floats
    count_loadings: Floats  # the regression of the sum on each count
    sum_variance: float  # given the counts


def far_upper_tail(value: Floats, people: Floats, weight: Floats, count: Floats, observed: float) -> float:
    """Return the chance of a sum of at least `observed`, which is well above the mean.

    In stratum s, `people[s, j]` have `value[s, j]`, and `count[s, i]` of the draws are multiplied by `weight[s, i]`.
    """
    draws = count.sum(1)
    sizes = people.sum(1)
    # A stratum that is drawn whole has no count to vary, and is taken at its mean.
    is_whole = draws >= sizes
    if is_whole.all():
        return 1.0
    observed -= ((people * value).sum(1) / sizes * (count * weight).sum(1))[is_whole].sum()
    value, people, weight, count, draws, sizes = (x[~is_whole] for x in (value, people, weight, count, draws, sizes))

    share = draws / sizes
    is_single = draws == 1
    terms = value[:, :, None] * weight[:, None, :]
    with np.errstate(divide="ignore"):
        log_mix = np.log(count / draws[:, None])[:, None, :]
        log_chance = np.log(people / sizes[:, None])
    # Values may be the means of several people's, so the observed sum can be a little above the largest here.
    target = min(observed, _largest_sum(np.where(count[:, None] > 0, terms, -np.inf).max(2), people, draws))

    def evaluate(tilts: Floats) -> _Objective:
        exponents = tilts[0] * terms + log_mix
        log_mean = np.logaddexp.reduce(exponents, axis=2)
        given_drawn = np.exp(exponents - log_mean[:, :, None])
        mean = np.sum(given_drawn * terms, axis=2)
        variance = np.sum(given_drawn * (terms - mean[:, :, None]) ** 2, axis=2)

        log_odds = (np.log(share / (1 - share)) + tilts[1:])[:, None] + log_mean
        drawn = people * expit(log_odds)
        spread = drawn * expit(-log_odds)
        cumulants = (people * np.logaddexp(0, log_odds)).sum(1) + sizes * np.log1p(-share) - tilts[1:] * draws
        of_one_draw = (log_chance + log_mean)[is_single]
        cumulants[is_single] = np.logaddexp.reduce(of_one_draw, axis=1)
        drawn[is_single] = spread[is_single] = np.exp(of_one_draw - cumulants[is_single, None])

        count_variances = np.maximum(spread.sum(1), 1e-100)
        loadings = (spread * mean).sum(1) / count_variances
        return _Objective(
            height=float(cumulants.sum() - tilts[0] * target),
            sum_slope=float(np.sum(drawn * mean) - target),
            count_slopes=drawn.sum(1) - draws,
            count_variances=count_variances,
            count_loadings=loadings,
            sum_variance=float(np.sum(spread * (mean - loadings[:, None]) ** 2) + np.sum(drawn * variance)),
        )

    # Newton's method, with the counts' tilts eliminated, since each one meets only the sum's.
    tilts = np.zeros(1 + len(draws))
    step = np.zeros(len(tilts))
    best = at_zero = evaluate(tilts)
    for _ in range(100):
        trial = evaluate(tilts - step)
        if not trial.height <= best.height:
            step /= 2
            continue
        tilts -= step
        best = trial
        if not best.sum_variance > 1e-9 * at_zero.sum_variance:
            break
        step[0] = (best.sum_slope - best.count_loadings @ best.count_slopes) / best.sum_variance
        step[1:] = best.count_slopes / best.count_variances - best.count_loadings * step[0]
        if best.sum_slope * step[0] + best.count_slopes @ step[1:] < 1e-8:
            break

    # As a count's variance falls to 0, the chance of that count rises to 1, and not without limit as its density does.
    least_variance = np.minimum(at_zero.count_variances, 1 / (2 * math.pi))
    log_variance_ratio = np.log(np.maximum(best.count_variances, least_variance) / at_zero.count_variances).sum()
    log_chance_of_counts = -np.log(2 * math.pi * at_zero.count_variances[~is_single]).sum() / 2
    # The tilts run away at the end of the sum's range. Chernoff's bound, over the chance of the counts, still holds.
    bound = math.exp(min(best.height - log_chance_of_counts, 0))
    root = math.sqrt(max(-2 * best.height, 0))
    standardised = tilts[0] * math.sqrt(best.sum_variance)
    if root < 1 or not standardised > 0:
        return bound
    # Barndorff-Nielsen's r*. The counts' variances go into the root, as over many strata they are no small correction.
    adjusted_root = math.sqrt(max(root**2 + log_variance_ratio, 1))
    return min(float(ndtr(-adjusted_root - r_star_correction(adjusted_root, standardised))), bound)


def _largest_sum(term: Floats, people: Floats, draws: Floats) -> float:
    """Return the sum of each stratum's largest terms, as many as it has draws."""
    descending = np.argsort(-term, axis=1)
    available = np.cumsum(np.take_along_axis(people, descending, axis=1), axis=1)
    taken = np.diff(np.minimum(available, draws[:, None]), axis=1, prepend=0)
    return float(np.sum(taken * np.take_along_axis(term, descending, axis=1)))
