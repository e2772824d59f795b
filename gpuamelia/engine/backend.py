"""What the three backends share: cutting permutations into batches, keeping the draws, and adding up the counts.

One call of `count` draws each batch once, and runs all its reductions on it. So a caller should pass as many genes as
it can. The draws take at most `kept_bytes`, plus one batch for each thread within `working_bytes`. A batch is about
`batch_bytes`, but no less than 64 bytes a person for a binary trait, or 256 for a quantitative one.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from threading import Lock
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

from gpuamelia.engine.draws import LINE, WORD, unpack, words_for
from gpuamelia.engine.packing import PackedReduction
from gpuamelia.engine.permutations import Permutations
from gpuamelia.model.arrays import Floats, Ints

if TYPE_CHECKING:
    from gpuamelia.engine.gpu import Gpu

T = TypeVar("T")
_Item = TypeVar("_Item")
MEGABYTE = 2**20
_LABELS_A_LINE = LINE * WORD


def in_threads(work: Callable[[_Item], T], items: Sequence[_Item], threads: int) -> list[T]:
    """Return `work` of each item, in order."""
    if min(threads, len(items)) <= 1:
        return list(map(work, items))
    results: list[T] = []
    # In rounds, so that a billion permutations don't queue up all their batches at once.
    per_round = 64 * threads
    with ThreadPoolExecutor(threads) as pool:
        for start in range(0, len(items), per_round):
            results += pool.map(work, items[start : start + per_round])
    return results


class Backend(ABC):
    """Runs reductions on permutations. Every backend gives the same scores, to the last bit."""

    xp: Any = np  # the array library of the backend's device: NumPy or CuPy
    gpu: "Gpu | None" = None
    batch_limit = 9 * _LABELS_A_LINE  # the most permutations in a batch
    batch_bytes = 3 * MEGABYTE // 2  # Every gene goes through a batch, so it should stay in the cache.
    working_bytes = 4096 * MEGABYTE  # for the batches that the threads are working on
    kept_bytes = 160 * MEGABYTE  # for the batches that are kept for later calls
    score_bytes = 96 * MEGABYTE  # the size of an array that has a float64 for each of many permutations

    def __init__(self, threads: int = 1) -> None:
        self.threads = threads
        self._kept: dict[tuple[Permutations, int, int], Any] = {}
        self._kept_so_far = 0
        self._lock = Lock()

    def count(
        self,
        reductions: Sequence[PackedReduction],
        thresholds: Sequence[Floats],
        permutations: Permutations,
        perms: int,
        first: int = 0,
    ) -> list[Ints]:
        """Return how many of `perms` permutations, from number `first` on, score at least their threshold.

        Each reduction has an array of thresholds, genes x statistics, and gets an array of counts of that shape.
        """
        loaded = [self._load(reduction, permutations) for reduction in reductions]
        loaded_thresholds = [self.xp.asarray(np.ascontiguousarray(bounds, np.float64)) for bounds in thresholds]
        totals = [self.xp.zeros(reduction.shape, np.int64) for reduction in reductions]

        def count_batch(draws: Any, start: int, size: int) -> None:
            counts = [self.xp.zeros(reduction.shape, np.int64) for reduction in reductions]
            self._in_any_order(
                partial(self._count, reduction, draws, size, bounds, found)
                for reduction, bounds, found in zip(loaded, loaded_thresholds, counts, strict=True)
            )
            with self._lock:
                for total, found in zip(totals, counts, strict=True):
                    total += found

        if reductions:
            self._each_batch(count_batch, permutations, first, perms)
        return [self.to_host(total) for total in totals]

    def scores(self, reductions: Sequence[PackedReduction], permutations: Permutations, perms: int) -> list[Any]:
        """Return each reduction's scores in the first permutations: genes x statistics x permutations, in `xp`."""
        loaded = [self._load(reduction, permutations) for reduction in reductions]
        scores = [self.xp.empty((*reduction.shape, words_for(perms) * WORD)) for reduction in reductions]

        def score_batch(draws: Any, start: int, size: int) -> None:
            for reduction, out in zip(loaded, scores, strict=True):
                self._score(reduction, draws, out, start)

        self._each_batch(score_batch, permutations, 0, perms)
        return [out[..., :perms] for out in scores]

    def label_batches(self, permutations: Permutations, perms: int, first: int = 0) -> Iterator[Any]:
        """Yield the permutations that `count` uses, in order, as float64 arrays of people x permutations in `xp`.

        An array takes about `score_bytes`. It may be one that the backend keeps, so it must not be changed.
        """
        words_at_once = max(1, self.score_bytes // (8 * WORD * len(permutations.scheme)))
        columns_a_word = 1 if permutations.scheme.binary else WORD
        width = self._batch_width(permutations, perms)
        for start in range(first, first + perms, width):
            size = min(width, first + perms - start)
            draws = self._draws(permutations, start, size)
            for word in range(0, words_for(size), words_at_once):
                columns = slice(word * columns_a_word, (word + words_at_once) * columns_a_word)
                yield unpack(draws[:, columns], self.xp)[:, : size - word * WORD]

    def to_host(self, array: Any) -> np.ndarray:
        """Return an array of `xp` as a NumPy array."""
        return array

    def run(self, work: Callable[[], T]) -> T:
        """Return the result of some work that uses this backend. A GPU may call `work` again if it fills up."""
        return work()

    def _each_batch(
        self, work: Callable[[Any, int, int], None], permutations: Permutations, first: int, perms: int
    ) -> None:
        """Call work(draws, number of the first permutation, size) for each batch, in threads."""
        width = self._batch_width(permutations, perms)

        def draw_and_work(start: int) -> None:
            size = min(width, first + perms - start)
            work(self._draws(permutations, start, size), start, size)

        batches_that_fit = int(self.working_bytes / (width * permutations.bytes_each))
        in_threads(draw_and_work, range(first, first + perms, width), min(self.threads, batches_that_fit))

    def _in_any_order(self, steps: Iterable[Callable[[], None]]) -> None:
        """Do steps that don't depend on each other."""
        for step in steps:
            step()

    def _batch_width(self, permutations: Permutations, perms: int) -> int:
        """Return the number of permutations in a batch."""
        unit = _LABELS_A_LINE if permutations.scheme.binary else WORD
        units = int(self.batch_bytes / permutations.bytes_each) // unit
        if self.threads > 1:
            # Several batches a thread, so that none is left to finish alone.
            units = min(units, perms // (4 * self.threads * unit))
        # With an even number, the rows of a gene's carriers would compete for the same sets of the cache.
        return min(self.batch_limit, unit * (units | 1))

    def _draws(self, permutations: Permutations, first: int, size: int) -> Any:
        """Return a batch that was kept, or else draw it, and keep it if there is room."""
        key = permutations, first, size
        draws = self._kept.get(key)
        if draws is None:
            draws = self._draw(permutations, first, size)
            with self._lock:
                if key not in self._kept and self._kept_so_far + draws.nbytes <= self.kept_bytes:
                    self._kept[key] = draws
                    self._kept_so_far += draws.nbytes
        return draws

    def _draw(self, permutations: Permutations, first: int, size: int) -> Any:
        """Return a new batch, on the backend's device."""
        return permutations.draw(first, size)

    @abstractmethod
    def _load(self, reduction: PackedReduction, permutations: Permutations) -> Any:
        """Return the reduction in the form that `_count` and `_score` take."""

    @abstractmethod
    def _count(self, loaded: Any, draws: Any, size: int, thresholds: Any, counts: Any) -> None:
        """Add the hits in the first `size` permutations of a batch to `counts`, which is genes x statistics."""

    @abstractmethod
    def _score(self, loaded: Any, draws: Any, out: Any, first: int) -> None:
        """Write a batch's scores to out[:, :, first:]."""
