"""report.html. Its prose and fixed tables are rendered here, and its scripts draw the rest."""

from collections import Counter
from functools import cache
from pathlib import Path
from typing import Any

import jinja2
from markupsafe import Markup

from gpuamelia.model.p_values import SIGNIFICANCE_LEVEL
from gpuamelia.output.report.calls import call_measures
from gpuamelia.output.report.findings import TraitSummary
from gpuamelia.output.report.paragraph import covariate_columns, methods_paragraph
from gpuamelia.output.report.payload import payload
from gpuamelia.output.report.tables import ReportTables, studies_of
from gpuamelia.output.report.variants import read_variants
from gpuamelia.sets.filters import Status
from gpuamelia.wording import counted, listed

_FOLDER = Path(__file__).parent
# The scripts share one scope. Each may use, as it loads, what the earlier ones define.
_SCRIPTS = (
    *("data", "format", "elements", "selection", "columns", "search", "table"),
    *("plots", "scatter", "picture", "follow_up", "gene", "main"),
)


@cache
def template() -> jinja2.Template:
    """Return report.html as a template, which escapes whatever it is given."""
    environment = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True)
    environment.filters |= {"counted": counted, "listed": listed, "whole": "{:,}".format}
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    return environment.from_string((_FOLDER / "report.html").read_text(encoding="utf-8"))


def render(tables: ReportTables, summaries: list[TraitSummary], variants_path: Path) -> str:
    """Return the page's text."""
    run = tables.run
    pictured = {(summary.trait["name"], gene) for summary in summaries for gene in summary.pictured}
    variants = read_variants(variants_path, pictured, tables)
    calls = [call_measures(variants.sample, summary.trait, run.get("quality") == "genotype") for summary in summaries]
    sections = [
        {
            "summary": summary,
            "trait": summary.trait,
            "calls": measures,
            "studies": studies_of(run, summary.trait["name"]),
            "paragraph": methods_paragraph(run, summary),
            "covariates": covariate_columns(summary.trait, run["options"]),
            "statuses": _variant_statuses(summary.trait),
        }
        for summary, measures in zip(summaries, calls, strict=True)
    ]
    return template().render(
        run=run,
        sections=sections,
        is_sampled=not variants.is_whole,
        level=SIGNIFICANCE_LEVEL,
        data=payload(tables, summaries, calls, variants.pictured),
        style=_trusted_text("report.css"),
        script=_trusted_text(*(f"{name}.js" for name in _SCRIPTS)),
    )


def _trusted_text(*names: str) -> Markup:
    """Return the text of some of this package's files, marked so that the template doesn't escape it."""
    return Markup("\n".join((_FOLDER / name).read_text(encoding="utf-8") for name in names))


def _variant_statuses(trait: dict[str, Any]) -> list[str]:
    """Return "used", and then the reasons for which variants were left out, the commonest first."""
    totals: Counter[str] = Counter()
    for counts in trait.get("variants", {}).values():
        totals.update(counts)
    used = Status.USED.label
    return [used, *(status for status, _ in totals.most_common() if status != used)]
