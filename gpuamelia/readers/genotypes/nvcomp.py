"""Inflating and checksumming many blocks at once on a GPU, through the C interface of NVIDIA's nvCOMP 6.

The structures and signatures follow its headers, `deflate.h` and `crc32.h`. `gpu` is an `engine.gpu.Gpu`.
"""

import ctypes
from ctypes import POINTER, Structure, c_bool, c_char, c_int, c_int32, c_size_t, c_uint32, c_void_p
from typing import Any, ClassVar

import numpy as np

from gpuamelia.model.arrays import Ints
from gpuamelia.readers.genotypes.bgzf import LARGEST_BLOCK

INPUT_ALIGNMENT = 16  # nvCOMP needs each compressed block to start on a multiple of 4 bytes
_MAJOR_VERSION = "6"
_ONLY_SEGMENT = 0  # Each checksum is of one whole block.


class _InflateOptions(Structure):
    """All zeros are the defaults."""

    _fields_: ClassVar = [("backend", c_int), ("sort_first", c_int), ("reserved", c_char * 56)]


class _CrcDefinition(Structure):
    _fields_: ClassVar = [
        ("polynomial", c_uint32),
        ("initial_value", c_uint32),
        ("reflect_input", c_bool),
        ("reflect_output", c_bool),
        ("final_xor", c_uint32),
        ("reserved", c_char * 16),
    ]


class _CrcTuning(Structure):
    _fields_: ClassVar = [
        ("kernel_kind", c_int),
        ("bytes_per_read", c_int32),
        ("blocks_per_message", c_int32),
        ("reserved", c_char * 20),
    ]


class _CrcOptions(Structure):
    _fields_: ClassVar = [("definition", _CrcDefinition), ("tuning", _CrcTuning), ("reserved", c_char * 64)]


_GZIP_CRC = _CrcDefinition(0x04C11DB7, 0xFFFFFFFF, True, True, 0xFFFFFFFF)

# Each function's parameters, but for the last, which is always a CUDA stream. Each returns 0 for success.
PARAMETERS: dict[str, list[Any]] = {
    "nvcompBatchedDeflateDecompressGetTempSize": [c_size_t, c_size_t, _InflateOptions, POINTER(c_size_t), c_size_t],
    "nvcompBatchedDeflateDecompressAsync": [
        *[c_void_p] * 4,
        c_size_t,
        c_void_p,
        c_size_t,
        c_void_p,
        _InflateOptions,
        c_void_p,
    ],
    "nvcompBatchedCRC32GetHeuristicConf": [c_void_p, c_size_t, POINTER(_CrcTuning), c_size_t],
    "nvcompBatchedCRC32Async": [c_void_p, c_void_p, c_size_t, c_void_p, _CrcOptions, c_int, c_void_p],
}


class NvcompError(Exception):
    """nvCOMP is absent, or a call to it failed."""


def load_library() -> Any:
    """Return nvCOMP's shared library, with its functions' signatures declared."""
    try:
        from nvidia import libnvcomp
    except ImportError:
        raise NvcompError("nvCOMP isn't installed; the cuda12 and cuda13 extras include it") from None
    # Other versions have functions of the same names that take other arguments.
    if libnvcomp.__version__.partition(".")[0] != _MAJOR_VERSION:
        raise NvcompError(f"nvCOMP {libnvcomp.__version__} is installed, but version {_MAJOR_VERSION} is needed")
    library = libnvcomp.load_library()
    if library is None:
        raise NvcompError("nvCOMP is installed, but its library can't be loaded")
    for name, parameters in PARAMETERS.items():
        getattr(library, name).argtypes = [*parameters, c_void_p]
    return library


def inflate(library: Any, gpu: Any, inputs: Ints, input_sizes: Ints, outputs: Ints, output_sizes: Ints) -> Ints:
    """Inflate raw DEFLATE blocks from some addresses of the GPU's memory to others. Return the CRC-32 of each result.

    Raise NvcompError unless each gives exactly its expected size.
    """
    xp = gpu.xp
    count = len(inputs)

    def call(name: str, *arguments: Any) -> None:
        if status := getattr(library, name)(*arguments, gpu.stream_address()):
            raise NvcompError(f"{name} returned status {status}")

    table = xp.asarray(np.array([inputs, input_sizes, outputs, output_sizes], np.uint64))
    inputs_at, input_sizes_at, outputs_at, output_sizes_at = (gpu.address(row) for row in table)
    actual_sizes = xp.zeros(count, np.uint64)
    statuses = xp.zeros(count, np.int32)
    checksums = xp.zeros(count, np.uint32)

    options = _InflateOptions()
    scratch_bytes = c_size_t()
    total = int(output_sizes.sum())
    call("nvcompBatchedDeflateDecompressGetTempSize", count, LARGEST_BLOCK, options, ctypes.byref(scratch_bytes), total)
    scratch = xp.empty(scratch_bytes.value + 1, np.uint8)
    call(
        "nvcompBatchedDeflateDecompressAsync",
        inputs_at,
        input_sizes_at,
        output_sizes_at,
        gpu.address(actual_sizes),
        count,
        gpu.address(scratch),
        scratch_bytes.value,
        outputs_at,
        options,
        gpu.address(statuses),
    )
    if gpu.to_host(statuses).any() or (gpu.to_host(actual_sizes) != output_sizes).any():
        raise NvcompError("a block didn't inflate to its stated size")

    crc_options = _CrcOptions(_GZIP_CRC)
    call("nvcompBatchedCRC32GetHeuristicConf", None, count, ctypes.byref(crc_options.tuning), LARGEST_BLOCK)
    checksums_at = gpu.address(checksums)
    call("nvcompBatchedCRC32Async", outputs_at, output_sizes_at, count, checksums_at, crc_options, _ONLY_SEGMENT, None)
    return gpu.to_host(checksums)
