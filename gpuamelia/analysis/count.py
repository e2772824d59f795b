"""Step two: count the shared permutations that are at least as extreme as the observed labels."""

from collections.abc import Sequence

from gpuamelia.analysis.plan import Plan
from gpuamelia.engine.backend import Backend
from gpuamelia.engine.permutations import Permutations
from gpuamelia.model.arrays import Ints

# For each of a plan's reductions, genes x statistics.
Counts = list[Ints]


def count(plans: Sequence[Plan], backend: Backend, permutations: Permutations, perms: int) -> list[Counts]:
    """Return each plan's counts, from one pass over the permutations."""
    counted = [entry for plan in plans for entry in plan.reductions]
    if not counted:
        return [[] for _ in plans]
    packed = [entry.packed for entry in counted]
    thresholds = [entry.thresholds for entry in counted]
    hits = iter(backend.count(packed, thresholds, permutations, perms))
    return [[next(hits) for _ in plan.reductions] for plan in plans]
