"""Covariates as a well-conditioned basis, with the strata taken out so that they need no columns."""

import numpy as np
from scipy import linalg, sparse

from gpuamelia.model.arrays import Floats, Ints

# What is left of a column counts as rounding below this share of its spread, as in R's lm.
REDUNDANT = 1e-7


def centred(columns: Floats, strata: Ints, weight: Floats) -> Floats:
    """Return the columns less their weighted mean in each stratum. A stratum without weight is left as it is."""
    people = len(strata)
    total = np.bincount(strata, weight)
    share = np.divide(weight, total[strata], out=np.zeros(people), where=weight > 0)
    averaging = sparse.csc_array((share, strata, np.arange(people + 1)), (len(total), people))
    means = averaging @ columns
    return columns - (means if len(total) == 1 else means[strata])


def orthonormal(columns: Floats, strata: Ints, weight: Floats) -> tuple[Floats, list[int]]:
    """Return a basis for what the columns add to the strata, and the columns that add nothing to those before them.

    The basis is people x rank. Under the weights it is orthonormal, and has mean 0 in each stratum.
    """
    if not columns.shape[1]:
        return np.empty((len(strata), 0)), []
    # Subtracting one of its values leaves a constant column exactly 0, and a year of birth small.
    shifted = np.subtract(columns, columns[np.argmax(weight)], dtype=np.float64, order="C")
    largest = np.abs(shifted).max(axis=0)
    shifted /= np.where(largest > 0, largest, 1)
    spread = np.sqrt(np.einsum("i,ij,ij->j", weight, shifted, shifted))
    within = centred(shifted, strata, weight)

    # The triangle of a QR factorisation has the columns' lengths and angles, in as few rows as there are columns.
    weighted = np.multiply(within, np.sqrt(weight)[:, None], order="F")
    triangle = linalg.qr(weighted, mode="raw", overwrite_a=True, check_finite=False)[1]
    kept = _independent_columns(triangle, REDUNDANT * spread)
    redundant = sorted(set(range(columns.shape[1])) - set(kept))
    transform = np.zeros((columns.shape[1], len(kept)))
    transform[kept] = np.linalg.inv(np.linalg.qr(triangle[:, kept], mode="r"))
    # Nearly collinear columns magnify rounding, which a second pass removes.
    return reweighted(within @ transform, strata, weight), redundant


def reweighted(basis: Floats, strata: Ints, weight: Floats) -> Floats:
    """Return a basis like `orthonormal`'s, more cheaply, from columns that are far from collinear under the weights."""
    if not basis.shape[1]:
        return basis
    within = centred(basis, strata, weight)
    cholesky = np.linalg.cholesky(within.T @ (within * weight[:, None]))
    return within @ np.linalg.inv(cholesky).T


def _independent_columns(columns: Floats, negligible: Floats) -> list[int]:
    """Return the columns of which more than their `negligible` length is left once those before them are taken out."""
    axes = np.empty((0, len(columns)))
    kept = []
    for index, column in enumerate(columns.T):
        rest = column - axes @ column @ axes
        rest -= axes @ rest @ axes  # Gram-Schmidt needs a second pass to stay orthogonal.
        length = np.linalg.norm(rest)
        if length > negligible[index]:
            axes = np.vstack([axes, rest / length])
            kept.append(index)
    return kept
