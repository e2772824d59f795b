"""report.html: the prose and fixed tables are rendered here, and the scripts draw the rest."""

from functools import cache
from pathlib import Path

import jinja2
from markupsafe import Markup

from gpuamelia.output.report.calls import measures
from gpuamelia.output.report.findings import findings_of
from gpuamelia.output.report.paragraph import counted, covariates, listed, paragraph
from gpuamelia.output.report.payload import payload
from gpuamelia.output.report.qq import MANY_CARRIERS
from gpuamelia.output.report.study import LEVEL, Study
from gpuamelia.output.report.variants import read_variants

_FOLDER = Path(__file__).parent
_SCRIPTS = ("common.js", "plots.js", "picture.js", "gene.js", "table.js", "main.js")
_LISTED = 10  # top genes in the opening table


def _own(*names: str) -> Markup:
    return Markup("\n".join((_FOLDER / name).read_text(encoding="utf-8") for name in names))


def p_value(p: float) -> str:
    return f"{p:#.2g}" if p >= 0.001 else f"{p:.1e}".replace("e-0", "e-")


@cache
def template() -> jinja2.Template:
    environment = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True)
    environment.filters |= {"counted": counted, "listed": listed, "p": p_value, "n": lambda number: f"{number:,.0f}"}
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    return environment.from_string(str(_own("report.html")))


def render(study: Study, variants: Path) -> str:
    findings = [findings_of(study, name) for name in study.traits]
    top_genes = [(study.name("trait", row), study.name("gene", row)) for found in findings for row in found.top]
    pictured, sample, whole = read_variants(variants, top_genes, study.traits)
    sections = [
        {
            "found": found,
            "trait": found.trait,
            "top": study.results.iloc[found.top[:_LISTED]].to_dict("records"),
            "calls": measures(sample, found.trait, study.run["quality"]),
            "paragraph": paragraph(study, found.trait["name"]),
            "covariates": covariates(found.trait, study.run["options"]),
            "reasons": _reasons(found.trait["variants"]),
        }
        for found in findings
    ]
    return template().render(
        run=study.run,
        sections=sections,
        several_masks=len(study.names["mask"]) > 1,
        has_results=bool(study.series),
        sampled=not whole,
        level=LEVEL,
        many_carriers=MANY_CARRIERS,
        data=payload(study, pictured) | {"top": [int(row) for found in findings for row in found.top]},
        style=_own("report.css"),
        script=_own(*_SCRIPTS),
    )


def _reasons(masks: dict[str, dict[str, int]]) -> list[str]:
    """First "used", then the reasons for leaving a variant out, the commonest first."""
    totals = {
        reason: sum(one.get(reason, 0) for one in masks.values()) for counts in masks.values() for reason in counts
    }
    return [
        "used",
        *sorted(
            (reason for reason in totals if reason != "used" and totals[reason]), key=lambda reason: -totals[reason]
        ),
    ]
