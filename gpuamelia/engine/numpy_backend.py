"""Reductions in plain NumPy and SciPy: the reference for the other backends, and the source of the observed scores."""

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from gpuamelia import ragged
from gpuamelia.engine.backend import MEGABYTE, Backend
from gpuamelia.engine.draws import unpack, width_of
from gpuamelia.engine.equal_weights import DIGITS
from gpuamelia.engine.formula import Formula
from gpuamelia.engine.numpy_ops import evaluate
from gpuamelia.engine.packing import PackedArrays, PackedReduction
from gpuamelia.engine.permutations import Permutations
from gpuamelia.engine.reduction import GeneReduction, WeightedCarriers
from gpuamelia.model.arrays import Floats, Ints

TIE_TOLERANCE = 1e-9
# The backend takes this many permutations and rows at a time, so that labels and temporaries stay in the cache.
_TILE_PERMUTATIONS = 64
_TILE_ROWS = 768


def observed_scores(packed: PackedReduction, labels: Floats) -> Floats:
    """Return the scores of one set of labels, genes x statistics."""
    return NumpyReduction(packed, len(labels)).scores(labels[:, None])[:, :, 0]


def tie_thresholds(reduction: GeneReduction, observed: Floats) -> Floats:
    """Return the scores from which a permutation counts: just below the observed, so rounding can't split a tie."""
    size = np.where(np.isinf(observed), 0, np.maximum(abs(observed), reduction.scale))
    return observed - TIE_TOLERANCE * size


def _adding_to_starts(offsets: Ints, weight: Floats, lines: Ints | None = None) -> csr_array:
    """Return a matrix for some sums with more lines below them. It adds to each sum its own lines, weighted.

    `lines` says where each of those is, if they don't follow the sums in order.
    """
    sums = len(offsets) - 1
    lines = np.insert(sums + np.arange(offsets[-1]) if lines is None else lines, offsets[:-1], np.arange(sums))
    return csr_array((np.insert(weight, offsets[:-1], 1), lines, offsets + np.arange(sums + 1)), (sums, len(lines)))


class _Singles:
    """A reduction's bases and singles, as sparse matrices."""

    def __init__(self, arrays: PackedArrays, people: int) -> None:
        genes = len(arrays.base)
        needs_two = arrays.single_person != arrays.single_partner
        self._person = arrays.single_person[needs_two]
        self._partner = arrays.single_partner[needs_two]
        offsets = ragged.offsets(needs_two)[arrays.single_offsets]
        self._add_pairs = [_adding_to_starts(offsets, change) for change in arrays.single_change[needs_two].T]

        gene_starts = (arrays.single_offsets - offsets)[:-1]
        person = np.insert(arrays.single_person[~needs_two], gene_starts, people)
        offsets = arrays.single_offsets - offsets + np.arange(genes + 1)
        self._of_one_person = [
            csr_array((np.insert(change, gene_starts, base), person, offsets), (genes, people + 1))
            for base, change in zip(arrays.base.T, arrays.single_change[~needs_two].T, strict=True)
        ]

    def sums(self, labels: Floats) -> list[Floats]:
        """Return each of the genes' sums before their rows, from labels that have their row of ones."""
        both_cases = labels[self._person] * labels[self._partner]
        return [
            add_pairs @ np.concatenate([of_one_person @ labels, both_cases])
            for of_one_person, add_pairs in zip(self._of_one_person, self._add_pairs, strict=True)
        ]


class _CarrierLists:
    """Some of a reduction's carrier lists, as sparse matrices."""

    def __init__(self, arrays: PackedArrays, lists: Ints, people: int) -> None:
        offsets, person, weight = WeightedCarriers(arrays.entry_offsets, arrays.person, arrays.weight).take(lists)
        self._entries = csr_array((weight, person, offsets), (len(lists), people + 1))

        group_offsets, groups = ragged.take(arrays.group_offsets, lists)
        self._has_groups = len(groups) > 0
        if not self._has_groups:
            return
        offsets, members = ragged.take(arrays.member_offsets, groups)
        self._members = csr_array((np.ones(len(members)), arrays.member[members], offsets), (len(groups), people + 1))
        self._group_of_digit, digit = np.nonzero(np.diff(offsets)[:, None] >> np.arange(DIGITS))
        self._value_of_digit = (1 << digit).astype(np.uint8)[:, None]
        # A digit's line will hold 0 or its value, which is a power of 2. So its product with the weight is exact.
        digit_offsets = np.searchsorted(self._group_of_digit, group_offsets)
        self._add_digits = _adding_to_starts(digit_offsets, arrays.group_weight[groups][self._group_of_digit])

    def sums(self, labels: Floats) -> Floats:
        """Return lists x permutations of carrier sums, from labels that have their row of ones."""
        of_entries = self._entries @ labels
        if not self._has_groups:
            return of_entries
        cases = (self._members @ labels).astype(np.uint8)
        return self._add_digits @ np.concatenate([of_entries, cases[self._group_of_digit] & self._value_of_digit])


class _RowsOfFormula(NamedTuple):
    """The rows that one formula for the terms serves."""

    formula: Formula
    rows: Ints
    carrier_lists: list[_CarrierLists]  # each has a list for every row
    constants: Floats  # columns x rows x 1


class NumpyReduction:
    """A reduction as sparse matrices.

    Every sum is a sparse product, because SciPy adds a product's entries in order, as the other backends' loops do.
    For that, the labels get one more row, of ones, which stands for a constant.
    """

    def __init__(self, packed: PackedReduction, people: int) -> None:
        self._program = packed.program
        arrays = packed.arrays
        self._arrays = arrays
        genes = len(arrays.base)
        rows = len(arrays.row_constants)
        self._kinds_of_row = [
            self._rows_of(packed.program.lean_terms, np.flatnonzero(arrays.is_lean), people),
            self._rows_of(packed.program.terms, np.flatnonzero(~arrays.is_lean), people),
        ]

        self._singles = _Singles(arrays, people)

        # A *stack* has the genes' starts, and below them each kind of row's terms. This matrix adds a gene's lines up.
        self._line_of_row = genes + np.argsort(np.concatenate([kind.rows for kind in self._kinds_of_row]))
        self._add_up = _adding_to_starts(arrays.row_offsets, np.ones(rows), self._line_of_row)

    def scores(self, labels: Floats) -> Floats:
        """Return genes x statistics x permutations, from labels that are people x permutations."""
        return self.scores_with_ones(_with_ones(labels))

    def scores_with_ones(self, labels: Floats) -> Floats:
        """Return the same, from labels that already have their row of ones."""
        arrays = self._arrays
        pieces = [[start] for start in self._singles.sums(labels)]
        for kind in self._kinds_of_row:
            carrier_sums = [carriers.sums(labels) for carriers in kind.carrier_lists]
            terms = evaluate(kind.formula, arrays.table, carrier_sum=carrier_sums, row=kind.constants)
            for pieces_of_sum, term in zip(pieces, terms, strict=True):
                pieces_of_sum.append(np.broadcast_to(term, carrier_sums[0].shape))
        stacks = [np.concatenate(pieces_of_sum) for pieces_of_sum in pieces]
        if self._program.peaks:
            state = self._state_with_peaks(np.array(stacks))
        else:
            state = [self._add_up @ stack for stack in stacks]
        scores = evaluate(self._program.scores, arrays.table, sum=state, gene=arrays.gene_constants.T[:, :, None])
        return np.stack(scores, axis=1)

    def _rows_of(self, formula: Formula, rows: Ints, people: int) -> _RowsOfFormula:
        """Return these rows' carrier lists as sparse matrices, with the formula that serves them."""
        arrays = self._arrays
        lists = self._program.carrier_sums
        matrices = [_CarrierLists(arrays, rows * lists + k, people) for k in range(lists)]
        return _RowsOfFormula(formula, rows, matrices, arrays.row_constants[rows].T[:, :, None].copy())

    def _state_with_peaks(self, stacks: Floats) -> list[Floats]:
        """Return the genes' final state, by adding every gene's first row, then every second row, and so on."""
        arrays = self._arrays
        sizes = np.diff(arrays.row_offsets)
        sums = stacks[:, : len(sizes)]
        sums_after_row = np.empty((len(stacks), len(self._line_of_row), stacks.shape[2]))
        for step in range(sizes.max(initial=0)):
            genes = np.flatnonzero(sizes > step)
            rows = arrays.row_offsets[genes] + step
            updated = sums[:, genes] + stacks[:, self._line_of_row[rows]]
            sums[:, genes] = updated
            sums_after_row[:, rows] = updated

        constants = arrays.row_constants.T[:, :, None]
        running = evaluate(self._program.running, arrays.table, sum=sums_after_row, row=constants)
        peaks = np.full((self._program.peaks, *sums.shape[1:]), -np.inf)
        has_rows = sizes > 0
        for peak, values in zip(peaks, running, strict=True):
            peak[has_rows] = np.maximum.reduceat(values, arrays.row_offsets[:-1][has_rows])
        return [*sums, *peaks]


def _with_ones(labels: Floats) -> Floats:
    """Return the labels with a last row of ones."""
    return np.concatenate([labels, np.ones((1, labels.shape[1]))])


_GeneRuns = list[tuple[slice, NumpyReduction]]  # a reduction cut into runs of genes


class NumpyBackend(Backend):
    """Slow, but it compiles no statistic."""

    batch_bytes = 32 * MEGABYTE

    def _load(self, reduction: PackedReduction, permutations: Permutations) -> _GeneRuns:
        _, first_genes = np.unique(reduction.arrays.row_offsets[:-1] // _TILE_ROWS, return_index=True)
        bounds = pairwise([*first_genes, reduction.shape[0]])
        people = len(permutations.scheme)
        return [(slice(*genes), NumpyReduction(reduction.slice(*genes), people)) for genes in bounds]

    def _count(self, loaded: _GeneRuns, draws: np.ndarray, size: int, thresholds: Floats, counts: Ints) -> None:
        for genes, start, scores in _tiles(loaded, draws):
            counts[genes] += (scores[:, :, : size - start] >= thresholds[genes, :, None]).sum(axis=2)

    def _score(self, loaded: _GeneRuns, draws: np.ndarray, out: Floats, first: int) -> None:
        for genes, start, scores in _tiles(loaded, draws):
            out[genes, :, first + start : first + start + scores.shape[2]] = scores


def _tiles(pieces: _GeneRuns, draws: np.ndarray) -> Iterator[tuple[slice, int, Floats]]:
    """Yield a batch's scores a tile at a time, each with its genes and its first permutation."""
    per_column = width_of(draws) // draws.shape[1]
    for start in range(0, width_of(draws), _TILE_PERMUTATIONS):
        columns = slice(start // per_column, (start + _TILE_PERMUTATIONS) // per_column)
        labels = _with_ones(unpack(draws[:, columns]))
        for genes, piece in pieces:
            yield genes, start, piece.scores_with_ones(labels)
