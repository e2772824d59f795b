"""Every option of a scan, declared once. A field's name is the command's option, with underscores.

The command line, the checks on values, the fingerprint of stored work and the documentation of `scan` are all made from
these entries. After adding one, `python -m tests.write_keywords` updates the keywords that type checkers see.
"""

import math
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Literal

from gpuamelia.contigs import MOST_AUTOSOMES

if TYPE_CHECKING:
    from pandas import DataFrame
else:

    class DataFrame:
        """Stands for pandas' class in the types below, so that --help need not import pandas."""


Quality = Literal["auto", "genotype", "site", "none"]
MafFrom = Literal["all", "cases", "controls"]
NullKind = Literal["held", "literal"]
Alternative = Literal["two-sided", "greater", "less"]
Device = Literal["auto", "gpu", "cpu", "numpy"]
Build = Literal["auto", "GRCh37", "GRCh38", "CHM13"]
Model = Literal["additive", "recessive"]
TraitType = Literal["auto", "binary", "quantitative"]
Relatives = Literal["prune", "keep"]

MOST_COMPONENTS = 100


@dataclass(frozen=True)
class AllowedRange:
    """The finite numbers from `low` to `high`."""

    low: float
    high: float = math.inf
    excludes_low: bool = False

    def __contains__(self, value: float) -> bool:
        is_high_enough = value > self.low if self.excludes_low else value >= self.low
        return is_high_enough and value <= self.high and value != math.inf

    def __str__(self) -> str:
        if self.high == math.inf:
            return f"above {self.low:,}" if self.excludes_low else f"of at least {self.low:,}"
        if self.excludes_low:
            return f"above {self.low:,} and up to {self.high:,}"
        return f"from {self.low:,} to {self.high:,}"


@dataclass(frozen=True)
class Declaration:
    """What there is to know about an option, besides its field's name, type and default."""

    metavar: str  # what --help shows for its value
    help: str  # {tests} stands for the names of all the tests
    allowed: AllowedRange | None = None
    commas: bool = False  # the values of this list may be joined by commas
    in_fingerprint: bool = True  # stored work is of use only to a run with the same value
    for_arrays: bool = False  # `scan_gene` takes it too
    for_merge: bool = False  # `merge` takes it, instead of using the shards' value


def option(default: Any, metavar: str, help: str, **details: Any) -> Any:
    """Return the dataclass field for an option. `details` are the other fields of Declaration."""
    return field(default=default, metadata={"declaration": Declaration(metavar, help, **details)})


# The fingerprint has digests of the genotypes and the phenotypes as they were read, which cover these options.
_input_option = partial(option, in_fingerprint=False)
_array_option = partial(option, for_arrays=True)
_run_option = partial(option, in_fingerprint=False, for_merge=True)


@dataclass(frozen=True, kw_only=True)
class GenotypeOptions:
    HEADING: ClassVar[str] = "Genotypes"

    vcf: tuple[Path, ...] = _input_option(
        (), "FILE", "VCF or BCF, indexed or not; - for a pipe. Give several, as in chr*.vcf.gz."
    )
    bfile: tuple[Path, ...] = _input_option((), "PREFIX", "PLINK 1 .bed, .bim and .fam. Repeatable.")
    pfile: tuple[Path, ...] = _input_option((), "PREFIX", "PLINK 2 .pgen, .pvar and .psam. Repeatable.")
    build: Build = option(
        "auto", "BUILD", "GRCh37, GRCh38 or CHM13, for the pseudo-autosomal regions; auto reads the header."
    )
    autosomes: int | None = option(
        None,
        "N",
        "The species' pairs of autosomes. By default 22, or what the header and the contigs' names show.",
        allowed=AllowedRange(1, MOST_AUTOSOMES),
    )


@dataclass(frozen=True, kw_only=True)
class PhenotypeOptions:
    HEADING: ClassVar[str] = "People and traits"

    pheno: Path | DataFrame | None = _input_option(None, "FILE", "A table with a row for each person.")
    trait: tuple[str, ...] = _input_option(
        (), "COLS", "The columns to test, if there is more than one candidate.", commas=True
    )
    trait_type: TraitType = _input_option("auto", "TYPE", "binary, quantitative or auto.", for_arrays=True)
    case: str | None = _input_option(None, "VALUE", "What marks a case, unless the column is 0/1, 1/2 or case/control.")
    control: str | None = _input_option(None, "VALUE", "What marks a control.")
    missing: tuple[str, ...] = _input_option(
        (), "VALUES", "Further codes for a missing value, besides NA and an empty cell.", commas=True
    )
    id_column: str | None = _input_option(None, "COL", "The column of sample IDs, if it isn't obvious.")
    covar: tuple[str, ...] = _input_option(
        (), "COLS", "Covariates, such as age,PC1-PC10. Every test allows for them.", commas=True
    )
    covar_file: Path | DataFrame | None = _input_option(
        None, "FILE", "A table of covariates. Without --covar, all its columns are used."
    )
    categorical: tuple[str, ...] = _input_option((), "COLS", "Covariates whose numbers are labels.", commas=True)
    strata: tuple[str, ...] = _input_option(
        (), "COLS", "Permute within the groups that these columns make.", commas=True
    )
    by: str | None = option(None, "COL", "Also test within each group of this column, and compare the groups' effects.")
    sex: str | None = _input_option(
        None, "COL", "For X and Y. By default a column named sex or gender, or else the calls' ploidy."
    )
    keep: Path | tuple[str, ...] | None = _input_option(None, "FILE", "Analyse only these people.")
    remove: Path | tuple[str, ...] | None = _input_option(None, "FILE", "Leave these people out.")
    rank_normal: bool = _input_option(False, "", "Replace a quantitative trait by normal scores of its ranks.")
    extremes: float | None = _input_option(
        None, "SHARE", "Make cases and controls of this share at each end of a quantitative trait."
    )


@dataclass(frozen=True, kw_only=True)
class StructureOptions:
    HEADING: ClassVar[str] = "Relatives, ancestry and poor samples"

    relatives: Relatives = option(
        "prune", "WHAT", "prune leaves out people until no two are of second degree or closer; keep leaves them in."
    )
    pcs: str | int = option(
        "auto", "N", "How many ancestry components to adjust for. auto takes those that stand out from noise."
    )
    max_sample_missing: float | None = option(
        None,
        "SHARE",
        "Leave out a person who is missing in more than this share of the variants.",
        allowed=AllowedRange(0, 1),
    )

    @property
    def component_count(self) -> int | None:
        """The number that --pcs gives, or None for auto."""
        return None if self.pcs == "auto" else int(self.pcs)

    @property
    def needs_common_variants(self) -> bool:
        return self.relatives == "prune" or self.component_count != 0


@dataclass(frozen=True, kw_only=True)
class SetOptions:
    HEADING: ClassVar[str] = "Variant sets"

    genes: Path | DataFrame | None = option(
        None, "FILE", "BED, GTF, GFF3, refFlat or a group file. By default, the genes that the VCF's annotations name."
    )
    genes_format: str = option(
        "auto",
        "NAME",
        "The format of --genes, if it isn't recognised. Give ranges for a PLINK gene list, which looks like BED.",
    )
    window: int | None = option(None, "BP", "Test windows of this length instead of genes.")
    flank: int = option(0, "BP", "Widen each exon or range by this many bases at each end.")
    gene: tuple[str, ...] = option((), "NAMES", "Test only these genes; @FILE reads a list.", commas=True)
    region: tuple[str, ...] = option((), "CHR:FROM-TO", "Use only the variants here. Repeatable.")
    exclude_variants: Path | None = option(
        None, "FILE", "Leave out these variants, named one a line as in group files."
    )
    gene_sets: Path | None = option(
        None, "FILE", "A GMT file. Each set joins its genes' variants, and is tested in their place."
    )
    condition: tuple[str, ...] = option(
        (),
        "VARIANTS",
        "Make these variants' doses covariates, and leave them out of the sets; @FILE reads a list.",
        commas=True,
    )
    leave_one_out: bool = option(
        False, "", "With --gene, also test each gene without each of its variants, in leave_one_out.tsv."
    )
    anno_file: Path | None = option(None, "FILE", "regenie's annotation file.")
    set_list: Path | None = option(None, "FILE", "regenie's set list.")
    mask_def: Path | None = option(None, "FILE", "regenie's mask definitions.")
    mask: tuple[str, ...] = option(
        (),
        "MASK",
        "all, lof, missense, synonymous, lof+missense, or NAME=EXPRESSION, "
        "such as 'damaging=lof | (missense & CADD_PHRED > 20)'. Repeatable. By default, all.",
    )
    weights: str | None = option(
        None, "FIELD", "Variant weights from an INFO or CSQ field, or `group` for the group file's."
    )
    frequency: str | None = option(
        None, "FIELD", "Apply --maf to outside frequencies from this field, such as gnomAD_AF."
    )


@dataclass(frozen=True, kw_only=True)
class FilterOptions:
    HEADING: ClassVar[str] = "Filtering and counting variants"

    maf: tuple[float, ...] = _array_option(
        (0.05,),
        "FREQS",
        "Keep variants with a minor-allele frequency below this. Each of a list is tested.",
        allowed=AllowedRange(0, 0.5, excludes_low=True),
        commas=True,
    )
    maf_from: MafFrom = _array_option("all", "GROUP", "Whose frequency --maf applies to: all, cases or controls.")
    quality: Quality = option(
        "auto", "SOURCE", "genotype (GQ, PL or GL), site (QUAL), none, or auto for the first that is there."
    )
    min_quality: float = _array_option(
        1.0,
        "PHRED",
        "A call below this quality is missing. With --quality site, a site below it is left out.",
        allowed=AllowedRange(0),
    )
    min_depth: int = option(0, "N", "A call with fewer reads than this is missing.", allowed=AllowedRange(0, 10**6))
    min_allele_balance: float = option(
        0.0,
        "SHARE",
        "A heterozygote is missing if its rarer allele has less than this share of the reads.",
        allowed=AllowedRange(0, 0.5),
    )
    max_missing: float = _array_option(
        0.15,
        "SHARE",
        "Leave out a variant that is missing in more than this share of the cases or of the controls.",
        allowed=AllowedRange(0, 1),
    )
    hwe: float | None = option(
        None,
        "P",
        "Leave out a variant whose exact p for too many heterozygotes, in the controls, is below this.",
        allowed=AllowedRange(0, 1, excludes_low=True),
    )
    keep_filtered: bool = option(False, "", "Keep records whose FILTER, and calls whose FT, is not PASS.")
    pool: int = _array_option(
        0,
        "MAC",
        "Within a set, count the variants with at most this many copies as one.",
        allowed=AllowedRange(0, 10**6),
    )
    model: Model = _array_option(
        "additive", "MODEL", "additive, or recessive to count the people with two or more minor alleles in a set."
    )
    carriers: bool = option(False, "", "Write carriers.tsv, which names the people who carry each variant.")


@dataclass(frozen=True, kw_only=True)
class InferenceOptions:
    HEADING: ClassVar[str] = "Tests and p-values"

    tests: tuple[str, ...] = _array_option(
        (),
        "NAMES",
        "Any of {tests}, or all for each that suits. By default, a few that suit the trait and complement each other.",
        commas=True,
    )
    alternative: Alternative = _array_option(
        "two-sided", "SIDE", "two-sided, greater (rare alleles raise the trait) or less."
    )
    beta: tuple[float, float] = _array_option(
        (1.0, 25.0),
        "A,B",
        "The parameters of the Beta density that weights variants in skat, skato and acatv; 1,1 for none.",
        allowed=AllowedRange(0, 1000, excludes_low=True),
        commas=True,
    )
    perms: int = _array_option(10_000, "N", "Permutations that every gene gets.", allowed=AllowedRange(1, 10**12))
    null: NullKind = _array_option(
        "held",
        "NULL",
        "held allows for uneven call rates and quality. literal reproduces Asimit et al. 2012, "
        "and gives false discoveries under batch effects.",
    )
    seed: int = _array_option(
        1, "N", "One seed gives one set of results, on any device.", allowed=AllowedRange(0, 2**63 - 1)
    )
    refine: bool = _array_option(True, "", "Estimate p-values that are too small for --perms to reach.")
    rel_error: float = _array_option(
        0.2, "SHARE", "The relative standard error to aim for in a refined p.", allowed=AllowedRange(0.01, 1)
    )


@dataclass(frozen=True, kw_only=True)
class RunOptions:
    HEADING: ClassVar[str] = "Running"

    out: Path | None = _run_option(
        None, "DIR", "Where the tables and the report go. A scan that was stopped carries on from here."
    )
    device: Device = _run_option(
        "auto", "DEVICE", "gpu, cpu, numpy (a slow reference), or auto for a GPU if there is one.", for_arrays=True
    )
    threads: int | None = _run_option(
        None, "N", "Cores to use; by default all that are allowed.", allowed=AllowedRange(1), for_arrays=True
    )
    report: bool = _run_option(True, "", "Write report.html and the plots.")
    force: bool = _run_option(False, "", "Replace another run's results or unfinished work.")
    shard: str | None = _run_option(
        None, "I/N", "Do one share of the work, for a job array. `gpuamelia merge` joins the shares.", for_merge=False
    )
    scheduler: str | None = _run_option(None, "ADDRESS", "Run on this Dask cluster.")
