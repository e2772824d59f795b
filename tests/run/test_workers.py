import json
import os
import signal
import subprocess
import sys
import time
from contextlib import closing, suppress

import numpy as np
import psutil
import pytest

import gpuamelia
from gpuamelia import InputError, RunError
from gpuamelia.analysis.trait_analysis import TraitAnalysis
from gpuamelia.engine import devices
from gpuamelia.engine.devices import DeviceChoice
from gpuamelia.engine.numba_backend import NumbaBackend
from gpuamelia.run import batching, driver, work
from gpuamelia.run.pool import WorkerPool, allowed_cores
from gpuamelia.run.sharing import new_shared_file, write_shared
from gpuamelia.run.worker import Worker
from tests.run import small_study
from tests.run.small_study import command, pieces, reused, run, tables

study, expected = small_study.study, small_study.expected


@pytest.fixture
def calls(monkeypatch):
    """The workers' steps. A small scan would be over before they had started, so it is made to wait for them."""
    steps, call, read = [], Worker.call, work.read

    def read_after_a_worker(*arguments):
        until(lambda: steps)
        return read(*arguments)

    monkeypatch.setattr(Worker, "call", lambda worker, *step: steps.append(step[0]) or call(worker, *step))
    monkeypatch.setattr(work, "read", read_after_a_worker)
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
def test_every_gpu_counts_for_workers_that_do_the_rest(study, expected, calls, monkeypatch, threads):
    used, count = set(), TraitAnalysis.count
    monkeypatch.setattr(TraitAnalysis, "count", lambda *arguments: used.add(arguments[2]) or count(*arguments))
    monkeypatch.setattr(driver, "choose", lambda _: DeviceChoice("gpu", (0, 1), "two cards"))
    monkeypatch.setattr(devices, "open_backend", lambda *_: NumbaBackend())
    if threads == 2:  # Cards that can't keep the draws wait for a batch, and then share its plans.
        monkeypatch.setattr(NumbaBackend, "kept_bytes", 0)
    results = gpuamelia.scan(**study | {"threads": threads, "device": "gpu"})
    assert len(used) == 2 or threads == 4
    assert work.read_and_plan in calls and work.read_and_count not in calls
    if threads == 4:  # The main process then does nothing but count.
        assert calls.count(work.read_and_plan) == results.attrs["run"]["counts"]["pieces"]
    assert tables(study["out"]) == expected


@pytest.fixture
def batches(monkeypatch):
    """Treats the draws as too large to keep. The list gains the number of plans of each pass over them."""
    sizes, count = [], TraitAnalysis.count
    monkeypatch.setattr(batching, "_SMALL_DRAWS", 0)
    monkeypatch.setattr(TraitAnalysis, "count", lambda *arguments: sizes.append(len(arguments[1])) or count(*arguments))
    return sizes


def test_large_draws_are_made_once_for_the_pieces_of_every_worker_and_both_rounds(study, expected, calls, batches):
    results = gpuamelia.scan(**study | {"threads": 2})
    assert len(batches) == 1 and batches[0] > results.attrs["run"]["counts"]["pieces"] / 2
    assert work.read_and_plan in calls and tables(study["out"]) == expected


def test_batches_keep_to_their_memory_and_resume(study, expected, batches, monkeypatch):
    monkeypatch.setattr(batching, "_MOST_BYTES", 50_000)
    small_study.interrupt(study)
    assert reused(gpuamelia.scan(**study)) >= 3
    assert len(batches) > 2 and max(batches) > 1 and tables(study["out"]) == expected


def test_many_traits_are_counted_side_by_side(study, tmp_path, monkeypatch):
    labels = np.random.default_rng(3).integers(2, size=(120, 4))
    rows = [f"P{person}\t" + "\t".join(map(str, row)) for person, row in enumerate(labels)]
    study["pheno"].write_text("\n".join(["id\ta\tb\tc\td", *rows]))
    study |= {"trait": "a,b,c,d", "refine": False}
    gpuamelia.scan(**study | {"out": tmp_path / "plain"})
    monkeypatch.setattr(batching, "_SMALL_DRAWS", 0)
    gpuamelia.scan(**study | {"threads": 2})
    assert tables(study["out"]) == tables(tmp_path / "plain")


def test_a_worker_gets_each_new_shared_object():
    with closing(WorkerPool(2)) as pool:
        results = []
        for count, array in enumerate([np.arange(3), np.arange(5)], 1):
            pool.share(array, reserve_this_process=True)
            pool.submit(np.sum, then=results.append)
            pool.run(until=lambda count=count: len(results) == count)
    assert results == [3, 10]


def test_a_shared_array_is_mapped_and_a_change_to_it_stays_private():
    arrays = {"wide": np.arange(12.0).reshape(3, 4).T, "bytes": np.ones(3, np.uint8), "empty": np.zeros(0)}
    with new_shared_file() as file:
        shared = write_shared(arrays, file)
        one, other = shared.open(), shared.open()
    one["wide"][:] = 0
    np.testing.assert_equal(other, arrays)
    assert not any(array.flags.owndata for array in other.values())


def test_slurms_allocation_limits_the_cores(monkeypatch):
    monkeypatch.setattr("loky.cpu_count", lambda: 64)
    for allocated, cores in ("3", 3), ("100", 64), ("", 64):
        monkeypatch.setenv("SLURM_CPUS_PER_TASK", allocated)
        assert allowed_cores() == cores


def test_a_killed_worker_gives_an_error_and_the_scan_resumes(study, expected, calls, monkeypatch):
    call = Worker.call
    monkeypatch.setattr(Worker, "call", lambda worker, *step: worker.kill() or call(worker, *step))
    with pytest.raises(RunError, match=r"A worker process died \(status -9\).*same command carries on"):
        gpuamelia.scan(**study | {"threads": 2})
    finished = len(pieces(study["out"]))
    assert reused(gpuamelia.scan(**study)) == finished and tables(study["out"]) == expected


def test_a_worker_that_dies_in_the_middle_of_its_reply_is_noticed():
    with new_shared_file() as file:
        worker = Worker(1, file)
        worker.load(write_shared(10**7, file))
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
    # A fault that nothing looks for before the scan itself.
    lines[20] = lines[20].replace("\t50\t", "\tfifty\t", 1)
    study["quality"] = "site"
    study["vcf"][0].write_text("".join(lines))
    monkeypatch.setattr(driver, "choose", lambda _: DeviceChoice("gpu", (0,), "a card"))
    monkeypatch.setattr(devices, "open_backend", lambda *_: NumbaBackend())
    with pytest.raises(InputError, match=r"chr1\.vcf.*1:1181") as caught:
        gpuamelia.scan(**study | {"threads": 4})
    assert calls and len(str(caught.value).splitlines()) == 1 and not study["out"].exists()


def test_running_out_of_memory_gives_an_error(study, monkeypatch):
    monkeypatch.setattr(work, "read", lambda *_: bytes(2**62))
    with pytest.raises(RunError, match="Out of memory"):
        gpuamelia.scan(**study)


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
        until(lambda: [p for p in psutil.Process(scan.pid).children() if "-P" in p.cmdline()])
        until(lambda: not busy or psutil.Process(scan.pid).cpu_times().user > 3)
        family = psutil.Process(scan.pid).children(recursive=True)
        # A terminal sends Ctrl-C to the whole group.
        (os.killpg if stop == signal.SIGINT else os.kill)(scan.pid, stop)
        said = scan.communicate(timeout=60)[1]
        assert not small_study.without_progress(said) and scan.returncode in (-stop, 128 + stop)
        until(lambda: all(map(is_gone, family)), 10)
    finally:
        scan.kill()


SESSION = """
import threading

import gpuamelia
from gpuamelia.run import work
from gpuamelia.run.worker import Worker

print("began")
has_called, call, read = threading.Event(), Worker.call, work.read
Worker.call = lambda *arguments: has_called.set() or call(*arguments)
work.read = lambda *arguments: has_called.wait() and read(*arguments)
print(gpuamelia.scan(**{options!r})["gene"].nunique())
"""


@pytest.mark.parametrize("way", ["analysis.py", "-", "-c"])
def test_scan_needs_no_main_guard_and_no_script(study, expected, tmp_path, way):
    options = json.loads(json.dumps(study | {"threads": 2}, default=str))
    (tmp_path / "analysis.py").write_text(text := SESSION.format(options=options))
    done = run([sys.executable, way, text], input=text, cwd=tmp_path)
    assert (done.stdout, done.stderr) == ("began\n19\n", "")
    assert tables(study["out"]) == expected
