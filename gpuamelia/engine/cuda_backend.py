"""Reductions on a GPU, by launching kernels/reduce.cu. The permutations are drawn on the card too."""

import math
from collections.abc import Callable, Iterable
from threading import RLock
from typing import Any

import numpy as np

from gpuamelia.engine import cuda_source
from gpuamelia.engine.backend import MEGABYTE, Backend, T
from gpuamelia.engine.cuda_samplers import CudaSampler, uploaded
from gpuamelia.engine.draws import width_of
from gpuamelia.engine.gpu import Gpu
from gpuamelia.engine.packing import PackedReduction
from gpuamelia.engine.permutations import Permutations
from gpuamelia.errors import RunError

_THREADS = 128  # in a block
_SMALLEST_BATCH_BYTES = MEGABYTE // 4


class CudaBackend(Backend):
    """Call its methods inside `run`, which makes its card the current one."""

    gpu: Gpu
    batch_limit = 32 * Backend.batch_limit

    def __init__(self, gpu: Gpu) -> None:
        super().__init__(threads=1)
        self.gpu = gpu
        self.xp = gpu.xp
        self._turn = RLock()
        self._sampler: CudaSampler | None = None
        free = gpu.free_bytes()
        self.batch_bytes = free // 4
        self.kept_bytes = free // 4
        self.score_bytes = min(free // 16, 2048 * MEGABYTE)

    def run(self, work: Callable[[], T]) -> T:
        """Do one piece of work at a time, and try it again with smaller batches if the card fills up."""
        with self._turn, self.gpu.current():
            while self.batch_bytes >= _SMALLEST_BATCH_BYTES:
                try:
                    return work()
                except MemoryError:  # CuPy's OutOfMemoryError is one, and its sort raises a plain one.
                    self._use_less_memory()
                # Outside the handler, whose traceback keeps the failed work's arrays alive.
                self.gpu.release_memory()
        raise RunError(f"GPU {self.gpu.number} has too little free memory. Free some, or use --device cpu.")

    def to_host(self, array: Any) -> np.ndarray:
        return self.gpu.to_host(array)

    def _use_less_memory(self) -> None:
        self._kept.clear()
        self._kept_so_far = 0
        self.batch_bytes //= 2
        self.kept_bytes //= 2
        self.score_bytes //= 2

    def _draw(self, permutations: Permutations, first: int, size: int) -> Any:
        if self._sampler is None or self._sampler.permutations is not permutations:
            self._sampler = CudaSampler(self.gpu, permutations)
        return self._sampler.draw(first, size)

    def _load(self, reduction: PackedReduction, permutations: Permutations) -> Callable[..., None]:
        binary = permutations.scheme.binary
        kernel = self.gpu.kernel("reduce.cu", "reduce_genes", cuda_source.prelude(reduction.program, binary))
        per_block = _THREADS * cuda_source.lanes_per_thread(reduction.program, binary)
        arrays = uploaded(self.gpu, reduction.arrays)

        def launch(draws: Any, size: int, **results: Any) -> None:
            grid = reduction.shape[0], math.ceil(size / per_block)
            kernel(grid, _THREADS, **arrays, draws=draws, draws_width=draws.shape[1], size=size, **results)

        return launch

    def _in_any_order(self, steps: Iterable[Callable[[], None]]) -> None:
        # In a large study a reduction has only a few genes, each of them long, so it takes many to fill the card.
        self.gpu.side_by_side(steps)

    def _count(self, loaded: Callable[..., None], draws: Any, size: int, thresholds: Any, counts: Any) -> None:
        unused = {"out": self.xp.empty(0), "out_width": 0, "out_first": 0}
        loaded(draws, size, thresholds=thresholds, counts=counts.view(np.uint64), **unused)

    def _score(self, loaded: Callable[..., None], draws: Any, out: Any, first: int) -> None:
        unused = {"thresholds": self.xp.empty(0), "counts": self.xp.empty(0, np.uint64)}
        loaded(draws, width_of(draws), **unused, out=out, out_width=out.shape[-1], out_first=first)
