"""report.html, and its main plots as files."""

from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import pandas as pd


def warm_up() -> None:
    """Do the slow imports now, while the workers of a scan start."""
    import_module("gpuamelia.output.report.figures").load_font()
    import_module("gpuamelia.output.report.page").template()


def write_report(results: "pd.DataFrame", variants: Path, run: dict[str, Any], folder: Path) -> None:
    """Write report.html, and manhattan and qq as PNG and PDF, from results.tsv, variants.tsv and run.json."""
    from gpuamelia.output.report.figures import save_figures
    from gpuamelia.output.report.page import render
    from gpuamelia.output.report.study import Study

    study = Study(results, run)
    (folder / "report.html").write_text(render(study, variants), encoding="utf-8")
    save_figures(study, folder)
