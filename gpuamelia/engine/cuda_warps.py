"""Runs many calls of functions of lanes (see simd.py) on a GPU at once, with a warp for each word."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from gpuamelia import ragged
from gpuamelia.engine.cuda_printer import as_cuda
from gpuamelia.engine.draws import WORD
from gpuamelia.engine.gpu import Gpu, Kernel, kernel_source
from gpuamelia.engine.words_call import WordsCall
from gpuamelia.model.arrays import Flags, Ints

_ALIGNMENT = 256  # bytes, which a warp's row of doubles fills
_C_TYPES = {"bool": "bool", "float64": "double", "int64": "long long", "int32": "int", "uint32": "unsigned"}


# For each of some arrays, by its identity, where it starts in a buffer or on the card.
_Starts = dict[int, int]


class _Uploaded(NamedTuple):
    on_host: np.ndarray  # This is kept so that no other array can take its identity.
    on_card: Any
    address: int


class WarpLauncher:
    """Runs batches of calls on one card. Unchanging arrays stay there for as long as each batch uses them."""

    def __init__(self, gpu: Gpu, scratch_bytes: int) -> None:
        """Calls get fewer warps than words if their scratch arrays would take more than `scratch_bytes` together."""
        self._gpu = gpu
        self._scratch_bytes = scratch_bytes
        self._kernels: dict[tuple[Any, ...], Kernel] = {}
        self._uploaded: dict[int, _Uploaded] = {}  # by the identity of the host's array
        self._uploaded_before: dict[int, _Uploaded] = {}

    def run(self, calls: Sequence[WordsCall]) -> None:
        """Do what `run_on_cpu` would for each call, in one launch for each function."""
        gpu = self._gpu
        self._uploaded_before = self._uploaded
        self._uploaded = {}
        # One copy each way costs far less than one for each array.
        exchanged = [array for call in calls for array in call.exchanged]
        starts, size = _end_to_end(exchanged)
        buffer = np.empty(size, np.uint8)
        for array in exchanged:
            np.ndarray(array.shape, array.dtype, buffer, starts[id(array)])[...] = array
        buffer_on_card = gpu.xp.asarray(buffer)
        address = gpu.address(buffer_on_card)

        self._launch(calls, {key: address + start for key, start in starts.items()})

        buffer = gpu.to_host(buffer_on_card)
        for array in exchanged:
            array[...] = np.ndarray(array.shape, array.dtype, buffer, starts[id(array)])

    def _launch(self, calls: Sequence[WordsCall], exchanged: _Starts) -> None:
        """Give each warp its scratch arrays and its arguments, and start them all."""
        gpu = self._gpu
        scratch_starts, bytes_a_warp = zip(*(_end_to_end(call.scratch) for call in calls), strict=True)
        affordable = self._scratch_bytes // len(calls) // np.maximum(bytes_a_warp, 1)
        warps = np.clip(affordable, 1, [call.words for call in calls])
        offsets = ragged.offsets(warps * bytes_a_warp)
        all_scratch = gpu.xp.zeros(int(offsets[-1]), np.uint8)
        addresses = (gpu.address(all_scratch) + offsets).tolist()

        tables = defaultdict(list)
        for index, call in enumerate(calls):
            values = _flattened(call.arguments)
            scratch = {key: addresses[index] + start for key, start in scratch_starts[index].items()}
            first_row, is_scratch = self._row(values, exchanged, scratch)
            numbers = np.arange(warps[index])
            table = first_row + np.outer(numbers * bytes_a_warp[index], is_scratch)
            table[:, 0] = numbers  # first_word
            table[:, 1] = len(numbers)  # word_step
            tables[self._kernel(call, values)].append(table)
        for kernel, parts in tables.items():
            table = np.concatenate(parts)
            kernel(len(table), WORD, gpu.xp.asarray(table))

    def _row(self, values: list[Any], exchanged: _Starts, scratch: _Starts) -> tuple[Ints, Flags]:
        """Return a call's struct Arguments as 8-byte fields, and which of them are the addresses of scratch arrays."""
        fields: list[Any] = [0, 0]
        scratch_fields = []
        for value in values:
            if not isinstance(value, np.ndarray):
                fields.append(np.float64(value).view(np.int64) if isinstance(value, float) else value)
                continue
            if id(value) in scratch:
                scratch_fields.append(len(fields))
            fields.append(scratch.get(id(value)) or exchanged.get(id(value)) or self._address_on_card(value))
            fields += value.shape
        is_scratch = np.zeros(len(fields), bool)
        is_scratch[scratch_fields] = True
        return np.array(fields, np.int64), is_scratch

    def _address_on_card(self, array: np.ndarray) -> int:
        """Return where an unchanging array is on the card, copying it there if need be."""
        uploaded = self._uploaded.get(id(array)) or self._uploaded_before.get(id(array))
        if uploaded is None:
            on_card = self._gpu.xp.asarray(np.ascontiguousarray(array))
            uploaded = _Uploaded(array, on_card, self._gpu.address(on_card))
        self._uploaded[id(array)] = uploaded
        return uploaded.address

    def _kernel(self, call: WordsCall, values: list[Any]) -> Kernel:
        """Return the kernel for the call's function and the types of its arguments."""
        types = [(value.dtype, value.ndim) if isinstance(value, np.ndarray) else type(value) for value in values]
        key = call.function, *types
        if key not in self._kernels:
            self._kernels[key] = self._gpu.kernel("warps.cu", "call_in_warps", _prelude(call))
        return self._kernels[key]


def _end_to_end(arrays: Sequence[np.ndarray]) -> tuple[_Starts, int]:
    """Return where each array starts in a buffer that holds them all, and that buffer's size in bytes."""
    starts = {}
    size = 0
    for array in arrays:
        starts[id(array)] = size
        size += array.nbytes + -array.nbytes % _ALIGNMENT
    return starts, size


def _flattened(arguments: tuple[Any, ...]) -> list[Any]:
    """Return the numbers and arrays, with a NamedTuple's fields in its place."""
    return [value for argument in arguments for value in (argument if isinstance(argument, tuple) else [argument])]


def _prelude(call: WordsCall) -> str:
    """Return all the CUDA that comes before kernels/warps.cu."""
    function = call.function.py_func
    arguments = {f"argument_{number}": value for number, value in enumerate((0, 1, *call.arguments))}
    passed = ", ".join(f"arguments.{name}" for name in arguments)
    pieces = [
        kernel_source("lanes.cu"),
        call.cuda_twins(),
        as_cuda(function),
        f"{_struct('Arguments', arguments)};",
        f"INLINE void call(const Arguments& arguments) {{ {function.__name__}({passed}); }}",
    ]
    return "\n".join(pieces)


def _struct(name: str, fields: dict[str, Any]) -> str:
    declarations = " ".join(f"{_c_type(value)} {field};" for field, value in fields.items())
    return f"struct {name} {{ {declarations} }}"


def _c_type(value: Any) -> str:
    if isinstance(value, np.ndarray):
        return f"Array<{_C_TYPES[value.dtype.name]}, {value.ndim}>"
    if hasattr(value, "_asdict"):
        return _struct(type(value).__name__, value._asdict())
    return "double" if isinstance(value, float) else "long long"
