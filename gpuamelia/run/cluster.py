"""Runs tasks on a Dask cluster. Its workers must see the genotype files at the same paths."""

import logging
import pickle
import time
import warnings
from collections.abc import Sequence
from concurrent.futures import CancelledError
from functools import lru_cache
from pathlib import Path
from threading import Lock
from typing import Any

from threadpoolctl import threadpool_limits

from gpuamelia.engine.backend import Backend
from gpuamelia.engine.devices import choose
from gpuamelia.errors import RunError
from gpuamelia.options import Device
from gpuamelia.run.fingerprint import stamps
from gpuamelia.run.local import Deliver
from gpuamelia.run.piece_result import PieceResult
from gpuamelia.run.pieces import Piece
from gpuamelia.run.study import Study
from gpuamelia.run.work import work
from gpuamelia.version import VERSION

_CONNECT_SECONDS = 15
_NO_WORKER_SECONDS = 600  # long enough for a job queue to start one
_LOST = "no longer answers, or dropped the work"
_OPENING = Lock()


def work_on_worker(brief: bytes, task: bytes) -> tuple[PieceResult, str]:
    with _OPENING:
        study, backend, description = _opened(brief)
    return work(study, pickle.loads(task), backend), description


@lru_cache(maxsize=2)
def _opened(brief: bytes) -> tuple[Study, Backend, str]:
    """Kept, as the backend keeps its permutations."""
    version, sizes, device, study = pickle.loads(brief)
    if version != VERSION:
        raise RunError(f"A worker has gpuamelia {VERSION}, not {version}. Install one version on all.")
    for path, size in sizes.items():
        if not Path(path).is_file() or Path(path).stat().st_size != size:
            raise RunError(f"A worker doesn't see the same {path}. Put it, and --out, on a shared file system.")
    choice = choose(device)
    opened = pickle.loads(study), choice.backend(1), choice.description
    threadpool_limits(1)
    return opened


class ClusterRunner:
    def __init__(self, study: Study, device: Device, address: str) -> None:
        try:
            import distributed
        except ImportError:
            raise RunError("--scheduler needs Dask. In gpuamelia's folder, run: pip install '.[cluster]'") from None
        self._dask, self._address = distributed, address
        self._devices: set[str] = set()
        try:
            self._client = distributed.Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError):
            raise RunError(f"--scheduler {address}: no Dask scheduler answers there. Check the address.") from None
        logging.getLogger("distributed.client").addFilter(_has_no_traceback)
        sizes = {str(path): size for path, (size, _) in stamps(study).items()}
        # A task rather than scattered data, so that Dask can make it again if the workers that hold it die.
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")
            brief = pickle.dumps((VERSION, sizes, device, pickle.dumps(study)))
            self._brief = self._client.submit(bytes, brief, pure=False)

    @property
    def description(self) -> str:
        return f"Dask workers: {'; '.join(sorted(self._devices)) or 'none needed'}"

    def run(self, tasks: Sequence[Piece], deliver: Deliver) -> None:
        if self._client.status != "running":
            raise self._failure(_LOST)

        def scan_piece(brief: bytes, task: bytes) -> Any:
            """Sent by value, with bytes alone: Dask hangs on a task that names a module which a worker lacks."""
            from gpuamelia.run.cluster import work_on_worker

            return work_on_worker(brief, task)

        running = {self._client.submit(scan_piece, self._brief, pickle.dumps(task), pure=False): task for task in tasks}
        finished, last_worker = self._dask.as_completed(running, loop=self._client.loop), time.monotonic()
        while running:
            for future in finished.next_batch(block=False):
                deliver(running.pop(future), self._result(future))
            time.sleep(0.02)
            if time.monotonic() - last_worker > 5 and self._has_workers():
                last_worker = time.monotonic()
            if time.monotonic() - last_worker > _NO_WORKER_SECONDS:
                raise self._failure(f"has had no worker for {_NO_WORKER_SECONDS // 60} minutes")

    def _result(self, future: Any) -> PieceResult:
        try:
            outcome, device = future.result()
        except CancelledError:
            raise self._failure(_LOST) from None
        except self._dask.KilledWorker:
            raise self._failure("lost several workers to one piece of work, perhaps for lack of memory") from None
        except ModuleNotFoundError as error:
            raise self._failure(
                f"has a worker without the module {error.name}: install gpuamelia for every worker"
            ) from None
        self._devices.add(device)
        return outcome

    def _has_workers(self) -> bool:
        try:
            return bool(self._client.nthreads())
        except (OSError, RuntimeError, AttributeError):
            raise self._failure(_LOST) from None

    def _failure(self, what: str) -> RunError:
        return RunError(f"The cluster at {self._address} {what}. The same command carries on from here.")

    def close(self) -> None:
        self._client.close()
        logging.getLogger("distributed.client").removeFilter(_has_no_traceback)


def _has_no_traceback(record: logging.LogRecord) -> bool:
    """Dask logs one when its scheduler goes, which gets a message of our own."""
    return not record.exc_info
