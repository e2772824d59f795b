"""variants.tsv: every allele of every set, with its counts and what became of it."""

from collections.abc import Sequence
from itertools import chain

import numpy as np

from gpuamelia.model.calls import Sites
from gpuamelia.model.membership import Membership
from gpuamelia.sets.collector import VariantQC
from gpuamelia.sets.filters import Mask, Status

_SITE = ["chrom", "pos", "id", "ref", "alt", "consequence"]
_PAIRS = [f"{group}_{what}" for what in ("carriers", "called", "quality") for group in ("case", "control")]
COLUMNS = ["trait", "gene", "mask", *_SITE, "minor", "maf", "weight", *_PAIRS, "z", "status"]
HEADER = "\t".join(COLUMNS) + "\n"
_LABELS = [status.label for status in Status]


def lines(
    sites: Sites, members: Membership, masks: Sequence[Mask], traits: Sequence[tuple[str, bool, VariantQC]]
) -> str:
    """A line for each member, trait and mask. `traits` has each one's name, whether it is binary, and its ledger."""
    chrom, pos, ids, ref, alt = sites.chrom, sites.pos.tolist(), sites.id, sites.ref, sites.alt
    places = [
        f"{chrom}\t{pos[k]}\t{ids[k]}\t{ref[k]}\t{alt[k]}\t{consequence or 'NA'}"
        for k, consequence in zip(members.allele.tolist(), members.consequence, strict=True)
    ]
    groups = []
    for trait, binary, ledger in traits:
        numbers = _numbers(ledger, binary)
        for mask, statuses in zip(masks, ledger.status.tolist(), strict=True):
            columns = zip(members.name, places, numbers, statuses, strict=True)
            groups.append([f"{trait}\t{gene}\t{mask.label}\t{at}\t{n}\t{_LABELS[s]}\n" for gene, at, n, s in columns])
    return "".join(chain.from_iterable(zip(*groups, strict=True)))


def _numbers(ledger: VariantQC, binary: bool) -> list[str]:
    variants = ledger.variants
    with np.errstate(invalid="ignore"):
        quality = variants["quality_sum"] / variants["called"] * variants["site_quality"][:, None]
    pairs = variants["carriers"].astype(np.int64), variants["called"].astype(np.int64), quality
    columns = [np.where(ledger.minor_is_ref, "REF", "ALT"), variants["maf"], variants["weight"]]
    columns += [pair[:, group] for pair in pairs for group in ((1, 0) if binary else (0,))]
    counts = "%d\t%d\t%d\t%d\t%.6f\t%.6f" if binary else "%d\tNA\t%d\tNA\t%.6f\tNA"
    rows = zip(*(column.tolist() for column in (*columns, ledger.z)), strict=True)
    return "\n".join(map(f"%s\t%.8g\t%.8g\t{counts}\t%.3f".__mod__, rows)).replace("nan", "NA").split("\n")


def absent_lines(listed: Sequence[tuple[str, str]], traits: Sequence[str], masks: Sequence[Mask]) -> str:
    """For the (set, variant) pairs of a group file that no genotype file has. The variant goes under `id`."""
    blanks = "NA\t" * (len(COLUMNS) - COLUMNS.index("id") - 2)
    return "".join(
        f"{trait}\t{gene}\t{mask.label}\tNA\tNA\t{variant}\t{blanks}{Status.NOT_IN_GENOTYPES.label}\n"
        for gene, variant in listed
        for trait in traits
        for mask in masks
    )
