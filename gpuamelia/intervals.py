"""Merges overlapping ranges of whole numbers, such as positions on a contig or addresses in a file.

Every range here is half-open, like Python's: it holds `start` and not `stop`.
"""

from collections.abc import Iterable

import numpy as np
from numpy.typing import ArrayLike, NDArray

_Ints = NDArray[np.int64]


def merge_by_group(group: ArrayLike, start: ArrayLike, stop: ArrayLike, *, gap: int = 0) -> tuple[_Ints, _Ints, _Ints]:
    """Return the groups, starts and stops of the merged ranges, sorted by group and then by start.

    Two ranges of one group become one if they overlap, touch, or are at most `gap` apart.
    """
    groups = np.asarray(group, np.int64)
    starts = np.asarray(start, np.int64)
    stops = np.asarray(stop, np.int64)
    if len(groups) == 0:
        return groups, starts, stops

    # Starts and stops are sorted separately. The k-th stop then comes before the (k + 1)-th start exactly where
    # k ranges have opened and all k have closed, which is where the ranges leave a hole.
    starts = starts[np.lexsort((starts, groups))]
    stops = stops[np.lexsort((stops, groups))]
    groups = np.sort(groups)
    is_break = (groups[1:] != groups[:-1]) | (starts[1:] > stops[:-1] + gap)
    opens = np.append(True, is_break)
    closes = np.append(is_break, True)
    return groups[opens], starts[opens], stops[closes]


def merge(ranges: Iterable[tuple[int, int]], *, gap: int = 0) -> list[tuple[int, int]]:
    """Return the (start, stop) pairs in ascending order, with those that are at most `gap` apart made one."""
    pairs = np.array(list(ranges), np.int64).reshape(-1, 2)
    _, starts, stops = merge_by_group(np.zeros(len(pairs)), pairs[:, 0], pairs[:, 1], gap=gap)
    return list(zip(starts.tolist(), stops.tolist(), strict=True))
