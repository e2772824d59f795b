"""Ctrl-C that waits for Numba.

Numba and LLVM call back into Python and don't check for exceptions there. A KeyboardInterrupt raised in such a call is
lost, or leaves a tuple with a hole in it, which crashes Python.
"""

import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from traceback import walk_stack
from types import FrameType

_CALLBACKS = "numba.core.serialize", "llvmlite."


def _interrupt_if_safe(frame: FrameType | None, *_: object) -> None:
    if not any(str(caller.f_globals.get("__name__")).startswith(_CALLBACKS) for caller, _ in walk_stack(frame)):
        raise KeyboardInterrupt
    sys.setprofile(_interrupt_if_safe)  # Tries again at each call and return, until it raises.


@contextmanager
def safe_interrupts() -> Iterator[None]:
    """Delay Ctrl-C until it is safe to raise. A handler that the caller has set stays in place."""
    is_main = threading.current_thread() is threading.main_thread()
    if not is_main or signal.getsignal(signal.SIGINT) is not signal.default_int_handler:
        yield
        return
    signal.signal(signal.SIGINT, lambda _, frame: _interrupt_if_safe(frame))
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, signal.default_int_handler)
