"""Step two: count the shared permutations that are at least as extreme as the observed labels."""

from collections.abc import Sequence
from itertools import islice

from gpuamelia.analysis import array_tests
from gpuamelia.analysis.plan import Plan
from gpuamelia.engine.backend import Backend
from gpuamelia.engine.permutations import Permutations
from gpuamelia.model.arrays import Ints

# For each of a plan's reductions and then each of its array tests, genes x statistics.
Counts = list[Ints]


def count(plans: Sequence[Plan], backend: Backend, permutations: Permutations, perms: int) -> list[Counts]:
    """Return each plan's counts. All their reductions share one pass over the permutations."""
    reductions = [entry for plan in plans for entry in plan.reductions]
    packed = [entry.packed for entry in reductions]
    thresholds = [entry.thresholds for entry in reductions]
    of_reductions = iter(backend.count(packed, thresholds, permutations, perms))
    tests = [test for plan in plans for test in plan.array_tests]
    of_array_tests = iter(array_tests.count(tests, backend, permutations, perms))
    return [
        [*islice(of_reductions, len(plan.reductions)), *islice(of_array_tests, len(plan.array_tests))] for plan in plans
    ]
