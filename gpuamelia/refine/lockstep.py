"""Lets many problems, each written as if it were alone, hand their chain steps to a GPU together.

Each problem has a thread, only so that it can be paused in the middle of its code. One thread runs at a time.
"""

from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError
from queue import SimpleQueue
from threading import Thread

from gpuamelia.engine.words_call import Runner, WordsCall
from gpuamelia.refine.estimate import Estimate

Solve = Callable[[Runner], Estimate]


def in_lockstep(solvers: Sequence[Solve], run_together: Callable[[Sequence[WordsCall]], None]) -> list[Estimate]:
    """Return each solver's estimate. In each round, every unfinished solver goes on as far as its next call."""
    threads = [_SolverThread(solver) for solver in solvers]
    latest: dict[int, WordsCall | Estimate] = {}
    unfinished = list(range(len(solvers)))
    try:
        while unfinished:
            latest.update((index, threads[index].resume()) for index in unfinished)
            calls = {index: call for index, call in latest.items() if isinstance(call, WordsCall)}
            if calls:
                run_together(list(calls.values()))
            unfinished = list(calls)
    finally:
        for thread in threads:
            thread.cancel()
    return [estimate for estimate in latest.values() if isinstance(estimate, Estimate)]


class _SolverThread:
    """A solver that waits to be resumed before it starts, and again at each of its calls."""

    def __init__(self, solver: Solve) -> None:
        self._may_go_on: SimpleQueue[bool] = SimpleQueue()
        self._reports: SimpleQueue[WordsCall | Estimate | Exception] = SimpleQueue()
        Thread(target=self._solve, args=(solver,), daemon=True).start()

    def resume(self) -> WordsCall | Estimate:
        """Return the solver's next call or, at its end, its estimate."""
        self._may_go_on.put(True)
        report = self._reports.get()
        if isinstance(report, Exception):
            raise report
        return report

    def cancel(self) -> None:
        """End the thread, if it hasn't ended."""
        self._may_go_on.put(False)

    def _solve(self, solver: Solve) -> None:
        try:
            self._wait()
            self._reports.put(solver(self._hand_over))
        except Exception as error:
            self._reports.put(error)

    def _hand_over(self, call: WordsCall) -> None:
        self._reports.put(call)
        self._wait()

    def _wait(self) -> None:
        if not self._may_go_on.get():
            raise CancelledError
