"""Lays a reduction out as the flat arrays that every backend reads."""

from typing import NamedTuple

import numpy as np

from gpuamelia import ragged
from gpuamelia.engine.equal_weights import Groups, find_groups
from gpuamelia.engine.numpy_ops import as_matrix
from gpuamelia.engine.program import Program
from gpuamelia.engine.reduction import GeneReduction, WeightedCarriers
from gpuamelia.engine.singles import as_singles, short_rows
from gpuamelia.model.arrays import Flags, Floats, Ints


class PackedArrays(NamedTuple):
    """A reduction's data. People are int32, other indices are int64, and every array is C-contiguous.

    There are two shortcuts for case-control labels. Rows of one or two people are taken out, and turned into `Singles`.
    People of equal weight are taken out of their carrier list, and put in its `Groups`.
    """

    base: Floats  # this and the next four are the genes' `Singles`
    single_offsets: Ints
    single_person: Ints
    single_partner: Ints
    single_change: Floats
    row_offsets: Ints  # where each gene's other rows start
    entry_offsets: Ints  # where each carrier list starts in `person` and `weight`. A row's lists are side by side.
    person: Ints
    weight: Floats
    group_offsets: Ints  # this and the next three are the lists' `Groups`
    group_weight: Floats
    member_offsets: Ints
    member: Ints
    is_lean: Flags  # whether the row gets the program's `lean_terms`
    row_constants: Floats  # rows x columns
    gene_constants: Floats  # genes x columns
    table: Floats


class PackedReduction(NamedTuple):
    """A reduction that is ready for a backend."""

    program: Program
    arrays: PackedArrays

    @property
    def shape(self) -> tuple[int, int]:
        """The numbers of genes and of statistics."""
        return len(self.arrays.base), len(self.program.scores.outputs)

    def slice(self, start: int, stop: int) -> "PackedReduction":
        """Return the genes from `start` up to `stop`."""
        arrays = self.arrays
        lists = self.program.carrier_sums
        single_offsets = arrays.single_offsets[start : stop + 1]
        singles = slice(single_offsets[0], single_offsets[-1])
        row_offsets = arrays.row_offsets[start : stop + 1]
        rows = slice(row_offsets[0], row_offsets[-1])
        entry_offsets = arrays.entry_offsets[rows.start * lists : rows.stop * lists + 1]
        entries = slice(entry_offsets[0], entry_offsets[-1])
        group_offsets = arrays.group_offsets[rows.start * lists : rows.stop * lists + 1]
        groups = slice(group_offsets[0], group_offsets[-1])
        member_offsets = arrays.member_offsets[groups.start : groups.stop + 1]
        members = slice(member_offsets[0], member_offsets[-1])
        sliced = PackedArrays(
            base=arrays.base[start:stop],
            single_offsets=single_offsets - singles.start,
            single_person=arrays.single_person[singles],
            single_partner=arrays.single_partner[singles],
            single_change=arrays.single_change[singles],
            row_offsets=row_offsets - rows.start,
            entry_offsets=entry_offsets - entries.start,
            person=arrays.person[entries],
            weight=arrays.weight[entries],
            group_offsets=group_offsets - groups.start,
            group_weight=arrays.group_weight[groups],
            member_offsets=member_offsets - members.start,
            member=arrays.member[members],
            is_lean=arrays.is_lean[rows],
            row_constants=arrays.row_constants[rows],
            gene_constants=arrays.gene_constants[start:stop],
            table=arrays.table,
        )
        return PackedReduction(self.program, sliced)


def pack(reduction: GeneReduction, *, shortcuts: bool) -> PackedReduction:
    """Return the reduction as flat arrays. `shortcuts` sets singles and groups apart, and needs labels of 0 and 1."""
    program = reduction.program
    rows = reduction.rows
    carrier_lists = list(rows.carrier_sums.values())
    row_constants = as_matrix([reduction.row_column(column) for column in program.row_columns], rows.offsets[-1])
    gene_constants = as_matrix([reduction.gene_column(column) for column in program.gene_columns], reduction.genes)

    is_short = short_rows(rows) if shortcuts else np.zeros(rows.offsets[-1], bool)
    entries = _side_by_side(carrier_lists, np.flatnonzero(~is_short))
    lists = len(carrier_lists)
    list_sizes = np.diff(entries.offsets)
    groups, entries = find_groups(entries) if shortcuts else (Groups.none(len(list_sizes)), entries)
    arrays = PackedArrays(
        **as_singles(program, rows, row_constants, is_short)._asdict(),
        row_offsets=ragged.offsets(~is_short)[rows.offsets],
        entry_offsets=entries.offsets,
        person=entries.person.astype(np.int32, copy=False),
        weight=entries.weight.astype(np.float64, copy=False),
        **groups._asdict(),
        is_lean=(list_sizes[lists - 1 :: lists] == 0) & (lists > 1),
        row_constants=row_constants[~is_short],
        gene_constants=gene_constants,
        table=rows.table,
    )
    return PackedReduction(program, arrays)


def _side_by_side(carrier_lists: list[WeightedCarriers], rows: Ints) -> WeightedCarriers:
    """Return the lists of the chosen rows: all of the first row's, then all of the second row's, and so on."""
    end_to_end = WeightedCarriers(
        ragged.offsets(np.concatenate([np.diff(carriers.offsets) for carriers in carrier_lists])),
        np.concatenate([carriers.person for carriers in carrier_lists]),
        np.concatenate([carriers.weight for carriers in carrier_lists]),
    )
    row_count = len(carrier_lists[0].offsets) - 1
    chosen_lists = rows[:, None] + row_count * np.arange(len(carrier_lists))
    return end_to_end.take(chosen_lists.ravel())
