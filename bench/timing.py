"""Clocks, and the command as a user runs it."""

import json
import math
import resource
import subprocess
import sys
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from time import perf_counter
from typing import Any, NamedTuple

import psutil

from bench.workloads import WORK, Workload

GPUAMELIA = str(Path(sys.executable).with_name("gpuamelia"))


def _used(who: int) -> float:
    return sum(resource.getrusage(who)[:2])


def cpu_clock() -> float:
    """Of this process, its threads and its finished children."""
    return _used(resource.RUSAGE_SELF) + _used(resource.RUSAGE_CHILDREN)


def seconds(job: Callable[[], object], clock: Callable[[], float] = cpu_clock) -> float:
    """A short job gets the best of three runs."""
    times: list[float] = []
    while len(times) < 3 and sum(times) < 4:
        start = clock()
        job()
        times.append(clock() - start)
    return min(times)


def side_by_side(jobs: Mapping[str, Callable[[], object]]) -> dict[str, float]:
    """Each job's best CPU seconds over three rounds of them all, so that a slow spell hits none of them alone."""
    best = dict.fromkeys(jobs, math.inf)
    for _ in range(3):
        for name, job in jobs.items():
            start = cpu_clock()
            job()
            best[name] = min(best[name], cpu_clock() - start)
    return best


def call(*command: object, **options: Any) -> None:
    subprocess.run([str(word) for word in command], check=True, stdout=subprocess.DEVNULL, **options)


class Usage(NamedTuple):
    wall: float
    cpu: float
    main_bytes: int  # the most resident memory seen
    worker_bytes: int
    total_bytes: int
    run: dict[str, Any]  # run.json

    @property
    def calls(self) -> int:
        return self.run["counts"]["alleles_read"] * self.run["counts"]["genotyped"]


def arguments(options: Mapping[str, object]) -> list[str]:
    words = []
    for name, value in options.items():
        flag = name.replace("_", "-")
        words += [f"--{flag}" if value else f"--no-{flag}"] if isinstance(value, bool) else [f"--{flag}", str(value)]
    return words


def scan(workload: Workload, **options: object) -> Usage:
    """From start to exit. A scan of under half a minute gets the best of two or three runs, so it is warm."""
    options = workload.files | {"out": WORK / "out", "force": True} | options
    runs: list[Usage] = []
    while len(runs) < 3 and sum(run.wall for run in runs) < 30:
        runs.append(_watch(options))
    return min(runs, key=lambda run: run.wall)


def _watch(options: Mapping[str, object]) -> Usage:
    start, cpu_start, peaks = perf_counter(), _used(resource.RUSAGE_CHILDREN), [0, 0, 0]
    process = subprocess.Popen([GPUAMELIA, *arguments(options)], stdout=subprocess.DEVNULL)
    watched = psutil.Process(process.pid)
    while process.poll() is None:
        with suppress(psutil.Error):
            main, workers = watched.memory_info().rss, [child.memory_info().rss for child in watched.children()]
            peaks = list(map(max, peaks, (main, max(workers, default=0), main + sum(workers))))
        with suppress(subprocess.TimeoutExpired):
            process.wait(0.1)
    if process.returncode:
        raise RuntimeError(f"gpuamelia {' '.join(arguments(options))} failed")
    run = json.loads((Path(str(options["out"])) / "run.json").read_text())
    return Usage(perf_counter() - start, _used(resource.RUSAGE_CHILDREN) - cpu_start, *peaks, run)
