"""What runs in a local worker process."""

import os
import pickle
import signal
import threading
import time
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

from gpuamelia.engine.devices import open_backend
from gpuamelia.options import Device
from gpuamelia.run.outcome import Outcome
from gpuamelia.run.study import Study
from gpuamelia.run.tasks import Task
from gpuamelia.run.work import work

_backend = cache(open_backend)


def start(parent: int) -> None:
    """Leave Ctrl-C to the parent, and don't outlive it however it ends."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.2)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


@cache
def _study(path: Path) -> Study:
    return pickle.loads(path.read_bytes())


def call(study: Path, step: Callable[..., Any] | None = None, *arguments: Any) -> Any:
    """Run a step on the pickled study. With no step, only get ready."""
    loaded = _study(study)
    return step(loaded, *arguments) if step else None


def work_on_cpu(study: Study, task: Task, device: Device, threads: int) -> Outcome:
    backend = _backend(device, 1)
    backend.threads = threads
    return work(study, task, backend)
