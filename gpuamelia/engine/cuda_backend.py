"""Folds on a GPU. The only module that imports CuPy."""

from collections.abc import Callable
from functools import cache
from threading import Lock
from typing import Any

import cupy
import numpy as np

from gpuamelia.engine import cuda_source
from gpuamelia.engine.backend import MEGABYTE, PAGE, Backend, T, in_threads
from gpuamelia.engine.packing import PackedReduction
from gpuamelia.engine.permutations import WORD, Permutations, width_of
from gpuamelia.engine.program import Program
from gpuamelia.errors import RunError, first_line
from gpuamelia.model.arrays import Floats, Ints


@cache
def _kernel(program: Program, binary: bool) -> Any:
    return cupy.RawKernel(cuda_source.source(program, binary), "fold", options=cuda_source.COMPILE_OPTIONS)


def usable_devices() -> tuple[dict[int, str], str]:
    """The names of the GPUs that can compile and run a kernel, by number, and why the last other one can't."""
    names, obstacle, runtime = {}, "no GPU is visible", cupy.cuda.runtime
    for device in range(runtime.getDeviceCount()):
        try:
            with cupy.cuda.Device(device):
                cupy.RawKernel('extern "C" __global__ void probe(double*) {}', "probe")((1, 1), (1,), (cupy.empty(1),))
                runtime.deviceSynchronize()
            names[device] = runtime.getDeviceProperties(device)["name"].decode()
        except (RuntimeError, MemoryError, cupy.cuda.compiler.CompileException) as error:
            obstacle = f"GPU {device} can't be used ({first_line(error)})"
    return names, obstacle


class CudaBackend(Backend):
    """Permutations are drawn on the host, by `threads` threads, and kept on the card."""

    xp = cupy
    batch_limit = 32 * PAGE

    def __init__(self, threads: int = 1, device: int = 0) -> None:
        super().__init__(threads)
        self._device, self._turn = device, Lock()
        with cupy.cuda.Device(device):
            free, _ = cupy.cuda.runtime.memGetInfo()
        # A batch passes through the host's memory too.
        self.batch_bytes = min(free // 8, 256 * MEGABYTE)
        self.kept_bytes = free // 2
        self.score_bytes = min(free // 16, 2048 * MEGABYTE)

    def run(self, work: Callable[[], T]) -> T:
        """One piece of work at a time, tried again with smaller batches if the card fills up."""
        with self._turn, cupy.cuda.Device(self._device):
            while self.batch_bytes >= MEGABYTE // 4:
                try:
                    return work()
                except MemoryError:  # CuPy's own is one, and its sort raises a plain one.
                    self._kept, self._kept_so_far = {}, 0
                    self.batch_bytes //= 2
                    self.kept_bytes //= 2
                    self.score_bytes //= 2
                cupy.get_default_memory_pool().free_all_blocks()
        raise RunError(f"GPU {self._device} has too little free memory. Free some, or use --device cpu.")

    def to_host(self, array: Any) -> np.ndarray:
        return cupy.asnumpy(array)

    def _spread(self, work: Callable[[int], None], batches: range) -> None:
        in_threads(work, batches, 1)

    def _draw(self, permutations: Permutations, first: int, size: int) -> Any:
        step = -(-size // (self.threads * WORD)) * WORD

        def some(offset: int) -> np.ndarray:
            return permutations.draw(first + offset, min(step, size - offset))

        return cupy.asarray(np.hstack(in_threads(some, range(0, size, step), self.threads)))

    def _load(self, fold: PackedReduction, permutations: Permutations) -> Callable[..., None]:
        kernel = _kernel(fold.program, permutations.scheme.binary)
        arrays = [cupy.asarray(array) for array in fold.arrays]

        def launch(draws: Any, size: int, thresholds: Any, counts: Any, out: Any, first: int) -> None:
            batch = draws, np.int32(draws.shape[1]), np.int32(size)
            results = thresholds, counts, out, np.int64(out.shape[-1]), np.int64(first)
            grid = cuda_source.grid(fold.program, fold.shape[0], size)
            kernel(grid, (cuda_source.THREADS,), (*arrays, *batch, *results))

        return launch

    def _count(self, fold: Callable[..., None], draws: Any, size: int, thresholds: Floats) -> Ints:
        counts = cupy.zeros(thresholds.shape, np.int64)
        fold(draws, size, cupy.asarray(np.ascontiguousarray(thresholds)), counts, cupy.empty(0), 0)
        return cupy.asnumpy(counts)

    def _score(self, fold: Callable[..., None], draws: Any, out: Any, first: int) -> None:
        fold(draws, width_of(draws), cupy.empty(0), cupy.empty(0, np.int64), out, first)
