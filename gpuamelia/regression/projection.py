"""Taking the strata and covariates out of sparse predictors."""

import weakref
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import wraps
from itertools import pairwise
from typing import TypeVar

import numpy as np
from scipy import sparse

from gpuamelia.model.arrays import Floats, Ints
from gpuamelia.model.null_model import NullModel
from gpuamelia.regression.basis import stratum_means

# A predictor that keeps less than this share of its sum of squares is explained by the covariates.
EXPLAINED = 1e-10

BATCH = 1 << 16  # entries handled together: enough to spread NumPy's overhead, few enough for the cache

T = TypeVar("T")


def batches(work: Ints) -> Iterator[tuple[int, int]]:
    """The first gene of each batch and the one after its last, given the entries before each gene and in all."""
    return pairwise([*np.unique(work[:-1] // BATCH, return_index=True)[1].tolist(), len(work) - 1])


def once_per_null(prepare: Callable[[NullModel], T]) -> Callable[[NullModel], T]:
    """Keep the result for as long as the null lives. Its arrays make it unhashable, so `functools.cache` can't."""
    kept: dict[int, T] = {}

    @wraps(prepare)
    def cached(null: NullModel) -> T:
        if id(null) not in kept:
            kept[id(null)] = prepare(null)
            weakref.finalize(null, kept.pop, id(null), None)
        return kept[id(null)]

    return cached


@dataclass(frozen=True)
class Projection:
    """The null's design, orthonormal under its variances and multiplied by them."""

    strata: sparse.csr_array  # people x strata
    covariates: Floats  # people x columns

    @property
    def rank(self) -> int:
        return self.strata.shape[1] + self.covariates.shape[1]

    def loadings(self, rows: sparse.csr_array) -> Floats:
        """L such that the scores `rows @ residual` have covariance `rows @ diag(variance) @ rows.T - L @ L.T`."""
        return np.hstack([(rows @ self.strata).toarray(), rows @ self.covariates])


@once_per_null
def projection(null: NullModel) -> Projection:
    variance, people = null.variance, len(null.variance)
    total = np.bincount(null.strata, variance)[null.strata]
    scaled = np.divide(variance, np.sqrt(total), out=np.zeros(people), where=total > 0)
    strata = sparse.csr_array((scaled, null.strata.astype(np.int32), np.arange(people + 1, dtype=np.int32)))

    # The strata's own indicators may be thousands, and would all come out as 0.
    member = np.empty(null.strata.max() + 1, np.intp)
    member[null.strata] = np.arange(people)
    columns = null.design[:, (null.design != null.design[member[null.strata]]).any(axis=0)]
    centred = columns - stratum_means(columns, null.strata, variance)[null.strata]
    size = np.sqrt(variance @ columns**2)
    centred /= np.where(size > 0, size, 1)
    squares, axes = np.linalg.eigh((centred.T * variance) @ centred)
    kept = squares > 1e-13
    return Projection(strata, centred @ (axes[:, kept] / np.sqrt(squares[kept])) * variance[:, None])
