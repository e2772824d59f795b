"""report.html, and its main plots as files.

`tables` arranges a scan's results, and `series` and `findings` sum them up. `page` fills in the template report.html
with the prose and with `payload`, the data from which the scripts draw. `figures` writes the PNG and PDF files.
"""

from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from gpuamelia.output.results import ScanResults


def warm_up() -> None:
    """Do the slow imports now, while the workers of a scan start."""
    import_module("gpuamelia.output.report.figures").warm_up()
    import_module("gpuamelia.output.report.page").template()


def write_report(results: "ScanResults", variants: Path, run: dict[str, Any], folder: Path) -> None:
    """Write report.html, and manhattan and qq as PNG and PDF.

    `variants` is the path of variants.tsv, and `run` is the contents of run.json.
    """
    from gpuamelia.output.report.figures import save_figures
    from gpuamelia.output.report.findings import summarise_traits
    from gpuamelia.output.report.page import render
    from gpuamelia.output.report.tables import ReportTables

    tables = ReportTables(results, run)
    summaries = summarise_traits(tables)
    (folder / "report.html").write_text(render(tables, summaries, variants), encoding="utf-8")
    save_figures(tables, summaries, folder)
