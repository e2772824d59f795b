"""Clocks, and the command as a user runs it."""

import json
import math
import os
import resource
import subprocess
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from time import perf_counter
from typing import Any, NamedTuple

import psutil

from bench.workloads import WARM_UP, WORK, Workload

GPUAMELIA = str(Path(sys.executable).with_name("gpuamelia"))
_SHORT_SCAN = 10  # seconds


def cpu_clock() -> float:
    """Return the CPU seconds of this process, its threads and its finished children."""
    return _cpu_seconds(resource.RUSAGE_SELF) + _cpu_seconds(resource.RUSAGE_CHILDREN)


def _cpu_seconds(who: int) -> float:
    usage = resource.getrusage(who)
    return usage.ru_utime + usage.ru_stime


def seconds(job: Callable[[], object], clock: Callable[[], float] = cpu_clock) -> float:
    """Return the time that a job takes. A short job gets the best of three runs."""
    runs: list[float] = []
    while len(runs) < 3 and sum(runs) < 3:
        start = clock()
        job()
        runs.append(clock() - start)
    return min(runs)


def side_by_side(jobs: Mapping[str, Callable[[], object]], rounds: int) -> dict[str, float]:
    """Return each job's best CPU seconds. They take turns, so that a slow spell hits none of them alone."""
    best = dict.fromkeys(jobs, math.inf)
    for _ in range(rounds):
        for name, job in jobs.items():
            start = cpu_clock()
            job()
            best[name] = min(best[name], cpu_clock() - start)
    return best


@contextmanager
def only_cores(count: int) -> Iterator[None]:
    """Confine this process, and those that it starts, to so many cores."""
    allowed = os.sched_getaffinity(0)
    os.sched_setaffinity(0, sorted(allowed)[:count])
    try:
        yield
    finally:
        os.sched_setaffinity(0, allowed)


def call(*command: object, **options: Any) -> None:
    """Run a program quietly. If it fails, raise with the end of what it printed."""
    words = [str(word) for word in command]
    done = subprocess.run(words, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, check=False, **options)
    if done.returncode:
        raise RuntimeError(f"{' '.join(words)} failed:\n{done.stdout[-2000:]}")


class Usage(NamedTuple):
    """What one scan took, from start to exit."""

    wall_seconds: float
    cpu_seconds: float
    peak_bytes: int  # the most resident memory seen in all its processes together
    run: dict[str, Any]  # its run.json

    @property
    def calls(self) -> int:
        """The number of genotype calls that it read."""
        return self.run["counts"]["alleles_read"] * self.run["counts"]["genotyped"]

    @property
    def step_seconds(self) -> dict[str, float]:
        """The seconds that each step took, added up over the workers."""
        return self.run["seconds_over_all_workers"]

    @property
    def steps(self) -> str:
        """The same, as text."""
        return ", ".join(f"{step} {used:.1f}" for step, used in self.step_seconds.items())


def warm_up(workload: Workload = WARM_UP, **options: object) -> None:
    """Compile the code that a scan with these options needs, by scanning a small study."""
    scan_once(workload, **options | {"perms": 1000})


def scan(workload: Workload, **options: object) -> Usage:
    """Return what a scan takes. A short scan gets the better of two runs, as the first may have had to compile."""
    runs = [scan_once(workload, **options)]
    if runs[0].wall_seconds < _SHORT_SCAN:
        runs.append(scan_once(workload, **options))
    return min(runs, key=lambda run: run.wall_seconds)


def scan_once(workload: Workload, environment: Mapping[str, str] | None = None, **options: object) -> Usage:
    """Run the command, with these options as the Python interface names them, and return what it took."""
    out = WORK / "out"
    log = WORK / "scan.log"
    command = [GPUAMELIA, *_arguments(workload.options | {"out": out, "force": True} | options)]
    start = perf_counter()
    cpu_start = _cpu_seconds(resource.RUSAGE_CHILDREN)
    peak_bytes = 0
    with log.open("w") as output:
        process = subprocess.Popen(command, stdout=output, stderr=output, env={**os.environ, **(environment or {})})
        watched = psutil.Process(process.pid)
        while process.poll() is None:
            # A process may end while it is being looked at.
            with suppress(psutil.Error):
                resident = sum(member.memory_info().rss for member in [watched, *watched.children(recursive=True)])
                peak_bytes = max(peak_bytes, resident)
            with suppress(subprocess.TimeoutExpired):
                process.wait(0.1)
    wall_seconds = perf_counter() - start
    if process.returncode:
        raise RuntimeError(f"{' '.join(command)} failed:\n{log.read_text()[-2000:]}")
    cpu_seconds = _cpu_seconds(resource.RUSAGE_CHILDREN) - cpu_start
    return Usage(wall_seconds, cpu_seconds, peak_bytes, json.loads((out / "run.json").read_text()))


def _arguments(options: Mapping[str, object]) -> list[str]:
    words = []
    for name, value in options.items():
        flag = name.replace("_", "-")
        if isinstance(value, bool):
            words.append(f"--{flag}" if value else f"--no-{flag}")
        else:
            words += [f"--{flag}", str(value)]
    return words
