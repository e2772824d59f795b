"""Why a variant is used or left out."""

from enum import IntEnum
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from gpuamelia.model.arrays import Floats, Ints
from gpuamelia.model.calls import Sites
from gpuamelia.options import FilterOptions
from gpuamelia.sets.hardy_weinberg import excess_heterozygosity_p
from gpuamelia.sets.sample_index import CASE, CONTROL


class Status(IntEnum):
    """What became of a variant. The reasons for leaving it out are in the order in which they are tried."""

    USED = 0
    NOT_IN_MASK = 1
    EXCLUDED = 2
    CONDITIONED_ON = 3
    FAILED_FILTER = 4
    LOW_SITE_QUALITY = 5
    NO_NULL_FOR_THIS_CHROMOSOME = 6
    TOO_MANY_MISSING = 7
    TOO_FEW_CALLED = 8
    NO_CARRIER = 9
    TOO_MANY_HETEROZYGOTES = 10
    ALT_IS_COMMON = 11
    NO_WEIGHT = 12
    TOO_COMMON = 13
    NOT_IN_GENOTYPES = 14

    @property
    def label(self) -> str:
        """The status as variants.tsv writes it."""
        return _LABELS.get(self, self.name.lower().replace("_", " "))


_LABELS = {
    Status.FAILED_FILTER: "failed FILTER",
    Status.NO_NULL_FOR_THIS_CHROMOSOME: "can't allow for sex",
    Status.ALT_IS_COMMON: "ALT is the common allele",
}


class Mask(NamedTuple):
    """One of the catalog's masks, with a frequency cut-off."""

    label: str
    catalog_mask: int  # its index in Catalog.masks
    cutoff: float


def masks_of(names: tuple[str, ...], cutoffs: tuple[float, ...]) -> tuple[Mask, ...]:
    """Return a Mask for each pair of a catalog's mask and a --maf."""
    return tuple(
        Mask(name if len(cutoffs) == 1 else f"{name}_maf{cutoff:.10g}", index, cutoff)
        for index, name in enumerate(names)
        for cutoff in cutoffs
    )


def first_reason(*statuses: ArrayLike) -> Ints:
    """Return each variant's first status that isn't USED, or USED if there is none."""
    first = np.asarray(statuses[0])
    for status in statuses[1:]:
        first = np.where(first, first, status)  # USED is 0
    return first


def site_status(sites: Sites, alleles: Ints, filters: FilterOptions) -> Ints:
    """Return the status of these alleles, as far as FILTER and QUAL decide it."""
    failed = ~sites.passed[alleles] & (not filters.keep_filtered)
    is_poor = (sites.qual[alleles] < filters.min_quality) & (filters.quality == "site")
    return first_reason(failed * Status.FAILED_FILTER, is_poor * Status.LOW_SITE_QUALITY)


def call_status(variants: np.ndarray, group_sizes: Ints, filters: FilterOptions) -> Ints:
    """Return the status of these VARIANTs, as far as their calls decide it.

    `group_sizes` has the numbers of controls and cases. A quantitative trait has no cases.
    """
    called = variants["called"][:, group_sizes > 0]
    sizes = group_sizes[group_sizes > 0]
    return first_reason(
        ((sizes - called) / sizes > filters.max_missing).any(1) * Status.TOO_MANY_MISSING,
        (called < 2).any(1) * Status.TOO_FEW_CALLED,
        (variants["copies"].sum(1) == 0) * Status.NO_CARRIER,
        Status.USED
        if filters.hwe is None
        else (_controls_hwe_p(variants) < filters.hwe) * Status.TOO_MANY_HETEROZYGOTES,
    )


def _controls_hwe_p(variants: np.ndarray) -> Floats:
    """Return the p for too many heterozygotes among the controls' diploid calls, which on X are the females'."""
    called, alleles, copies, carriers, homozygotes = (
        variants[field][:, CONTROL].astype(np.int64)
        for field in ("called", "alleles", "copies", "carriers", "homozygotes")
    )
    # Only a diploid call has a second allele, and only a diploid homozygote has a second copy.
    return excess_heterozygosity_p(alleles - called, carriers - homozygotes, copies - carriers)


class FrequencyRule:
    """Finds the frequency that --maf applies to: that of --frequency, or else that of --maf-from's people."""

    def __init__(self, filters: FilterOptions) -> None:
        self._groups = {"all": [CONTROL, CASE], "controls": [CONTROL], "cases": [CASE]}[filters.maf_from]
        # A permutation changes who the cases are, and with that which variants are rare among them.
        self.depends_on_labels = len(self._groups) == 1

    def minor_frequency(self, variants: np.ndarray, outside: Floats | None) -> Floats:
        """Return the frequency of each VARIANT. `outside` is ALT's frequency from --frequency, or NaN."""
        copies = variants["copies"][:, self._groups].sum(1)
        alleles = variants["alleles"][:, self._groups].sum(1)
        in_study = np.minimum(copies, alleles - copies) / np.maximum(alleles, 1)
        if outside is None:
            return in_study
        # A variant that the outside source lacks is novel. But the source may have overlooked or undercounted one, and
        # the study overrules it where it shows the variant to be common.
        is_common = (in_study >= 0.01) & (copies >= 5)
        return np.fmax(np.minimum(outside, 1 - outside), in_study * is_common)
