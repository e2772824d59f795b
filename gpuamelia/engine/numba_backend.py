"""Reductions on the CPU, in a Numba loop that is compiled for each program. kernels/reduce.cu is its twin."""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

from gpuamelia.engine.backend import Backend
from gpuamelia.engine.draws import LINE, WORD, width_of
from gpuamelia.engine.equal_weights import DIGITS
from gpuamelia.engine.llvm import register
from gpuamelia.engine.numba_groups import count_cases
from gpuamelia.engine.numba_reduction import add_row, add_singles, count_scores, start_gene, store_scores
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
        arrays: PackedArrays,
        digits: Ints,
        draws: Any,
        size: int,
        thresholds: Floats,
        counts: Ints,
        out: Floats,
        first: int,
    ) -> None:
        # Genes go outermost: a gene's rows stay in the cache, and the processor soon learns its branches.
        for gene in range(len(arrays.base)):
            first_row = arrays.row_offsets[gene]
            stop_row = arrays.row_offsets[gene + 1]
            first_group = arrays.group_offsets[first_row * lists]
            for word in range((size + WORD - 1) // WORD):
                if binary and word % LINE == 0:
                    for group in range(first_group, arrays.group_offsets[stop_row * lists]):
                        count_cases(arrays, group, draws, word, digits[group - first_group])
                state = start_gene(name, arrays, gene)
                state = add_singles(name, state, arrays, gene, draws, word)
                for row in range(first_row, stop_row):
                    if lists > 1 and arrays.is_lean[np.uint64(row)]:
                        state = add_row(name, True, state, arrays, row, draws, word, digits, first_group)
                    else:
                        state = add_row(name, False, state, arrays, row, draws, word, digits, first_group)
                if out.size:
                    store_scores(name, state, arrays, gene, out, first + word * WORD)
                else:
                    counted = (1 << min(WORD, size - word * WORD)) - 1
                    count_scores(name, state, arrays, gene, counted, thresholds, counts)

    # This gives it a cache file of its own. Processes that add different entries to one file can mix them up.
    reduce_genes.__qualname__ = f"reduce_{name}_{'labels' if binary else 'values'}"
    return jit(reduce_genes, _nrt=False)


class NumbaBackend(Backend):
    """The default on a machine with no GPU."""

    def _load(self, reduction: PackedReduction, permutations: Permutations) -> Callable[..., None]:
        program, arrays = reduction
        reduce_genes = _compile(program, permutations.scheme.binary)
        most_groups = np.diff(arrays.group_offsets[arrays.row_offsets * program.carrier_sums]).max(initial=0)

        def reduce(*arguments: Any) -> None:
            # Threads call this at the same time, so each call needs its own room for a gene's digits.
            reduce_genes(arrays, np.empty((most_groups, DIGITS, LINE), np.uint32), *arguments)

        return reduce

    def _count(
        self, loaded: Callable[..., None], draws: np.ndarray, size: int, thresholds: Floats, counts: Ints
    ) -> None:
        loaded(draws, size, thresholds, counts, np.empty((0, 0, 0)), 0)

    def _score(self, loaded: Callable[..., None], draws: np.ndarray, out: Floats, first: int) -> None:
        loaded(draws, width_of(draws), np.empty((0, 0)), np.empty((0, 0), np.int64), out, first)
