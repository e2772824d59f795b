"""Thins variants that are in strong linkage disequilibrium, and measures how much is left."""

import numpy as np

from gpuamelia.model.arrays import Floats
from gpuamelia.structure.genotypes import CommonVariants, evenly_spaced

STRONG_R2 = 0.5
_NEIGHBOURS = 64
_MOST_PEOPLE = 1000  # They are enough to tell an r-squared of 0.5, and their sums of products are exact in float32.
_MOST_VARIANTS = 20_000
_VARIANTS_AT_ONCE = 256


def thin(variants: CommonVariants) -> tuple[CommonVariants, float]:
    """Return the variants without those in strong linkage with an earlier one, and the redundancy of the rest.

    The redundancy is how many of them are worth one independent variant: the mean over variants of the sum of
    r-squared with all the others and itself.
    """
    doses = variants.standardised(evenly_spaced(variants.people, _MOST_PEOPLE)).T
    r2 = _r2_with_neighbours(doses)
    for lag in range(1, min(_NEIGHBOURS + 1, len(variants))):
        r2[:-lag, lag - 1][variants.chromosome[:-lag] != variants.chromosome[lag:]] = np.nan

    is_kept = np.ones(len(variants) + _NEIGHBOURS, bool)
    for variant, lag in np.argwhere(r2 > STRONG_R2).tolist():
        if is_kept[variant]:
            is_kept[variant + lag + 1] = False
    kept = np.flatnonzero(is_kept[: len(variants)])
    kept = kept[evenly_spaced(len(kept), _MOST_VARIANTS)]

    is_kept[:] = False
    is_kept[kept] = True
    among_kept = r2[kept][is_kept[kept[:, None] + np.arange(1, _NEIGHBOURS + 1)]]
    # Chance and ancestry give unlinked variants some r-squared too.
    excess = np.nansum(among_kept - _unlinked_r2(doses[kept]))
    return variants.of_variants(kept), round(max(1 + 2 * float(excess) / len(kept), 1.0), 3)


def _r2_with_neighbours(doses: np.ndarray) -> Floats:
    """Return variants x lags: each row's squared correlation with the rows after it, or NaN past the last."""
    r2 = np.full((len(doses), _NEIGHBOURS), np.nan)
    for start in range(0, len(doses), _VARIANTS_AT_ONCE):
        square = _r2(doses[start : start + _VARIANTS_AT_ONCE + _NEIGHBOURS])
        for lag in range(1, _NEIGHBOURS + 1):
            diagonal = square.diagonal(lag)[:_VARIANTS_AT_ONCE]
            r2[start : start + len(diagonal), lag - 1] = diagonal
    return r2


def _unlinked_r2(doses: np.ndarray) -> float:
    """Return the mean r-squared between variants of the first third of the genome and of the last."""
    square = _r2(doses[evenly_spaced(len(doses), 600)])
    third = max(len(square) // 3, 1)
    return float(square[:third, -third:].mean())


def _r2(doses: np.ndarray) -> Floats:
    """Return the squared correlation of every pair of rows."""
    rows = doses.astype(np.float32)
    sums = rows.sum(axis=1, dtype=np.float64)
    covariance = (rows @ rows.T).astype(np.float64) - np.outer(sums, sums) / rows.shape[1]
    variance = np.maximum(covariance.diagonal(), 1)
    return covariance**2 / np.outer(variance, variance)
