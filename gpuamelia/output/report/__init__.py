"""report.html, and its main plots as files.

`tables` arranges a scan's results, and `series` and `findings` sum them up. `page` fills in the template report.html
with the prose and with `payload`, the data from which the scripts draw. `figures` draws `panels` as PNG and PDF.
"""

from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from gpuamelia.output.report.panels import Panel
    from gpuamelia.output.results import ScanResults


def save_figures(panels: "list[Panel]", folder: Path) -> None:
    """Write manhattan and qq as PNG and PDF. Only a process that calls this imports Matplotlib."""
    import_module("gpuamelia.output.report.figures").save_figures(panels, folder)


def write_report(
    results: "ScanResults",
    variants: Path,
    run: dict[str, Any],
    folder: Path,
    draw: Callable[["list[Panel]", Path], None] = save_figures,
) -> None:
    """Write report.html, having given the figures to `draw`.

    `variants` is the path of variants.tsv, and `run` is the contents of run.json.
    """
    from gpuamelia.output.report.findings import summarise_traits
    from gpuamelia.output.report.page import render
    from gpuamelia.output.report.panels import panels_of
    from gpuamelia.output.report.tables import ReportTables

    tables = ReportTables(results, run)
    summaries = summarise_traits(tables)
    draw(panels_of(tables, summaries), folder)
    (folder / "report.html").write_text(render(tables, summaries, variants), encoding="utf-8")
