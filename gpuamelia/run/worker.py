"""A local worker process, and the handle on it.

Each worker has a pair of pipes to itself, so either side learns of the other's death from the end of a pipe. The
libraries' pools share one pipe, which hangs if a worker is killed while writing, and they leak semaphores when killed.
"""

import gc
import os
import pickle
import subprocess
import sys
import traceback
from collections.abc import Callable
from contextlib import suppress
from importlib import import_module
from queue import SimpleQueue
from threading import Thread
from typing import IO, Any

from gpuamelia.errors import GpuameliaError, RunError
from gpuamelia.run.sharing import SharedObject

ONE_THREAD = dict.fromkeys(
    ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"), "1"
)
_NUMBER_VARIABLE = "GPUAMELIA_WORKER"


def worker_number() -> int:
    """Return this process's number in its pool, or 0 if it isn't a worker of one."""
    return int(os.environ.get(_NUMBER_VARIABLE, 0))


class Worker:
    """A process that runs one step at a time. It is for one thread, except that any thread may `kill` it."""

    def __init__(self, number: int, shared_file: IO[bytes], *modules: str) -> None:
        """Workers are numbered from 1. The process imports `modules` at once, while this one gets its work ready."""
        variables = {"PYTHONPATH": os.pathsep.join(map(str, sys.path)), _NUMBER_VARIABLE: str(number)}
        self._process: Any = subprocess.Popen(
            [sys.executable, "-P", "-m", __name__, *modules],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | ONE_THREAD | variables,
            pass_fds=[shared_file.fileno()],
            process_group=0,  # Ctrl-C is for the parent alone.
        )

    def load(self, shared: SharedObject) -> None:
        """Send the object that all the steps share. This comes before any `call`, and replaces any earlier one."""
        self._ask(pickle.dumps(shared))

    def call(self, step: Callable[..., Any], *arguments: Any) -> Any:
        """Return `step(shared, *arguments)`, or raise what it raised."""
        return self._ask(pickle.dumps((step, *arguments), pickle.HIGHEST_PROTOCOL))

    def _ask(self, request: bytes) -> Any:
        """Send a pickled request, and return the worker's result or raise its error."""
        # Each message is pickled twice, so that one which can't be unpickled still leaves the pipe in step.
        try:
            pickle.dump(request, self._process.stdin)
            self._process.stdin.flush()
            reply = pickle.load(self._process.stdout)
        except (BrokenPipeError, EOFError, pickle.UnpicklingError):
            self.kill()
            raise RunError(
                f"A worker process died (status {self._process.wait()}), perhaps for lack of memory. "
                "The same command carries on from here; fewer --threads need less memory."
            ) from None
        result, error = pickle.loads(reply)
        if error:
            raise error
        return result

    def kill(self) -> None:
        self._process.kill()

    def close(self) -> None:
        """End the process, wait for it, and close its pipes."""
        self.kill()
        with suppress(BrokenPipeError), self._process:
            pass


def _serve(modules: list[str]) -> None:
    """Be a worker: answer the parent's requests until it goes. The first request is the shared object."""
    gc.set_threshold(1_000_000)  # As in the command, this shortens start-up.
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)  # A library's printing must not get among the replies.
    requests: SimpleQueue[bytes] = SimpleQueue()
    Thread(target=_listen, args=(requests,), daemon=True).start()
    for module in modules:
        import_module(module)
    shared: list[Any] = []

    def answer(request: bytes) -> Any:
        message = pickle.loads(request)
        if isinstance(message, SharedObject):
            shared[:] = [message.open()]
            return None
        step, *arguments = message
        return step(shared[0], *arguments)

    while True:
        try:
            reply = pickle.dumps((answer(requests.get()), None), pickle.HIGHEST_PROTOCOL)
        except Exception as error:
            if not isinstance(error, GpuameliaError):
                error.add_note(f"In a worker:\n{traceback.format_exc()}")
            reply = pickle.dumps((None, error))
        try:
            pickle.dump(reply, replies)
            replies.flush()
        except BrokenPipeError:
            os._exit(0)


def _listen(requests: SimpleQueue[bytes]) -> None:
    """Read requests in a thread of their own, so that the parent's end is noticed even in the middle of a step."""
    try:
        while True:
            requests.put(pickle.load(sys.stdin.buffer))
    finally:
        os._exit(0)


if __name__ == "__main__":
    _serve(sys.argv[1:])
