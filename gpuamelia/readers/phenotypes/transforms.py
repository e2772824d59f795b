"""What can be made of a quantitative trait. Equal values stay equal, so the order of people is irrelevant."""

import numpy as np

from gpuamelia.model.arrays import Floats


def rank_normal(values: Floats) -> Floats:
    """Blom's normal scores, with the mean rank for ties."""
    from scipy.special import ndtri

    _, place, counts = np.unique(values, return_inverse=True, return_counts=True)
    ranks = counts.cumsum() - (counts - 1) / 2
    return ndtri((ranks - 3 / 8) / (len(values) + 1 / 4))[place]


def extremes(values: Floats, share: float) -> Floats:
    """1 for the highest share of the values, 0 for the lowest, and NaN between them.

    Everyone tied at a cut joins its tail, unless the two cuts meet there.
    """
    count = min(int(share * len(values) + 0.5), len(values) // 2)
    if count == 0:
        return np.full(len(values), np.nan)
    ordered = np.sort(values)
    low, high = values <= ordered[count - 1], values >= ordered[-count]
    return np.where(low == high, np.nan, high)
