"""Rows that add nothing to a score until their tally is far out, as a common variant does under --maf-from.

Splitting has no slope to climb towards such a row, so it can miss the very event that was observed.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np

from gpuamelia.engine.formula import Expr
from gpuamelia.engine.numpy_backend import TIE_TOLERANCE
from gpuamelia.engine.numpy_ops import evaluate
from gpuamelia.engine.packing import pack
from gpuamelia.engine.program import Statistic
from gpuamelia.engine.reduction import BoundStatistic, GeneReduction, Rows
from gpuamelia.engine.scheme import PermutationScheme
from gpuamelia.model.arrays import Flags, Floats


def _tally(row: Any) -> tuple[Expr, ...]:
    return (row.tally,)


def _signed(gene: Any, total: Expr) -> Expr:
    return gene.sign * total


_SIGNED_TALLY = Statistic(_tally, _signed)


def woken_rows(fold: GeneReduction, null: PermutationScheme) -> Iterator[tuple[GeneReduction, float]]:
    """For each dormant row that the observed labels wake, a fold and a threshold for a first tally as far out."""
    (program, arrays), carrier_sums = pack(fold, singles=False), list(fold.rows.carrier_sums.values())

    def awake(labels: Floats) -> Flags:
        totals = [tally.of(labels) for tally in carrier_sums]
        terms = evaluate(program.terms, arrays.table, tally=totals, row=arrays.row_constants.T)
        return np.any(np.broadcast_arrays(*terms), axis=0)

    # Just off the expected labels, at which an ordinary row's terms can be 0 too.
    for row in np.flatnonzero(awake(null.values) & ~awake(0.99 * null.case_chance) & ~awake(0.98 * null.case_chance)):
        tally = carrier_sums[0].take(np.array([row]))
        sign, observed = np.sign(tally.of(null.values - null.case_chance)), tally.of(null.values)[0]
        part = BoundStatistic(_SIGNED_TALLY, np.ones(1), gene={"sign": sign})
        yield GeneReduction(Rows(np.arange(2), {"tally": tally}), (part,)), sign[0] * observed - TIE_TOLERANCE
