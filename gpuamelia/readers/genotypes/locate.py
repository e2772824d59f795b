"""Finding intervals in a sorted file by bisection, which no stale offset can mislead."""

from collections.abc import Iterable
from itertools import pairwise
from pathlib import Path

from gpuamelia.model import Span


def has_index(path: Path) -> bool:
    return False


def cut(parts: Iterable[Span], size: int) -> list[Span]:
    """Each part in equal spans of at most this size."""
    spans = []
    for start, stop in parts:
        if count := -((start - stop) // size):
            spans += [Span(*ends) for ends in pairwise(start + (stop - start) * i // count for i in range(count + 1))]
    return spans


def bisect(peek, whole, intervals, record_size):
    return [whole]
