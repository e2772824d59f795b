"""Reductions on the CPU, in a Numba loop that is compiled for each program. kernels/reduce.cu is its twin."""

from collections.abc import Callable
from functools import cache, partial
from typing import Any

import numpy as np

from gpuamelia.engine.backend import Backend
from gpuamelia.engine.draws import WORD, width_of
from gpuamelia.engine.llvm import register
from gpuamelia.engine.numba_reduction import add_row, add_singles, count_scores, start_gene, store_scores, sum_carriers
from gpuamelia.engine.packing import PackedArrays, PackedReduction
from gpuamelia.engine.permutations import Permutations
from gpuamelia.engine.program import Program
from gpuamelia.jit import jit
from gpuamelia.model.arrays import Floats, Ints


@cache
def _compile(program: Program, binary: bool) -> Callable[..., None]:
    """Return a function that adds to `counts` if `out` is empty, and otherwise writes scores to out[:, :, first:]."""
    name = register(program)
    lists = program.carrier_sums

    def reduce_genes(
        arrays: PackedArrays, draws: Any, size: int, thresholds: Floats, counts: Ints, out: Floats, first: int
    ) -> None:
        # Genes go outermost: a gene's rows stay in the cache, and the processor soon learns its branches.
        for gene in range(len(arrays.base)):
            for word in range((size + WORD - 1) // WORD):
                state = start_gene(name, arrays, gene)
                state = add_singles(name, state, arrays, gene, draws, word)
                for row in range(arrays.row_offsets[gene], arrays.row_offsets[gene + 1]):
                    carrier_sums = sum_carriers(name, arrays, row, draws, word)
                    last_list = np.uint64((row + 1) * lists - 1)
                    if lists > 1 and arrays.entry_offsets[last_list] == arrays.entry_offsets[last_list + np.uint64(1)]:
                        state = add_row(name, True, state, carrier_sums, arrays, row)
                    else:
                        state = add_row(name, False, state, carrier_sums, arrays, row)
                if out.size:
                    store_scores(name, state, arrays, gene, out, first + word * WORD)
                else:
                    counted = (1 << min(WORD, size - word * WORD)) - 1
                    count_scores(name, state, arrays, gene, counted, thresholds, counts)

    # This gives it a cache file of its own. Processes that add different entries to one file can mix them up.
    reduce_genes.__qualname__ = f"reduce_{name}_{'labels' if binary else 'values'}"
    return jit(reduce_genes)


class NumbaBackend(Backend):
    """The default on a machine with no GPU."""

    def _load(self, reduction: PackedReduction, permutations: Permutations) -> Callable[..., None]:
        return partial(_compile(reduction.program, permutations.scheme.binary), reduction.arrays)

    def _count(self, loaded: Callable[..., None], draws: np.ndarray, size: int, thresholds: Floats) -> Ints:
        counts = np.zeros(thresholds.shape, np.int64)
        loaded(draws, size, thresholds, counts, np.empty((0, 0, 0)), 0)
        return counts

    def _score(self, loaded: Callable[..., None], draws: np.ndarray, out: Floats, first: int) -> None:
        loaded(draws, width_of(draws), np.empty((0, 0)), np.empty((0, 0), np.int64), out, first)
