"""Folds in plain NumPy and SciPy: the reference for the other backends, and the source of observed scores."""

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from gpuamelia.engine.backend import MEGABYTE, Backend
from gpuamelia.engine.formula import Formula
from gpuamelia.engine.numpy_ops import evaluate
from gpuamelia.engine.packing import PackedReduction
from gpuamelia.engine.permutations import Permutations, unpack, width_of
from gpuamelia.engine.reduction import GeneReduction, WeightedCarriers
from gpuamelia.model.arrays import Floats, Ints

TIE_TOLERANCE = 1e-9
# Permutations and rows at a time, so that labels and temporaries stay in the cache.
_TILE = 64
_ROWS = 768


class _RowGroup(NamedTuple):
    """The rows that one formula serves."""

    formula: Formula
    rows: Ints
    carrier_sums: list[csr_array]
    constants: Floats  # columns x rows x 1


class NumpyReduction:
    """Sparse products add their entries in order, as the other backends' loops do."""

    def __init__(self, packed: PackedReduction, people: int) -> None:
        self.program, self.arrays = program, arrays = packed
        genes, rows = len(arrays.base), len(arrays.row_constants)
        entries = WeightedCarriers(arrays.first_entry, arrays.person, arrays.weight)
        lean = (np.diff(entries.offsets)[program.carrier_sums - 1 :: program.carrier_sums] == 0) & (
            program.carrier_sums > 1
        )
        self.groups = []
        for formula, chosen in (program.lean_terms, np.flatnonzero(lean)), (program.terms, np.flatnonzero(~lean)):
            lists = (entries.take(chosen * program.carrier_sums + k) for k in range(program.carrier_sums))
            carrier_sums = [csr_array((t.weight, t.person, t.offsets), (len(chosen), people + 1)) for t in lists]
            self.groups.append(
                _RowGroup(formula, chosen, carrier_sums, arrays.row_constants[chosen].T[:, :, None].copy())
            )

        # A gene's sum starts with its base, against a row of ones below the labels.
        at, first = arrays.first_single[:-1], arrays.first_single + np.arange(genes + 1)
        person = np.insert(arrays.single_person, at, people)
        self.singles = [
            csr_array((np.insert(change, at, base), person, first), (genes, people + 1))
            for base, change in zip(arrays.base.T, arrays.single_change.T, strict=True)
        ]
        # It goes on through its rows, whose terms are stacked below those starts, group after group.
        self.place = genes + np.argsort(np.concatenate([group.rows for group in self.groups]))
        order = np.insert(self.place, arrays.first_row[:-1], np.arange(genes))
        first = arrays.first_row + np.arange(genes + 1)
        self.add_up = csr_array((np.ones(genes + rows), order, first), (genes, genes + rows))

    def scores(self, labels: Floats) -> Floats:
        """Genes x parts x permutations, from people x permutations."""
        return self.padded_scores(_padded(labels))

    def padded_scores(self, labels: Floats) -> Floats:
        program, arrays = self.program, self.arrays
        stacks = [[singles @ labels] for singles in self.singles]
        for group in self.groups:
            carrier_sums = [tally @ labels for tally in group.carrier_sums]
            terms = evaluate(group.formula, arrays.table, tally=carrier_sums, row=group.constants)
            for stack, term in zip(stacks, terms, strict=True):
                stack.append(np.broadcast_to(term, carrier_sums[0].shape))
        stacked = [np.concatenate(stack) for stack in stacks]
        state = self._walk(np.array(stacked)) if program.peaks else [self.add_up @ stack for stack in stacked]
        scores = evaluate(program.scores, arrays.table, sum=state, gene=arrays.gene_constants.T[:, :, None])
        return np.stack(scores, axis=1)

    def _walk(self, stacked: Floats) -> list[Floats]:
        """The final state when there are running maxima: every gene's first row, then every second row, and so on."""
        arrays, sizes = self.arrays, np.diff(self.arrays.first_row)
        sums = stacked[:, : len(sizes)]
        after = np.empty((len(stacked), len(self.place), stacked.shape[2]))
        for step in range(sizes.max(initial=0)):
            genes = np.flatnonzero(sizes > step)
            rows = arrays.first_row[genes] + step
            after[:, rows] = sums[:, genes] = sums[:, genes] + stacked[:, self.place[rows]]
        peaks = np.full((self.program.peaks, *sums.shape[1:]), -np.inf)
        running = evaluate(self.program.running, arrays.table, sum=after, row=arrays.row_constants.T[:, :, None])
        for peak, values in zip(peaks, running, strict=True):
            peak[sizes > 0] = np.maximum.reduceat(values, arrays.first_row[:-1][sizes > 0])
        return [*sums, *peaks]


def _padded(labels: Floats) -> Floats:
    return np.concatenate([labels, np.ones((1, labels.shape[1]))])


class NumpyBackend(Backend):
    batch_bytes = 32 * MEGABYTE

    def _load(self, fold: PackedReduction, permutations: Permutations) -> list[tuple[slice, NumpyReduction]]:
        starts = np.unique(fold.arrays.first_row[:-1] // _ROWS, return_index=True)[1]
        pieces = pairwise([*starts, fold.shape[0]])
        return [(slice(*genes), NumpyReduction(fold.slice(*genes), len(permutations.scheme))) for genes in pieces]

    def _tiles(
        self, fold: list[tuple[slice, NumpyReduction]], draws: np.ndarray
    ) -> Iterator[tuple[slice, int, Floats]]:
        each = width_of(draws) // draws.shape[1]
        for first in range(0, width_of(draws), _TILE):
            labels = _padded(unpack(draws[:, first // each : (first + _TILE) // each]))
            for genes, piece in fold:
                yield genes, first, piece.padded_scores(labels)

    def _count(
        self, fold: list[tuple[slice, NumpyReduction]], draws: np.ndarray, size: int, thresholds: Floats
    ) -> Ints:
        counts = np.zeros(thresholds.shape, np.int64)
        for genes, first, scores in self._tiles(fold, draws):
            counts[genes] += (scores[:, :, : size - first] >= thresholds[genes, :, None]).sum(2)
        return counts

    def _score(self, fold: list[tuple[slice, NumpyReduction]], draws: np.ndarray, out: Floats, first: int) -> None:
        for genes, offset, scores in self._tiles(fold, draws):
            out[genes, :, first + offset : first + offset + scores.shape[2]] = scores


def observed_scores(packed: PackedReduction, labels: Floats) -> Floats:
    """Genes x parts."""
    return NumpyReduction(packed, len(labels)).scores(labels[:, None])[:, :, 0]


def tie_thresholds(fold: GeneReduction, observed: Floats) -> Floats:
    """The score from which a permutation counts: a little below the observed one, so rounding can't split a tie."""
    return observed - TIE_TOLERANCE * np.where(np.isinf(observed), 0, np.maximum(abs(observed), fold.scale))
