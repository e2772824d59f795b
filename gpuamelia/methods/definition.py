"""What a permutation test gives back, and how tests that share their rows are joined for the engine."""

from collections.abc import Sequence
from typing import NamedTuple

from gpuamelia.engine.reduction import BoundStatistic, GeneReduction, Rows
from gpuamelia.methods.gene_data import GeneData
from gpuamelia.methods.reselection import with_reselection
from gpuamelia.model.arrays import Floats

DIRECTIONS = {"two-sided": (1.0, -1.0), "greater": (1.0,), "less": (-1.0,)}


class PermutationTest(NamedTuple):
    """One test, set up for some variant sets."""

    rows: Rows  # Tests that give the very same object share their sums over carriers.
    # What the permutations are scored by: one statistic, or for a signed test one for each of its `directions`.
    # Large scores are significant.
    tails: tuple[BoundStatistic, ...]
    reported: Floats | None = None  # Each set's `statistic` column, where that isn't the largest observed score.
    p_asymptotic: Floats | None = None  # Each set's large-sample p, if the test has one.


def reduction_of(data: GeneData, tests: Sequence[PermutationTest]) -> GeneReduction:
    """Return one reduction that scores every tail of these tests, in order. They must have the same rows."""
    statistics = tuple(tail for test in tests for tail in test.tails)
    return with_reselection(data, GeneReduction(tests[0].rows, statistics))


def directions(data: GeneData) -> tuple[float, ...]:
    """Return the tails that a signed test needs: 1 for the upper, which is risk or higher values, and -1 for the lower.

    A two-sided p is twice the smaller tail's. Taking the size of a sum instead would hide protective genes when cases
    are few, as a sum can then go much further up than down.
    """
    return DIRECTIONS[data.inference.alternative]
