"""How a statistic is defined, and how the statistics that share their rows become one program."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Any, NamedTuple

from gpuamelia.engine.formula import ZERO, Expr, Formula


@dataclass(frozen=True)
class Statistic:
    """A test statistic, as sums over a gene's rows and a score made from those sums. A row is usually a variant.

    `terms(row)` returns what one row adds to each of the gene's sums. If the rows have a carrier list called `dose`,
    then `row.dose` is its *carrier sum*: the sum of weight x label over its people, in one permutation.
    `row.dose_total` is what that would be if everyone were a case. Any other name is one of the row's constants.

    `score(gene, *sums)` returns the statistic. `gene.x` is the gene's constant called x. A large score is significant,
    and a score is never NaN.

    `running(row, *sums)` is optional. It is worked out after each row, from the sums so far, and its largest value is
    passed to `score` after the sums. The variable-threshold test uses it to find its best threshold.
    """

    terms: Callable[[Any], tuple[Expr, ...]]
    score: Callable[..., Expr]
    running: Callable[..., Expr] | None = None


class Column(NamedTuple):
    """Where to find a constant: under a name in one of the statistics, or with `statistic` None, in the rows."""

    statistic: int | None
    name: str


class Program(NamedTuple):
    """The formulas that work out several statistics in one pass over a gene's rows.

    A gene's *state* is its `sums` sums, which start at 0, and then its `peaks` running maxima, which start at -inf.
    """

    carrier_sums: int
    sums: int
    peaks: int
    terms: Formula  # from a row's carrier sums and constants, with an output for each sum
    lean_terms: Formula  # the same for a row whose last carrier list is empty, as most variants' homozygotes are
    running: Formula  # from the sums so far and a row's constants, with an output for each peak
    scores: Formula  # from the final state and the gene's constants, with an output for each statistic
    row_columns: tuple[Column, ...]
    gene_columns: tuple[Column, ...]


# For each statistic, the row constants that it can name.
RowConstants = tuple[frozenset[tuple[str, Column]], ...]


@cache
def trace(statistics: tuple[Statistic, ...], carrier_lists: tuple[str, ...], row_constants: RowConstants) -> Program:
    """Return the program of some statistics, by calling their functions on symbols.

    Terms that are the same arithmetic on the same columns share one sum. So the second tail of a test costs only its
    score.
    """
    symbols = _Symbols(carrier_lists, row_constants)
    last_list = carrier_lists[-1] if len(carrier_lists) > 1 else None
    terms = [statistic.terms(symbols.row(index)) for index, statistic in enumerate(statistics)]
    lean_terms = [statistic.terms(symbols.row(index, empty=last_list)) for index, statistic in enumerate(statistics)]
    all_terms = [term for group in terms for term in group]
    all_lean_terms = [term for group in lean_terms for term in group]

    # Equal terms end in the same step of a formula.
    step_of_term = Formula.of(all_terms).outputs
    step_of_sum = list(dict.fromkeys(step_of_term))
    term_of_sum = [step_of_term.index(step) for step in step_of_sum]
    sum_of_term = (Expr("sum", (step_of_sum.index(step),)) for step in step_of_term)

    running: list[Expr] = []
    scores: list[Expr] = []
    for index, statistic in enumerate(statistics):
        state = [next(sum_of_term) for _ in terms[index]]
        if statistic.running:
            peak = Expr("sum", (len(step_of_sum) + len(running),))
            running.append(statistic.running(symbols.row(index), *state))
            state.append(peak)
        scores.append(statistic.score(symbols.gene(index), *state))

    return Program(
        carrier_sums=len(carrier_lists),
        sums=len(step_of_sum),
        peaks=len(running),
        terms=Formula.of([all_terms[term] for term in term_of_sum]),
        lean_terms=Formula.of([all_lean_terms[term] for term in term_of_sum]),
        running=Formula.of(running),
        scores=Formula.of(scores),
        row_columns=tuple(symbols.columns["row"]),
        gene_columns=tuple(symbols.columns["gene"]),
    )


class _Namespace:
    """What a statistic's functions get as `row` or `gene`."""

    def __init__(self, resolve: Callable[[str], Expr]) -> None:
        self._resolve = resolve

    def __getattr__(self, name: str) -> Expr:
        return self._resolve(name)


class _Symbols:
    """Makes the symbols for a program's inputs, and numbers its columns in the order in which they are first read."""

    def __init__(self, carrier_lists: tuple[str, ...], row_constants: RowConstants) -> None:
        self._carrier_lists = carrier_lists
        self._row_constants = [dict(constants) for constants in row_constants]
        self.columns: dict[str, dict[Column, int]] = {"row": {}, "gene": {}}

    def row(self, statistic: int, empty: str | None = None) -> _Namespace:
        """Return a statistic's `row`. The carrier list named by `empty` is taken to have nobody in it."""

        def resolve(name: str) -> Expr:
            if name.removesuffix("_total") == empty:
                return ZERO
            if name in self._carrier_lists:
                return Expr("carrier_sum", (self._carrier_lists.index(name),))
            constants = self._row_constants[statistic]
            if name not in constants:
                known = ", ".join(sorted([*self._carrier_lists, *constants]))
                raise AttributeError(f"a statistic reads row.{name}, but its rows have only {known}")
            return self._constant("row", constants[name])

        return _Namespace(resolve)

    def gene(self, statistic: int) -> _Namespace:
        """Return a statistic's `gene`."""
        return _Namespace(lambda name: self._constant("gene", Column(statistic, name)))

    def _constant(self, kind: str, column: Column) -> Expr:
        numbers = self.columns[kind]
        return Expr(kind, (numbers.setdefault(column, len(numbers)),))
