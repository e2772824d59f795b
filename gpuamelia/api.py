"""The Python interface. The command line is a thin layer over it."""

from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, TypedDict, Unpack

from gpuamelia.errors import OptionError
from gpuamelia.options import Alternative, Build, Device, MafFrom, NullKind, Quality, TraitType
from gpuamelia.run.driver import Progress, run_scan
from gpuamelia.run.shards import find_shards
from gpuamelia.settings import Settings

if TYPE_CHECKING:
    import pandas as pd

File = str | PathLike[str]
Names = str | Sequence[str]


class MachineOptions(TypedDict, total=False):
    device: Device
    threads: int | None


class GeneOptions(MachineOptions, total=False):
    """The options that don't concern files."""

    tests: Names
    alternative: Alternative
    perms: int
    null: NullKind
    seed: int
    refine: bool
    rel_error: float
    maf: float | Sequence[float]
    maf_from: MafFrom
    min_quality: float
    max_missing: float
    trait_type: TraitType


class MergeOptions(MachineOptions, total=False):
    out: File | None
    report: bool
    force: bool
    scheduler: str | None


class ScanOptions(GeneOptions, MergeOptions, total=False):
    vcf: File | Sequence[File]
    bfile: File | Sequence[File]
    pfile: File | Sequence[File]
    build: Build
    pheno: File
    trait: Names
    case: str
    control: str
    missing: Names
    id_column: str
    covar: Names
    covar_file: File
    categorical: Names
    strata: str
    sex: str
    keep: File
    remove: File
    rank_normal: bool
    extremes: float
    genes: File
    genes_format: str
    window: int
    flank: int
    gene: Names
    region: Names
    anno_file: File
    set_list: File
    mask_def: File
    mask: Names
    weights: str
    frequency: str
    quality: Quality
    keep_filtered: bool
    shard: str


def scan(*, progress: Progress | None = None, **options: Unpack[ScanOptions]) -> "pd.DataFrame":
    """Test every variant set of a study, and return the table of results.tsv.

    The keywords are the command's options, with underscores: `scan(vcf="cohort.vcf.gz", pheno="pheno.tsv",
    genes="genes.bed", perms=100_000)`. Files are written only if `out` is given. `attrs["run"]` of the result holds
    what run.json does. `progress(stage, done, total)` is called as the work goes on, from any thread.

    Raises a GpuameliaError, with a short message, for bad input or options.
    """
    return run_scan(Settings.of(options), progress)


def merge(
    folders: File | Sequence[File], *, progress: Progress | None = None, **options: Unpack[MergeOptions]
) -> "pd.DataFrame":
    """Finish a scan whose shards are in these folders, and return its results as `scan` does."""
    if unknown := sorted(options.keys() - MergeOptions.__annotations__):
        raise OptionError(f"merge has no option {unknown[0]!r}: the shards' own options apply.")
    shards, manifest = find_shards(
        [Path(folder) for folder in ([folders] if isinstance(folders, str | PathLike) else folders)]
    )
    kept = {name: value for name, value in manifest["options"].items() if name not in MergeOptions.__annotations__}
    return run_scan(Settings.of(kept | options | {"shard": None}), progress, (shards, manifest["fingerprint"]))
