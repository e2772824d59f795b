"""What the saved figures show. It is small and needs no Matplotlib, so another process can draw it."""

from typing import NamedTuple

from gpuamelia.model.arrays import Flags, Floats
from gpuamelia.output.report.findings import TraitSummary
from gpuamelia.output.report.genome_axis import ContigSpan
from gpuamelia.output.report.series import Series
from gpuamelia.output.report.tables import ReportTables

MOST_PANELS = 4


class Panel(NamedTuple):
    """One trait's genes. The fields from `gene` on follow `series.rows`."""

    trait: str
    series: Series
    contigs: list[ContigSpan]
    gene: list[str]
    x: Floats  # along the Manhattan plot; NaN for a gene with no position
    score: Floats
    is_significant: Flags


def panels_of(tables: ReportTables, summaries: list[TraitSummary]) -> list[Panel]:
    """Return a panel for each of the first few traits that have a tested gene."""
    tested = [(summary.trait["name"], summary.gene_series) for summary in summaries if summary.gene_series]
    return [_panel(tables, trait, series) for trait, series in tested[:MOST_PANELS]]


def _panel(tables: ReportTables, trait: str, series: Series) -> Panel:
    codes = tables.codes["gene"][series.rows]
    return Panel(
        trait=trait,
        series=series,
        contigs=tables.axis.contigs,
        gene=[tables.names["gene"][code] for code in codes.tolist()],
        x=tables.axis.x[codes],
        score=tables.score[series.rows],
        is_significant=tables.is_significant[series.rows],
    )
