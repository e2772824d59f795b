"""The one pool of local processes, for scans and for power studies."""

import os
from collections import deque
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing
from enum import Enum, auto
from functools import partial
from itertools import islice
from threading import Condition, Thread
from typing import Any, NamedTuple, Protocol, TypeVar

from gpuamelia.interrupts import uninterrupted
from gpuamelia.run.sharing import SharedObject, new_shared_file, write_shared
from gpuamelia.run.worker import Worker

_MOST_STARTED_EARLY = 32  # any others wait until there is known to be work for them

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")


def allowed_cores() -> int:
    """Return the cores within this process's affinity, its container's quota and its SLURM allocation."""
    import loky

    cores = int(loky.cpu_count())
    # Not every cluster binds a job to the cores that it was given.
    allocated = os.environ.get("SLURM_CPUS_PER_TASK", "")
    return max(1, min(cores, int(allocated))) if allocated.isdecimal() else cores


class Queue(Enum):
    """Where a job waits. Each queue is first in, first out."""

    HERE = auto()  # for this process alone, before anything else
    URGENT = auto()  # for any process, before the ordinary jobs
    ORDINARY = auto()


class QueuedStep(NamedTuple):
    step: Callable[..., Any]  # a module-level function, called as step(shared, *arguments)
    arguments: tuple[Any, ...]
    then: Callable[[Any], None]  # called in this process, with the step's result


class Executor(Protocol):
    """Runs steps on this machine's cores or on a cluster."""

    # Held while any `then` is called, so those need no other lock. They may submit more steps.
    lock: Any

    @property
    def cores(self) -> int: ...

    def submit(
        self, step: Callable[..., Any], *arguments: Any, then: Callable[[Any], None], queue: Queue = Queue.ORDINARY
    ) -> None:
        """Queue `step(shared, *arguments)`, and have `then` called with its result."""

    def run(self, until: Callable[[], bool]) -> None:
        """Return once the condition holds, or raise the first error of a step or a `then`."""


class WorkerPool:
    """An Executor of worker processes, which are started as the work calls for them.

    The thread that calls `run` works too, so a small scan never waits for a worker to start.
    """

    def __init__(self, cores: int) -> None:
        self.cores = cores
        self.lock = Condition()
        self._shared: Any = None
        self._shared_file = new_shared_file()
        self._for_workers: SharedObject | None = None
        self._takes_any_step = True
        self._waiting: dict[Queue, deque[QueuedStep]] = {queue: deque() for queue in Queue}
        self._unfinished = 0  # steps, other than those that must run here
        self._workers: list[Worker] = []
        self._feeders: list[Thread] = []  # one for each worker that has been given the shared object
        self._error: BaseException | None = None
        self._is_closed = False

    @property
    def has_workers(self) -> bool:
        return bool(self._workers)

    def start_early(self, *modules: str) -> None:
        """Start the workers now, to import these modules while this process prepares the work."""
        for _ in range(1, min(self.cores, _MOST_STARTED_EARLY)):
            self._start_worker(*modules)

    def share(self, shared: Any, *, reserve_this_process: bool = False) -> None:
        """Set every step's first argument, once earlier ones have ended. A reserved process runs only Queue.HERE's."""
        self.run(until=lambda: not self._unfinished)
        self._shared = shared
        self._takes_any_step = not reserve_this_process
        if self._for_workers:
            self._for_workers = write_shared(shared, self._shared_file)

    def map(
        self, function: Callable[[_Item], _Result], items: Sequence[_Item], ahead: int
    ) -> Generator[_Result, None, None]:
        """Yield the function's result for each item, in order, with up to `ahead` of them under way or waiting.

        The function becomes the shared object. The pool may have no other work until the generator is closed.
        """
        self.share(function)
        results: dict[int, _Result] = {}
        unsubmitted = enumerate(items)
        try:
            for index in range(len(items)):
                for number, item in islice(unsubmitted, 1 if index else ahead):
                    self.submit(_apply, item, then=partial(results.__setitem__, number))
                self.run(until=partial(results.__contains__, index))
                yield results.pop(index)
        finally:
            with self.lock:
                self._unfinished -= len(self._waiting[Queue.ORDINARY])
                self._waiting[Queue.ORDINARY].clear()

    def submit(
        self, step: Callable[..., Any], *arguments: Any, then: Callable[[Any], None], queue: Queue = Queue.ORDINARY
    ) -> None:
        with self.lock:
            self._waiting[queue].append(QueuedStep(step, arguments, then))
            self._unfinished += queue is not Queue.HERE
            if len(self._feeders) + self._takes_any_step < min(self._unfinished, self.cores):
                self._add_worker()
            self.lock.notify_all()

    def run(self, until: Callable[[], bool]) -> None:
        queues = list(Queue) if self._takes_any_step else [Queue.HERE]
        while self._do_next(queues, lambda step, *arguments: step(self._shared, *arguments), until):
            pass
        if self._error:
            raise self._error

    def close(self) -> None:
        """Stop all work. No `then` is called after this."""
        with self.lock:
            self._is_closed = True
            self.lock.notify_all()
        for worker in self._workers:
            worker.kill()
        for feeder in self._feeders:
            feeder.join()
        while self._workers:
            self._workers.pop().close()
        self._shared_file.close()

    def _add_worker(self) -> None:
        if len(self._workers) == len(self._feeders):
            self._start_worker()
        if self._for_workers is None:
            self._for_workers = write_shared(self._shared, self._shared_file)
        self._start_feeder(self._for_workers)

    @uninterrupted  # so that `close` knows of every process
    def _start_worker(self, *modules: str) -> None:
        self._workers.append(Worker(len(self._workers) + 1, self._shared_file, *modules))

    @uninterrupted
    def _start_feeder(self, shared: SharedObject) -> None:
        feeder = Thread(target=self._feed, args=(self._workers[len(self._feeders)], shared), daemon=True)
        feeder.start()
        self._feeders.append(feeder)

    def _feed(self, worker: Worker, shared: SharedObject) -> None:
        """Give one worker the shared object, and then steps until the pool closes. This runs in a thread of its own."""

        def call(step: Callable[..., Any], *arguments: Any) -> Any:
            nonlocal shared
            if self._for_workers and self._for_workers is not shared:
                shared = self._for_workers
                worker.load(shared)
            return worker.call(step, *arguments)

        try:
            worker.load(shared)
            while self._do_next([Queue.URGENT, Queue.ORDINARY], call, until=lambda: False):
                pass
        except BaseException as error:
            with self.lock:
                self._error = self._error or error
                self.lock.notify_all()

    def _do_next(self, queues: Sequence[Queue], call: Callable[..., Any], until: Callable[[], bool]) -> bool:
        """Wait for a step in one of the queues, and do it. Return False instead if it is time to stop."""
        with self.lock:
            while True:
                if self._is_closed or self._error or until():
                    return False
                if queue := next((queue for queue in queues if self._waiting[queue]), None):
                    break
                self.lock.wait()
            queued = self._waiting[queue].popleft()
        result = call(queued.step, *queued.arguments)
        with self.lock:
            self._unfinished -= queue is not Queue.HERE
            if not self._is_closed:
                queued.then(result)
            self.lock.notify_all()
        return True


def map_in_workers(function: Callable[[_Item], _Result], items: Sequence[_Item], cores: int) -> Iterator[_Result]:
    """Yield a module-level function's result for each item, in order, working on so many cores."""
    from threadpoolctl import threadpool_limits

    with closing(WorkerPool(cores)) as pool, threadpool_limits(1):
        yield from pool.map(function, items, len(items))


def _apply(function: Callable[[_Item], _Result], item: _Item) -> _Result:
    return function(item)
