"""Chooses where permutations run."""

from typing import NamedTuple

from gpuamelia.engine.backend import Backend
from gpuamelia.errors import RunError, first_line
from gpuamelia.options import Device


class Choice(NamedTuple):
    device: Device  # never "auto"
    gpus: tuple[int, ...]  # their numbers
    description: str

    def backend(self, threads: int) -> Backend:
        return open_backend(self.device, threads, *self.gpus[:1])

    def backends(self, threads: int) -> list[Backend]:
        """One for each GPU, or else one."""
        return [open_backend(self.device, threads, gpu) for gpu in self.gpus or (0,)]


def choose(device: Device) -> Choice:
    if device in ("cpu", "numpy"):
        return Choice(device, (), "CPU (Numba)" if device == "cpu" else "CPU (NumPy)")
    try:
        from gpuamelia.engine.cuda_backend import usable_devices

        names, obstacle = usable_devices()
    except ImportError:
        names, obstacle = {}, "CuPy is not installed (the extras cuda12 and cuda13 add it)"
    except (RuntimeError, OSError) as error:
        names, obstacle = {}, f"CUDA can't be used ({first_line(error)})"
    if names:
        return Choice("gpu", tuple(names), f"GPU ({', '.join(names.values())})")
    if device == "gpu":
        raise RunError(f"--device gpu: {obstacle}. Use --device cpu to run without one.")
    return Choice("cpu", (), f"CPU (Numba), because {obstacle}")


def open_backend(device: Device, threads: int, gpu: int = 0) -> Backend:
    if device == "gpu":
        from gpuamelia.engine.cuda_backend import CudaBackend

        return CudaBackend(threads, gpu)
    if device == "numpy":
        from gpuamelia.engine.numpy_backend import NumpyBackend

        return NumpyBackend(threads)
    from gpuamelia.engine.numba_backend import NumbaBackend

    return NumbaBackend(threads)
