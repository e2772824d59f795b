"""Makes one Ctrl-C enough.

Python raises KeyboardInterrupt once, wherever it happens to be. It is then lost in a `__del__`, a weakref callback or
a bare `except`, such as the one that Cython's modules run as they load. An extension may also turn it into another
error. So here it is raised again and again until it gets through, and never where it would do harm.
"""

import signal
import sys
import threading
from collections.abc import Callable
from contextlib import AbstractContextManager, ExitStack, nullcontext
from functools import wraps
from time import monotonic
from traceback import walk_stack
from types import FrameType
from typing import ParamSpec, TypeVar

_RETRY_SECONDS = 0.01
_PATIENCE_SECONDS = 3.0  # the longest that Ctrl-C waits for an import, or for a `with` to begin or end
# Numba and LLVM call back into these modules and don't check for exceptions. One raised there can crash Python.
_CALLBACKS = "numba.core.serialize", "llvmlite."

_Arguments = ParamSpec("_Arguments")
_Result = TypeVar("_Result")


def safe_interrupts() -> AbstractContextManager[None]:
    """Return a context that ends with KeyboardInterrupt after Ctrl-C. A handler that the caller has set is left."""
    is_main = threading.current_thread() is threading.main_thread()
    if is_main and signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        return _InterruptHandler()
    return nullcontext()


def uninterrupted(function: Callable[_Arguments, _Result]) -> Callable[_Arguments, _Result]:
    """Return the function, made to finish before `safe_interrupts` acts on Ctrl-C. It must be quick."""

    @wraps(function)
    def call(*arguments: _Arguments.args, **keywords: _Arguments.kwargs) -> _Result:
        return function(*arguments, **keywords)  # Nothing is raised while a frame of this module is on the stack.

    return call


class _InterruptHandler:
    def __enter__(self) -> None:
        self._outer_frames = {frame for frame, _ in walk_stack(sys._getframe(1))}
        self._pressed_at: float | None = None
        self._raised: KeyboardInterrupt | None = None
        self._has_ended = False
        self._undo = ExitStack()
        signal.signal(signal.SIGINT, self._on_ctrl_c)

    def __exit__(self, _: object, error: BaseException | None, __: object) -> None:
        self._has_ended = True
        self._undo.close()
        self._outer_frames.clear()
        self._raised = None
        signal.signal(signal.SIGINT, signal.default_int_handler)
        if self._pressed_at is not None and not isinstance(error, KeyboardInterrupt):
            raise KeyboardInterrupt from None

    def _on_ctrl_c(self, _: int, frame: FrameType | None) -> None:
        if self._pressed_at is None:
            self._pressed_at = monotonic()
            if not self._has_ended:
                self._start_retrying()
        elif self._is_overdue():
            self._raised = None  # Another Ctrl-C breaks into a clean-up that hangs.
        self._raise_if_safe(frame)

    def _start_retrying(self) -> None:
        """Take over the alarm clock, and keep Python from printing the interrupts that it has to drop."""
        alarm_handler = signal.signal(signal.SIGALRM, lambda _, frame: self._raise_if_safe(frame))
        self._undo.callback(signal.signal, signal.SIGALRM, alarm_handler or signal.SIG_DFL)
        alarm = signal.setitimer(signal.ITIMER_REAL, _RETRY_SECONDS, _RETRY_SECONDS)
        self._undo.callback(signal.setitimer, signal.ITIMER_REAL, *alarm)
        self._undo.callback(setattr, sys, "unraisablehook", sys.unraisablehook)
        sys.unraisablehook = lambda _: None

    def _raise_if_safe(self, frame: FrameType | None) -> None:
        if self._has_ended or _is_within(frame, __name__) or self._is_cleaning_up():
            return
        callers = {caller for caller, _ in walk_stack(frame)} - self._outer_frames
        if any(map(_should_finish, callers)) and not self._is_overdue():
            return
        if _is_within(frame, *_CALLBACKS):
            # Compiled code can meet every alarm in a callback, so try again at each call and return.
            sys.setprofile(self._raise_after_callback)
            return
        self._raised = KeyboardInterrupt()
        raise self._raised

    def _raise_after_callback(self, frame: FrameType, *_: object) -> None:
        if not _is_within(frame, *_CALLBACKS):
            sys.setprofile(None)
            self._raise_if_safe(frame)

    def _is_overdue(self) -> bool:
        return self._pressed_at is not None and monotonic() - self._pressed_at > _PATIENCE_SECONDS

    def _is_cleaning_up(self) -> bool:
        """Return whether the latest interrupt is on its way out, through an `except`, a `finally` or a `with`."""
        error = sys.exception()
        while error is not None and error is not self._raised:
            error = error.__context__
        return error is not None


def _is_within(frame: FrameType | None, *modules: str) -> bool:
    """Return whether this call, or one that led to it, is in a module whose name starts with one of these."""
    return any(str(caller.f_globals.get("__name__")).startswith(modules) for caller, _ in walk_stack(frame))


def _should_finish(frame: FrameType) -> bool:
    """Return whether stopping this call could leave a library half imported, a lock held or a file not removed."""
    code = frame.f_code
    return code.co_name in ("__enter__", "__exit__") or code.co_filename.startswith("<frozen importlib.")
