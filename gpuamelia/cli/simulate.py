"""`gpuamelia simulate`, and the design options that `gpuamelia power` shares with it."""

import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from gpuamelia.errors import OptionError
from gpuamelia.settings import flag

if TYPE_CHECKING:
    from gpuamelia.simulate.grid import Cell

# The headings in --help.
DESIGN = "Design"
ASIMIT = "Asimit's design"
LADOUCEUR = "Ladouceur's design"
RUN = "Run"
ASIMIT_SCENARIOS = "causal-q10, q10 or q1"
LADOUCEUR_SCENARIOS = "rare, or the controls none, all-rare, rare-common, mixed and by-maf"
# A study has one value on each axis, so where the paper has several, these are taken.
_DEFAULTS: dict[str, dict[str, tuple]] = {
    "asimit": {
        "cases": (1000,),
        "quality": ("genotype",),
        "scenario": ("q1",),
        "direction": ("one",),
        "odds_ratio": (3.0,),
    },
    "ladouceur": {"trait": ("continuous",), "direction": ("one",), "causal_share": (0.2,), "effect": (1.5,)},
}


def option(panel: str, text: str, metavar: str | None = None, default: str | bool = True, **more: Any) -> Any:
    """Return an option that --help lists under `panel`. If `default` is text, it is shown in place of the value."""
    return typer.Option(help=text, metavar=metavar, show_default=default, rich_help_panel=panel, **more)


Design = Annotated[str, option(DESIGN, "asimit (cases and controls) or ladouceur (a quantitative trait).", "NAME")]
Seed = Annotated[int, option(RUN, "The same seed gives the same output.", "S", min=0, max=2**32 - 1)]
Force = Annotated[bool, typer.Option("--force", metavar="", help="Replace earlier output.", rich_help_panel=RUN)]


def simulate(
    design: Design = "asimit",
    causal_genes: Annotated[int, option(DESIGN, "Genes with causal variants.", "N", min=0, max=100)] = 3,
    null_genes: Annotated[int, option(DESIGN, "Genes without any.", "N", min=0, max=100_000)] = 97,
    direction: Annotated[str | None, option(DESIGN, "one, or mixed: half the effects reversed.", "WORD", "one")] = None,
    scenario: Annotated[
        str | None,
        option(DESIGN, f"Asimit: {ASIMIT_SCENARIOS}. Ladouceur: {LADOUCEUR_SCENARIOS}.", "WORD", "q1; rare"),
    ] = None,
    annotate: Annotated[
        bool,
        typer.Option(
            "--annotate",
            metavar="",
            help="Write consequences and CADD_PHRED in a CSQ field. The causal variants are damaging.",
            rich_help_panel=DESIGN,
        ),
    ] = False,
    cohorts: Annotated[int, option(DESIGN, "Split the people by a column, `cohort`.", "N", min=1, max=26)] = 1,
    cases: Annotated[str | None, option(ASIMIT, "The number of cases.", "N", "1000")] = None,
    controls_per_case: Annotated[str | None, option(ASIMIT, "Controls for each case.", "X", "1")] = None,
    odds_ratio: Annotated[str | None, option(ASIMIT, "For each copy of a causal allele.", "X", "3")] = None,
    quality: Annotated[str | None, option(ASIMIT, "genotype (per call), site or none.", "WORD", "genotype")] = None,
    people: Annotated[str | None, option(LADOUCEUR, "The number of people.", "N", "1998")] = None,
    causal_share: Annotated[str | None, option(LADOUCEUR, "The causal share of rare variants.", "X", "0.2")] = None,
    effect: Annotated[str | None, option(LADOUCEUR, "The shift of a carrier's trait, in SD.", "X", "1.5")] = None,
    out: Annotated[Path, option(RUN, "The study's folder.", "DIR")] = Path("gpuamelia-study"),
    seed: Seed = 1,
    force: Force = False,
) -> None:
    """Write a simulated study, ready to scan, with a table of its causal variants."""
    from gpuamelia.cli.progress import showing_progress
    from gpuamelia.simulate import grid
    from gpuamelia.simulate.files import TRUTH
    from gpuamelia.simulate.study import simulate_study

    design = design.lower()
    design_options = {
        "direction": direction,
        "scenario": scenario,
        "quality": quality,
        "odds_ratio": odds_ratio,
        "cases": cases,
        "controls_per_case": controls_per_case,
        "people": people,
        "causal_share": causal_share,
        "effect": effect,
    }
    axes = grid.read_axes(design, design_options)
    for axis, values in axes.items():
        if len(values) > 1:
            raise OptionError(f"{flag(axis)}: a study has one value. Lists are for `gpuamelia power`.")
    genes = causal_genes + null_genes
    if genes == 0:
        raise OptionError("--causal-genes and --null-genes are both 0. Ask for at least one gene.")
    (cell,) = grid.cells(design, axes, _DEFAULTS[design])
    if cohorts > cell.people:
        raise OptionError(f"--cohorts {cohorts}: the study has only {cell.people} people. Ask for fewer.")
    with showing_progress() as progress:
        simulate_study(
            out,
            cell,
            causal_genes=causal_genes,
            null_genes=null_genes,
            annotate=annotate,
            cohorts=cohorts,
            seed=seed,
            force=force,
            progress=progress,
        )
    typer.echo(f"Wrote {genes:,} genes for {cell.people:,} people. The causal variants are in {out / TRUTH}.")
    typer.echo(f"To scan the study:\n\n  {_scan_command(out, cell)}\n")


def _scan_command(out: Path, cell: "Cell") -> str:
    """Return the command that scans the study with its design's filters."""
    from gpuamelia.simulate.files import GENES, PHENO, VCF

    words = ["gpuamelia", "--vcf", out / VCF, "--pheno", out / PHENO, "--genes", out / GENES]
    words += ["--trait", "status" if cell.binary else "trait"]
    if cell.filters.quality != "none":
        words += ["--min-quality", f"{cell.filters.min_quality:g}", "--max-missing", f"{cell.filters.max_missing:g}"]
    return shlex.join(map(str, words))
