"""Doing work once for many genes: batches of them, and tables that last as long as a null model."""

import weakref
from collections.abc import Callable, Iterator
from functools import wraps
from itertools import pairwise
from typing import TypeVar

import numpy as np

from gpuamelia.model.arrays import Ints
from gpuamelia.model.null_model import NullModel

BATCH = 1 << 16  # entries handled together: enough to spread NumPy's overhead, few enough for the cache

T = TypeVar("T")


def batches(offsets: Ints) -> Iterator[tuple[int, int]]:
    """Yield the first gene of each batch and the one after its last, given where each gene's entries start."""
    _, starts = np.unique(offsets[:-1] // BATCH, return_index=True)
    return pairwise([*starts.tolist(), len(offsets) - 1])


def once_per_null(prepare: Callable[[NullModel], T]) -> Callable[[NullModel], T]:
    """Keep the result for as long as the null lives. Its arrays make it unhashable, so `functools.cache` can't."""
    results: dict[int, T] = {}

    @wraps(prepare)
    def cached(null: NullModel) -> T:
        if id(null) not in results:
            results[id(null)] = prepare(null)
            weakref.finalize(null, results.pop, id(null), None)
        return results[id(null)]

    return cached
