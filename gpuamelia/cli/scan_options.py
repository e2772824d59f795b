"""The scan's options as --help shows them. Their types and defaults come from gpuamelia.options."""

import inspect
from collections.abc import Callable, Collection
from pathlib import Path
from typing import Annotated, Any, get_origin

import typer

from gpuamelia.settings import Settings, flag

DEFAULT_OUT = Path("gpuamelia-results")
_PANELS = {
    "genotypes": "Genotypes",
    "phenotypes": "People and traits",
    "sets": "Variant sets",
    "filters": "Filters",
    "inference": "Tests and p-values",
    "run": "Running",
}
# What each option takes, and what it does.
_HELP = {
    "vcf": ("FILE", "VCF or BCF, indexed or not; - for a pipe. Give several, as in chr*.vcf.gz."),
    "bfile": ("PREFIX", "PLINK 1 .bed, .bim and .fam. Repeatable."),
    "pfile": ("PREFIX", "PLINK 2 .pgen, .pvar and .psam. Repeatable."),
    "build": ("BUILD", "GRCh37 or GRCh38, for the pseudo-autosomal regions; auto reads the header."),
    "pheno": ("FILE", "A table with a row for each person."),
    "trait": ("COLS", "The columns to test, if there is more than one candidate."),
    "trait_type": ("TYPE", "binary, quantitative or auto."),
    "case": ("VALUE", "What marks a case, unless the column is 0/1, 1/2 or case/control."),
    "control": ("VALUE", "What marks a control."),
    "missing": ("VALUES", "What marks a missing value, besides NA and an empty cell."),
    "id_column": ("COL", "The column of sample IDs, if it isn't obvious."),
    "covar": ("COLS", "Covariates, such as age,PC1-PC10. Every test allows for them."),
    "covar_file": ("FILE", "A table of covariates. Without --covar, all its columns are used."),
    "categorical": ("COLS", "Covariates whose numbers are labels."),
    "strata": ("COL", "Permute within the groups of this column."),
    "sex": ("COL", "For X and Y. By default a column named sex or gender, or else the calls' ploidy."),
    "keep": ("FILE", "Analyse only these people."),
    "remove": ("FILE", "Leave these people out."),
    "rank_normal": ("", "Replace a quantitative trait by normal scores of its ranks."),
    "extremes": ("SHARE", "Make cases and controls of this share at each end of a quantitative trait."),
    "genes": ("FILE", "BED, GTF, GFF3, refFlat or a group file. By default, the genes in the VCF's CSQ or ANN."),
    "genes_format": ("NAME", "The format of --genes, if it isn't obvious."),
    "window": ("BP", "Test windows of this length instead of genes."),
    "flank": ("BP", "Widen each exon or range, as for splice sites."),
    "gene": ("NAMES", "Test only these genes; @FILE reads a list."),
    "region": ("CHR:FROM-TO", "Use only the variants here. Repeatable."),
    "anno_file": ("FILE", "regenie's annotation file."),
    "set_list": ("FILE", "regenie's set list."),
    "mask_def": ("FILE", "regenie's mask definitions."),
    "mask": ("MASK", "lof, missense, lof+missense, synonymous, all, or NAME=TERM,TERM. Repeatable."),
    "weights": ("FIELD", "Variant weights from an INFO or CSQ field, or `group` for the group file's."),
    "frequency": ("FIELD", "Apply --maf to outside frequencies from this field, such as gnomAD_AF."),
    "maf": ("FREQS", "Keep variants with a minor-allele frequency below this. A list runs each."),
    "maf_from": ("GROUP", "Whose frequency: all, cases or controls. A group's is redone in every permutation."),
    "quality": ("SOURCE", "genotype (GQ, PL or GL), site (QUAL), none, or auto for the first that is there."),
    "min_quality": ("PHRED", "A call, or with site quality a site, below this is missing."),
    "max_missing": ("SHARE", "Drop a variant that is missing in more than this share of either group."),
    "keep_filtered": ("", "Keep records whose FILTER is not PASS."),
    "tests": (
        "NAMES",
        "By default amelia,kbat,ariel,collapsing. Also ariel-perm, collapsing-perm, t1, t5, we, vt, skat, skato, "
        "calpha, cmc, kbac, wod1, wod5, single and omnibus; all runs each that suits.",
    ),
    "alternative": ("SIDE", "two-sided, greater (rare alleles raise the trait) or less."),
    "perms": ("N", "Permutations that every gene gets."),
    "null": ("NULL", "held, or literal to reproduce the paper, which gives false discoveries under batch effects."),
    "seed": ("N", "One seed gives one set of results, on any device."),
    "refine": ("", "Follow small p-values into the far tail."),
    "rel_error": ("SHARE", "The relative standard error of a refined p."),
    "out": ("DIR", "Where the tables and the report go. A run that was stopped carries on from here."),
    "device": ("DEVICE", "auto, gpu, cpu or numpy. gpu fails rather than fall back."),
    "threads": ("N", "Cores to use; by default all that are allowed."),
    "report": ("", "Write report.html and the plots."),
    "force": ("", "Replace another run's results or unfinished work."),
    "shard": ("I/N", "Do one share of the work, for a job array. `gpuamelia merge` joins the shares."),
    "scheduler": ("ADDRESS", "Run on this Dask cluster."),
}


def with_options(names: Collection[str] | None = None, **defaults: Any) -> Callable[[Callable[..., None]], Any]:
    """Give a command these options (by default all), which it takes as **options. Settings checks their values."""

    def decorate(command: Callable[..., None]) -> Any:
        own = [p for p in inspect.signature(command).parameters.values() if p.kind is not p.VAR_KEYWORD]
        added = [
            _parameter(group, name, kind, defaults.get(name, default))
            for group, name, kind, default in Settings.options()
            if names is None or name in names
        ]
        command.__signature__ = inspect.Signature(own + added)  # type: ignore[attr-defined]
        command.__annotations__ = {parameter.name: parameter.annotation for parameter in own + added}
        return command

    return decorate


def _parameter(group: str, name: str, kind: Any, default: Any) -> inspect.Parameter:
    takes, text = _HELP[name]
    spelling = flag(name)
    typed: Any
    if kind is bool:
        typed = bool
        spelling += f"/--no-{name}" if default else ""
    elif get_origin(kind) is tuple:
        typed, default = list[str] | None, [str(item) for item in default] or None
    else:
        typed, default = str | None, None if default is None else f"{default:g}" if kind is float else str(default)
    option = typer.Option(
        spelling,
        metavar=takes,
        help=text,
        rich_help_panel=_PANELS[group],
        show_default=kind is not bool and default is not None,
    )
    return inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=Annotated[typed, option])
