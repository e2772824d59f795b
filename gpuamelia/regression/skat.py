"""Large-sample p-values of SKAT (Wu et al. 2011) and SKAT-O (Lee, Wu and Lin 2012).

    for gene, covariance in enumerate(score_covariances(null, dosage, missing, fill, variant_offsets)):
        p = skat_p(scores[variant_offsets[gene] : variant_offsets[gene + 1]], covariance)

Scores are weighted doses times `null.residual`, unscaled: a quantitative trait's variance is in the covariance.
A p is NaN if no score can vary.
"""

import math

import numpy as np
from numpy.polynomial import chebyshev
from scipy.special import chdtri

from gpuamelia.model.arrays import Floats
from gpuamelia.model.p_values import SMALLEST_P
from gpuamelia.regression.chisquares import log_tail
from gpuamelia.regression.projection import EXPLAINED
from gpuamelia.regression.spectrum import ReducedCovariance, eigenvalues

# SKAT-O's statistics are Q = (1 - rho) sum U^2 + rho (sum U)^2, for the scores U and each of these.
RHO = np.array([0, 0.01, 0.04, 0.09, 0.25, 0.5, 1])
_RHO_BELOW_1 = np.minimum(RHO, 0.999)  # as in R's SKAT, whose integral divides by 1 - rho

# SKAT-O's integral needs a tail at many points. It is computed at a few, and a polynomial through them gives the rest.
_KNOTS = chebyshev.chebpts1(24)
_GRID = np.linspace(-1, 1, 512)
_KNOTS_TO_GRID = chebyshev.chebval(_GRID, chebyshev.chebfit(_KNOTS, np.eye(len(_KNOTS)), len(_KNOTS) - 1)).T
# The midpoint rule on [0, 1], crowded towards 1, where the integrand is steep.
_ANGLES = (np.arange(512) + 0.5) * np.pi / 1024
_POINTS = np.sin(_ANGLES)
_WIDTHS = np.cos(_ANGLES) * np.pi / 1024


def skat_p(scores: Floats, covariance: ReducedCovariance) -> float:
    """Return the chance that normal scores with this covariance have a larger sum of squares."""
    if not covariance.trace > 0:
        return math.nan
    return max(math.exp(log_tail(float(scores @ scores), *_chi_squares(covariance, 0.0))), SMALLEST_P)


def _chi_squares(covariance: ReducedCovariance, rho: float) -> tuple[Floats, Floats]:
    """Return the weights and degrees of freedom of the independent chi-squares that add up to Q."""
    # Q is 1 - rho times the sum of squares, once the first coordinate's variance is stretched by this.
    stretch = 1 + rho * covariance.variants / (1 - rho)
    diagonal = covariance.diagonal.copy()
    diagonal[0] *= stretch
    off_diagonal = covariance.off_diagonal.copy()
    off_diagonal[:1] *= math.sqrt(stretch)
    weights, freedom = _with_bulk(covariance, diagonal, off_diagonal)
    return (1 - rho) * weights, freedom


def _with_bulk(covariance: ReducedCovariance, diagonal: Floats, off_diagonal: Floats) -> tuple[Floats, Floats]:
    """Return the eigenvalues of this tridiagonal matrix and of the covariance's bulk, and their multiplicities."""
    weights = np.concatenate([eigenvalues(diagonal, off_diagonal), covariance.bulk])
    return weights, np.concatenate([np.ones(len(diagonal)), covariance.multiplicity])


def skato_moments(covariance: ReducedCovariance) -> tuple[Floats, Floats, Floats]:
    """Return Q's mean, standard deviation and degrees of freedom, for each of RHO.

    The degrees of freedom match Q's kurtosis, and its p is chi2.sf((Q - mean) / sd * sqrt(2 df) + df, df).
    A Q that is always 0 gets the moments of one chi-square, and so p = 1.
    """
    return _moments(covariance, RHO)


def _moments(covariance: ReducedCovariance, rho: Floats) -> tuple[Floats, Floats, Floats]:
    """Return `skato_moments` for these rho, from the traces of the powers of Q's tridiagonal matrix."""
    if not covariance.trace > 0:
        return np.ones(len(rho)), np.full(len(rho), math.sqrt(2)), np.ones(len(rho))
    # A row for each rho. The scale of every axis but the first is 1 - rho.
    scale = np.repeat(1 - rho[:, None], len(covariance.diagonal), axis=1)
    scale[:, 0] += rho * covariance.variants
    diagonal = scale * covariance.diagonal
    off_squared = scale[:, :-1] * scale[:, 1:] * covariance.off_diagonal**2
    bulk = np.outer(1 - rho, covariance.bulk)

    # The matrix's square has five bands, and the sum of their squares is the trace of the fourth power.
    square_diagonal = diagonal**2
    square_diagonal[:, :-1] += off_squared
    square_diagonal[:, 1:] += off_squared
    first_bands = 2 * off_squared * (diagonal[:, :-1] + diagonal[:, 1:]) ** 2
    second_bands = 2 * off_squared[:, :-1] * off_squared[:, 1:]
    mean = diagonal.sum(1) + bulk @ covariance.multiplicity
    second = square_diagonal.sum(1) + bulk**2 @ covariance.multiplicity
    fourth = (square_diagonal**2).sum(1) + first_bands.sum(1) + second_bands.sum(1) + bulk**4 @ covariance.multiplicity

    constant = mean <= EXPLAINED * covariance.trace
    mean[constant] = second[constant] = fourth[constant] = 1
    return mean, np.sqrt(2 * second), second**2 / fourth


def skato_p(scores: Floats, covariance: ReducedCovariance) -> float:
    """Return the chance of so small a least p over RHO, as R's SKAT-O finds it, but summed as a tail.

    It lies between that least p and Bonferroni's bound.
    """
    variants, diagonal, off_diagonal, _, _ = covariance
    negligible = EXPLAINED * covariance.trace
    if len(diagonal) < 2 or variants * diagonal[0] <= negligible:
        return skat_p(scores, covariance)
    # Only the second coordinate is correlated with the sum. This much of its variance goes with the sum.
    shared_variance = off_diagonal[0] ** 2 / diagonal[0]
    if covariance.trace - diagonal[0] - shared_variance <= negligible:
        return skat_p(scores, covariance)

    rho = _RHO_BELOW_1
    observed = (1 - rho) * (scores @ scores) + rho * scores.sum() ** 2
    log_tails = [
        log_tail(q, *_chi_squares(covariance, r)) for q, r in zip(observed.tolist(), rho.tolist(), strict=True)
    ]
    least = math.exp(min(log_tails))
    if not SMALLEST_P < least < 1:
        return max(least, SMALLEST_P)

    # With z the standardised sum, each Q is (1 - rho) K + slope z^2, plus a cross term that only adds to K's variance.
    # K is the sum of squares of what z leaves of the scores.
    given_sum = diagonal[1:].copy()
    given_sum[0] -= shared_variance
    weights, freedom = _with_bulk(covariance, given_sum, off_diagonal[1:])
    slope = rho * variants * diagonal[0] + (1 - rho) * (diagonal[0] + shared_variance)
    cross_variance = max(4 * shared_variance * given_sum[0], 0)

    mean, deviation, df = _moments(covariance, rho)
    critical = (chdtri(df, least) - df) / np.sqrt(2 * df) * deviation + mean
    p = _any_exceeds(critical / (1 - rho), slope / (1 - rho), weights, freedom, cross_variance)
    return min(max(p, least), len(rho) * least, 1.0)


def _any_exceeds(limit: Floats, slope: Floats, weights: Floats, freedom: Floats, cross_variance: float) -> float:
    """Return P(K + slope z^2 > limit for some rho), for a standard normal z.

    K is the weighted sum of chi-squares, stretched about its mean until it has `cross_variance` more variance.
    """
    mean = float(freedom @ weights)
    variance = float(2 * freedom @ weights**2)
    shrink = math.sqrt(variance / (variance + cross_variance))
    limit = (limit - mean) * shrink + mean
    slope = slope * shrink
    floor = max(mean - 7 * math.sqrt(variance), 0)  # K is all but surely above this.
    if limit.min() <= floor:
        return 1.0
    # Past this z some limit is exceeded whatever K is. Short of it, K must exceed the room that z leaves.
    largest_z = math.sqrt(((limit - floor) / slope).min())
    z = largest_z * _POINTS
    room = (limit[:, None] - slope[:, None] * z**2).min(axis=0)

    # The log tail is smooth in the square root of its argument, down to 0.
    middle = (math.sqrt(limit.min()) + math.sqrt(floor)) / 2
    half_width = middle - math.sqrt(floor)
    at_knots = [log_tail(q, weights, freedom) for q in ((middle + half_width * _KNOTS) ** 2).tolist()]
    log_tails = np.interp(np.sqrt(room), middle + half_width * _GRID, _KNOTS_TO_GRID @ at_knots)
    within = largest_z * math.sqrt(2 / math.pi) * (_WIDTHS @ np.exp(log_tails - z**2 / 2))
    return float(math.erfc(largest_z / math.sqrt(2)) + within)
