"""A Dask scheduler and its workers, as processes that listen on 127.0.0.1 alone."""

import json
import os
import subprocess
import sys
import time
from contextlib import suppress

LOOPBACK = "--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"


class Cluster:
    def __init__(self, folder, *scheduler_options):
        self._folder, self._processes, contact = folder, [], folder / "scheduler.json"
        self.scheduler = self._start("scheduler", "--port", "0", "--scheduler-file", contact, *scheduler_options)
        self.address = None
        while not self.address:
            assert self.scheduler.poll() is None, "the scheduler didn't start"
            time.sleep(0.05)
            with suppress(FileNotFoundError, ValueError):
                self.address = json.loads(contact.read_text())["address"]

    def add_workers(self, count, *options):
        """Returns their processes once they have joined."""
        from distributed import Client

        own = self.address, "--nthreads", "1", "--no-nanny", "--local-directory", self._folder, *options
        workers = [self._start("worker", *own) for _ in range(count)]
        with Client(self.address, set_as_default=False) as client:
            client.wait_for_workers(sum(process.poll() is None for process in self._processes[1:]), timeout=120)
        return workers

    def _start(self, role, *options):
        words = [sys.executable, "-m", "dask", role, *LOOPBACK, *options]
        with (self._folder / f"{role}-{len(self._processes)}.log").open("w") as log:
            environment = os.environ | {"OPENBLAS_NUM_THREADS": "1"}
            self._processes.append(subprocess.Popen(words, stdout=log, stderr=log, cwd=self._folder, env=environment))
        return self._processes[-1]

    def close(self):
        for process in self._processes:
            process.kill()
            process.wait()
