"""Times the stages of a scan, and reports its progress."""

import logging
from collections.abc import Callable
from time import perf_counter

# Called with a stage's name, the pieces of it that are done, and their number (0 where there are no pieces).
Progress = Callable[[str, int, int], None]

_log = logging.getLogger(__name__)


class Stages:
    def __init__(self, progress: Progress | None) -> None:
        self.seconds: dict[str, float] = {}  # of each stage that has ended
        self._progress = progress or (lambda *_: None)
        self._stage = ""
        self._start = 0.0

    def enter(self, stage: str) -> None:
        """End the present stage, and start this one."""
        if self._stage:
            self.seconds[self._stage] = round(perf_counter() - self._start, 3)
        self._stage = stage
        self._start = perf_counter()
        _log.info("Stage: %s", stage)
        self.report(0, 0)

    def report(self, done: int, total: int) -> None:
        self._progress(self._stage, done, total)
