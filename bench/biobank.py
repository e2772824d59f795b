"""The sections on half a million people."""

import os
import shutil

from bench import workloads
from bench.make_biobank import COVARIATES, Biobank
from bench.markdown import gigabytes, table, times
from bench.timing import call, scan_once, seconds, warm_up
from bench.workloads import WORK

_TRAITS = {"binary": "status", "quantitative": "height"}
_OPTIONS = {"covar": ",".join(COVARIATES), "maf": 0.01}
# regenie takes seconds a gene, so it is timed on few. Gene 7, the planted one, is in neither run.
_REGENIE_GENES = 1, 7


def beside_regenie() -> list[str]:
    regenie = os.environ.get("REGENIE") or shutil.which("regenie")
    few = workloads.BIOBANK_8
    many = workloads.BIOBANK
    rows = []
    for kind, trait in _TRAITS.items():
        options = _OPTIONS | {"trait": trait, "tests": "collapsing,skato", "perms": 10_000, "device": "cpu"}
        warm_up(workloads.BIOBANK_WARM_UP, **options)
        small = scan_once(few, **options)
        large = scan_once(many, **options)
        ours = _per_extra_gene(large.cpu_seconds - small.cpu_seconds, few.design.genes, many.design.genes)
        row = [kind, f"{small.cpu_seconds:.0f}", f"{large.cpu_seconds:.0f}", f"{ours:.2f}", "not installed", ""]
        if regenie:
            shorter, longer = (_regenie_seconds(regenie, trait, genes) for genes in _REGENIE_GENES)
            theirs = _per_extra_gene(longer - shorter, *_REGENIE_GENES)
            row[-2:] = f"{theirs:.1f}", times(theirs / ours)
        rows.append(row)
    return [
        "CPU seconds for a burden test and SKAT-O, with ten covariates and MAF below 0.01. gpuamelia runs "
        "`--tests collapsing,skato --perms 10000`. regenie runs step 2 with `--vc-tests skato`, and with approximate "
        "Firth for the binary trait. The cost of an extra gene is the difference between two runs, of 8 and 2,000 "
        "genes for gpuamelia and of 1 and 7 for regenie, scaled to a gene of average size. gpuamelia's fixed cost "
        "is mostly that of drawing the permutations, which all genes share.",
        table(["trait", "gpuamelia, 8 genes", "2,000 genes", "an extra gene", "regenie, an extra gene", "ratio"], rows),
    ]


def _per_extra_gene(extra_seconds: float, fewer: int, more: int) -> float:
    """Return the seconds for a gene of average size, from what the genes between two runs took."""
    sizes = Biobank(2000).gene_sizes
    return extra_seconds / sizes[fewer:more].sum() * sizes.mean()


def _regenie_seconds(regenie: str, trait: str, genes: int) -> float:
    folder = workloads.BIOBANK_8.folder
    sets = WORK / "regenie.sets"
    sets.write_text("".join((folder / "regenie.sets").read_text().splitlines(keepends=True)[:genes]))
    command = [
        *(regenie, "--step", 2, "--ignore-pred", "--pgen", folder / "cohort", "--threads", 1, "--bsize", 200),
        *("--phenoFile", folder / "pheno.tsv", "--phenoCol", trait),
        *("--covarFile", folder / "pheno.tsv", "--covarColList", ",".join(COVARIATES)),
        *("--anno-file", folder / "regenie.anno", "--set-list", sets, "--mask-def", folder / "regenie.masks"),
        *("--aaf-bins", 0.01, "--vc-tests", "skato", "--vc-maxAAF", 0.01, "--out", WORK / "regenie"),
        *(("--bt", "--firth", "--approx") if trait == "status" else ("--qt",)),
    ]
    return seconds(lambda: call(*command))


def whole_scan() -> list[str]:
    warm_up(workloads.BIOBANK_WARM_UP, **_OPTIONS)
    used = scan_once(workloads.BIOBANK, **_OPTIONS)
    variants = used.run["counts"]["alleles_read"]
    return [
        f"2,000 genes ({variants:,} variants) from a `.pgen`, with the default tests, a binary trait, ten covariates "
        "and `--maf 0.01`, from start to exit.",
        table(
            ["seconds", "memory", "seconds of all workers, by step"],
            [[f"{used.wall_seconds:.0f}", gigabytes(used.peak_bytes), used.steps]],
        ),
    ]
