"""Strata that stand in for the covariates of a quantitative trait whose residuals can't be permuted.

Permuting residuals assumes that they have one law, whatever the covariates. Take a trait that is 0 in most people, and
a little higher on average in one ancestry. That ancestry's zeros have the study's lowest residuals. A gene with a dozen
carriers there, all of them zeros, is nothing unusual, and yet hardly any permutation gives so low a sum. Heavy skew
does the same, as does one wild value, which moves the fitted value of everyone like that person.

Such a trait's people are compared only with others who have nearly the same fitted value and variance, as with a
prognostic score (Hansen 2008). The values themselves are then what moves, so ties stay ties.
"""

import math

import numpy as np

from gpuamelia.model.arrays import Floats, Ints
from gpuamelia.model.null_model import NullModel

# A trait has a floor, or a ceiling, if a fifth of the people at that end lie within this many residual SDs. They span
# 1.3 under a normal law, 0.23 under an exponential one, and 0.16 under a log-normal one with a sigma of 1.
_NARROW_END = 0.2
_END = (0.02, 0.22)
# A wild value is over this many SDs out, and has over this share of the sum of squares.
_WILD_DEVIATIONS = 8
_WILD_SHARE = 0.1
_MOST_WILD = 3  # So many of the largest residuals are cut down before the score is fitted.

_WIDEST = 0.25  # SDs of fitted value in one stratum
_LOG_VARIANCE_WIDTH = 0.4
_PREFERRED_SIZE = 20  # people in a stratum, on average
_LEAST_SIZE = 3


def score_strata(null: NullModel) -> Ints | None:
    """Return the strata to use in place of the covariates, which divide the null's own, or None if there is no need.

    It is also None if the strata would be too small to test anything, as when families are strata already.
    """
    if not null.basis.size:
        return None
    people = len(null.people)
    residual = null.outcome - null.fitted
    deviation = math.sqrt(residual @ residual / (people - null.coefficients))
    standardised = null.residual / np.sqrt(null.variance)
    has_wild_value = np.max(standardised**2) > max(_WILD_DEVIATIONS**2, _WILD_SHARE * people)
    if not (has_wild_value or _has_narrow_end(null.outcome / deviation) or _has_narrow_end(standardised)):
        return None

    limit = np.sort(np.abs(residual))[-min(_MOST_WILD + 1, people)]
    tamed = null.fitted + np.clip(residual, -limit, limit)
    score = null.basis @ ((tamed * null.variance) @ null.basis) / deviation
    log_variance = np.log(null.variance)
    variance_bin = np.rint((log_variance - np.median(log_variance)) / _LOG_VARIANCE_WIDTH)

    # The first width is the standard error of a difference between two halves of the study. It makes many strata only
    # if the score varies smoothly, and then wider ones leave little confounding.
    width = min(2 / math.sqrt(people), _WIDEST)
    while True:
        labels = np.column_stack([null.strata, variance_bin, np.rint((score - np.median(score)) / width)])
        strata = np.unique(labels, axis=0, return_inverse=True)[1].ravel()
        mean_size = people / (strata.max() + 1)
        if mean_size >= _PREFERRED_SIZE or width == _WIDEST:
            return strata if mean_size >= _LEAST_SIZE else None
        width = min(1.5 * width, _WIDEST)


def _has_narrow_end(values: Floats) -> bool:
    """Return whether values that are in residual SDs crowd at a floor or a ceiling."""
    return any(np.ptp(np.quantile(side * values, _END)) < _NARROW_END for side in (1, -1))
