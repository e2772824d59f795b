"""Chooses where permutations run."""

from typing import NamedTuple

from gpuamelia.engine.backend import Backend
from gpuamelia.errors import RunError
from gpuamelia.options import Device


class Choice(NamedTuple):
    device: Device  # never "auto"
    gpus: int
    description: str


def choose(device: Device) -> Choice:
    if device in ("cpu", "numpy"):
        return Choice(device, 0, "CPU (Numba)" if device == "cpu" else "CPU (NumPy)")
    try:
        from gpuamelia.engine.cuda_backend import device_names

        names = device_names()
        obstacle = "no GPU is visible"
    except ImportError:
        names, obstacle = [], "CuPy is not installed (the extras cuda12 and cuda13 add it)"
    except (RuntimeError, OSError) as error:
        names, obstacle = [], f"CUDA can't be used ({str(error).splitlines()[0]})"
    if names:
        return Choice("gpu", len(names), f"GPU ({', '.join(names)})")
    if device == "gpu":
        raise RunError(f"--device gpu: {obstacle}. Use --device cpu to run without one.")
    return Choice("cpu", 0, f"CPU (Numba), because {obstacle}")


def open_backend(device: Device, threads: int, gpu: int = 0) -> Backend:
    if device == "gpu":
        from gpuamelia.engine.cuda_backend import CudaBackend

        return CudaBackend(threads, gpu)
    if device == "numpy":
        from gpuamelia.engine.numpy_backend import NumpyBackend

        return NumpyBackend(threads)
    from gpuamelia.engine.numba_backend import NumbaBackend

    return NumbaBackend(threads)
