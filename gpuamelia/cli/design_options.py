"""The options that `gpuamelia simulate` and `gpuamelia power` share. `simulate.grid` reads the design's values."""

from collections.abc import Callable
from inspect import Parameter
from typing import Annotated, Any, NamedTuple

import typer

from gpuamelia.cli.scan_options import with_parameters

# The headings in --help.
DESIGN = "Design"
ASIMIT = "Asimit's design"
LADOUCEUR = "Ladouceur's design"
RUN = "Run"


class _Axis(NamedTuple):
    """An option of a design, as --help shows it."""

    panel: str
    help: str
    metavar: str
    one_default: str | None  # in `simulate`, which lacks the option if this is None
    list_default: str  # in `power`


_SCENARIOS = (
    "Asimit: causal-q10, q10 or q1. Ladouceur: rare, or the controls none, all-rare, rare-common, mixed and by-maf."
)
_AXES = {
    "direction": _Axis(DESIGN, "one, or mixed: half the effects reversed.", "WORD", "one", "both"),
    "scenario": _Axis(DESIGN, _SCENARIOS, "WORD", "q1; rare", "all; rare"),
    "cases": _Axis(ASIMIT, "The number of cases.", "N", "1000", "500,1000"),
    "controls_per_case": _Axis(ASIMIT, "Controls for each case.", "X", "1", "1"),
    "odds_ratio": _Axis(ASIMIT, "For each copy of a causal allele.", "X", "3", "1,1.5,2,2.5,3,4"),
    "quality": _Axis(ASIMIT, "genotype (per call), site or none.", "WORD", "genotype", "genotype,site"),
    "people": _Axis(LADOUCEUR, "The number of people.", "N", "1998", "1998"),
    "trait": _Axis(LADOUCEUR, "continuous, or extremes: the outer quarters.", "WORD", None, "both"),
    "causal_share": _Axis(LADOUCEUR, "The causal share of rare variants.", "X", "0.2", "0.1,0.15,0.2,0.3"),
    "effect": _Axis(LADOUCEUR, "The shift of a carrier's trait, in SD.", "X", "1.5", "0.5,0.75,1,1.25,1.5,2,2.5"),
}


def option(panel: str, text: str, metavar: str | None = None, default: str | bool = True, **more: Any) -> Any:
    """Return an option that --help lists under `panel`. If `default` is text, it is shown in place of the value."""
    return typer.Option(help=text, metavar=metavar, show_default=default, rich_help_panel=panel, **more)


Design = Annotated[str, option(DESIGN, "asimit (cases and controls) or ladouceur (a quantitative trait).", "NAME")]
Seed = Annotated[int, option(RUN, "The same seed gives the same output.", "S", min=0, max=2**32 - 1)]
Force = Annotated[bool, typer.Option("--force", metavar="", help="Replace earlier output.", rich_help_panel=RUN)]


def with_design_options(*, as_lists: bool) -> Callable[[Callable[..., None]], Any]:
    """Return a decorator that gives a command the design's options, after its first. Each is text, or None."""
    parameters = []
    for name, axis in _AXES.items():
        if default := axis.list_default if as_lists else axis.one_default:
            details = option(axis.panel, axis.help, "LIST" if as_lists else axis.metavar, default)
            annotation = Annotated[str | None, details]
            parameters.append(Parameter(name, Parameter.KEYWORD_ONLY, default=None, annotation=annotation))
    return with_parameters(parameters, position=1)
