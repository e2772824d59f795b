"""Lists of lists held as one array and the place where each list starts, with the total length last."""

import numpy as np

from gpuamelia.model.arrays import Flags, Floats, Ints


def offsets(lengths: Ints | Flags) -> Ints:
    return np.concatenate([[0], np.cumsum(lengths, dtype=np.int64)])


def owners(bounds: Ints) -> Ints:
    """The list that each element belongs to."""
    return np.repeat(np.arange(len(bounds) - 1), np.diff(bounds))


def take(bounds: Ints, chosen: Ints) -> tuple[Ints, Ints]:
    """The starts of the chosen lists laid end to end, and the old place of each of their elements."""
    lengths = bounds[chosen + 1] - bounds[chosen]
    new_bounds = offsets(lengths)
    return new_bounds, np.arange(new_bounds[-1]) + np.repeat(bounds[chosen] - new_bounds[:-1], lengths)


def sums(bounds: Ints, values: np.ndarray) -> Floats:
    """Each list's sum, added in order, so that it doesn't depend on the other lists."""
    return sums_by(owners(bounds), values, len(bounds) - 1)


def sums_by(owner: Ints, values: np.ndarray, size: int) -> Floats:
    return np.bincount(owner, values, size).astype(np.float64, copy=False)
