"""The far tail of a weighted sum of values that are drawn without replacement.

Each person is drawn independently, with one of the weights at random, and the number drawn is then conditioned on. The
double saddlepoint for that (Robinson 1982) knows that no extreme value can be drawn twice.
"""

import math

import numpy as np
from scipy.special import expit, ndtr

from gpuamelia.model.arrays import Floats, Ints


def far_upper_tail(value: Floats, people: Floats, weight: Floats, count: Ints, observed: float) -> float:
    """Return the chance of a sum of at least `observed`, which is well above the mean.

    `people[j]` have `value[j]`, and `count[i]` of the draws are multiplied by `weight[i]`.
    """
    draws = count.sum()
    share = draws / people.sum()
    if share >= 1:
        return 1.0
    terms = np.outer(value, weight)
    descending = np.argsort(-value)
    taken = np.diff(np.minimum(np.cumsum(people[descending]), draws), prepend=0)
    # Values may be the means of several people's, so the observed sum can be a little above the largest here.
    largest = taken @ terms.max(axis=1)[descending]
    target = np.array([min(observed, largest), draws])

    def evaluate(point: Floats) -> tuple[float, Floats, Floats]:
        """Return K - point @ target, with its gradient and curvature, at a tilt of the sum and one of the count."""
        exponents = point[0] * terms + np.log(count / draws)
        log_mean = np.logaddexp.reduce(exponents, axis=1)
        given_drawn = np.exp(exponents - log_mean[:, None])
        mean = np.sum(given_drawn * terms, axis=1)
        variance = np.sum(given_drawn * (terms - mean[:, None]) ** 2, axis=1)
        log_odds = math.log(share / (1 - share)) + point[1] + log_mean
        drawn = people * expit(log_odds)
        totals = np.stack([mean, np.ones(len(mean))])
        curvature = totals * (drawn * expit(-log_odds)) @ totals.T
        curvature[0, 0] += drawn @ variance
        cumulant = people @ (np.logaddexp(0, log_odds) + math.log1p(-share))
        return float(cumulant - point @ target), totals @ drawn - target, curvature

    point = np.zeros(2)
    step = np.zeros(2)
    least = np.inf
    for _ in range(100):
        height, gradient, curvature = evaluate(point - step)
        if not height <= least:
            step /= 2
            continue
        point -= step
        least = height
        determinant = np.linalg.det(curvature)
        if not determinant > 1e-9 * curvature[0, 0] * curvature[1, 1]:
            break
        step[:] = np.linalg.solve(curvature, gradient)
        if gradient @ step < 1e-8:
            break
    count_variance = draws * (1 - share)
    root = math.sqrt(max(-2 * least, 0))
    standardised = point[0] * math.sqrt(max(determinant, 0) / count_variance)
    # The tilts run away at the end of the sum's range. Chernoff's bound, over the chance of the count, still holds.
    bound = math.exp(least) * math.sqrt(2 * math.pi * count_variance)
    if root < 1 or not standardised > 0:
        return min(bound, 1.0)
    return min(float(ndtr(-root - math.log(standardised / root) / root)), bound)
