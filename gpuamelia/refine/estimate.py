"""A p-value with its Monte Carlo interval."""

from typing import NamedTuple

import numpy as np
from scipy.special import betaincinv

from gpuamelia.model.arrays import Floats, Ints
from gpuamelia.model.p_values import SMALLEST_P

__all__ = ["SMALLEST_P", "Estimate", "from_counts"]


class Estimate(NamedTuple):
    p: float
    low: float  # of the 95% interval
    high: float
    perms: int  # 0 unless the method is "permutation"
    method: str  # "exact", "permutation" or "splitting"


def from_counts(hits: Ints | int, perms: Ints | int) -> tuple[Floats, Floats, Floats]:
    """(b + 1) / (N + 1) and the 95% Clopper-Pearson interval, which always contains it."""
    b, n = np.broadcast_arrays(np.asarray(hits, np.float64), np.asarray(perms, np.float64))
    low = np.where(b > 0, betaincinv(np.maximum(b, 1), n - b + 1, 0.025), 0.0)
    high = np.where(b < n, betaincinv(b + 1, np.maximum(n - b, 1), 0.975), 1.0)
    return (b + 1) / (n + 1), low, high
