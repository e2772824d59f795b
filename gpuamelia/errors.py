"""Faults that a user can act on. The command prints them without a traceback."""

_LONGEST_MESSAGE = 1000  # characters


class GpuameliaError(Exception):
    """A short message: the file and place, what is wrong, and the remedy."""

    def __init__(self, message: str) -> None:
        # Messages quote what users gave, which can be of any length. The place is at the start, the remedy at the end.
        super().__init__(shortened(message, _LONGEST_MESSAGE))


class InputError(GpuameliaError):
    """A file or array can't be used as it is."""


class OptionError(GpuameliaError):
    """An option can't be honoured."""


class RunError(GpuameliaError):
    """The machine let the run down: no GPU, a dead worker, a full disk."""


def first_line(error: Exception) -> str:
    """Return the first line of a library's message, to quote in one of ours."""
    return str(error).strip().partition("\n")[0] or type(error).__name__


def shortened(text: str, length: int = 80) -> str:
    """Return the text, with its middle left out if it is longer than `length`."""
    if len(text) <= length:
        return text
    kept = (length - len(" ... ")) // 2
    return f"{text[:kept]} ... {text[-kept:]}"
