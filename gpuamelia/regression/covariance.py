"""The covariance of each gene's scores under the null, from sparse genotypes."""

from collections.abc import Callable, Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy import sparse

from gpuamelia.jit import jit
from gpuamelia.model import Floats, Ints, Null
from gpuamelia.regression.null import small_strata_inflation
from gpuamelia.regression.projection import EXPLAINED, batches, projection

MAX_DENSE = 1000  # variants; the eigenvalues cost the cube of this
CORE_SIZE, BULK_SIZE, PROBES = 100, 12, 32


class Condensed(NamedTuple):
    """Stands for a covariance too large to hold. It gives about the same law to the scores' sum and sum of squares."""

    core: Floats  # the covariance within a few orthonormal directions, which include the sum's and the largest
    ones: Floats  # the vector of ones, in those directions
    bulk: Floats  # eigenvalues for the other directions
    multiplicity: Floats  # of each of them; not whole numbers


Covariance = Floats | Condensed


def score_covariances(
    null: Null, dosage: sparse.csr_array, missing: sparse.csr_array, fill: Floats, first_variant: Ints
) -> Iterator[Covariance]:
    """For each gene, the covariance of `G @ null.residual`, with the strata and covariates projected out.

    G is `dosage` (variants x people), with `fill[j]` wherever row j of `missing` has an entry. Gene g has its rows
    `first_variant[g]:first_variant[g + 1]`. A gene of more than MAX_DENSE variants gives a Condensed.
    """
    design, variance = projection(null), np.ascontiguousarray(null.variance, np.float64)
    stretch = np.sqrt(small_strata_inflation(null.variance, null.strata)) if null.binary else 1.0
    work = dosage.indptr[first_variant].astype(np.int64) + missing.indptr[first_variant] + design.rank * first_variant
    for first_gene, stop in batches(work):
        first = first_variant[first_gene : stop + 1]
        variants = slice(first[0], first[-1])
        gaps = missing[variants]
        filled = np.repeat(fill[variants], np.diff(gaps.indptr)).astype(np.float64)
        rows = sparse.csr_array((filled, gaps.indices, gaps.indptr), gaps.shape) + sparse.csr_array(dosage[variants])
        loadings, squares = design.loadings(rows), rows.power(2) @ variance
        # All that is left of a variant that the covariates explain is rounding.
        informative = squares - (loadings**2).sum(axis=1) > EXPLAINED * squares
        rows.data *= np.repeat(informative * stretch, np.diff(rows.indptr))
        loadings *= informative[:, None] * stretch

        start, person = rows.indptr.astype(np.int64), rows.indices.astype(np.int32, copy=False)
        latest, links = np.full(len(variance), -1, np.int64), np.empty((rows.nnz, 2), np.int64)
        for low, high in pairwise((first - first[0]).tolist()):
            own = loadings[low:high]
            if high - low > MAX_DENSE:
                yield _condense(rows[low:high], variance, own)
            else:
                covariance = own @ -own.T
                _add_products(covariance, start[low : high + 1], person, rows.data, variance, latest, links)
                yield covariance


@jit(no_cfunc_wrapper=True)
def _add_products(
    total: Floats, start: Ints, person: Ints, dose: Floats, variance: Floats, latest: Ints, links: Ints
) -> None:
    """Add G diag(variance) G'. Each person's entries are chained, so only pairs that share a person are visited."""
    for variant in range(len(start) - 1):
        for entry in range(start[variant], start[variant + 1]):
            who = person[entry]
            weighted, earlier = dose[entry] * variance[who], latest[who]
            total[variant, variant] += weighted * dose[entry]
            links[entry, 0], links[entry, 1], latest[who] = earlier, variant, entry
            while earlier >= start[0]:
                total[variant, links[earlier, 1]] += weighted * dose[earlier]
                earlier = links[earlier, 0]
    for variant in range(len(start) - 1):
        for other in range(variant):
            total[other, variant] = total[variant, other]


def _condense(rows: sparse.csr_array, variance: Floats, loadings: Floats) -> Condensed:
    """Lanczos's method from the vector of ones gives the core, and from fixed random vectors the bulk.

    The bulk is then scaled so that the sum of squares has exactly its mean and variance.
    """
    size = rows.shape[0]
    rows = rows @ sparse.diags_array(np.sqrt(variance))
    columns = rows.T.tocsr()

    def times(vectors: Floats) -> Floats:
        return rows @ (columns @ vectors) - loadings @ (loadings.T @ vectors)

    trace = np.sum(rows.data**2) - np.sum(loadings**2)
    trace_of_square = (
        sum(np.sum((rows[low : low + 256] @ columns).data ** 2) for low in range(0, size, 256))
        - 2 * np.sum((columns @ loadings) ** 2)
        + np.sum((loadings.T @ loadings) ** 2)
    )
    core, directions = _lanczos(times, np.ones(size), CORE_SIZE, trace / size)
    ones = np.sqrt(size) * np.eye(len(core))[0]
    left, left_of_square = trace - np.trace(core), trace_of_square - np.sum(core**2)
    if left <= EXPLAINED * trace or left_of_square <= 0:
        return Condensed(core, ones, np.empty(0), np.empty(0))

    def outside(vectors: Floats) -> Floats:
        return vectors - directions.T @ (directions @ vectors)

    probes = outside(np.random.default_rng(0).choice([-1.0, 1.0], (size, PROBES)))
    bulk, axes = np.linalg.eigh(_lanczos(lambda v: outside(times(v)), probes, BULK_SIZE, trace / size)[0])
    bulk, share = bulk[bulk > 0], axes[0, bulk > 0] ** 2
    bulk *= left_of_square / left * (share @ bulk) / (share @ bulk**2)
    return Condensed(core, ones, bulk, share * left / (share @ bulk))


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
