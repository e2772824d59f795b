"""Lays a fold out as the flat arrays that every backend reads."""

from typing import NamedTuple

import numpy as np

from gpuamelia import ragged
from gpuamelia.engine.numpy_ops import evaluate
from gpuamelia.engine.program import Program
from gpuamelia.engine.reduction import GeneReduction, WeightedCarriers
from gpuamelia.model.arrays import Flags, Floats, Ints


class PackedArrays(NamedTuple):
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


class PackedReduction(NamedTuple):
    program: Program
    arrays: PackedArrays

    @property
    def shape(self) -> tuple[int, int]:
        """Genes and parts."""
        return len(self.arrays.base), len(self.program.scores.outputs)

    def slice(self, start: int, stop: int) -> "PackedReduction":
        """The genes from start up to stop."""
        arrays, carrier_sums = self.arrays, self.program.carrier_sums
        first_single, first_row = arrays.first_single[start : stop + 1], arrays.first_row[start : stop + 1]
        first_entry = arrays.first_entry[first_row[0] * carrier_sums : first_row[-1] * carrier_sums + 1]
        singles, rows, entries = (slice(first[0], first[-1]) for first in (first_single, first_row, first_entry))
        sliced = PackedArrays(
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
        return PackedReduction(self.program, sliced)


def pack(fold: GeneReduction, *, singles: bool) -> PackedReduction:
    """With `singles`, which needs labels of 0 and 1, rows of one person are worked out beforehand."""
    program, rows, carrier_sums = fold.program, fold.rows, list(fold.rows.carrier_sums.values())
    row_constants = _matrix(
        [(fold.shared if part is None else fold.statistics[part].row)[name] for part, name in program.row_columns],
        rows.offsets[-1],
    )
    gene_constants = _matrix([fold.statistics[part or 0].gene[name] for part, name in program.gene_columns], fold.genes)

    only_person = _only_person(carrier_sums)
    single = (only_person >= 0) & singles
    if rows.ordered is not None:
        single &= ~rows.ordered
    first_single = ragged.offsets(single)[rows.offsets]
    as_case = [fold.shared[f"{name}_total"][single] for name in rows.carrier_sums]
    if_control, if_case = (
        _matrix(evaluate(program.terms, rows.table, tally=values, row=row_constants[single].T), first_single[-1])
        for values in (np.zeros_like(as_case), as_case)
    )
    entries = _interleave(carrier_sums, np.flatnonzero(~single))
    arrays = PackedArrays(
        base=_matrix([ragged.sums(first_single, terms) for terms in if_control.T], fold.genes),
        first_single=first_single,
        single_person=only_person[single].astype(np.int32),
        single_change=if_case - if_control,
        first_row=rows.offsets - first_single,
        first_entry=entries.offsets,
        person=entries.person.astype(np.int32, copy=False),
        weight=entries.weight.astype(np.float64, copy=False),
        row_constants=row_constants[~single],
        gene_constants=gene_constants,
        table=rows.table,
    )
    return PackedReduction(program, arrays)


def _matrix(columns: list[Floats], length: int) -> Floats:
    matrix = np.empty((length, len(columns)))
    for place, column in enumerate(columns):
        matrix[:, place] = column
    return matrix


def _only_person(carrier_sums: list[WeightedCarriers]) -> Ints:
    """The one person in all of a row's tallies, or -1."""
    person = np.full(len(carrier_sums[0].offsets) - 1, -1)
    several: Flags = np.zeros(len(person), bool)
    for tally in carrier_sums:
        sizes = np.diff(tally.offsets)
        rows = np.flatnonzero(sizes)
        found = tally.person[tally.offsets[rows]]
        several[rows] |= (sizes[rows] > 1) | ((person[rows] >= 0) & (person[rows] != found))
        person[rows] = found
    return np.where(several, -1, person)


def _interleave(carrier_sums: list[WeightedCarriers], rows: Ints) -> WeightedCarriers:
    """One list for each tally of each chosen row, a row's tallies side by side."""
    stacked = WeightedCarriers(
        ragged.offsets(np.concatenate([np.diff(tally.offsets) for tally in carrier_sums])),
        np.concatenate([tally.person for tally in carrier_sums]),
        np.concatenate([tally.weight for tally in carrier_sums]),
    )
    return stacked.take((rows[:, None] + np.arange(len(carrier_sums)) * (len(carrier_sums[0].offsets) - 1)).ravel())
