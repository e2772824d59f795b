"""Lays a fold out as the flat arrays that every backend reads."""

from typing import NamedTuple

import numpy as np

from gpuamelia import ragged
from gpuamelia.engine.fold import Fold, Tally
from gpuamelia.engine.numpy_ops import evaluate
from gpuamelia.engine.program import Program
from gpuamelia.model import Flags, Floats, Ints


class Arrays(NamedTuple):
    """In the order of the CUDA kernel's parameters. People are int32, other indices int64, all C-contiguous.

    With case-control labels, a row of one person has two outcomes, so it is worked out beforehand: `base` holds its
    terms if the person is a control, and `single_change` what is added if they are a case. Half of all rare variants
    are such rows.
    """

    base: Floats  # genes x sums
    first_single: Ints  # of each gene
    single_person: Ints
    single_change: Floats  # singles x sums
    first_row: Ints  # of each gene, among the other rows
    first_entry: Ints  # of tally k of row r, at r * tallies + k
    person: Ints
    weight: Floats
    row_constants: Floats  # rows x columns
    gene_constants: Floats  # genes x columns
    table: Floats


class Packed(NamedTuple):
    program: Program
    arrays: Arrays

    @property
    def shape(self) -> tuple[int, int]:
        """Genes and parts."""
        return len(self.arrays.base), len(self.program.scores.outputs)

    def slice(self, start: int, stop: int) -> "Packed":
        """The genes from start up to stop."""
        arrays, tallies = self.arrays, self.program.tallies
        first_single, first_row = arrays.first_single[start : stop + 1], arrays.first_row[start : stop + 1]
        first_entry = arrays.first_entry[first_row[0] * tallies : first_row[-1] * tallies + 1]
        singles, rows, entries = (slice(first[0], first[-1]) for first in (first_single, first_row, first_entry))
        sliced = Arrays(
            base=arrays.base[start:stop],
            first_single=first_single - singles.start,
            single_person=arrays.single_person[singles],
            single_change=arrays.single_change[singles],
            first_row=first_row - rows.start,
            first_entry=first_entry - entries.start,
            person=arrays.person[entries],
            weight=arrays.weight[entries],
            row_constants=arrays.row_constants[rows],
            gene_constants=arrays.gene_constants[start:stop],
            table=arrays.table,
        )
        return Packed(self.program, sliced)


def pack(fold: Fold, *, singles: bool) -> Packed:
    """With `singles`, which needs labels of 0 and 1, rows of one person are worked out beforehand."""
    program, rows, tallies = fold.program, fold.rows, list(fold.rows.tallies.values())
    row_constants = _matrix(
        [(fold.shared if part is None else fold.parts[part].row)[name] for part, name in program.row_columns],
        rows.first[-1],
    )
    gene_constants = _matrix([fold.parts[part or 0].gene[name] for part, name in program.gene_columns], fold.genes)

    only_person = _only_person(tallies)
    single = (only_person >= 0) & singles
    if rows.ordered is not None:
        single &= ~rows.ordered
    first_single = ragged.starts(single)[rows.first]
    as_case = [fold.shared[f"{name}_total"][single] for name in rows.tallies]
    if_control, if_case = (
        _matrix(evaluate(program.terms, rows.table, tally=values, row=row_constants[single].T), first_single[-1])
        for values in (np.zeros_like(as_case), as_case)
    )
    entries = _interleave(tallies, np.flatnonzero(~single))
    arrays = Arrays(
        base=_matrix([ragged.sums(first_single, terms) for terms in if_control.T], fold.genes),
        first_single=first_single,
        single_person=only_person[single].astype(np.int32),
        single_change=if_case - if_control,
        first_row=rows.first - first_single,
        first_entry=entries.first,
        person=entries.person.astype(np.int32, copy=False),
        weight=entries.weight.astype(np.float64, copy=False),
        row_constants=row_constants[~single],
        gene_constants=gene_constants,
        table=rows.table,
    )
    return Packed(program, arrays)


def _matrix(columns: list[Floats], length: int) -> Floats:
    matrix = np.empty((length, len(columns)))
    for place, column in enumerate(columns):
        matrix[:, place] = column
    return matrix


def _only_person(tallies: list[Tally]) -> Ints:
    """The one person in all of a row's tallies, or -1."""
    person = np.full(len(tallies[0].first) - 1, -1)
    several: Flags = np.zeros(len(person), bool)
    for tally in tallies:
        sizes = np.diff(tally.first)
        rows = np.flatnonzero(sizes)
        found = tally.person[tally.first[rows]]
        several[rows] |= (sizes[rows] > 1) | ((person[rows] >= 0) & (person[rows] != found))
        person[rows] = found
    return np.where(several, -1, person)


def _interleave(tallies: list[Tally], rows: Ints) -> Tally:
    """One list for each tally of each chosen row, a row's tallies side by side."""
    stacked = Tally(
        ragged.starts(np.concatenate([np.diff(tally.first) for tally in tallies])),
        np.concatenate([tally.person for tally in tallies]),
        np.concatenate([tally.weight for tally in tallies]),
    )
    return stacked.take((rows[:, None] + np.arange(len(tallies)) * (len(tallies[0].first) - 1)).ravel())
