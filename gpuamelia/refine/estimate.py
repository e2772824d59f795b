"""A p-value with its Monte Carlo interval."""

import math
from typing import NamedTuple

import numpy as np
from scipy.special import betaincinv, stdtrit

from gpuamelia.model.arrays import Floats, Ints
from gpuamelia.model.p_values import SMALLEST_P

# These are depths, -log p. See `wanted_variance`.
_FULL_ACCURACY = -math.log(1e-40)
_LOG_ACCURACY = -math.log(1e-50)


class Estimate(NamedTuple):
    """A p-value, its interval, and how it was found."""

    p: float
    low: float  # of the 95% interval
    high: float
    perms: int  # 0 unless the method is "permutation"
    method: str  # "exact", "permutation", "tilting" or "splitting"


def from_counts(hits: Ints | int, perms: Ints | int) -> tuple[Floats, Floats, Floats]:
    """Return (b + 1) / (N + 1) and the 95% Clopper-Pearson interval, which always contains it."""
    b, n = np.broadcast_arrays(np.asarray(hits, np.float64), np.asarray(perms, np.float64))
    low = np.where(b > 0, betaincinv(np.maximum(b, 1), n - b + 1, 0.025), 0.0)
    high = np.where(b < n, betaincinv(b + 1, np.maximum(n - b, 1), 0.975), 1.0)
    return (b + 1) / (n + 1), low, high


def from_log(log_p: float, method: str, variance: float = 0.0, degrees_of_freedom: float = 1.0) -> Estimate:
    """Return the estimate whose logarithm has this value and variance, with Student's interval."""
    if log_p <= math.log(SMALLEST_P):
        return Estimate(SMALLEST_P, SMALLEST_P, SMALLEST_P, 0, method)
    margin = stdtrit(degrees_of_freedom, 0.975) * math.sqrt(variance)
    # The estimate is right on average, so its logarithm tends to fall short by half its variance.
    logs = log_p + np.array([0, -margin, margin + variance / 2])
    p, low, high = np.maximum(np.exp(np.minimum(logs, 0)), SMALLEST_P).tolist()
    return Estimate(p, low, high, 0, method)


def wanted_variance(log_p: float, rel_error: float) -> float:
    """Return the variance of log p to aim for.

    The standard error is `rel_error` down to 1e-40. From 1e-50 on it is in proportion to log p: 0.5% of it at the
    default, so that log p is within 2% even where the error is twice what was measured.
    """
    depth = -log_p
    in_proportion = 0.025 * max(depth, _LOG_ACCURACY)
    return (rel_error * float(np.interp(depth, [_FULL_ACCURACY, _LOG_ACCURACY], [1, in_proportion]))) ** 2


def sampling_error(shares: Floats, trials: int) -> tuple[float, float]:
    """Return the effective number of terms in a sum of independent shares, and the sum's relative variance.

    `trials` counts the terms, including those that were 0 and aren't among the shares.
    """
    effective = float(shares.sum() ** 2 / (shares @ shares))
    return effective, max(1 - effective / trials, 0) / max(effective - 1, 0.1)
