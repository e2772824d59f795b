"""Tables that all of a trait's genes share, kept for as long as what they were made from."""

import weakref
from collections.abc import Callable
from functools import wraps
from typing import TypeVar

_Source = TypeVar("_Source")
_Tables = TypeVar("_Tables")


def once_for_each(prepare: Callable[[_Source], _Tables]) -> Callable[[_Source], _Tables]:
    """Keep the result for as long as its argument, such as a null model, lives. `functools.cache` would keep both."""
    results: dict[int, _Tables] = {}

    @wraps(prepare)
    def cached(source: _Source) -> _Tables:
        if id(source) not in results:
            results[id(source)] = prepare(source)
            weakref.finalize(source, results.pop, id(source), None)
        return results[id(source)]

    return cached
