"""Shows on standard error how a long command is going: a bar on a terminal, and plain lines anywhere else."""

import logging
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from threading import Event, Thread
from time import monotonic

from rich import progress as bars
from rich.console import Console

from gpuamelia.run.stages import Progress

# A quick command prints no line. The wait between lines then doubles, so a day's log stays readable.
FIRST_LINE_SECONDS = 5.0
_LONGEST_WAIT_SECONDS = 120.0


@contextmanager
def showing_progress(*, verbose: bool = False) -> Iterator[Progress]:
    """Yield the function to call with a command's progress. With `verbose`, the log is shown too, and no bar."""
    console = Console(stderr=True)
    shown = _bar(console) if console.is_terminal and not verbose else _lines()
    with _showing_log(logging.DEBUG if verbose else logging.WARNING), shown as progress:
        yield progress


@contextmanager
def _bar(console: Console) -> Iterator[Progress]:
    columns = bars.SpinnerColumn(), bars.TextColumn("{task.description}"), bars.BarColumn(), bars.TaskProgressColumn()
    with bars.Progress(*columns, bars.TimeElapsedColumn(), console=console, transient=True) as display:
        current = {"starting": display.add_task("Starting", total=None)}

        def show(stage: str, done: int, total: int) -> None:
            if stage not in current:
                display.remove_task(current.popitem()[1])
                current[stage] = display.add_task(stage.capitalize(), total=None)
            display.update(current[stage], completed=done, total=total or None)

        yield show


@contextmanager
def _lines() -> Iterator[Progress]:
    """Yield a progress function whose latest report is printed now and then, by a thread, even during a long step."""
    latest = "starting"
    start = monotonic()
    has_ended = Event()

    def note(stage: str, done: int, total: int) -> None:
        nonlocal latest
        latest = f"{stage}: {done:,} of {total:,}" if total else stage

    def print_lines() -> None:
        wait = FIRST_LINE_SECONDS
        while not has_ended.wait(wait):
            print(f"[{timedelta(seconds=round(monotonic() - start))}] {latest}", file=sys.stderr, flush=True)
            wait = min(2 * wait, _LONGEST_WAIT_SECONDS)

    printer = Thread(target=print_lines, daemon=True)
    printer.start()
    try:
        yield note
    finally:
        has_ended.set()
        printer.join()


class _StandardErrorHandler(logging.Handler):
    """Looks up sys.stderr for each line, as the bar replaces it to keep other output above itself."""

    def emit(self, record: logging.LogRecord) -> None:
        print(self.format(record), file=sys.stderr, flush=True)


@contextmanager
def _showing_log(level: int) -> Iterator[None]:
    log = logging.getLogger("gpuamelia")
    handler = _StandardErrorHandler()
    handler.setFormatter(logging.Formatter("%(asctime)s %(message)s", "%Y-%m-%d %H:%M:%S"))
    previous_level = log.level
    log.setLevel(level)
    log.addHandler(handler)
    try:
        yield
    finally:
        log.removeHandler(handler)
        log.setLevel(previous_level)
