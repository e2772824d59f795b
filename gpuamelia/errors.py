"""Faults that a user can act on. The command prints them without a traceback."""


class GpuameliaError(Exception):
    """A short message: the file and place, what is wrong, and the remedy."""


class InputError(GpuameliaError):
    """A file or array can't be used as it is."""


class OptionError(GpuameliaError):
    """An option can't be honoured."""


class RunError(GpuameliaError):
    """The machine let the run down: no GPU, a dead worker, a full disk."""


def first_line(error: Exception) -> str:
    """Of a library's message, to quote in one of ours."""
    return str(error).strip().partition("\n")[0] or type(error).__name__
