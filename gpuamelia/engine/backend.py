"""What the three backends share: cutting permutations into batches, keeping the draws, and adding up counts."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from threading import Lock
from typing import Any, TypeVar

import numpy as np

from gpuamelia.engine.packing import PackedReduction
from gpuamelia.engine.permutations import WORD, Permutations
from gpuamelia.model.arrays import Floats, Ints

T = TypeVar("T")
MEGABYTE = 2**20

PAGE = 4608  # permutations
_CACHE_LINE = 512  # labels


def in_threads(work: Callable[[int], T], items: range, threads: int) -> list[T]:
    if min(threads, len(items)) <= 1:
        return list(map(work, items))
    with ThreadPoolExecutor(threads) as pool:
        # In rounds, so that a billion permutations don't queue up all their batches.
        rounds = (items[start : start + 64 * threads] for start in range(0, len(items), 64 * threads))
        return [result for some in rounds for result in pool.map(work, some)]


class Backend(ABC):
    xp: Any = np  # the array library of `scores`
    batch_limit = PAGE  # permutations
    batch_bytes = 3 * MEGABYTE // 2  # every gene goes through a batch's draws, so they should stay in the cache
    kept_bytes = 160 * MEGABYTE  # draws that are kept for the next genes; the rest are drawn again
    score_bytes = 96 * MEGABYTE  # how much a caller should ask of `scores` at once

    def __init__(self, threads: int = 1) -> None:
        self.threads = threads
        self._kept: dict[tuple[Permutations, int, int], Any] = {}
        self._kept_so_far = 0
        self._lock = Lock()

    def count(
        self, folds: Sequence[PackedReduction], thresholds: Sequence[Floats], permutations: Permutations, perms: int
    ) -> list[Ints]:
        """For each fold, genes x parts: how many of the first `perms` permutations score at least the threshold."""
        loaded = [self._load(fold, permutations) for fold in folds]
        totals: list[Ints] = [np.zeros(fold.shape, np.int64) for fold in folds]

        def count_batch(draws: Any, first: int, size: int) -> None:
            for total, fold, threshold in zip(totals, loaded, thresholds, strict=True):
                counts = self._count(fold, draws, size, threshold)
                with self._lock:
                    total += counts

        self._each_batch(count_batch, permutations, perms)
        return totals

    def scores(self, folds: Sequence[PackedReduction], permutations: Permutations, perms: int) -> list[Any]:
        """For each fold, genes x parts x permutations, as an array of `xp`."""
        loaded = [self._load(fold, permutations) for fold in folds]
        scores = [self.xp.empty((*fold.shape, -(-perms // WORD) * WORD)) for fold in folds]

        def score_batch(draws: Any, first: int, size: int) -> None:
            for fold, out in zip(loaded, scores, strict=True):
                self._score(fold, draws, out, first)

        self._each_batch(score_batch, permutations, perms)
        return [out[..., :perms] for out in scores]

    def to_host(self, array: Any) -> np.ndarray:
        return array

    def run(self, work: Callable[[], T]) -> T:
        """Do some counting and scoring on this backend's device."""
        return work()

    def _each_batch(self, work: Callable[[Any, int, int], None], permutations: Permutations, perms: int) -> None:
        # An odd number of cache lines a person, so that a gene's carriers don't compete for the same cache sets.
        unit = _CACHE_LINE if permutations.scheme.binary else WORD
        width = min(self.batch_limit, unit * (int(self.batch_bytes / permutations.bytes_each) // unit | 1))

        def one(first: int) -> None:
            size = min(width, perms - first)
            work(self._draws(permutations, first, size), first, size)

        self._spread(one, range(0, perms, width))

    def _spread(self, work: Callable[[int], None], batches: range) -> None:
        in_threads(work, batches, self.threads)

    def _draws(self, permutations: Permutations, first: int, size: int) -> Any:
        key = permutations, first, size
        if (draws := self._kept.get(key)) is None:
            draws = self._draw(permutations, first, size)
            with self._lock:
                if key not in self._kept and self._kept_so_far + draws.nbytes <= self.kept_bytes:
                    self._kept[key] = draws
                    self._kept_so_far += draws.nbytes
        return draws

    def _draw(self, permutations: Permutations, first: int, size: int) -> Any:
        return permutations.draw(first, size)

    @abstractmethod
    def _load(self, fold: PackedReduction, permutations: Permutations) -> Any:
        """The fold, ready to run."""

    @abstractmethod
    def _count(self, fold: Any, draws: Any, size: int, thresholds: Floats) -> Ints:
        """Genes x parts, over the first `size` permutations of the draws."""

    @abstractmethod
    def _score(self, fold: Any, draws: Any, out: Any, first: int) -> None:
        """Write the draws' scores to out[:, :, first:]."""
