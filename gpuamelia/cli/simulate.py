"""`gpuamelia simulate`: its options, and the command that it suggests next."""

import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from gpuamelia.cli.design_options import DESIGN, RUN, Design, Force, Seed, option, with_design_options
from gpuamelia.errors import OptionError
from gpuamelia.settings import flag

if TYPE_CHECKING:
    from gpuamelia.simulate.grid import Cell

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


@with_design_options(as_lists=False)
def simulate(
    design: Design = "asimit",
    causal_genes: Annotated[int, option(DESIGN, "Genes with causal variants.", "N", min=0, max=100)] = 3,
    null_genes: Annotated[int, option(DESIGN, "Genes without any.", "N", min=0, max=100_000)] = 97,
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
    out: Annotated[Path, option(RUN, "The study's folder.", "DIR")] = Path("gpuamelia-study"),
    seed: Seed = 1,
    force: Force = False,
    **design_options: str | None,
) -> None:
    """Write a simulated study, ready to scan, with a table of its causal variants."""
    from gpuamelia.cli.progress import showing_progress
    from gpuamelia.simulate import grid
    from gpuamelia.simulate.files import TRUTH
    from gpuamelia.simulate.study import simulate_study

    design = design.lower()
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
