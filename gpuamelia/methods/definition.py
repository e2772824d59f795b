"""What a permutation test gives back, and how tests that share their rows are joined for the engine."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from gpuamelia.engine.formula import Expr, maximum
from gpuamelia.engine.reduction import BoundStatistic, GeneReduction, Rows
from gpuamelia.methods.gene_data import GeneData
from gpuamelia.methods.reselection import with_reselection
from gpuamelia.model.arrays import Floats


class PermutationTest(NamedTuple):
    """One test, set up for some variant sets."""

    rows: Rows  # Tests that give the very same object share their sums over carriers.
    tails: tuple[BoundStatistic, ...]  # What the permutations are scored by. Large scores are significant.
    reported: Floats | None = None  # The `statistic` column, where that isn't the observed score.
    p_asymptotic: Floats | None = None


def reduction_of(data: GeneData, tests: Sequence[PermutationTest]) -> GeneReduction:
    """Return one reduction that scores every tail of these tests, in order. They must have the same rows."""
    statistics = tuple(tail for test in tests for tail in test.tails)
    return with_reselection(data, GeneReduction(tests[0].rows, statistics))


def sides(data: GeneData) -> dict[str, Floats]:
    """Return the gene constants of `sided`."""
    up, down = {"two-sided": (1.0, -1.0), "greater": (1.0, 1.0), "less": (-1.0, -1.0)}[data.inference.alternative]
    return {"up": np.full(len(data.sets), up), "down": np.full(len(data.sets), down)}


def sided(gene: Any, value: Expr) -> Expr:
    """Return the value, its negative or its size, as --alternative asks."""
    return maximum(gene.up * value, gene.down * value)
