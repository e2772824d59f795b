"""Many lists, end to end in one array. Their *offsets*, or `bounds`, say where each starts, with the total last."""

import numpy as np

from gpuamelia.model.arrays import Flags, Floats, Ints


def offsets(lengths: Ints | Flags) -> Ints:
    """Return where each list starts, and the total length last. Flags count as lengths of 0 or 1."""
    return np.concatenate([[0], np.cumsum(lengths, dtype=np.int64)])


def owners(bounds: Ints) -> Ints:
    """Return the index of the list that each element belongs to."""
    return np.repeat(np.arange(len(bounds) - 1), np.diff(bounds))


def take(bounds: Ints, chosen: Ints) -> tuple[Ints, Ints]:
    """Return the offsets of the chosen lists laid end to end, and the old index of each of their elements."""
    lengths = bounds[chosen + 1] - bounds[chosen]
    new_bounds = offsets(lengths)
    return new_bounds, np.arange(new_bounds[-1]) + np.repeat(bounds[chosen] - new_bounds[:-1], lengths)


def sums(bounds: Ints, values: np.ndarray) -> Floats:
    """Return each list's sum. It is added in order, so that it doesn't depend on the other lists."""
    return sums_by(owners(bounds), values, len(bounds) - 1)


def sums_by(owner: Ints, values: np.ndarray, size: int) -> Floats:
    """Return `size` sums, of the values that have each owner. The owners needn't be in order."""
    return np.bincount(owner, values, size).astype(np.float64, copy=False)
