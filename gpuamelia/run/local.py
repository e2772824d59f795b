"""Runs tasks on this machine's cores and GPUs."""

import os
import pickle
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import suppress
from pathlib import Path
from threading import Lock
from typing import Any

import loky

from gpuamelia.engine.devices import Choice, open_backend
from gpuamelia.errors import RunError
from gpuamelia.run import work, worker
from gpuamelia.run.outcome import Outcome
from gpuamelia.run.study import Study
from gpuamelia.run.tasks import Task

Deliver = Callable[[Task, Outcome], None]
ONE_THREAD = dict.fromkeys(
    ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"), "1"
)


def allowed_cores() -> int:
    """Within this process's affinity and its container's quota."""
    return int(loky.cpu_count())


class LocalRunner:
    """This process works too, so a small scan is over before any worker has started, and never waits for one."""

    def __init__(self, study: Study, choice: Choice, cores: int, scratch: Path) -> None:
        self.description = choice.description
        self._study, self._device, self._cores, self._scratch = study, choice.device, cores, scratch
        self._backends = [open_backend(choice.device, cores, gpu) for gpu in range(max(choice.gpus, 1))]
        self._pool: Any = None
        self._ready: list[Future[None]] = []
        self._lanes = ThreadPoolExecutor(cores)

    def run(self, tasks: Sequence[Task], deliver: Deliver) -> None:
        """`deliver` is called for one task at a time, from any thread."""
        waiting, lock, threads = deque(tasks), Lock(), max(1, self._cores // max(len(tasks), 1))
        if self._device != "gpu":
            self._backends[0].threads = threads
        # Python's lock would hold up the launches of a GPU that many workers feed.
        only_feeding = self._device == "gpu" and min(self._cores, len(tasks)) >= 4
        workers = min(self._cores, len(tasks)) - (not only_feeding)

        def lane(do: Callable[[Task], Outcome]) -> None:
            try:
                for task in _drain(waiting):
                    outcome = do(task)
                    with lock:
                        deliver(task, outcome)
            finally:
                waiting.clear()

        def worker_lane(place: int) -> None:
            while waiting and not wait([self._ready[place]], timeout=0.02).done:
                pass
            lane(lambda task: self._in_worker(task, place, threads))

        if workers > 0 and self._pool is None:
            self._start(workers)
        lanes = [self._lanes.submit(worker_lane, place) for place in range(min(workers, len(self._ready)))]
        try:
            if not (only_feeding and lanes):
                lane(lambda task: work.work(self._study, task, self._backends[0]))
            for finished in lanes:
                finished.result()
        except loky.BrokenProcessPool:
            raise RunError(
                "A worker process died, perhaps for lack of memory. "
                "The same command carries on from here; fewer --threads need less memory."
            ) from None
        finally:
            waiting.clear()

    def _start(self, workers: int) -> None:
        (self._scratch / "study.pickle").write_bytes(pickle.dumps(self._study))
        self._pool = loky.ProcessPoolExecutor(
            workers, initializer=worker.start, initargs=(os.getpid(),), env=ONE_THREAD
        )
        self._ready = [self._submit() for _ in range(workers)]

    def _submit(self, *step: Any) -> Future[Any]:
        return self._pool.submit(worker.call, self._scratch / "study.pickle", *step)

    def _in_worker(self, task: Task, place: int, threads: int) -> Outcome:
        if self._device != "gpu":
            return self._submit(worker.work_on_cpu, task, self._device, threads).result()
        prepared = self._submit(work.prepare, task).result()
        counts = work.count(self._study, prepared, self._backends[place % len(self._backends)])
        return self._submit(work.finish, prepared, counts, threads).result()

    def close(self) -> None:
        if self._pool is not None:
            self._pool.shutdown(kill_workers=True)
        self._lanes.shutdown()


def _drain(waiting: deque[Task]) -> Iterator[Task]:
    with suppress(IndexError):
        while True:
            yield waiting.popleft()
