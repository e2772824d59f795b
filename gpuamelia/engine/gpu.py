"""One GPU, and the one way to compile and launch a kernel on it. This is the only module that imports CuPy."""

import operator
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from importlib.resources import files
from itertools import cycle
from typing import Any, NamedTuple

import numpy as np

from gpuamelia.errors import first_line

# Fused multiply-adds would round differently from the CPU.
COMPILE_OPTIONS = ("--std=c++17", "--fmad=false")

_DTYPES = {
    "bool": np.bool_,
    "char": np.int8,
    "signed char": np.int8,
    "unsigned char": np.uint8,
    "short": np.int16,
    "unsigned short": np.uint16,
    "int": np.int32,
    "unsigned": np.uint32,
    "unsigned int": np.uint32,
    "long long": np.int64,
    "unsigned long long": np.uint64,
    "float": np.float32,
    "double": np.float64,
}
_LARGEST_GRID = (2**31 - 1, 2**16 - 1)
_STREAMS = 64  # the most launches that run at once


def import_cupy() -> Any:
    """Return the CuPy module. It is optional, and slow to import."""
    import cupy

    return cupy


def open_gpu(number: int) -> "Gpu":
    """Return the GPU that has this number."""
    return Gpu(import_cupy(), number)


def usable_gpus() -> tuple[dict[int, str], str]:
    """Return the names of the GPUs that can compile and run a kernel, by number, and why another one can't."""
    try:
        cupy = import_cupy()
        visible = cupy.cuda.runtime.getDeviceCount()
    except ImportError as error:
        if isinstance(error, ModuleNotFoundError) and error.name == "cupy":
            return {}, "CuPy is not installed (the extras cuda12 and cuda13 add it)"
        # CuPy wraps the real error in a page of advice.
        cause = error.__cause__ if isinstance(error.__cause__, Exception) else error
        return {}, f"CuPy is installed but can't be imported ({first_line(cause)})"
    except (RuntimeError, OSError) as error:
        return {}, f"CUDA can't be used ({first_line(error)})"
    names = {}
    obstacle = "no GPU is visible"
    for number in range(visible):
        try:
            names[number] = Gpu(cupy, number).probe()
        except (RuntimeError, OSError, ImportError, MemoryError, cupy.cuda.compiler.CompileException) as error:
            obstacle = f"GPU {number} can't be used ({first_line(error)})"
    return names, obstacle


class Gpu:
    """One card. `xp` is CuPy, or in the tests a stand-in that runs on the host."""

    def __init__(self, xp: Any, number: int) -> None:
        self.xp = xp
        self.number = number
        self._kernels: dict[tuple[str, str, str], Kernel] = {}

    @contextmanager
    def current(self) -> Iterator[None]:
        """Make this thread's new arrays and launches go to this card."""
        device = self.xp.cuda.Device(self.number)
        device.__enter__()
        try:
            yield
        finally:
            # After a kernel's fault any call to CUDA may fail. That mustn't hide the message about a corrupt file.
            with suppress(RuntimeError):
                device.__exit__(None, None, None)

    def side_by_side(self, launches: Iterable[Callable[[], None]]) -> None:
        """Make launches that may run at the same time. They start after all earlier work, and have ended on return."""
        runtime = self.xp.cuda.runtime
        runtime.deviceSynchronize()
        for launch, stream in zip(launches, cycle(self._streams)):
            with stream:
                launch()
        runtime.deviceSynchronize()

    @cached_property
    def _streams(self) -> list[Any]:
        """Queues of launches. The card takes each queue's in turn, but works on many queues at once."""
        with self.current():
            return [self.xp.cuda.Stream() for _ in range(_STREAMS)]

    def kernel(self, file: str, name: str, prelude: str = "") -> "Kernel":
        """Return a kernel of a file in kernels/. `prelude` is C text to put before the file."""
        key = file, name, prelude
        if key not in self._kernels:
            self._kernels[key] = Kernel(self.xp, f"{prelude}\n{kernel_source(file)}", name)
        return self._kernels[key]

    def to_host(self, array: Any) -> np.ndarray:
        """Return a copy of an array on the card, as a NumPy array."""
        return self.xp.asnumpy(array)

    def address(self, array: Any) -> int:
        """Return where an array starts in the card's memory."""
        return array.__cuda_array_interface__["data"][0]

    def stream_address(self) -> int:
        """Return the handle of the stream that CuPy is using, so that another library can take its turn there."""
        return self.xp.cuda.get_current_stream().ptr

    def free_bytes(self) -> int:
        """Return how much of the card's memory is free."""
        with self.current():
            free, _ = self.xp.cuda.runtime.memGetInfo()
        return free

    def release_memory(self) -> None:
        """Give back the memory that CuPy holds for arrays that no longer exist."""
        self.xp.get_default_memory_pool().free_all_blocks()

    def probe(self) -> str:
        """Compile and run a kernel that does nothing, and return the card's name. Raises if the card can't do it."""
        runtime = self.xp.cuda.runtime
        with self.current():
            kernel = Kernel(self.xp, 'extern "C" __global__ void probe(double* unused) {}', "probe")
            kernel(1, 1, self.xp.empty(1))
            runtime.deviceSynchronize()
        return runtime.getDeviceProperties(self.number)["name"].decode()


def kernel_source(file: str) -> str:
    """Return the text of a file in kernels/, with each `#include "other.cu"` replaced by that file's text."""
    text = files("gpuamelia.kernels").joinpath(file).read_text(encoding="utf-8")
    return re.sub(r'^#include "(\w+\.cu)"$', lambda line: kernel_source(line[1]), text, flags=re.MULTILINE)


class Parameter(NamedTuple):
    """One of a kernel's parameters."""

    name: str
    dtype: np.dtype[Any]
    is_array: bool


class Kernel:
    """A kernel whose arguments are checked against the parameter list in its source.

    CUDA itself checks nothing: given an int32 array for an int64 one, a kernel just reads the wrong numbers.
    """

    def __init__(self, xp: Any, source: str, name: str) -> None:
        self.source = source
        self.name = name
        self.parameters = _parameters(source, name)
        self._array_type = xp.ndarray
        self._compiled = xp.RawKernel(source, name, options=COMPILE_OPTIONS)

    def __call__(self, grid: int | tuple[int, ...], threads: int, /, *positional: Any, **by_name: Any) -> None:
        """Launch a grid of blocks of `threads` threads. An empty grid does nothing."""
        blocks = tuple(map(int, grid if isinstance(grid, tuple) else (grid, 1)))
        if any(size > largest for size, largest in zip(blocks, _LARGEST_GRID, strict=False)):
            raise ValueError(f"{self.name}: a grid of {blocks} blocks is too large")
        later_names = [parameter.name for parameter in self.parameters[len(positional) :]]
        if len(positional) > len(self.parameters) or set(by_name) != set(later_names):
            expected = ", ".join(parameter.name for parameter in self.parameters)
            raise TypeError(f"{self.name} takes {expected}; it got {len(positional)} arguments and {sorted(by_name)}")
        values = [*positional, *(by_name[name] for name in later_names)]
        arguments = tuple(map(self._checked, self.parameters, values))
        if all(blocks):
            self._compiled(blocks, (threads,), arguments)

    def _checked(self, parameter: Parameter, value: Any) -> Any:
        """Return the value as the launch needs it, or raise if it doesn't fit the parameter."""
        label = f"{self.name}: {parameter.name}"
        if parameter.is_array:
            if not isinstance(value, self._array_type):
                raise TypeError(f"{label} must be an array on the GPU, not {type(value).__name__}")
            if value.dtype != parameter.dtype:
                raise TypeError(f"{label} must be an array of {parameter.dtype}, not of {value.dtype}")
            if not value.flags.c_contiguous:
                raise TypeError(f"{label} must be C-contiguous")
            return value
        if parameter.dtype.kind in "iu":
            try:
                return parameter.dtype.type(operator.index(value))
            except (TypeError, OverflowError):
                raise TypeError(f"{label} must be a whole number that fits {parameter.dtype}, not {value!r}") from None
        return parameter.dtype.type(value)


def _parameters(source: str, kernel: str) -> list[Parameter]:
    """Return a kernel's parameters, from its source."""
    code = re.sub(r"//.*", "", source)
    aliases = {alias: c_type for c_type, alias in re.findall(r"typedef\s+([\w ]+?)\s+(\w+);", code)}
    declaration = re.search(rf"__global__[^;{{]*?\b{kernel}\s*\(([^)]*)\)", code)
    if declaration is None:
        raise ValueError(f"the source has no kernel called {kernel}")
    parameters = []
    for text in declaration[1].split(","):
        *type_words, name = (word for word in re.findall(r"\w+", text) if word not in ("const", "__restrict__"))
        c_type = " ".join(type_words)
        while c_type in aliases:
            c_type = aliases[c_type]
        parameters.append(Parameter(name, np.dtype(_DTYPES[c_type]), is_array="*" in text))
    return parameters
