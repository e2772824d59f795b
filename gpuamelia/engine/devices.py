"""Chooses where the permutations run."""

from typing import NamedTuple

from gpuamelia.engine.backend import Backend
from gpuamelia.engine.gpu import open_gpu, usable_gpus
from gpuamelia.errors import RunError
from gpuamelia.options import Device


class DeviceChoice(NamedTuple):
    """The device that a run will use. It is small and picklable, so each process can open its own backends."""

    device: Device  # never "auto"
    gpus: tuple[int, ...]  # their numbers
    description: str  # for the user

    def backend(self, threads: int) -> Backend:
        """Return a backend, on the first GPU if there are several."""
        return open_backend(self.device, threads, self.gpus[0] if self.gpus else 0)

    def backends(self, threads: int) -> list[Backend]:
        """Return a backend for each GPU, or else the one for the CPU."""
        return [open_backend(self.device, threads, gpu) for gpu in self.gpus or (0,)]


def choose(device: Device) -> DeviceChoice:
    """Return what --device comes to on this machine. With no usable GPU, "auto" says why, and "gpu" is an error."""
    if device == "cpu":
        return DeviceChoice("cpu", (), "CPU (Numba)")
    if device == "numpy":
        return DeviceChoice("numpy", (), "CPU (NumPy)")
    names, obstacle = usable_gpus()
    if names:
        return DeviceChoice("gpu", tuple(names), f"GPU ({', '.join(names.values())})")
    if device == "gpu":
        raise RunError(f"--device gpu: {obstacle}. Use --device cpu to run without one.")
    return DeviceChoice("cpu", (), f"CPU (Numba), because {obstacle}")


def open_backend(device: Device, threads: int, gpu: int = 0) -> Backend:
    """Return a backend. Each is imported only when it is needed, to keep start-up short."""
    if device == "gpu":
        from gpuamelia.engine.cuda_backend import CudaBackend

        return CudaBackend(open_gpu(gpu))
    if device == "numpy":
        from gpuamelia.engine.numpy_backend import NumpyBackend

        return NumpyBackend(threads)
    from gpuamelia.engine.numba_backend import NumbaBackend

    return NumbaBackend(threads)
