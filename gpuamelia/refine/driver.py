"""Chooses how to sharpen a small p-value."""

import numpy as np

from gpuamelia.engine.fold import Fold
from gpuamelia.engine.numba_backend import NumbaBackend
from gpuamelia.engine.packing import pack
from gpuamelia.engine.permutations import Permutations
from gpuamelia.model import Flags, Ints, Null
from gpuamelia.refine.estimate import Estimate, from_counts


def needs_refining(hits: Ints | int, perms: Ints | int) -> Flags:
    hits = np.asarray(hits)
    return (hits < 10) | ((hits < 100) & ((hits + 1) / (perms + 1) < 1e-3))


def refine(
    fold: Fold,
    threshold: float,
    null: Null,
    *,
    hits: int,
    perms: int,
    seed: int,
    rel_error: float = 0.2,
    only_permutations: bool = False,
) -> Estimate:
    """P(score >= threshold) for a fold of one gene and one part, of which `hits` in `perms` have been seen."""
    more = max(1024, int(min(2e8 / len(null.people), (perms + 1) / (hits + 1) / rel_error**2)))
    packed, limit = pack(fold, singles=null.binary), np.full((1, 1), threshold)
    hits += int(NumbaBackend().count([packed], [limit], Permutations(null, seed), more)[0][0, 0])
    p, low, high = map(float, from_counts(hits, perms + more))
    return Estimate(p, low, high, perms + more, "permutation")
