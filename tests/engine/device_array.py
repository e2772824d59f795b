"""A stand-in for CuPy's arrays and functions. It works on the host, and refuses what CuPy 14 refuses."""

import numpy as np

# The functions that take the host's arrays. Any other refuses them.
_UPLOADS = np.array, np.asarray
_METHODS = {"all", "any", "argmax", "astype", "copy", "max", "min", "ravel", "reshape", "sum", "take", "view"}


class DeviceArray(np.lib.mixins.NDArrayOperatorsMixin):
    """An array on the card. It won't mix with a NumPy array, turn into one unasked, or be sent to another process."""

    def __init__(self, memory):
        self.memory = np.asarray(memory)

    def get(self):
        return np.array(self.memory, order="C")

    @property
    def __cuda_array_interface__(self):
        return {"data": (self.memory.ctypes.data if self.memory.size else 0, False)}

    def __array__(self, *arguments, **options):
        raise TypeError("an array on the card comes to the host only by .get()")

    def __reduce__(self):
        raise TypeError("an array on the card belongs to one process")

    def __array_ufunc__(self, ufunc, method, *inputs, **options):
        if method in ("at", "reduceat") and ufunc is not np.add:
            raise NotImplementedError(f"CuPy has no {ufunc.__name__}.{method}")
        function = _reduceat if method == "reduceat" else getattr(ufunc, method)
        return on_device(function)(*inputs, **options)

    def __array_function__(self, function, types, arguments, options):
        return on_device(function)(*arguments, **options)

    def __getattr__(self, name):
        if name in ("dtype", "flags", "nbytes", "ndim", "shape", "size"):
            return getattr(self.memory, name)
        if name == "T":
            return DeviceArray(self.memory.T)
        if name in _METHODS:
            return on_device(getattr(self.memory, name))
        raise AttributeError(name)

    def __getitem__(self, index):
        return DeviceArray(self.memory[_memory_of(index, host_allowed=True)])

    def __setitem__(self, index, value):
        self.memory[_memory_of(index, host_allowed=True)] = _memory_of(value)

    def __len__(self):
        return len(self.memory)

    def __bool__(self):
        return bool(self.memory)

    def __int__(self):
        return int(self.memory)


def on_device(function):
    """Return a NumPy function as CuPy has it. Even a single number that it gives stays on the card."""

    def call(*arguments, **options):
        if function in _UPLOADS and not isinstance(arguments[0], DeviceArray):
            return DeviceArray(np.array(*arguments, **options))
        result = function(*_memory_of(arguments), **{name: _memory_of(value) for name, value in options.items()})
        if function is np.empty:
            result.reshape(-1).view(np.uint8)[:] = 0xAB  # CuPy reuses memory, so it is seldom zeros.
        if isinstance(result, tuple):
            return tuple(map(DeviceArray, result))
        return None if result is None else DeviceArray(result)

    return call


def _memory_of(value, host_allowed=False):
    if isinstance(value, tuple | list):
        return type(value)(_memory_of(item, host_allowed) for item in value)
    if isinstance(value, np.ndarray) and not host_allowed:
        raise TypeError("CuPy doesn't take a NumPy array here")
    return value.memory if isinstance(value, DeviceArray) else value


def _reduceat(values, starts, axis):
    """CuPy's add.reduceat takes differences of a running total, so a sum has the rounding errors of all before it."""
    assert axis == 0
    running = np.concatenate([np.zeros((1, *values.shape[1:])), np.cumsum(values, axis=0)])
    return np.diff(running[np.append(starts, len(values))], axis=0)
