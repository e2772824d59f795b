"""Transformations of a quantitative trait. Equal values stay equal, so the order of the people doesn't matter."""

import numpy as np

from gpuamelia.model.arrays import Floats


def rank_normal(values: Floats) -> Floats:
    """Return Blom's normal scores: the normal quantiles of (rank - 3/8) / (n + 1/4). Ties share their mean rank."""
    from scipy.special import ndtri

    _, distinct_index, counts = np.unique(values, return_inverse=True, return_counts=True)
    mean_ranks = counts.cumsum() - (counts - 1) / 2
    scores = ndtri((mean_ranks - 3 / 8) / (len(values) + 1 / 4))
    return scores[distinct_index]


def extremes(values: Floats, share: float) -> Floats:
    """Return 1 for the highest `share` of the values, 0 for the lowest, and NaN between them.

    Everyone tied at a cut joins its tail. If both cuts fall on one value, it belongs to neither.
    """
    tail_size = min(int(share * len(values) + 0.5), len(values) // 2)
    if tail_size == 0:
        return np.full(len(values), np.nan)
    ordered = np.sort(values)
    is_low = values <= ordered[tail_size - 1]
    is_high = values >= ordered[-tail_size]
    return np.where(is_low == is_high, np.nan, is_high)
