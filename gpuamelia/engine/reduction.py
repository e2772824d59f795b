"""The data that a test folds over: genes made of rows, and rows made of (person, weight) lists."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from gpuamelia import ragged
from gpuamelia.engine.program import Program, Statistic, trace
from gpuamelia.model.arrays import Flags, Floats, Ints


class WeightedCarriers(NamedTuple):
    """For each row, the sum of weight x label over some people: 1 for a case, 0 for a control, or a residual."""

    offsets: Ints
    person: Ints
    weight: Floats

    def take(self, rows: Ints) -> "WeightedCarriers":
        first, entries = ragged.take(self.offsets, rows)
        return WeightedCarriers(first, self.person[entries], self.weight[entries])

    def where(self, keep: Flags) -> "WeightedCarriers":
        """The same rows, with only some of their entries."""
        return WeightedCarriers(ragged.offsets(keep)[self.offsets], self.person[keep], self.weight[keep])

    def of(self, labels: Floats) -> Floats:
        return ragged.sums(self.offsets, self.weight * labels[self.person])


@dataclass(frozen=True, eq=False)
class Rows:
    offsets: Ints  # each gene's first row
    carrier_sums: dict[str, WeightedCarriers]  # the one that is most often empty goes last
    constants: dict[str, Floats] = field(default_factory=dict)
    table: Floats = field(default_factory=lambda: np.zeros(0))  # for formula.lookup
    ordered: Flags | None = None  # rows that a running maximum needs in their place; the rest may be folded first


@dataclass(frozen=True, eq=False)
class BoundStatistic:
    """One test's statistic, with the constants that it names."""

    statistic: Statistic
    scale: Floats  # each gene's typical score, which sets the tolerance for ties near 0
    row: dict[str, Floats] = field(default_factory=dict)
    gene: dict[str, Floats] = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class GeneReduction:
    """Tests that share their rows, and so their tallies."""

    rows: Rows
    statistics: tuple[BoundStatistic, ...]

    @property
    def genes(self) -> int:
        return len(self.rows.offsets) - 1

    @property
    def scale(self) -> Floats:
        """Genes x parts."""
        return np.column_stack([part.scale for part in self.statistics])

    @cached_property
    def shared(self) -> dict[str, Floats]:
        """The row constants that every part sees."""
        totals = {f"{name}_total": ragged.sums(t.offsets, t.weight) for name, t in self.rows.carrier_sums.items()}
        return totals | self.rows.constants

    @property
    def program(self) -> Program:
        return trace(
            tuple(part.statistic for part in self.statistics), tuple(self.rows.carrier_sums), frozenset(self.shared)
        )

    def only(self, part: int) -> "GeneReduction":
        return GeneReduction(self.rows, (self.statistics[part],))

    def take(self, genes: Ints) -> "GeneReduction":
        first, kept = ragged.take(self.rows.offsets, genes)
        rows = replace(
            self.rows,
            offsets=first,
            carrier_sums={name: tally.take(kept) for name, tally in self.rows.carrier_sums.items()},
            constants=_take(self.rows.constants, kept),
            ordered=None if self.rows.ordered is None else self.rows.ordered[kept],
        )
        statistics = (
            BoundStatistic(p.statistic, p.scale[genes], _take(p.row, kept), _take(p.gene, genes))
            for p in self.statistics
        )
        return GeneReduction(rows, tuple(statistics))


def _take(columns: dict[str, Floats], places: Ints) -> dict[str, Floats]:
    return {name: column[places] for name, column in columns.items()}
