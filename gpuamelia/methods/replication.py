"""The replication-based test of Ionita-Laza et al. 2011."""

from typing import Any

import numpy as np
from scipy.special import pdtr, pdtrc

from gpuamelia import ragged
from gpuamelia.engine.formula import Expr, lookup
from gpuamelia.engine.program import Statistic
from gpuamelia.engine.reduction import BoundStatistic, Rows
from gpuamelia.methods.definition import PermutationTest, directions
from gpuamelia.methods.gene_data import GeneData
from gpuamelia.methods.scores import only_sum
from gpuamelia.model.arrays import Floats, Ints
from gpuamelia.model.p_values import SMALLEST_P


def _terms(row: Any) -> tuple[Expr, ...]:
    return (lookup(row.table_start + row.dose),)


REPLICATION = Statistic(_terms, only_sum)


def replication_based(data: GeneData) -> PermutationTest:
    """Return the sum, over the variants that are in excess in the cases, of how surprising each one's split is.

    The lower tail sums over those in excess in the controls. A variant's term depends only on its copies in cases, so
    it is looked up in a table with an entry for each possible number.
    """
    sets = data.sets
    dose = data.weighted_carriers(sets.carriers["dose"])
    copies = sets.per_variant(sets.carriers["dose"]).astype(np.int64)
    table_offsets = ragged.offsets(copies + 1)
    variant = ragged.owners(table_offsets)
    in_cases = np.arange(table_offsets[-1]) - table_offsets[variant]
    in_controls = copies[variant] - in_cases
    case_mean = data.expected_sums(dose)[variant]
    control_mean = np.maximum(copies[variant] - case_mean, 0)

    tables: list[Floats] = []
    tails = []
    for direction in directions(data):
        row = {"table_start": (table_offsets[:-1] + len(tables) * table_offsets[-1]).astype(np.float64)}
        tails.append(BoundStatistic(REPLICATION, np.ones(len(sets)), row))
        if direction > 0:
            tables.append(_surprise(in_cases, case_mean, in_controls, control_mean))
        else:
            tables.append(_surprise(in_controls, control_mean, in_cases, case_mean))
    return PermutationTest(Rows(sets.variant_offsets, {"dose": dose}, table=np.concatenate(tables)), tuple(tails))


def _surprise(more: Ints, more_mean: Floats, fewer: Ints, fewer_mean: Floats) -> Floats:
    """Return -ln of the Poisson chance of so many copies in one group and so few in the other, or 0 for no excess."""
    chance = pdtrc(np.maximum(more - 1, 0), more_mean) * pdtr(fewer, fewer_mean)
    return np.where(more > more_mean + 1e-9, -np.log(np.maximum(chance, SMALLEST_P)), 0)
