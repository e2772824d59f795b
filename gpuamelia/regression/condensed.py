"""A small stand-in for the score covariance of a gene with thousands of variants."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import sparse

from gpuamelia.model.arrays import Floats
from gpuamelia.model.null_model import NullModel
from gpuamelia.regression.projection import EXPLAINED, projection

MAX_PAIRS = 1e8  # of entries that share a person
CORE_SIZE, BULK_SIZE, PROBES = 100, 12, 32


class Condensed(NamedTuple):
    """Stands for a covariance too large to hold. It gives about the same law to the scores' sum and sum of squares."""

    core: Floats  # the covariance within a few orthonormal directions, which include the sum's and the largest
    ones: Floats  # the vector of ones, in those directions
    bulk: Floats  # eigenvalues for the other directions
    multiplicity: Floats  # of each of them; not whole numbers


class _Implicit:
    """The covariance of the scores of these variants x people, never formed whole."""

    def __init__(self, null: NullModel, doses: sparse.csr_array) -> None:
        self.loadings = projection(null).loadings(doses)
        self.rows = doses @ sparse.diags_array(np.sqrt(null.variance))
        self.columns = self.rows.T.tocsr()

    def times(self, vectors: Floats) -> Floats:
        return self.rows @ (self.columns @ vectors) - self.loadings @ (self.loadings.T @ vectors)

    def trace(self) -> float:
        return float(np.sum(self.rows.data**2) - np.sum(self.loadings**2))

    def trace_of_square(self) -> float:
        blocks = (self.rows[low : low + 256] @ self.columns for low in range(0, self.rows.shape[0], 256))
        projected = 2 * np.sum((self.columns @ self.loadings) ** 2) - np.sum((self.loadings.T @ self.loadings) ** 2)
        return float(sum(np.sum(block.data**2) for block in blocks) - projected)


def condense(null: NullModel, doses: sparse.csr_array) -> Condensed:
    """Lanczos's method from the vector of ones gives the core, and from fixed random vectors the bulk.

    The bulk is then scaled so that the sum of squares has the right mean and variance.
    """
    size, covariance = doses.shape[0], _Implicit(null, doses)
    probes, trace = np.random.default_rng(0).choice([-1.0, 1.0], (size, PROBES)), covariance.trace()
    if np.sum(np.bincount(doses.indices) ** 2) <= MAX_PAIRS:
        trace_of_square = covariance.trace_of_square()
    else:
        # Filled-in calls make most of the pairs and little of the sum, so an estimate of their share is enough.
        carried = _Implicit(null, _large_entries(doses))
        share = np.sum(covariance.times(probes) ** 2 - carried.times(probes) ** 2) / PROBES
        trace_of_square = carried.trace_of_square() + share

    core, directions = _lanczos(covariance.times, np.ones(size), CORE_SIZE, trace / size)
    ones = np.sqrt(size) * np.eye(len(core))[0]
    left, left_of_square = trace - np.trace(core), trace_of_square - np.sum(core**2)
    if left <= EXPLAINED * trace or left_of_square <= 0:
        return Condensed(core, ones, np.empty(0), np.empty(0))

    def outside(vectors: Floats) -> Floats:
        return vectors - directions.T @ (directions @ vectors)

    inner, _ = _lanczos(lambda vectors: outside(covariance.times(vectors)), outside(probes), BULK_SIZE, trace / size)
    bulk, axes = np.linalg.eigh(inner)
    bulk, weight = bulk[bulk > 0], axes[0, bulk > 0] ** 2
    bulk *= left_of_square / left * (weight @ bulk) / (weight @ bulk**2)
    return Condensed(core, ones, bulk, weight * left / (weight @ bulk))


def _large_entries(rows: sparse.csr_array) -> sparse.csr_array:
    large, largest = rows.copy(), abs(rows).max(axis=1).toarray().ravel()
    large.data *= np.abs(rows.data) > np.repeat(largest, np.diff(rows.indptr)) / 10
    large.eliminate_zeros()
    return large


def _lanczos(times: Callable[[Floats], Floats], vector: Floats, steps: int, scale: float) -> tuple[Floats, Floats]:
    """A symmetric map, of about this scale, within the span of its powers of the vector; and a basis of that span."""
    basis, inner = np.zeros((steps, vector.size)), np.zeros((steps, steps))
    rest = vector.ravel()
    for step in range(steps):
        basis[step] = rest / np.linalg.norm(rest)
        known, image = basis[: step + 1], times(basis[step].reshape(vector.shape)).ravel()
        inner[step, : step + 1] = inner[: step + 1, step] = known @ image
        rest = image - inner[step, : step + 1] @ known
        rest -= known @ rest @ known
        if np.linalg.norm(rest) <= 1e-8 * scale:
            break
    return inner[: len(known), : len(known)], known
