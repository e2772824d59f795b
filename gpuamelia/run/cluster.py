"""Runs a scan's steps on a Dask cluster. Its workers must see the genotype files at the same paths."""

import logging
import pickle
import time
import warnings
from collections import deque
from collections.abc import Callable
from concurrent.futures import CancelledError
from functools import lru_cache
from pathlib import Path
from threading import Lock, RLock
from typing import Any

from threadpoolctl import threadpool_limits

from gpuamelia.engine.devices import choose
from gpuamelia.errors import RunError
from gpuamelia.options import Device
from gpuamelia.run.fingerprint import stamps
from gpuamelia.run.pool import Queue, QueuedStep
from gpuamelia.run.study import Study
from gpuamelia.run.workspace import Workspace
from gpuamelia.version import STATISTICS_VERSION, VERSION

_CONNECT_SECONDS = 15
_POLL_SECONDS = 0.02
_CHECK_SECONDS = 5  # between asking the scheduler whether it has workers
_NO_WORKER_SECONDS = 600  # long enough for a job queue to start one
_FEWEST_CORES = 4  # to plan for, as workers may join after the scan has begun
_LOST = "no longer answers, or dropped the work"
_OPENING = Lock()


def run_step(shared: bytes, request: bytes) -> tuple[Any, str]:
    """On a worker: return a pickled step's result, and a description of the worker's device."""
    with _OPENING:
        workspace = _open_workspace(shared)
    step, arguments = pickle.loads(request)
    return step(workspace, *arguments), workspace.choice.description


@lru_cache(maxsize=2)
def _open_workspace(shared: bytes) -> Workspace:
    """Return a worker's workspace, having checked that it has the same release and the same genotype files."""
    release, sizes, device, study = pickle.loads(shared)
    if release != _release():
        raise RunError(f"A worker has gpuamelia {_release()}, not {release}. Install one version on all.")
    for path, size in sizes.items():
        if not Path(path).is_file() or Path(path).stat().st_size != size:
            raise RunError(f"A worker doesn't see the same {path}. Put it, and --out, on a shared file system.")
    workspace = Workspace(pickle.loads(study), choose(device), readers_a_gpu=1)
    threadpool_limits(1)
    return workspace


def _release() -> str:
    """Return the words for this release, which every worker must share."""
    return f"{VERSION} (statistics {STATISTICS_VERSION})"


class ClusterExecutor:
    """An Executor whose steps run on Dask's workers. Every `then` is called by the thread that is in `run`."""

    def __init__(self, study: Study, device: Device, address: str) -> None:
        try:
            import distributed
        except ImportError:
            raise RunError("--scheduler needs Dask. In gpuamelia's folder, run: pip install '.[cluster]'") from None
        self.lock = RLock()
        self._dask = distributed
        self._address = address
        self._devices: set[str] = set()
        self._here: deque[QueuedStep] = deque()
        self._running: dict[Any, Callable[[Any], None]] = {}  # each future's `then`
        try:
            self._client = distributed.Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError):
            raise RunError(f"--scheduler {address}: no Dask scheduler answers there. Check the address.") from None
        logging.getLogger("distributed.client").addFilter(_has_no_traceback)
        self._finished = distributed.as_completed(loop=self._client.loop)
        sizes = {str(path): size for path, (size, _) in stamps(study).items()}
        shared = pickle.dumps((_release(), sizes, device, pickle.dumps(study)))
        # A task rather than scattered data, so that Dask can make it again if the workers that hold it die.
        self._shared = self._submit(bytes, shared)

    @property
    def description(self) -> str:
        return f"Dask workers: {'; '.join(sorted(self._devices)) or 'none needed'}"

    @property
    def cores(self) -> int:
        return max(self._worker_threads(), _FEWEST_CORES)

    def submit(
        self, step: Callable[..., Any], *arguments: Any, then: Callable[[Any], None], queue: Queue = Queue.ORDINARY
    ) -> None:
        if queue is Queue.HERE:
            self._here.append(QueuedStep(step, arguments, then))
            return

        def gpuamelia_step(shared: bytes, request: bytes) -> Any:
            """It goes by value, with bytes alone: Dask hangs on a task that names a module which a worker lacks."""
            from gpuamelia.run.cluster import run_step

            return run_step(shared, request)

        request = pickle.dumps((step, arguments))
        future = self._submit(gpuamelia_step, self._shared, request, priority=int(queue is Queue.URGENT))
        self._running[future] = then
        self._finished.add(future)

    def run(self, until: Callable[[], bool]) -> None:
        last_worker = time.monotonic()
        while not until():
            while self._here:
                queued = self._here.popleft()
                queued.then(queued.step(None, *queued.arguments))
            for future in self._finished.next_batch(block=False):
                self._running.pop(future)(self._result(future))
            time.sleep(_POLL_SECONDS)
            if time.monotonic() - last_worker > _CHECK_SECONDS and self._worker_threads():
                last_worker = time.monotonic()
            if time.monotonic() - last_worker > _NO_WORKER_SECONDS:
                raise self._failure(f"has had no worker for {_NO_WORKER_SECONDS // 60} minutes")

    def close(self) -> None:
        self._client.close()
        logging.getLogger("distributed.client").removeFilter(_has_no_traceback)

    def _submit(self, function: Callable[..., Any], *arguments: Any, priority: int = 0) -> Any:
        if self._client.status != "running":
            raise self._failure(_LOST)
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")
            return self._client.submit(function, *arguments, pure=False, priority=priority)

    def _result(self, future: Any) -> Any:
        try:
            result, device = future.result()
        except CancelledError:
            raise self._failure(_LOST) from None
        except self._dask.KilledWorker:
            raise self._failure("lost several workers to one piece of work, perhaps for lack of memory") from None
        except ModuleNotFoundError as error:
            raise self._failure(
                f"has a worker without the module {error.name}: install gpuamelia for every worker"
            ) from None
        self._devices.add(device)
        return result

    def _worker_threads(self) -> int:
        try:
            return sum(self._client.nthreads().values())
        except (OSError, RuntimeError, AttributeError):
            raise self._failure(_LOST) from None

    def _failure(self, what: str) -> RunError:
        return RunError(f"The cluster at {self._address} {what}. The same command carries on from here.")


def _has_no_traceback(record: logging.LogRecord) -> bool:
    """Dask logs a traceback when its scheduler goes, and that case gets a message of our own."""
    return not record.exc_info
