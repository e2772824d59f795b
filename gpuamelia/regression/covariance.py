"""The covariance of each gene's scores under the null, from sparse genotypes."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np
from scipy import sparse

from gpuamelia.jit import jit
from gpuamelia.model.arrays import Floats, Ints
from gpuamelia.model.null_model import NullModel
from gpuamelia.regression.condensed import Condensed, condense
from gpuamelia.regression.null import small_strata_inflation
from gpuamelia.regression.projection import EXPLAINED, batches, projection

MAX_DENSE = 1000  # variants; the eigenvalues cost the cube of this

Covariance = Floats | Condensed


def score_covariances(
    null: NullModel, dosage: sparse.csr_array, missing: sparse.csr_array, fill: Floats, variant_offsets: Ints
) -> Iterator[Covariance]:
    """For each gene, the covariance of `G @ null.residual`, with the strata and covariates projected out.

    G is `dosage` (variants x people), with `fill[j]` wherever row j of `missing` has an entry. Gene g has its rows
    `first_variant[g]:first_variant[g + 1]`. A gene of more than MAX_DENSE variants gives a Condensed.
    """
    design, variance = projection(null), np.ascontiguousarray(null.variance, np.float64)
    stretch = np.sqrt(small_strata_inflation(null.variance, null.strata)) if null.binary else 1.0
    work = (
        dosage.indptr[variant_offsets].astype(np.int64)
        + missing.indptr[variant_offsets]
        + design.rank * variant_offsets
    )
    for first_gene, stop in batches(work):
        first = variant_offsets[first_gene : stop + 1]
        variants = slice(first[0], first[-1])
        uncertain_calls = missing[variants]
        filled = np.repeat(fill[variants], np.diff(uncertain_calls.indptr)).astype(np.float64)
        rows = sparse.csr_array(
            (filled, uncertain_calls.indices, uncertain_calls.indptr), uncertain_calls.shape
        ) + sparse.csr_array(dosage[variants])
        loadings, squares = design.loadings(rows), rows.power(2) @ variance
        # All that is left of a variant that the covariates explain is rounding.
        informative = squares - (loadings**2).sum(axis=1) > EXPLAINED * squares
        rows.data *= np.repeat(informative * stretch, np.diff(rows.indptr))
        loadings *= informative[:, None] * stretch

        start, person = rows.indptr.astype(np.int64), rows.indices.astype(np.int32, copy=False)
        latest, links = np.full(len(variance), -1, np.int64), np.empty((rows.nnz, 2), np.int64)
        for low, high in pairwise((first - first[0]).tolist()):
            if high - low > MAX_DENSE:
                yield condense(null, rows[low:high])
            else:
                covariance = loadings[low:high] @ -loadings[low:high].T
                _add_products(covariance, start[low : high + 1], person, rows.data, variance, latest, links)
                yield covariance


@jit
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
