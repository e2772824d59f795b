"""Kills scans and resumes them. It runs in a process of its own, which forks, to pay for start-up only once."""

import json
import os
import random
import shutil
import signal
import sys
import time
from contextlib import suppress
from pathlib import Path

import pytest

import gpuamelia
from gpuamelia.run import driver
from tests.run.small_study import TABLES, cut_finely, listing, pieces, reused, tables, write_study


def die_while_publishing(step):
    """Just before the file operation of this number, counting from the first of publishing."""
    publish, steps = driver.publish, iter(range(1000))

    def count(event, _):
        if event in ("os.rename", "os.remove") and next(steps) == step:
            os.kill(os.getpid(), signal.SIGKILL)

    driver.publish = lambda *arguments: (sys.addaudithook(count), publish(*arguments))


def was_killed(options, *, seconds=None, step=None):
    if not (child := os.fork()):
        try:
            if step is not None:
                die_while_publishing(step)
            gpuamelia.scan(**options)
        finally:
            os._exit(0)
    if seconds is not None:
        time.sleep(seconds)
        os.kill(child, signal.SIGKILL)
    return os.WIFSIGNALED(os.waitpid(child, 0)[1])


def main(folder):
    cut_finely(pytest.MonkeyPatch())
    rng, out = random.Random(20), folder / "out"
    options = write_study(folder / "study") | {"out": out}
    gpuamelia.scan(**options)
    expected, start = tables(out), time.perf_counter()
    gpuamelia.scan(**options | {"out": folder / "other", "seed": 2, "maf": 0.02})
    other = tables(folder / "other")

    def resume(kind, force):
        left = {name: (out / name).read_bytes() for name in TABLES if (out / name).exists()}
        finished = len(pieces(out))
        return {
            "kind": kind,
            "whole": any(left.items() <= whole.items() for whole in (expected, other)),
            "results_last": "results.tsv" not in left or len(left) == len(TABLES),
            "finished": finished,
            "reused": reused(gpuamelia.scan(**options, force=force)),
            "same": tables(out) == expected,
            "files": listing(out),
        }

    trials, longest = [], time.perf_counter() - start
    while len(trials) < 20:
        with suppress(FileNotFoundError):
            shutil.rmtree(out)
        if was_killed(options, seconds=(seconds := rng.uniform(0, longest))):
            trials.append(resume("random", False))
        else:
            longest = seconds
    for step in range(10):
        # Every other one is replacing another run's tables.
        if force := step % 2 == 1:
            shutil.copytree(folder / "other", out, dirs_exist_ok=True)
        assert was_killed(options | {"force": force}, step=step)
        trials.append(resume("publishing", force))
    print(json.dumps(trials))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
