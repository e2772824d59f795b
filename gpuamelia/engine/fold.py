"""The data that a test folds over: genes made of rows, and rows made of (person, weight) lists."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from gpuamelia import ragged
from gpuamelia.engine.program import Program, Statistic, trace
from gpuamelia.model import Flags, Floats, Ints


class Tally(NamedTuple):
    """For each row, the sum of weight x label over some people: 1 for a case, 0 for a control, or a residual."""

    first: Ints
    person: Ints
    weight: Floats

    def take(self, rows: Ints) -> "Tally":
        first, entries = ragged.take(self.first, rows)
        return Tally(first, self.person[entries], self.weight[entries])

    def where(self, keep: Flags) -> "Tally":
        """The same rows, with only some of their entries."""
        return Tally(ragged.starts(keep)[self.first], self.person[keep], self.weight[keep])

    def of(self, labels: Floats) -> Floats:
        return ragged.sums(self.first, self.weight * labels[self.person])


@dataclass(frozen=True, eq=False)
class Rows:
    first: Ints  # each gene's first row
    tallies: dict[str, Tally]  # the one that is most often empty goes last
    constants: dict[str, Floats] = field(default_factory=dict)
    table: Floats = field(default_factory=lambda: np.zeros(0))  # for formula.lookup
    ordered: Flags | None = None  # rows that a running maximum needs in their place; the rest may be folded first


@dataclass(frozen=True, eq=False)
class Part:
    """One test's statistic, with the constants that it names."""

    statistic: Statistic
    scale: Floats  # each gene's typical score, which sets the tolerance for ties near 0
    row: dict[str, Floats] = field(default_factory=dict)
    gene: dict[str, Floats] = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class Fold:
    """Tests that share their rows, and so their tallies."""

    rows: Rows
    parts: tuple[Part, ...]

    @property
    def genes(self) -> int:
        return len(self.rows.first) - 1

    @property
    def scale(self) -> Floats:
        """Genes x parts."""
        return np.column_stack([part.scale for part in self.parts])

    @cached_property
    def shared(self) -> dict[str, Floats]:
        """The row constants that every part sees."""
        totals = {f"{name}_total": ragged.sums(t.first, t.weight) for name, t in self.rows.tallies.items()}
        return totals | self.rows.constants

    @property
    def program(self) -> Program:
        return trace(tuple(part.statistic for part in self.parts), tuple(self.rows.tallies), frozenset(self.shared))

    def only(self, part: int) -> "Fold":
        return Fold(self.rows, (self.parts[part],))

    def take(self, genes: Ints) -> "Fold":
        first, kept = ragged.take(self.rows.first, genes)
        rows = replace(
            self.rows,
            first=first,
            tallies={name: tally.take(kept) for name, tally in self.rows.tallies.items()},
            constants=_take(self.rows.constants, kept),
            ordered=None if self.rows.ordered is None else self.rows.ordered[kept],
        )
        parts = (Part(p.statistic, p.scale[genes], _take(p.row, kept), _take(p.gene, genes)) for p in self.parts)
        return Fold(rows, tuple(parts))


def _take(columns: dict[str, Floats], places: Ints) -> dict[str, Floats]:
    return {name: column[places] for name, column in columns.items()}
