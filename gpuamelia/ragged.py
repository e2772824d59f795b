"""Lists of lists held as one array and the place where each list starts, with the total length last."""

import numpy as np

from gpuamelia.model import Flags, Floats, Ints


def starts(lengths: Ints | Flags) -> Ints:
    return np.concatenate([[0], np.cumsum(lengths, dtype=np.int64)])


def owners(first: Ints) -> Ints:
    """The list that each element belongs to."""
    return np.repeat(np.arange(len(first) - 1), np.diff(first))


def take(first: Ints, chosen: Ints) -> tuple[Ints, Ints]:
    """The starts of the chosen lists laid end to end, and the old place of each of their elements."""
    lengths = first[chosen + 1] - first[chosen]
    new_first = starts(lengths)
    return new_first, np.arange(new_first[-1]) + np.repeat(first[chosen] - new_first[:-1], lengths)


def sums(first: Ints, values: np.ndarray) -> Floats:
    """Each list's sum, added in order, so that it doesn't depend on the other lists."""
    return sums_by(owners(first), values, len(first) - 1)


def sums_by(owner: Ints, values: np.ndarray, size: int) -> Floats:
    return np.bincount(owner, values, size).astype(np.float64, copy=False)
