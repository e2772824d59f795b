"""The data that statistics run on: genes made of rows, and rows made of lists of weighted people.

A *reduction* boils each gene's rows down to a score. program.py says how a statistic describes that.
"""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from gpuamelia import ragged
from gpuamelia.engine.program import Column, Program, Statistic, trace
from gpuamelia.model.arrays import Flags, Floats, Ints


class WeightedCarriers(NamedTuple):
    """For each row, a list of people with a weight each, such as a variant's carriers and their doses."""

    offsets: Ints  # where each row's entries start, with the number of entries last
    person: Ints
    weight: Floats

    def take(self, rows: Ints) -> "WeightedCarriers":
        """Return the lists of these rows."""
        offsets, entries = ragged.take(self.offsets, rows)
        return WeightedCarriers(offsets, self.person[entries], self.weight[entries])

    def where(self, keep: Flags) -> "WeightedCarriers":
        """Return the same rows, with only the entries marked in `keep`."""
        return WeightedCarriers(ragged.offsets(keep)[self.offsets], self.person[keep], self.weight[keep])

    def of(self, labels: Floats) -> Floats:
        """Return each row's carrier sum: weight x label, added up. A label is 1 for a case, 0, or a residual."""
        return ragged.sums(self.offsets, self.weight * labels[self.person])


@dataclass(frozen=True, eq=False)
class Rows:
    """The rows of some genes, with what every statistic may read from them."""

    offsets: Ints  # where each gene's rows start, with the number of rows last
    carrier_sums: dict[str, WeightedCarriers]  # The one that is most often empty should be last: see Program.
    constants: dict[str, Floats] = field(default_factory=dict)  # each has a value for every row
    table: Floats = field(default_factory=lambda: np.zeros(0))  # what formula.lookup reads
    # The rows that must be added in their turn, because a running maximum depends on it. Others may be added first.
    ordered: Flags | None = None


@dataclass(frozen=True, eq=False)
class BoundStatistic:
    """A statistic, with the values of the constants that it names."""

    statistic: Statistic
    scale: Floats  # each gene's typical score, which sets the tolerance for ties near 0
    row: dict[str, Floats] = field(default_factory=dict)
    gene: dict[str, Floats] = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class GeneReduction:
    """Statistics that read the same rows, so that each carrier sum is worked out once for all of them.

    Statistics that have the same `terms`, and the very same array objects as their row constants, share their sums too.
    """

    rows: Rows
    statistics: tuple[BoundStatistic, ...]

    @property
    def genes(self) -> int:
        """The number of genes."""
        return len(self.rows.offsets) - 1

    @property
    def scale(self) -> Floats:
        """The typical scores, genes x statistics."""
        return np.column_stack([bound.scale for bound in self.statistics])

    @cached_property
    def shared_constants(self) -> dict[str, Floats]:
        """The row constants that every statistic sees: the rows' own, and each carrier list's total weight."""
        lists = self.rows.carrier_sums
        totals = {f"{name}_total": ragged.sums(carriers.offsets, carriers.weight) for name, carriers in lists.items()}
        return totals | self.rows.constants

    @property
    def program(self) -> Program:
        """The formulas that work out all the statistics."""
        shared = {name: Column(None, name) for name in self.shared_constants}
        column_of_array: dict[tuple[str, int], Column] = {}
        row_constants = []
        for index, bound in enumerate(self.statistics):
            columns = {
                name: column_of_array.setdefault((name, id(values)), Column(index, name))
                for name, values in bound.row.items()
            }
            row_constants.append(frozenset((columns | shared).items()))
        statistics = tuple(bound.statistic for bound in self.statistics)
        return trace(statistics, tuple(self.rows.carrier_sums), tuple(row_constants))

    def row_column(self, column: Column) -> Floats:
        """Return the values of one of the program's row columns."""
        constants = self.shared_constants if column.statistic is None else self.statistics[column.statistic].row
        return constants[column.name]

    def gene_column(self, column: Column) -> Floats:
        """Return the values of one of the program's gene columns."""
        assert column.statistic is not None, "only statistics have gene constants"
        return self.statistics[column.statistic].gene[column.name]

    def only(self, statistic: int) -> "GeneReduction":
        """Return the reduction with just one of its statistics."""
        return GeneReduction(self.rows, (self.statistics[statistic],))

    def take(self, genes: Ints) -> "GeneReduction":
        """Return the reduction of these genes."""
        offsets, kept_rows = ragged.take(self.rows.offsets, genes)
        rows = replace(
            self.rows,
            offsets=offsets,
            carrier_sums={name: carriers.take(kept_rows) for name, carriers in self.rows.carrier_sums.items()},
            constants={name: values[kept_rows] for name, values in self.rows.constants.items()},
            ordered=None if self.rows.ordered is None else self.rows.ordered[kept_rows],
        )
        # An array that statistics share must stay one object, or they would stop sharing their sums.
        taken = {id(values): values[kept_rows] for bound in self.statistics for values in bound.row.values()}
        statistics = tuple(
            replace(
                bound,
                scale=bound.scale[genes],
                row={name: taken[id(values)] for name, values in bound.row.items()},
                gene={name: values[genes] for name, values in bound.gene.items()},
            )
            for bound in self.statistics
        )
        return GeneReduction(rows, statistics)
