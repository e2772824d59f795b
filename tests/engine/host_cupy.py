"""A stand-in for CuPy that runs the CUDA backend, and the kernel's own source, on the host."""

import ctypes
import importlib.util
import subprocess
import sys
from contextlib import nullcontext
from hashlib import sha256
from pathlib import Path
from types import ModuleType, SimpleNamespace
from unittest import mock

import numpy as np


def _kernel_maker(folder):
    def raw_kernel(source, name, options=()):
        library = folder / f"{sha256(source.encode()).hexdigest()[:16]}.so"
        command = ["g++", "-O1", "-std=c++17", "-ffp-contract=off", "-shared", "-fPIC", "-o", library, "-x", "c++", "-"]
        shim = Path(__file__).with_name("host_shim.h").read_text()
        subprocess.run(command, input=f"{shim}\n{source}\nEXPORT_LAUNCHER({name})\n", text=True, check=True)
        launcher = ctypes.CDLL(str(library)).launch
        launcher.restype = ctypes.c_bool

        def launch(grid, block, arguments):
            assert all(grid) and grid[1] < 2**16
            assert all(value.flags.c_contiguous for value in arguments)
            values = [
                np.array(v.ctypes.data, np.uintp) if isinstance(v, np.ndarray) else np.array(v) for v in arguments
            ]
            pointers = np.array([value.ctypes.data for value in values], np.uintp)
            sizes, shape = np.array([value.nbytes for value in values] + [0], np.intc), np.array(grid + block, np.uintc)
            assert launcher(pointers.ctypes, sizes.ctypes, shape.ctypes), "the arguments don't fit the kernel"

        return launch

    return raw_kernel


def cuda_backend_on_host(folder):
    """A private copy of gpuamelia.engine.cuda_backend, whose `cupy` is this stand-in."""
    cupy = ModuleType("cupy")
    cupy.__getattr__ = lambda name: getattr(np, name)
    cupy.asnumpy = np.asarray
    cupy.RawKernel = _kernel_maker(folder)
    cupy.get_default_memory_pool = lambda: SimpleNamespace(free_all_blocks=lambda: None)
    cupy.cuda = SimpleNamespace(
        Device=nullcontext,
        runtime=SimpleNamespace(
            memGetInfo=lambda: (2**30, 2**30),
            getDeviceCount=lambda: 2,
            getDeviceProperties=lambda device: {"name": b"card %d" % device},
            deviceSynchronize=lambda: None,
        ),
        compiler=SimpleNamespace(CompileException=subprocess.CalledProcessError),
    )
    spec = importlib.util.find_spec("gpuamelia.engine.cuda_backend")
    module = importlib.util.module_from_spec(spec)
    with mock.patch.dict(sys.modules, cupy=cupy):
        spec.loader.exec_module(module)
    return module
