"""Each variant's own p-value, for variants.tsv."""

import numpy as np

from gpuamelia.methods import guard
from gpuamelia.methods.definition import directions
from gpuamelia.methods.gene_data import GeneData
from gpuamelia.methods.scores import dose_matrix
from gpuamelia.model.arrays import Floats
from gpuamelia.regression.single_variant import tail_probabilities


def variant_p(data: GeneData) -> Floats:
    """Return the p of each variant's score under the permutation null, with the guard and --alternative applied."""
    upper, lower = tail_probabilities(data.null, dose_matrix(data))
    tails = [upper if direction > 0 else lower for direction in directions(data)]
    return np.minimum(np.min(tails, axis=0) * len(tails) * guard.variant_ratios(data), 1)
