"""Folds on the CPU, in a Numba loop that is compiled for each program."""

from collections.abc import Callable
from functools import cache, partial
from typing import Any

import numpy as np

from gpuamelia.engine.backend import Backend
from gpuamelia.engine.llvm import register
from gpuamelia.engine.numba_reduction import add_row, add_single, count_scores, start_gene, store_scores, sum_carriers
from gpuamelia.engine.packing import PackedArrays, PackedReduction
from gpuamelia.engine.permutations import WORD, Permutations, width_of
from gpuamelia.engine.program import Program
from gpuamelia.jit import jit
from gpuamelia.model.arrays import Floats, Ints


@cache
def _compile(program: Program, binary: bool) -> Callable[..., None]:
    name, carrier_sums = register(program), program.carrier_sums

    def fold(
        arrays: PackedArrays, draws: Any, size: int, thresholds: Floats, counts: Ints, out: Floats, first: int
    ) -> None:
        # Genes go outermost: a gene's rows stay in the cache, and its branches are soon learnt.
        for gene in range(len(arrays.base)):
            for word in range((size + WORD - 1) // WORD):
                state = start_gene(name, arrays, gene)
                for single in range(arrays.first_single[gene], arrays.first_single[gene + 1]):
                    state = add_single(name, state, arrays, single, draws, word)
                for row in range(arrays.first_row[gene], arrays.first_row[gene + 1]):
                    totals = sum_carriers(name, arrays, row, draws, word)
                    end = np.uint64((row + 1) * carrier_sums)
                    if carrier_sums > 1 and arrays.first_entry[end - np.uint64(1)] == arrays.first_entry[end]:
                        state = add_row(name, True, state, totals, arrays, row)
                    else:
                        state = add_row(name, False, state, totals, arrays, row)
                if out.size:
                    store_scores(name, state, arrays, gene, out, first + word * WORD)
                else:
                    live = (1 << min(WORD, size - word * WORD)) - 1
                    count_scores(name, state, arrays, gene, live, thresholds, counts)

    # A cache file of its own, as processes that add different entries to one index can mix them up.
    fold.__qualname__ = f"fold_{name}_{'labels' if binary else 'values'}"
    return jit(fold)


class NumbaBackend(Backend):
    def _load(self, fold: PackedReduction, permutations: Permutations) -> Callable[..., None]:
        return partial(_compile(fold.program, permutations.scheme.binary), fold.arrays)

    def _count(self, fold: Callable[..., None], draws: np.ndarray, size: int, thresholds: Floats) -> Ints:
        counts = np.zeros(thresholds.shape, np.int64)
        fold(draws, size, np.ascontiguousarray(thresholds), counts, np.empty((0, 0, 0)), 0)
        return counts

    def _score(self, fold: Callable[..., None], draws: np.ndarray, out: Floats, first: int) -> None:
        fold(draws, width_of(draws), np.empty((0, 0)), np.empty((0, 0), np.int64), out, first)
