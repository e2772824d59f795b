"""Writes a scan's report. A process may load this just to draw the figures, so it imports little."""

from functools import partial
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

from gpuamelia.output import report
from gpuamelia.run.pool import WorkerPool

if TYPE_CHECKING:
    from gpuamelia.output.report.panels import Panel
    from gpuamelia.output.results import ScanResults


class ReportWriter:
    """Given a process of its own, it draws the figures there while it renders the page here."""

    def __init__(self) -> None:
        self._pool = WorkerPool(1)
        self._has_process = False

    def start_process(self) -> None:
        self._has_process = True
        self._pool.share(None, reserve_this_process=True)
        self._pool.submit(_import_matplotlib, then=lambda _: None)

    def warm_up(self) -> None:
        """Do this process's slow imports now."""
        import_module("gpuamelia.output.report.page").template()
        if not self._has_process:
            _import_matplotlib(None)

    def write(self, results: "ScanResults", run: dict[str, Any], folder: Path) -> None:
        """Write the report into the folder, which has variants.tsv."""
        done: list[None] = []
        draw = partial(self._pool.submit, _save_figures, then=done.append)
        report.write_report(results, folder / "variants.tsv", run, folder, draw)
        self._pool.run(until=lambda: bool(done))

    def close(self) -> None:
        self._pool.close()


def _import_matplotlib(_: Any) -> None:
    import_module("gpuamelia.output.report.figures").warm_up()


def _save_figures(_: Any, panels: "list[Panel]", folder: Path) -> None:
    report.save_figures(panels, folder)
