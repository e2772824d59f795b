"""Large-sample p-values of SKAT (Wu et al. 2011) and SKAT-O (Lee, Wu and Lin 2012).

    for gene, covariance in enumerate(score_covariances(null, dosage, missing, fill, first_variant)):
        p = skat_p(scores[first_variant[gene] : first_variant[gene + 1]], covariance)

Scores are weighted doses times `null.residual`, unscaled: a quantitative trait's variance is in the covariance.
Pass each covariance on as it comes, since a very large gene's is not an array. A p is NaN if no score can vary.
"""

import math

import numpy as np
from numpy.polynomial import chebyshev
from scipy.special import chdtri

from gpuamelia.model.arrays import Floats
from gpuamelia.regression.chisquares import SMALLEST_P, log_tail
from gpuamelia.regression.condensed import Condensed
from gpuamelia.regression.covariance import Covariance, score_covariances
from gpuamelia.regression.projection import EXPLAINED

__all__ = ["RHO", "score_covariances", "skat_p", "skato_moments", "skato_p"]

RHO = np.array([0, 0.01, 0.04, 0.09, 0.25, 0.5, 1])
_RHO_BELOW_1 = np.minimum(RHO, 0.999)  # as in R's SKAT, whose integral divides by 1 - rho

# SKAT-O's integral needs a tail at many points. It is computed at a few, and a polynomial through them gives the rest.
_KNOTS, _GRID = chebyshev.chebpts1(24), np.linspace(-1, 1, 512)
_THROUGH_KNOTS = chebyshev.chebval(_GRID, chebyshev.chebfit(_KNOTS, np.eye(len(_KNOTS)), len(_KNOTS) - 1)).T
# The midpoint rule on [0, 1], crowded towards 1, where the integrand is steep.
_ANGLES = (np.arange(512) + 0.5) * np.pi / 1024
_POINTS, _WIDTHS = np.sin(_ANGLES), np.cos(_ANGLES) * np.pi / 1024


def _parts(covariance: Covariance) -> Condensed:
    if isinstance(covariance, Condensed):
        return covariance
    return Condensed(covariance, np.ones(len(covariance)), np.empty(0), np.empty(0))


def skat_p(scores: Floats, covariance: Covariance) -> float:
    """The chance that normal scores with this covariance have a larger sum of squares."""
    core, _, bulk, multiplicity = _parts(covariance)
    weights = np.concatenate([np.linalg.eigvalsh(core), bulk])
    if not weights.any():
        return math.nan
    freedom = np.concatenate([np.ones(len(core)), multiplicity])
    return max(math.exp(log_tail(float(scores @ scores), weights, freedom)), SMALLEST_P)


def skato_moments(covariance: Covariance) -> tuple[Floats, Floats, Floats]:
    """For each of RHO, the mean, SD and degrees of freedom of Q = (1 - rho) sum U^2 + rho (sum U)^2.

    The degrees of freedom match Q's kurtosis, and its p is chi2.sf((Q - mean) / sd * sqrt(2 df) + df, df).
    A Q that is always 0 gets the moments of one chi-square, and so p = 1.
    """
    return _moments(_parts(covariance), RHO)


def _moments(covariance: Condensed, rho: Floats) -> tuple[Floats, Floats, Floats]:
    # Q's weights are the eigenvalues of a rank-one change to the covariance, so their powers' sums need no eigenvalues.
    core, ones, bulk, multiplicity = covariance
    square = core @ core
    once, twice = core @ ones, square @ ones
    s1, s2, s3, s4 = float(ones @ once), float(once @ once), float(once @ twice), float(twice @ twice)
    t1 = float(core.trace() + multiplicity @ bulk)
    t2 = float(square.trace() + multiplicity @ bulk**2)
    t4 = float(np.vdot(square, square) + multiplicity @ bulk**4)
    moments = []
    for b in rho.tolist():
        a = 1 - b
        mean = a * t1 + b * s1
        second = a * a * t2 + 2 * a * b * s2 + (b * s1) ** 2
        fourth = a**4 * t4 + 4 * a**3 * b * s4 + (a * b) ** 2 * (4 * s1 * s3 + 2 * s2 * s2)
        fourth += 4 * a * b**3 * s1 * s1 * s2 + (b * s1) ** 4
        varies = mean > EXPLAINED * t1
        moments.append((mean, math.sqrt(2 * second), second**2 / fourth) if varies else (1.0, math.sqrt(2), 1.0))
    means, deviations, freedom = np.array(moments).T.copy()
    return means, deviations, freedom


def skato_p(scores: Floats, covariance: Covariance) -> float:
    """The chance of so small a least p over RHO, as R's SKAT-O finds it, but summed as a tail rather than 1 minus one.

    It lies between that least p and Bonferroni's bound.
    """
    core, ones, bulk, multiplicity = parts = _parts(covariance)
    rho, with_sum = _RHO_BELOW_1, core @ ones
    sum_variance, trace = ones @ with_sum, core.trace() + multiplicity @ bulk
    if sum_variance <= EXPLAINED * trace:
        return skat_p(scores, covariance)
    rest = core - np.outer(with_sum, with_sum / sum_variance)  # the covariance given the sum
    if rest.trace() + multiplicity @ bulk <= EXPLAINED * trace:
        return skat_p(scores, covariance)

    # Each Q is the sum of squares of a U + b (sum U).
    a = np.sqrt(1 - rho)[:, None, None]
    b = (np.sqrt(1 - rho + rho * (ones @ ones))[:, None, None] - a) / (ones @ ones)
    cross = np.outer(with_sum, ones)
    matrices = a * a * core + a * b * (cross + cross.T) + b * b * sum_variance * np.outer(ones, ones)
    eigenvalues = np.linalg.eigvalsh(np.concatenate([matrices, rest[None]]))
    *spectra, rest_weights = np.hstack([eigenvalues, np.outer(np.append(1 - rho, 1), bulk)])
    freedom = np.concatenate([np.ones(len(core)), multiplicity])
    observed = (1 - rho) * (scores @ scores) + rho * scores.sum() ** 2
    least = math.exp(min(log_tail(q, weights, freedom) for q, weights in zip(observed, spectra, strict=True)))
    if not SMALLEST_P < least < 1:
        return max(least, SMALLEST_P)

    mean, deviation, df = _moments(parts, rho)
    critical = (chdtri(df, least) - df) / np.sqrt(2 * df) * deviation + mean
    slope = rho * sum_variance + (1 - rho) * (with_sum @ with_sum) / sum_variance
    cross_variance = max(float(4 * (with_sum @ rest @ with_sum) / sum_variance), 0)
    p = _any_exceeds(critical / (1 - rho), slope / (1 - rho), rest_weights, freedom, cross_variance)
    return min(max(p, least), len(rho) * least, 1.0)


def _any_exceeds(limit: Floats, slope: Floats, weights: Floats, freedom: Floats, cross_variance: float) -> float:
    """P(K + slope z^2 > limit for some rho), for a standard normal z.

    K is the weighted sum of chi-squares, stretched about its mean until it has `cross_variance` more variance.
    """
    mean, variance = float(freedom @ weights), float(2 * freedom @ weights**2)
    shrink = math.sqrt(variance / (variance + cross_variance))
    limit, slope = (limit - mean) * shrink + mean, slope * shrink
    floor = max(mean - 7 * math.sqrt(variance), 0)  # K is all but surely above this
    if limit.min() <= floor:
        return 1.0
    reach = math.sqrt(((limit - floor) / slope).min())
    z = reach * _POINTS
    room = (limit[:, None] - slope[:, None] * z**2).min(axis=0)

    # The log tail is smooth in the square root of its argument, down to 0.
    low, high = math.sqrt(floor), math.sqrt(limit.min())
    middle, half = (high + low) / 2, (high - low) / 2
    at_knots = [log_tail(q, weights, freedom) for q in ((middle + half * _KNOTS) ** 2).tolist()]
    log_tails = np.interp(np.sqrt(room), middle + half * _GRID, _THROUGH_KNOTS @ at_knots)
    within = reach * math.sqrt(2 / math.pi) * (_WIDTHS @ np.exp(log_tails - z**2 / 2))
    return float(math.erfc(reach / math.sqrt(2)) + within)
