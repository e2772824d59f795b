"""Why a variant is used or left out."""

from enum import IntEnum
from typing import NamedTuple

import numpy as np

from gpuamelia.model.arrays import Floats, Ints
from gpuamelia.model.calls import Sites
from gpuamelia.options import FilterOptions


class Status(IntEnum):
    """In the order in which the reasons are tried."""

    USED = 0
    NOT_IN_MASK = 1
    FAILED_FILTER = 2
    LOW_SITE_QUALITY = 3
    NO_NULL_FOR_THIS_CHROMOSOME = 4
    TOO_MANY_MISSING = 5
    TOO_FEW_CALLED = 6
    NO_CARRIER = 7
    NO_WEIGHT = 8
    TOO_COMMON = 9
    NOT_IN_GENOTYPES = 10

    @property
    def label(self) -> str:
        return _LABELS.get(self, self.name.lower().replace("_", " "))


_LABELS = {Status.FAILED_FILTER: "failed FILTER", Status.NO_NULL_FOR_THIS_CHROMOSOME: "can't allow for sex"}


class Mask(NamedTuple):
    """A consequence mask with a frequency cut-off."""

    label: str
    consequences: int  # place in Catalog.masks
    cutoff: float


def masks_of(consequences: tuple[str, ...], cutoffs: tuple[float, ...]) -> tuple[Mask, ...]:
    return tuple(
        Mask(name if len(cutoffs) == 1 else f"{name}_maf{cutoff:.10g}", place, cutoff)
        for place, name in enumerate(consequences)
        for cutoff in cutoffs
    )


def site_status(sites: Sites, rows: Ints, filters: FilterOptions) -> Ints:
    failed = ~sites.passed[rows] & (not filters.keep_filtered)
    poor = (sites.qual[rows] < filters.min_quality) & (filters.quality == "site")
    return np.where(failed, Status.FAILED_FILTER, np.where(poor, Status.LOW_SITE_QUALITY, Status.USED))


def call_status(variants: np.ndarray, sizes: Ints, filters: FilterOptions) -> Ints:
    """`sizes` are the numbers of controls and cases; a quantitative trait has no cases."""
    called, sizes = variants["called"][:, sizes > 0], sizes[sizes > 0]
    faults = [
        ((sizes - called) / sizes > filters.max_missing).any(1),
        (called < 2).any(1),
        variants["copies"].sum(1) == 0,
    ]
    return np.select(faults, [Status.TOO_MANY_MISSING, Status.TOO_FEW_CALLED, Status.NO_CARRIER], Status.USED)


def minor_frequency(variants: np.ndarray, outside: Floats | None, filters: FilterOptions) -> Floats:
    """The frequency that --maf applies to: that of --frequency, or else of --maf-from's people."""
    groups = {"all": slice(2), "controls": slice(1), "cases": slice(1, 2)}[filters.maf_from]
    copies, alleles = variants["copies"][:, groups].sum(1), variants["alleles"][:, groups].sum(1)
    own = np.minimum(copies, alleles - copies) / np.maximum(alleles, 1)
    if outside is None:
        return own
    # A variant that the outside source lacks is novel, unless the study shows that it was only overlooked.
    overlooked = (own >= 0.01) & (copies >= 5)
    return np.where(np.isnan(outside), own * overlooked, np.minimum(outside, 1 - outside))
