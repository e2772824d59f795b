"""Tests of CUDA code that need no GPU: a stand-in for CuPy that runs a kernel's own source on the host, and NVRTC."""

import ctypes
import importlib
import inspect
import os
import re
import shutil
import subprocess
from contextlib import nullcontext
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Lock
from types import ModuleType, SimpleNamespace

import numpy as np
import pytest

from gpuamelia.engine.gpu import COMPILE_OPTIONS, Gpu
from tests.engine.device_array import DeviceArray, on_device

_FAILURES = {1: "the arguments don't fit the kernel", 2: "some threads wait for others that never come"}
_one_launch_at_a_time = Lock()


def host_gpu():
    """Return a Gpu whose kernels run on the host. Without g++ the test is skipped, except in CI."""
    return Gpu(host_cupy(), 0)


def compile_with_nvrtc(kernel):
    """Check that NVIDIA's compiler builds a Kernel for an H100. Without it the test is skipped, except in CI."""
    module = "cuda.bindings.nvrtc"
    nvrtc = importlib.import_module(module) if os.environ.get("CI") else pytest.importorskip(module)
    options = [option.encode() for option in (*COMPILE_OPTIONS, "--gpu-architecture=sm_90")]
    _, program = nvrtc.nvrtcCreateProgram(kernel.source.encode(), f"{kernel.name}.cu".encode(), 0, [], [])
    (status,) = nvrtc.nvrtcCompileProgram(program, len(options), options)
    log = bytearray(nvrtc.nvrtcGetProgramLogSize(program)[1])
    nvrtc.nvrtcGetProgramLog(program, log)
    assert status == nvrtc.nvrtcResult.NVRTC_SUCCESS, log.decode()
    assert nvrtc.nvrtcGetCUBINSize(program)[1] > 0


def host_cupy():
    """Return a new stand-in for the module `cupy`, with two cards."""
    if not shutil.which("g++") and not os.environ.get("CI"):
        pytest.skip("needs g++")
    cupy = ModuleType("cupy")
    cupy.__getattr__ = _from_numpy
    cupy.ndarray = DeviceArray
    cupy.asnumpy = DeviceArray.get
    cupy.RawKernel = _HostKernel
    cupy.get_default_memory_pool = lambda: SimpleNamespace(free_all_blocks=lambda: None)
    cupy.cuda = SimpleNamespace(
        Device=nullcontext,
        Stream=nullcontext,
        get_current_stream=lambda: SimpleNamespace(ptr=0),
        runtime=SimpleNamespace(
            memGetInfo=lambda: (2**30, 2**30),
            getDeviceCount=lambda: 2,
            getDeviceProperties=lambda device: {"name": b"card %d" % device},
            deviceSynchronize=lambda: None,
        ),
        compiler=SimpleNamespace(CompileException=subprocess.CalledProcessError),
    )
    return cupy


def _from_numpy(name):
    """Return NumPy's object of that name. A ufunc finds its own way to a DeviceArray's rules."""
    found = getattr(np, name)
    return on_device(found) if inspect.isroutine(found) else found


class _HostKernel:
    """Stands in for cupy.RawKernel, which also compiles at the first launch."""

    def __init__(self, source, name, options=()):
        self.source = source
        self.name = name

    def __call__(self, grid, block, arguments):
        values = list(map(_as_passed, arguments))
        addresses = np.array([value.ctypes.data for value in values], np.uintp)
        sizes = np.array([value.nbytes for value in values] + [0], np.intc)
        shape = np.array([*(*grid, 1)[:2], *block], np.uintc)
        with _one_launch_at_a_time:
            launch = getattr(_library(self.source), f"launch_{self.name}")
            failure = launch(addresses.ctypes, sizes.ctypes, shape.ctypes)
        assert not failure, f"{self.name}: {_FAILURES[failure]}"


def _as_passed(value):
    """Return a number, or an array's address, as the bytes that a kernel gets."""
    return np.array(value.__cuda_array_interface__["data"][0] if isinstance(value, DeviceArray) else value)


@cache
def _library(source):
    """Return the source's kernels, built by g++."""
    shim = Path(__file__).with_name("host_shim.h").read_text()
    kernels = re.findall(r"__global__[^;{]*?void\s+(?:__launch_bounds__\(.*?\)\s*)?(\w+)", re.sub("//.*", "", source))
    text = "\n".join([shim, source, *(f"EXPORT_LAUNCHER({name})" for name in kernels)])
    # A fortified longjmp refuses to change stacks. Unique symbols would be shared between the libraries.
    options = ["-O1", "-std=c++17", "-ffp-contract=off", "-U_FORTIFY_SOURCE", "-fno-gnu-unique", "-shared", "-fPIC"]
    with TemporaryDirectory() as folder:
        path = Path(folder) / "kernels.so"
        subprocess.run(["g++", *options, "-o", path, "-x", "c++", "-"], input=text, text=True, check=True)
        return ctypes.CDLL(str(path))
