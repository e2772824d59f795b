"""One Ctrl-C is enough, wherever it lands."""

import ctypes
import os
import signal
import subprocess
import sys
import threading
import time
import weakref
from contextlib import contextmanager, suppress
from importlib import import_module
from pathlib import Path

import numba
import numpy as np
import psutil
import pytest

import gpuamelia
from gpuamelia import interrupts
from gpuamelia.interrupts import safe_interrupts
from gpuamelia.run import work
from tests.run import small_study

study, expected = small_study.study, small_study.expected
NOT_STOPPED = []


@pytest.fixture(autouse=True)
def terminal():
    """Ctrl-C has its usual meaning, which a background job's hasn't. Afterwards all must be as it was."""

    def state():
        handlers = signal.getsignal(signal.SIGINT), signal.getsignal(signal.SIGALRM)
        return handlers, signal.getitimer(signal.ITIMER_REAL)[1], sys.unraisablehook, sys.getprofile()

    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    before = state()
    NOT_STOPPED.clear()
    yield
    after = state()
    signal.signal(signal.SIGINT, handler)
    assert after == before and not NOT_STOPPED


def press():
    signal.raise_signal(signal.SIGINT)


def work_on():
    time.sleep(60)
    NOT_STOPPED.append(True)  # An exception would only become the KeyboardInterrupt that the test expects.


class Doomed:
    pass


def in_del():
    type("Finalised", (), {"__del__": lambda _: press()})()


def in_a_weakref_callback():
    weakref.finalize(Doomed(), press)


def in_a_callback_from_c():
    ctypes.CFUNCTYPE(None)(press)()


def under_a_bare_except():
    with suppress(BaseException):
        press()


def swallowed_three_times():
    under_a_bare_except()
    for _ in range(2):
        with suppress(BaseException):
            work_on()


def turned_into_another_error():
    under_a_bare_except()
    raise ImportError("initialization failed")


@pytest.mark.parametrize(
    "lose",
    [
        in_del,
        in_a_weakref_callback,
        in_a_callback_from_c,
        under_a_bare_except,
        swallowed_three_times,
        turned_into_another_error,
    ],
)
def test_a_lost_ctrl_c_still_stops_the_scan_and_nothing_is_printed(study, monkeypatch, lose):
    printed = []
    monkeypatch.setattr(work, "read", lambda *_: lose() or work_on())
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(sys, "unraisablehook", printed.append)
        gpuamelia.scan(**study)
    assert not printed and not study["out"].exists()


def test_ctrl_c_lost_at_the_last_moment_is_still_raised():
    with pytest.raises(KeyboardInterrupt), safe_interrupts():
        under_a_bare_except()


def test_ctrl_c_inside_compiled_code_is_still_ctrl_c():
    send = ctypes.CDLL(None).kill
    send.argtypes, send.restype = (ctypes.c_int, ctypes.c_int), ctypes.c_int

    @numba.njit
    def interrupted(process):
        send(process, 2)
        return np.zeros(1), np.zeros(1)

    went_on = []
    with pytest.raises(KeyboardInterrupt), safe_interrupts():
        interrupted(os.getpid())
        went_on.append(True)
    assert not went_on


def test_cleaning_up_is_not_interrupted_again():
    done = []
    with pytest.raises(KeyboardInterrupt), safe_interrupts():
        try:
            press()
        finally:
            press()
            time.sleep(0.05)
            done.append(True)
    assert done


def test_a_later_ctrl_c_breaks_into_a_clean_up_that_hangs(monkeypatch):
    monkeypatch.setattr(interrupts, "_PATIENCE_SECONDS", -1)
    with pytest.raises(KeyboardInterrupt), safe_interrupts():
        try:
            press()
        finally:
            press()
            work_on()


def test_a_lock_is_not_left_held():
    lock = threading.Lock()

    @contextmanager
    def held():
        lock.acquire()
        press()
        try:
            yield
        finally:
            lock.release()

    context = held()
    with pytest.raises(KeyboardInterrupt), safe_interrupts(), context:
        work_on()
    assert not lock.locked()


@pytest.mark.parametrize("hangs", [False, True])
def test_an_import_is_finished_unless_it_hangs(tmp_path, monkeypatch, hangs):
    seconds = 60 if hangs else 0.05
    (tmp_path / "slow_library.py").write_text(f"import signal, time\nsignal.raise_signal(2)\ntime.sleep({seconds})")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(interrupts, "_PATIENCE_SECONDS", 0.05 if hangs else 60)
    with pytest.raises(KeyboardInterrupt), safe_interrupts():
        import_module("slow_library")
        work_on()
    assert (sys.modules.pop("slow_library", None) is None) == hangs


def test_a_worker_that_is_being_started_is_not_left(study, monkeypatch):
    start = subprocess.Popen.__init__
    monkeypatch.setattr(subprocess.Popen, "__init__", lambda *words, **how: start(*words, **how) or press())
    before = set(psutil.Process().children())
    with pytest.raises(KeyboardInterrupt):
        gpuamelia.scan(**study | {"threads": 2})
    assert set(psutil.Process().children()) <= before


def test_the_tables_appear_together(study, expected, monkeypatch):
    replace = Path.replace

    def replace_and_press(path, target):
        replace(path, target)
        if target.name == "samples.tsv":
            press()

    monkeypatch.setattr(Path, "replace", replace_and_press)
    with pytest.raises(KeyboardInterrupt):
        gpuamelia.scan(**study)
    assert small_study.tables(study["out"]) == expected


def test_the_callers_own_handler_is_left():
    pressed = []
    signal.signal(signal.SIGINT, lambda *_: pressed.append(True))
    with safe_interrupts():
        press()
    signal.signal(signal.SIGINT, signal.default_int_handler)
    assert pressed


STARTING = """
import runpy, signal, sys

signal.signal(signal.SIGINT, signal.default_int_handler)
sys.addaudithook(lambda event, details: event == "import" and details[0] == {module!r} and signal.raise_signal(2))
runpy.run_module("gpuamelia", run_name="__main__")
"""


@pytest.mark.parametrize("module", ["typer", "numpy"])
def test_the_command_says_nothing_if_it_is_stopped_as_it_loads(study, module):
    done = small_study.run([sys.executable, "-c", STARTING.format(module=module), *small_study.command(study)[3:]])
    assert (done.returncode, small_study.without_progress(done.stderr)) == (130, "") and not study["out"].exists()
