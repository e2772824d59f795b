"""Covariates as a well-conditioned basis, with the strata taken out so that they need no columns."""

import numpy as np
from scipy import sparse

from gpuamelia.model.arrays import Floats, Ints

# What is left of a column counts as rounding below this share of its spread, as in R's lm.
REDUNDANT = 1e-7


def stratum_means(columns: Floats, strata: Ints, weight: Floats) -> Floats:
    """Strata x columns of weighted means; 0 for a stratum without weight."""
    total = np.bincount(strata, weight)
    share = np.divide(weight, total[strata], out=np.zeros(len(strata)), where=weight > 0)
    return sparse.csr_array((share, (strata, np.arange(len(strata))))) @ columns


def orthonormal(columns: Floats, strata: Ints, weight: Floats) -> tuple[Floats, list[int]]:
    """A basis for what the columns add to the strata, and the columns that add nothing to those before them.

    The basis is people x rank. Under the weights it is orthonormal, and has mean 0 in each stratum.
    """
    basis = np.empty(columns.shape[::-1])
    rank, redundant = 0, []
    for place, column in enumerate(columns.T):
        # Subtracting a value of its own leaves a constant column exactly 0, and a year of birth small.
        rest = column - column[np.argmax(weight)]
        rest = rest / (np.abs(rest).max() or 1)
        spread = np.sqrt(weight @ rest**2)
        for _ in range(2):  # Gram-Schmidt needs a second pass to stay orthogonal
            rest = rest - stratum_means(rest, strata, weight)[strata]
            rest -= basis[:rank] @ (weight * rest) @ basis[:rank]
        left = np.sqrt(weight @ rest**2)
        if left > REDUNDANT * spread:
            basis[rank] = rest / left
            rank += 1
        else:
            redundant.append(place)
    return np.ascontiguousarray(basis[:rank].T), redundant
