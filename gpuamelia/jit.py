"""The project's one way to compile with Numba."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numba


def jit(function: Callable[..., Any] | None = None, /, *, inner: bool = False, **options: Any) -> Any:
    """`numba.njit` without the GIL, with NumPy's division rules, cached on disk where that is possible.

    An `inner` function is called only by other compiled ones. It compiles sooner without wrappers for Python. It is
    cached as part of its callers and not by itself, as processes that cache different signatures can mix them up.
    """

    options |= {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True, "no_cpython_wrapper": inner}

    def compiled(function: Callable[..., Any]) -> Any:
        dispatcher = numba.njit(function, **options)
        if inner:
            return dispatcher
        # Numba raises where no folder is writable, as on many clusters.
        with suppress(RuntimeError):
            dispatcher.enable_caching()
        return dispatcher

    return compiled if function is None else compiled(function)
