"""Cuts many genes into batches that are worked on together."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from gpuamelia.model.arrays import Ints

BATCH = 1 << 16  # entries handled together: enough to spread NumPy's overhead, few enough for the cache


def batches(offsets: Ints) -> Iterator[tuple[int, int]]:
    """Yield the first gene of each batch and the one after its last, given where each gene's entries start."""
    _, starts = np.unique(offsets[:-1] // BATCH, return_index=True)
    return pairwise([*starts.tolist(), len(offsets) - 1])
