"""How a test is defined, and how definitions that share their tallies become one program."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Any, NamedTuple

from gpuamelia.engine.formula import ZERO, Expr, Formula


@dataclass(frozen=True)
class Statistic:
    """A fold over a gene's rows.

    `terms(row)` gives what one row adds to each of the gene's sums. `row.x` is the tally called x, `row.x_total` its
    value if everyone were a case, and any other name a constant of the row. `score(gene, *sums)` gives the
    statistic; large is significant, and it is never NaN. If there is a `running(row, *sums)`, its largest value after
    any row is passed to `score` after the sums.
    """

    terms: Callable[[Any], tuple[Expr, ...]]
    score: Callable[..., Expr]
    running: Callable[..., Expr] | None = None


class Column(NamedTuple):
    """A named constant of one part, or with `part` None, one that the rows hold for all parts."""

    part: int | None
    name: str


class Program(NamedTuple):
    """A gene's state is `sums` sums, which start at 0, and then `peaks` running maxima, which start at -inf."""

    carrier_sums: int
    sums: int
    peaks: int
    terms: Formula  # from tallies and row constants, one output a sum
    lean_terms: Formula  # the same for a row whose last tally is empty, as most rows' homozygotes are
    running: Formula  # from the sums so far and row constants, one output a peak
    scores: Formula  # from the final state and gene constants, one output a part
    row_columns: tuple[Column, ...]
    gene_columns: tuple[Column, ...]


class _Names:
    """What a definition sees as `row` or `gene`."""

    def __init__(self, resolve: Callable[[str], Expr]) -> None:
        self._resolve = resolve

    def __getattr__(self, name: str) -> Expr:
        return self._resolve(name)


@cache
def trace(statistics: tuple[Statistic, ...], carrier_sums: tuple[str, ...], shared: frozenset[str]) -> Program:
    """`shared` names the row constants that are the same for every part."""
    columns: dict[str, dict[Column, int]] = {"row": {}, "gene": {}}

    def constant(kind: str, column: Column) -> Expr:
        return Expr(kind, (columns[kind].setdefault(column, len(columns[kind])),))

    def row(part: int, empty: str | None = None) -> _Names:
        def resolve(name: str) -> Expr:
            if name.removesuffix("_total") == empty:
                return ZERO
            if name in carrier_sums:
                return Expr("tally", (carrier_sums.index(name),))
            return constant("row", Column(None if name in shared else part, name))

        return _Names(resolve)

    def gene(part: int) -> _Names:
        return _Names(lambda name: constant("gene", Column(part, name)))

    terms = [statistic.terms(row(part)) for part, statistic in enumerate(statistics)]
    empty = carrier_sums[-1] if len(carrier_sums) > 1 else None
    lean = [term for part, statistic in enumerate(statistics) for term in statistic.terms(row(part, empty))]
    running: list[Expr] = []
    scores, first = [], 0
    for part, statistic in enumerate(statistics):
        state = [Expr("sum", (first + k,)) for k in range(len(terms[part]))]
        first += len(state)
        if statistic.running:
            running.append(statistic.running(row(part), *state))
            state.append(Expr("sum", (len(lean) + len(running) - 1,)))
        scores.append(statistic.score(gene(part), *state))
    return Program(
        carrier_sums=len(carrier_sums),
        sums=len(lean),
        peaks=len(running),
        terms=Formula.of([term for part_terms in terms for term in part_terms]),
        lean_terms=Formula.of(lean),
        running=Formula.of(running),
        scores=Formula.of(scores),
        row_columns=tuple(columns["row"]),
        gene_columns=tuple(columns["gene"]),
    )
