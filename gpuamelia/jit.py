"""The project's one way to compile with Numba."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numba


def jit(function: Callable[..., Any] | None = None, /, **options: Any) -> Any:
    """`numba.njit` without the GIL, with NumPy's division rules, cached on disk where that is possible."""

    def compiled(function: Callable[..., Any]) -> Any:
        dispatcher = numba.njit(function, nogil=True, error_model="numpy", **options)
        # Numba raises where no folder is writable, as on many clusters.
        with suppress(RuntimeError):
            dispatcher.enable_caching()
        return dispatcher

    return compiled if function is None else compiled(function)
