"""A local worker process, and the handle on it.

Each has its own pair of pipes and nothing else, so either side learns of the other's death from the end of a pipe. The
libraries' pools share one pipe, which hangs if a worker is killed while writing, and leak semaphores when killed.
"""

import gc
import os
import pickle
import subprocess
import sys
import traceback
from collections.abc import Callable
from contextlib import suppress
from queue import SimpleQueue
from threading import Thread
from typing import Any

from gpuamelia.errors import GpuameliaError, RunError

ONE_THREAD = dict.fromkeys(
    ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"), "1"
)


class Worker:
    """For one thread at a time, except that any may `kill` it."""

    def __init__(self) -> None:
        self._process: Any = subprocess.Popen(
            [sys.executable, "-P", "-m", __name__],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | ONE_THREAD | {"PYTHONPATH": os.pathsep.join(map(str, sys.path))},
            process_group=0,  # Ctrl-C is for the parent alone.
        )

    def load(self, study: bytes) -> None:
        """The pickled study comes before any call."""
        self._ask(study)

    def call(self, step: Callable[..., Any], *arguments: Any) -> Any:
        """`step(study, *arguments)`."""
        return self._ask(pickle.dumps((step, *arguments), pickle.HIGHEST_PROTOCOL))

    def _ask(self, request: bytes) -> Any:
        try:
            pickle.dump(request, self._process.stdin)
            self._process.stdin.flush()
            result, error = pickle.loads(pickle.load(self._process.stdout))
        except (BrokenPipeError, EOFError, pickle.UnpicklingError):
            self.kill()
            raise RunError(
                f"A worker process died (status {self._process.wait()}), perhaps for lack of memory. "
                "The same command carries on from here; fewer --threads need less memory."
            ) from None
        if error:
            raise error
        return result

    def kill(self) -> None:
        self._process.kill()

    def close(self) -> None:
        self.kill()
        with suppress(BrokenPipeError), self._process:
            pass


def _serve() -> None:
    gc.set_threshold(200_000)  # As in the command: it shortens start-up.
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)  # A library's printing must not get among the replies.
    requests: SimpleQueue[bytes] = SimpleQueue()

    def listen() -> None:
        """In its own thread, so that the parent's end is noticed in the middle of a step."""
        try:
            while True:
                requests.put(pickle.load(sys.stdin.buffer))
        finally:
            os._exit(0)

    Thread(target=listen, daemon=True).start()
    study = None
    while True:
        try:
            request = pickle.loads(requests.get())
            if study is None:
                study, result = request, None
            else:
                result = request[0](study, *request[1:])
            reply = pickle.dumps((result, None), pickle.HIGHEST_PROTOCOL)
        except Exception as error:
            if not isinstance(error, GpuameliaError):
                error.add_note(f"In a worker:\n{traceback.format_exc()}")
            reply = pickle.dumps((None, error))
        request = result = None  # Their memory is free for the next step.
        try:
            pickle.dump(reply, replies)
            replies.flush()
        except BrokenPipeError:
            os._exit(0)


if __name__ == "__main__":
    _serve()
