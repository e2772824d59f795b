"""Runs tasks on a Dask cluster. Its workers must see the genotype files at the same paths."""

import pickle
import time
from collections.abc import Sequence
from functools import cached_property
from typing import Any

from threadpoolctl import threadpool_limits

import gpuamelia
from gpuamelia.engine.backend import Backend
from gpuamelia.engine.devices import choose, open_backend
from gpuamelia.errors import RunError
from gpuamelia.options import Device
from gpuamelia.run.local import Deliver
from gpuamelia.run.outcome import Outcome
from gpuamelia.run.study import Study
from gpuamelia.run.tasks import Task
from gpuamelia.run.work import work

_CONNECT_SECONDS = 15
_NO_WORKER_SECONDS = 600  # long enough for a job queue to start one


class _Workbench:
    """A study on a worker, with the backend that keeps its permutations."""

    def __init__(self, study: bytes, device: Device, version: str) -> None:
        if version != gpuamelia.__version__:
            raise RunError(
                f"A worker has gpuamelia {gpuamelia.__version__}, not {version}. Install one version on all."
            )
        self._arguments = study, device, version
        self._study: Study = pickle.loads(study)
        threadpool_limits(1)

    def __reduce__(self) -> tuple[Any, ...]:
        return _Workbench, self._arguments

    @cached_property
    def _device(self) -> tuple[Backend, str]:
        choice = choose(self._arguments[1])
        return open_backend(choice.device, 1), choice.description

    def do(self, task: Task) -> tuple[Outcome, str]:
        backend, description = self._device
        try:
            return work(self._study, task, backend), description
        except FileNotFoundError as error:
            raise RunError(
                f"A worker can't see {error.filename}. Put it, and --out, on a shared file system."
            ) from None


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
        # A task rather than scattered data, so that Dask can make it again if the workers that hold it die.
        self._bench = self._client.submit(_Workbench, pickle.dumps(study), device, gpuamelia.__version__, pure=False)

    @property
    def description(self) -> str:
        return f"Dask workers: {'; '.join(sorted(self._devices)) or 'none needed'}"

    def run(self, tasks: Sequence[Task], deliver: Deliver) -> None:
        running = {self._client.submit(_Workbench.do, self._bench, task, pure=False): task for task in tasks}
        finished, last_worker = self._dask.as_completed(running, loop=self._client.loop), time.monotonic()
        while running:
            for future in finished.next_batch(block=False):
                deliver(running.pop(future), self._result(future))
            time.sleep(0.02)
            if time.monotonic() - last_worker > 5 and self._has_workers():
                last_worker = time.monotonic()
            if time.monotonic() - last_worker > _NO_WORKER_SECONDS:
                raise self._failure(f"has had no worker for {_NO_WORKER_SECONDS // 60} minutes")

    def _result(self, future: Any) -> Outcome:
        if future.cancelled():
            raise self._failure("dropped the work")
        try:
            outcome, device = future.result()
        except self._dask.KilledWorker:
            raise self._failure("lost several workers to one piece of work, perhaps for lack of memory") from None
        except ModuleNotFoundError as error:
            raise self._failure(f"lacks the module {error.name}: install gpuamelia on all its machines") from None
        self._devices.add(device)
        return outcome

    def _has_workers(self) -> bool:
        try:
            return bool(self._client.nthreads())
        except (OSError, RuntimeError, AttributeError):
            raise self._failure("no longer answers") from None

    def _failure(self, what: str) -> RunError:
        return RunError(f"The cluster at {self._address} {what}. The same command carries on from here.")

    def close(self) -> None:
        self._client.close()
