"""The covariance of each gene's scores under the null, from sparse genotypes. `projection` gives the formula."""

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.linalg import blas

from gpuamelia.jit import jit
from gpuamelia.model.arrays import Floats, Ints
from gpuamelia.model.null_model import NullModel
from gpuamelia.regression.batching import batches
from gpuamelia.regression.projection import for_scores, project
from gpuamelia.regression.spectrum import (
    PROBES,
    ReducedCovariance,
    probes,
    reduce_approximately,
    reduce_exactly,
    truncated,
)

MAX_EXACT = 1000  # variants. The exact reduction costs the cube of their number.
MAX_MATRIX = 4000  # variants. The matrix of a larger gene is never formed.
MAX_DENSE_STRATA = 1000  # Loadings on more strata than this are nearly all 0, and stay sparse.
MAX_PAIRS = 1e8  # of entries that share a person, for the exact variance of a very large gene's statistic


class CovarianceFactors(NamedTuple):
    """Variants' score covariance, as `entries @ diag(sign) @ entries.T - loadings @ loadings.T`."""

    # Each dose times its person's standard deviation. Sparse loadings on strata follow as more columns.
    entries: sparse.csr_array
    people: int  # The sign is 1 for this many columns, and -1 for the rest.
    loadings: Floats


def score_covariances(
    null: NullModel, dosage: sparse.csr_array, missing: sparse.csr_array, fill: Floats, variant_offsets: Ints
) -> Iterator[ReducedCovariance]:
    """Yield for each gene the covariance of `G @ null.residual`, with the strata and covariates projected out.

    G is `dosage` (variants x people), with `fill[j]` wherever row j of `missing` has an entry. Gene g has its rows
    `variant_offsets[g]:variant_offsets[g + 1]`.
    """
    work = dosage.indptr[variant_offsets].astype(np.int64) + missing.indptr[variant_offsets]
    work += (null.basis.shape[1] + 1) * variant_offsets
    for first_gene, stop_gene in batches(work):
        offsets = variant_offsets[first_gene : stop_gene + 1]
        variants = slice(offsets[0], offsets[-1])
        factors = covariance_factors(null, _filled(dosage[variants], missing[variants], fill[variants]))
        builder = MatrixBuilder(factors)
        for start, stop in pairwise((offsets - offsets[0]).tolist()):
            if stop - start <= MAX_EXACT:
                yield truncated(reduce_exactly(builder.lower_triangle(start, stop)))
            elif stop - start <= MAX_MATRIX:
                yield _reduce_large_matrix(builder.lower_triangle(start, stop))
            else:
                gene = CovarianceFactors(factors.entries[start:stop], factors.people, factors.loadings[start:stop])
                yield _reduce_without_matrix(gene)


def _filled(dosage: sparse.csr_array, missing: sparse.csr_array, fill: Floats) -> sparse.csr_array:
    """Return the doses, with each variant's `fill` for its missing calls."""
    values = np.repeat(fill.astype(np.float64), np.diff(missing.indptr))
    return sparse.csr_array((values, missing.indices, missing.indptr), missing.shape) + dosage


def covariance_factors(null: NullModel, doses: sparse.csr_array) -> CovarianceFactors:
    """Return the factors of the score covariance of variants x people of doses."""
    projection = project(null, doses)
    deviations = np.sqrt(for_scores(null).variance[doses.indices])
    entries = sparse.csr_array((doses.data * deviations, doses.indices, doses.indptr), doses.shape)
    loadings = projection.covariate_loadings
    if projection.stratum_loadings.shape[1] <= MAX_DENSE_STRATA:
        loadings = np.hstack([projection.stratum_loadings.toarray(), loadings])
    else:
        entries = sparse.hstack([entries, projection.stratum_loadings], format="csr")
    # All that is left of a variant that the covariates explain is rounding, so it is given no variance at all.
    informative = projection.informative
    entries.data *= np.repeat(informative, np.diff(entries.indptr))
    return CovarianceFactors(entries, doses.shape[1], loadings * informative[:, None])


class MatrixBuilder:
    """Forms the covariance matrices of successive runs of variants."""

    def __init__(self, factors: CovarianceFactors) -> None:
        entries = factors.entries
        self._factors = factors
        self._offsets = entries.indptr.astype(np.int64)
        self._column = entries.indices.astype(np.int32, copy=False)
        self._latest_entry = np.full(entries.shape[1], -1, np.int32)
        self._links = np.empty((entries.nnz, 2), np.int32)

    def lower_triangle(self, start: int, stop: int) -> Floats:
        """Return the covariance of the variants from `start` to `stop`, in Fortran's order and 0 above the diagonal.

        The variants must follow those of earlier calls.
        """
        if start == stop:
            return np.empty((0, 0))
        entries, people, loadings = self._factors
        matrix = blas.dsyrk(-1.0, loadings[start:stop].T, trans=1, lower=1)
        offsets = self._offsets[start : stop + 1]
        _add_products(matrix.T, offsets, self._column, entries.data, people, self._latest_entry, self._links)
        return matrix


@jit
def _add_products(
    matrix: Floats, offsets: Ints, column: Ints, value: Floats, people: int, latest_entry: Ints, links: Ints
) -> None:
    """Add the sparse factor's part to a covariance's upper triangle, visiting only entries that share a column.

    Each column's entries form a chain: `links` holds an entry's predecessor in its column, and its own variant.
    """
    for variant in range(len(offsets) - 1):
        for entry in range(offsets[variant], offsets[variant + 1]):
            signed = value[entry] if column[entry] < people else -value[entry]
            matrix[variant, variant] += signed * value[entry]
            earlier = latest_entry[column[entry]]
            links[entry, 0] = earlier
            links[entry, 1] = variant
            latest_entry[column[entry]] = entry
            while earlier >= offsets[0]:
                matrix[links[earlier, 1], variant] += signed * value[earlier]
                earlier = links[earlier, 0]


def _reduce_large_matrix(lower: Floats) -> ReducedCovariance:
    """Return the approximate reduced form of a covariance, from its lower triangle."""

    def multiply(vectors: Floats) -> Floats:
        return np.asarray((blas.dsymv if vectors.ndim == 1 else blas.dsymm)(1.0, lower, vectors, lower=1))

    diagonal = lower.diagonal()
    trace_of_square = 2 * np.vdot(lower.T, lower.T) - diagonal @ diagonal
    return reduce_approximately(multiply, len(lower), float(diagonal.sum()), float(trace_of_square))


class _ImplicitCovariance:
    """Products and traces of a covariance that is too large to form."""

    def __init__(self, factors: CovarianceFactors) -> None:
        entries = factors.entries
        # Leaving out the people who have no entry keeps the products' size independent of the study's.
        used, column = np.unique(entries.indices, return_inverse=True)
        self._entries = sparse.csr_array((entries.data, column, entries.indptr), (entries.shape[0], len(used)))
        self._sign = np.where(used < factors.people, 1.0, -1.0)
        self._signed_transpose = (self._entries @ sparse.diags_array(self._sign)).T.tocsr()
        self._loadings = factors.loadings

    def multiply(self, vectors: Floats) -> Floats:
        return self._sparse_part(vectors) - self._loadings @ (self._loadings.T @ vectors)

    def _sparse_part(self, vectors: Floats) -> Floats:
        return np.asarray(self._entries @ (self._signed_transpose @ vectors))

    def trace(self) -> float:
        return float(self._entries.data**2 @ self._sign[self._entries.indices] - np.sum(self._loadings**2))

    def trace_of_square(self) -> float:
        """Return the sum of the squared entries. For a sparse part A, it is |A|^2 - 2 tr(L' A L) + |L' L|^2."""
        total = np.sum((self._loadings.T @ self._loadings) ** 2)
        for start in range(0, self._entries.shape[0], 256):
            block = self._entries[start : start + 256] @ self._signed_transpose
            total += np.sum(block.data**2) - 2 * np.sum(self._loadings[start : start + 256] * (block @ self._loadings))
        return float(total)


def _reduce_without_matrix(factors: CovarianceFactors) -> ReducedCovariance:
    """Return the approximate reduced form of a gene's covariance, from products with its factors alone."""
    variants = factors.entries.shape[0]
    covariance = _ImplicitCovariance(factors)
    if np.sum(np.bincount(factors.entries.indices) ** 2) <= MAX_PAIRS:
        trace_of_square = covariance.trace_of_square()
    else:
        # Filled-in calls make most of the pairs and little of the sum, so an estimate of their share is enough.
        carried = _ImplicitCovariance(factors._replace(entries=_large_entries(factors.entries)))
        signs = probes(variants)
        share = np.sum(covariance.multiply(signs) ** 2 - carried.multiply(signs) ** 2) / PROBES
        trace_of_square = carried.trace_of_square() + share
    return reduce_approximately(covariance.multiply, variants, covariance.trace(), trace_of_square)


def _large_entries(rows: sparse.csr_array) -> sparse.csr_array:
    """Return the rows without their entries that are under a tenth of the row's largest."""
    largest = abs(rows).max(axis=1).toarray().ravel()
    large = rows.copy()
    large.data *= np.abs(rows.data) > np.repeat(largest, np.diff(rows.indptr)) / 10
    large.eliminate_zeros()
    return large
