"""The project's one way to compile with Numba, and to keep the compiled code on disk."""

import re
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from hashlib import sha256
from pathlib import Path
from typing import Any

import numba
from numba.core.caching import FunctionCache, IndexDataCacheFile

_PACKAGE = Path(__file__).parent
_IMPORT = re.compile(r"^from gpuamelia([\w.]*) import (\([^)]*\)|.*)", re.MULTILINE)


def jit(function: Callable[..., Any] | None = None, /, *, inner: bool = False, **options: Any) -> Any:
    """Return `numba.njit` of the function: without the GIL, with NumPy's division rules, and cached where possible.

    An `inner` function is called only by other compiled ones. It compiles sooner without wrappers for Python. It is
    cached as part of its callers and not by itself, as processes that cache different signatures can mix them up.
    """
    options |= {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True, "no_cpython_wrapper": inner}

    def compiled(function: Callable[..., Any]) -> Any:
        dispatcher: Any = numba.njit(function, **options)
        if inner:
            return dispatcher
        # Numba raises where no folder is writable, as on many clusters. The function then runs uncached.
        with suppress(RuntimeError, OSError):
            dispatcher._cache = _SourceAwareCache(function)
        return dispatcher

    return compiled if function is None else compiled(function)


class _SourceAwareCache(FunctionCache):
    """Numba's cache, with a digest of all the source behind a function in its files' names.

    Numba itself looks only at the function's own file, so it would run stale code after an edit to a callee or to a
    constant in another file.
    """

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        digest = source_digest(Path(function.__code__.co_filename))
        self._cache_file = IndexDataCacheFile(self._cache_path, f"{self._impl.filename_base}.{digest}", digest)

    def load_overload(self, signature: Any, target_context: Any) -> Any:
        """Return the cached code, or None if there is none or it can't be read."""
        try:
            return super().load_overload(signature, target_context)
        except Exception:  # Unpickling a file that a crash or a full disk damaged can raise anything.
            with suppress(OSError):
                self.flush()
            return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        # A full disk or quota only means that the next run compiles again.
        with suppress(Exception):
            super().save_overload(signature, compiled)


@cache
def source_digest(module: Path) -> str:
    """Return a short digest of a module's source, and of every gpuamelia module that it imports, however indirectly."""
    found = {module}
    waiting = [module]
    while waiting:
        imported = _imported_files(waiting.pop()) - found
        found |= imported
        waiting += imported
    sources = sorted(_source(path) for path in found)
    return sha256("".join(sources).encode()).hexdigest()[:16]


@cache
def _source(module: Path) -> str:
    return module.read_text(encoding="utf-8")


@cache
def _imported_files(module: Path) -> frozenset[Path]:
    """Return the files of the modules that this one's `from gpuamelia... import` lines name."""
    candidates = []
    for parent, names in _IMPORT.findall(_source(module)):
        location = _PACKAGE.joinpath(*parent.split("."))
        candidates.append(location.with_suffix(".py"))
        candidates += [location / f"{name}.py" for name in re.findall(r"\w+", names)]
    return frozenset(path for path in candidates if path.is_file())
