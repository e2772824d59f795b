"""Runs tasks on this machine's cores and GPUs."""

import pickle
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, CancelledError, Future, InvalidStateError, ThreadPoolExecutor, wait
from contextlib import suppress
from functools import cache
from threading import Lock

from gpuamelia.engine.backend import Backend
from gpuamelia.engine.devices import Choice, open_backend
from gpuamelia.options import Device
from gpuamelia.run import work
from gpuamelia.run.piece_result import PieceResult
from gpuamelia.run.pieces import Piece
from gpuamelia.run.study import Study
from gpuamelia.run.worker import Worker

Deliver = Callable[[Piece, PieceResult], None]


def allowed_cores() -> int:
    """Within this process's affinity and its container's quota."""
    import loky

    return int(loky.cpu_count())


class LocalRunner:
    """This process works too, so a small scan never waits for a worker to start."""

    def __init__(self, study: Study, choice: Choice, cores: int, meanwhile: Callable[[], None] | None = None) -> None:
        """`meanwhile` is work for this process while its workers start."""
        self._meanwhile = meanwhile
        self.description = choice.description
        self._study, self._device, self._cores = study, choice.device, cores
        self._backends = choice.backends(cores)
        self._turns, self._closed = [Lock() for _ in self._backends], False
        self._workers: list[Worker] = []
        self._ready: list[Future[None]] = []
        self._threads = ThreadPoolExecutor(2 * cores)  # for each worker, one to load it and one to feed it

    def run(self, tasks: Sequence[Piece], deliver: Deliver) -> None:
        """`deliver` is called for one task at a time, from any thread."""
        waiting, lock, threads = deque(tasks), Lock(), max(1, self._cores // max(len(tasks), 1))
        if self._device != "gpu":
            self._backends[0].threads = threads
        # Python's lock would hold up the launches of a GPU that many workers feed.
        only_feeding = self._device == "gpu" and min(self._cores, len(tasks)) >= 4
        workers = min(self._cores, len(tasks)) - (not only_feeding)
        none_waiting: Future[None] = Future()

        def stop() -> None:
            waiting.clear()
            with suppress(InvalidStateError):
                none_waiting.set_result(None)

        def lane(do: Callable[[Piece], PieceResult]) -> None:
            try:
                for task in _drain(waiting):
                    outcome = do(task)
                    with lock:
                        deliver(task, outcome)
            finally:
                stop()

        def worker_lane(place: int) -> None:
            wait([self._ready[place], none_waiting], return_when=FIRST_COMPLETED)
            lane(lambda task: self._in_worker(task, place, threads))

        try:
            self._start(workers)
            lanes = [self._threads.submit(worker_lane, place) for place in range(workers)]
            if workers > 0 and self._meanwhile:
                self._meanwhile()
            if not only_feeding:
                lane(lambda task: work.work(self._study, task, self._backends[0]))
            for finished in lanes:
                finished.result()
        finally:
            stop()

    def _start(self, workers: int) -> None:
        if workers > len(self._workers):
            study = pickle.dumps(self._study)
            for _ in range(len(self._workers), workers):
                self._workers.append(Worker())
                self._ready.append(self._threads.submit(self._workers[-1].load, study))

    def _in_worker(self, task: Piece, place: int, threads: int) -> PieceResult:
        self._ready[place].result()
        worker = self._workers[place]
        if self._device != "gpu":
            return worker.call(_work_on_cpu, task, self._device, threads)
        prepared = worker.call(work.prepare, task)
        gpu = (place + 1) % len(self._backends)  # This process's own lane has the first.
        with self._turns[gpu]:
            if self._closed:  # Ctrl-C shouldn't wait for a queue.
                raise CancelledError
            counts = work.count(self._study, prepared, self._backends[gpu])
        return worker.call(work.finish, prepared, counts, threads)

    def close(self) -> None:
        self._closed = True
        for worker in self._workers:
            worker.kill()
        self._threads.shutdown()
        for worker in self._workers:
            worker.close()


def _drain(waiting: deque[Piece]) -> Iterator[Piece]:
    with suppress(IndexError):
        while True:
            yield waiting.popleft()


@cache
def _workers_backend(device: Device) -> Backend:
    return open_backend(device, 1)


def _work_on_cpu(study: Study, task: Piece, device: Device, threads: int) -> PieceResult:
    backend = _workers_backend(device)
    backend.threads = threads
    return work.work(study, task, backend)
