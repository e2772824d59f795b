"""Each variant's own p-value, under the permutation null but without drawing permutations."""

import numpy as np
from scipy import sparse

from gpuamelia.model.arrays import Floats
from gpuamelia.model.null_model import NullModel
from gpuamelia.model.p_values import SMALLEST_P
from gpuamelia.regression.batching import batches
from gpuamelia.regression.binary_tails import binary_tails
from gpuamelia.regression.projection import Projection, project
from gpuamelia.regression.quantitative_tails import quantitative_tails


def tail_probabilities(null: NullModel, doses: sparse.csr_array) -> tuple[Floats, Floats]:
    """Return the chances that each variant's score is at least, and at most, as large as observed.

    `doses` is variants x people, and never negative. Both chances are 1 for a variant with nothing to test.
    """
    variants = doses.shape[0]
    tails_of = binary_tails if null.binary else quantitative_tails
    tails = np.ones((variants, 2))
    for start, stop in batches(doses.indptr):
        batch = doses[start:stop].astype(np.float64)
        batch.eliminate_zeros()
        projection = project(null, batch)
        tested = np.flatnonzero(projection.informative)
        if len(tested):
            of_tested = Projection(*(field[tested] for field in projection))
            tails[start + tested] = tails_of(null, batch[tested], of_tested)
    upper, lower = np.clip(tails.T, SMALLEST_P, 1)
    return upper, lower
