"""What a user can ask for. Field names are the command's options, with underscores."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

Quality = Literal["auto", "genotype", "site", "none"]
MafFrom = Literal["all", "cases", "controls"]
NullKind = Literal["held", "literal"]
Alternative = Literal["two-sided", "greater", "less"]
Device = Literal["auto", "gpu", "cpu", "numpy"]
Build = Literal["auto", "GRCh37", "GRCh38"]
TraitType = Literal["auto", "binary", "quantitative"]


@dataclass(frozen=True, kw_only=True)
class GenotypeOptions:
    vcf: tuple[Path, ...] = ()
    bfile: tuple[Path, ...] = ()
    pfile: tuple[Path, ...] = ()
    build: Build = "auto"


@dataclass(frozen=True, kw_only=True)
class PhenotypeOptions:
    pheno: Path | None = None
    trait: tuple[str, ...] = ()
    trait_type: TraitType = "auto"
    case: str | None = None
    control: str | None = None
    missing: tuple[str, ...] = ()
    id_column: str | None = None
    covar: tuple[str, ...] = ()
    covar_file: Path | None = None
    categorical: tuple[str, ...] = ()
    strata: str | None = None
    sex: str | None = None
    keep: Path | None = None
    remove: Path | None = None
    rank_normal: bool = False
    extremes: float | None = None


@dataclass(frozen=True, kw_only=True)
class SetOptions:
    genes: Path | None = None
    genes_format: str = "auto"
    window: int | None = None
    flank: int = 0
    gene: tuple[str, ...] = ()
    region: tuple[str, ...] = ()
    anno_file: Path | None = None
    set_list: Path | None = None
    mask_def: Path | None = None
    mask: tuple[str, ...] = ()
    weights: str | None = None
    frequency: str | None = None


@dataclass(frozen=True, kw_only=True)
class FilterOptions:
    maf: tuple[float, ...] = (0.05,)
    maf_from: MafFrom = "all"
    quality: Quality = "auto"
    min_quality: float = 1.0
    max_missing: float = 0.15
    keep_filtered: bool = False


@dataclass(frozen=True, kw_only=True)
class InferenceOptions:
    tests: tuple[str, ...] = ()
    alternative: Alternative = "two-sided"
    perms: int = 10_000
    null: NullKind = "held"
    seed: int = 1
    refine: bool = True
    rel_error: float = 0.2


@dataclass(frozen=True, kw_only=True)
class RunOptions:
    """Where and how a scan runs. None of these changes a result."""

    out: Path | None = None
    device: Device = "auto"
    threads: int | None = None
    report: bool = True
    force: bool = False
    shard: str | None = None
    scheduler: str | None = None
