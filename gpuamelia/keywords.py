"""The keywords of the Python interface, for type checkers and editors.

Don't edit this file: `python -m tests.write_keywords` writes it from gpuamelia/options.py.
"""

from collections.abc import Sequence
from os import PathLike
from typing import Literal, TypedDict

from gpuamelia.options import DataFrame

File = str | PathLike[str]


class MachineOptions(TypedDict, total=False):
    device: Literal["auto", "gpu", "cpu", "numpy"]
    threads: int | None


class GeneOptions(MachineOptions, total=False):
    trait_type: Literal["auto", "binary", "quantitative"]
    maf: float | Sequence[float]
    maf_from: Literal["all", "cases", "controls"]
    min_quality: float
    max_missing: float
    pool: int
    model: Literal["additive", "recessive"]
    tests: str | Sequence[str]
    alternative: Literal["two-sided", "greater", "less"]
    beta: float | Sequence[float]
    perms: int
    null: Literal["held", "literal"]
    seed: int
    refine: bool
    rel_error: float


class MergeOptions(MachineOptions, total=False):
    out: File | None
    report: bool
    force: bool
    scheduler: str | None


class ScanOptions(GeneOptions, MergeOptions, total=False):
    vcf: File | Sequence[File]
    bfile: File | Sequence[File]
    pfile: File | Sequence[File]
    build: Literal["auto", "GRCh37", "GRCh38", "CHM13"]
    autosomes: int | None
    pheno: File | DataFrame | None
    trait: str | Sequence[str]
    case: str | None
    control: str | None
    missing: str | Sequence[str]
    id_column: str | None
    covar: str | Sequence[str]
    covar_file: File | DataFrame | None
    categorical: str | Sequence[str]
    strata: str | Sequence[str]
    by: str | None
    sex: str | None
    keep: File | str | Sequence[str] | None
    remove: File | str | Sequence[str] | None
    rank_normal: bool
    extremes: float | None
    relatives: Literal["prune", "keep"]
    pcs: str | int
    max_sample_missing: float | None
    genes: File | DataFrame | None
    genes_format: str
    window: int | None
    flank: int
    gene: str | Sequence[str]
    region: str | Sequence[str]
    exclude_variants: File | None
    gene_sets: File | None
    condition: str | Sequence[str]
    leave_one_out: bool
    anno_file: File | None
    set_list: File | None
    mask_def: File | None
    mask: str | Sequence[str]
    weights: str | None
    frequency: str | None
    quality: Literal["auto", "genotype", "site", "none"]
    min_depth: int
    min_allele_balance: float
    hwe: float | None
    keep_filtered: bool
    carriers: bool
    shard: str | None
