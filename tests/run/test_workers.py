import ctypes
import json
import os
import pickle
import signal
import subprocess
import sys
import time
from concurrent.futures import wait
from contextlib import suppress

import numba
import numpy as np
import psutil
import pytest

import gpuamelia
from gpuamelia import InputError, RunError
from gpuamelia.engine import devices
from gpuamelia.engine.devices import Choice
from gpuamelia.engine.numba_backend import NumbaBackend
from gpuamelia.run import driver, local, work
from gpuamelia.run.worker import Worker
from tests.run import small_study
from tests.run.small_study import command, pieces, reused, run, tables

study, expected = small_study.study, small_study.expected


@pytest.fixture
def calls(monkeypatch):
    """The workers' steps. A small scan would be over before they had started, so it is made to wait for them."""
    steps, start, call, do = [], local.LocalRunner._start, Worker.call, work.work

    def start_and_wait(runner, workers):
        start(runner, workers)
        wait(runner._ready)

    def work_after_a_worker(*arguments):
        until(lambda: steps)
        return do(*arguments)

    monkeypatch.setattr(local.LocalRunner, "_start", start_and_wait)
    monkeypatch.setattr(Worker, "call", lambda worker, *step: steps.append(step[0]) or call(worker, *step))
    monkeypatch.setattr(work, "work", work_after_a_worker)
    before = set(psutil.Process().children())
    yield steps
    assert set(psutil.Process().children()) <= before


def until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.01)
    return result


def test_two_threads_give_the_same_tables(study, expected, calls):
    gpuamelia.scan(**study | {"threads": 2})
    assert calls and tables(study["out"]) == expected


@pytest.mark.parametrize("threads", [2, 4])
def test_every_gpu_counts_for_workers_that_prepare_and_finish(study, expected, calls, monkeypatch, threads):
    used = set()

    class Card(NumbaBackend):
        def __init__(self, device, threads, gpu):
            super().__init__(threads)
            self.name = f"{device} {gpu}"

        def run(self, work):
            used.add(self.name)
            return work()

    monkeypatch.setattr(driver, "choose", lambda _: Choice("gpu", (0, 1), "two cards"))
    monkeypatch.setattr(devices, "open_backend", Card)
    results = gpuamelia.scan(**study | {"threads": threads, "device": "gpu"})
    assert used == {"gpu 0", "gpu 1"} and set(calls) == {work.prepare, work.finish}
    # With four cores or more, the main process does nothing but count.
    assert (calls.count(work.finish) == results.attrs["run"]["counts"]["pieces"]) == (threads == 4)
    assert tables(study["out"]) == expected


def test_a_killed_worker_gives_an_error_and_the_scan_resumes(study, expected, calls, monkeypatch):
    call = Worker.call
    monkeypatch.setattr(Worker, "call", lambda worker, *step: worker.kill() or call(worker, *step))
    with pytest.raises(RunError, match=r"A worker process died \(status -9\).*same command carries on"):
        gpuamelia.scan(**study | {"threads": 2})
    finished = len(pieces(study["out"]))
    assert reused(gpuamelia.scan(**study)) == finished and tables(study["out"]) == expected


def test_a_worker_that_dies_in_the_middle_of_its_reply_is_noticed():
    worker = Worker()
    worker.load(pickle.dumps(10**7))
    replies = worker._process.stdout

    class KilledOnceItReplies:
        def __getattr__(self, name):
            replies.peek(1)
            worker.kill()
            return getattr(replies, name)

    worker._process.stdout = KilledOnceItReplies()
    with pytest.raises(RunError, match="died"):
        worker.call(bytes)
    worker.close()


def test_bad_input_in_a_worker_gives_a_short_message_and_no_output(study, calls, monkeypatch):
    lines = study["vcf"][0].read_text().splitlines(keepends=True)
    # Between the places that are looked at on opening.
    lines[20] = lines[20].replace("0/0", "0/7", 1)
    study["vcf"][0].write_text("".join(lines))
    monkeypatch.setattr(driver, "choose", lambda _: Choice("gpu", (0,), "a card"))
    monkeypatch.setattr(devices, "open_backend", lambda *_: NumbaBackend())
    with pytest.raises(InputError, match=r"chr1\.vcf.*1:1181") as caught:
        gpuamelia.scan(**study | {"threads": 4})
    assert calls and len(str(caught.value).splitlines()) == 1 and not study["out"].exists()


def test_running_out_of_memory_gives_an_error(study, monkeypatch):
    monkeypatch.setattr(work, "work", lambda *_: bytes(2**62))
    with pytest.raises(RunError, match="Out of memory"):
        gpuamelia.scan(**study)


def test_ctrl_c_inside_compiled_code_is_still_ctrl_c(study, monkeypatch):
    send = ctypes.CDLL(None).kill
    send.argtypes, send.restype = (ctypes.c_int, ctypes.c_int), ctypes.c_int

    @numba.njit
    def interrupted(process):
        send(process, 2)
        return np.zeros(1), np.zeros(1)

    monkeypatch.setattr(work, "work", lambda *_: interrupted(os.getpid()))
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            gpuamelia.scan(**study)
        assert signal.getsignal(signal.SIGINT) is signal.default_int_handler and sys.getprofile() is None
    finally:
        signal.signal(signal.SIGINT, handler)


def is_gone(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() == psutil.STATUS_ZOMBIE
    return True


@pytest.mark.parametrize(
    ("stop", "busy"), [(signal.SIGINT, False), (signal.SIGINT, True), (signal.SIGTERM, False), (signal.SIGKILL, True)]
)
def test_a_stopped_command_leaves_no_process_and_says_nothing(study, stop, busy):
    words = command(study | {"threads": 2, "perms": 10**11})
    default = lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)  # noqa: E731 (a background job ignores it)
    scan = subprocess.Popen(words, stderr=subprocess.PIPE, text=True, process_group=0, preexec_fn=default)
    try:
        worker = until(lambda: [p for p in psutil.Process(scan.pid).children() if "-P" in p.cmdline()])[0]
        until(lambda: not busy or worker.cpu_times().user > 2)
        family = psutil.Process(scan.pid).children(recursive=True)
        # A terminal sends Ctrl-C to the whole group.
        (os.killpg if stop == signal.SIGINT else os.kill)(scan.pid, stop)
        assert scan.communicate(timeout=60)[1] == "" and scan.returncode in (-stop, 128 + stop)
        until(lambda: all(map(is_gone, family)), 10)
    finally:
        scan.kill()


SESSION = """
import gpuamelia
from gpuamelia.run.local import LocalRunner

print("began")
start = LocalRunner._start
LocalRunner._start = lambda runner, workers: (start(runner, workers), [ready.result() for ready in runner._ready])
print(gpuamelia.scan(**{options!r})["gene"].nunique())
"""


@pytest.mark.parametrize("way", ["analysis.py", "-", "-c"])
def test_scan_needs_no_main_guard_and_no_script(study, expected, tmp_path, way):
    options = json.loads(json.dumps(study | {"threads": 2}, default=str))
    (tmp_path / "analysis.py").write_text(text := SESSION.format(options=options))
    done = run([sys.executable, way, text], input=text, cwd=tmp_path)
    assert (done.stdout, done.stderr) == ("began\n19\n", "")
    assert tables(study["out"]) == expected
