"""`gpuamelia power`: its options, and the overview that it prints."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, get_args

import typer

from gpuamelia.cli.design_options import DESIGN, RUN, Design, Force, Seed, option, with_design_options
from gpuamelia.errors import OptionError

if TYPE_CHECKING:
    from pandas import DataFrame

# The headings in --help.
GENES = "Your own genes"
TESTS = "Tests"

TABLE = "power.tsv"
PNG = "power.png"
PDF = "power.pdf"
_MOST_OVERVIEW_LINES = 30


@with_design_options(as_lists=True)
def power(
    design: Design = "asimit",
    replicates: Annotated[int, option(DESIGN, "Studies for each cell of the grid.", "N", min=1, max=1_000_000)] = 250,
    vcf: Annotated[list[Path] | None, option(GENES, "VCF or BCF. Repeatable.", "FILE", "simulated genes")] = None,
    bfile: Annotated[list[Path] | None, option(GENES, "PLINK 1 files. Repeatable.", "PREFIX")] = None,
    pfile: Annotated[list[Path] | None, option(GENES, "PLINK 2 files. Repeatable.", "PREFIX")] = None,
    genes: Annotated[Path | None, option(GENES, "A gene or group file.", "FILE", "the VCF's CSQ or ANN")] = None,
    genes_format: Annotated[str, option(GENES, "The format of --genes.", "NAME")] = "auto",
    window: Annotated[int | None, option(GENES, "Windows of this length, instead of genes.", "BP", min=1)] = None,
    gene: Annotated[list[str] | None, option(GENES, "Only these genes.", "LIST")] = None,
    region: Annotated[list[str] | None, option(GENES, "Only this region. Repeatable.", "CHR:FROM-TO")] = None,
    mask: Annotated[str | None, option(GENES, "Only variants in this mask.", "MASK")] = None,
    tests: Annotated[list[str] | None, option(TESTS, "Test names, or all.", "LIST", "the paper's")] = None,
    alternative: Annotated[str, option(TESTS, "two-sided, greater or less.", "WORD")] = "two-sided",
    maf: Annotated[float, option(TESTS, "Test variants with MAF below this.", "X")] = 0.05,
    level: Annotated[float, option(TESTS, "The significance level.", "X")] = 0.05,
    perms: Annotated[int | None, option(TESTS, "Permutations for each study.", "N", "50 / level", min=1)] = None,
    out: Annotated[Path, option(RUN, "The folder for the table and plot.", "DIR")] = Path("gpuamelia-power"),
    seed: Seed = 1,
    device: Annotated[str, option(RUN, "auto, gpu, cpu or numpy.", "WORD")] = "auto",
    threads: Annotated[int | None, option(RUN, "Cores to use.", "N", "all that are allowed", min=1)] = None,
    force: Force = False,
    **design_options: str | None,
) -> None:
    """Estimate each test's power, on simulated genes or your own. A LIST has commas; every combination is run."""
    from gpuamelia.cli.progress import showing_progress
    from gpuamelia.options import Alternative, Device, GenotypeOptions, SetOptions
    from gpuamelia.simulate.files import whole_or_nothing
    from gpuamelia.simulate.grid import read_axes
    from gpuamelia.simulate.power import PowerOptions, estimate_power

    options = PowerOptions(
        design=design.lower(),
        axes=read_axes(design.lower(), design_options),
        genotypes=GenotypeOptions(vcf=tuple(vcf or ()), bfile=tuple(bfile or ()), pfile=tuple(pfile or ())),
        sets=SetOptions(
            genes=genes,
            genes_format=genes_format,
            window=window,
            gene=_split_commas(gene),
            region=tuple(region or ()),
            mask=(mask,) if mask else (),
        ),
        tests=_split_commas(tests),
        alternative=_one_of("--alternative", alternative, Alternative),
        maf=maf,
        replicates=replicates,
        perms=perms,
        level=level,
        seed=seed,
        device=_one_of("--device", device, Device),
        threads=threads,
    )
    with whole_or_nothing(out, [TABLE, PNG, PDF], force=force) as scratch, showing_progress() as progress:
        result = estimate_power(options, progress)
        # Matplotlib is slow to import, so a refused option shouldn't wait for it.
        from gpuamelia.simulate.plot import save_plot

        result.table.to_csv(scratch / TABLE, sep="\t", index=False, float_format="%.8g")
        save_plot(result.table, [scratch / PNG, scratch / PDF])
    typer.echo(_overview(result.table))
    if result.genes:
        typer.echo(f"Genes ({len(result.genes)}): {', '.join(sorted(result.genes))}")
    typer.echo(f"Device: {result.device}.\nWrote {out / TABLE}, {PNG} and {PDF}.")


def _split_commas(lists: list[str] | None) -> tuple[str, ...]:
    return tuple(item.strip() for text in lists or () for item in text.split(",") if item.strip())


def _one_of(flag: str, word: str, choices: Any) -> Any:
    """Return the word in lower case, if it is one of the Literal type's `choices`."""
    if word.lower() not in get_args(choices):
        raise OptionError(f"{flag}: there is no {word!r}. Choose from {', '.join(get_args(choices))}.")
    return word.lower()


def _overview(table: "DataFrame") -> str:
    """Return a table with a line for each cell of a small grid, or for each direction and effect of a large one."""
    from gpuamelia.simulate.power import grid_columns

    design_columns, effect_column = grid_columns(table)
    shown = [column for column in design_columns if table[column].nunique() > 1]
    title = f"Power (%) at level {table['level'].iloc[0]:g}"
    if table.groupby([*shown, effect_column]).ngroups > _MOST_OVERVIEW_LINES:
        shown = ["direction"]
        title += ", averaged over the rest of the grid"
    means = table.pivot_table("power", [*shown, effect_column], "test", sort=False).rename_axis(columns=None)
    percentages = (100 * means).map("{:.0f}".format, na_action="ignore")
    lines = percentages.reset_index().to_string(index=False, na_rep="-")
    return f"{title}\n\n{lines}\n"
