"""Which variant sets an allele belongs to."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

from gpuamelia.contigs import Interval
from gpuamelia.model.arrays import Flags, Floats, Ints
from gpuamelia.model.calls import Sites


@dataclass(frozen=True)
class Membership:
    """An entry for each pair of an allele and a set that holds it, ascending by allele."""

    allele: Ints  # place in the Sites
    name: list[str]
    in_mask: Flags  # masks x entries
    consequence: list[str]  # "" where there is none
    weight: Floats  # 1 without --weights; NaN where the allele has none
    frequency: Floats | None  # the ALT allele's, from --frequency; NaN where it has none
    listed: Ints  # place in Catalog.listed(), or -1


class Catalog(Protocol):
    """Says which sets an allele belongs to. It is pickled once for each worker."""

    masks: tuple[str, ...]
    needs_info: bool
    notes: tuple[str, ...]  # how the input was understood, for the summary

    def assign(self, sites: Sites) -> Membership:
        """The memberships of these alleles, within --region and --gene."""

    def intervals(self) -> list[Interval] | None:
        """Where members can lie; None for anywhere."""

    def declared(self) -> list[str]:
        """The sets known before any genotype is read. Each gets rows in the results."""

    def extent(self, name: str) -> tuple[Interval, ...]:
        """The set's first and last position on each of its contigs; empty if that isn't known."""

    def listed(self) -> Sequence[tuple[str, str]]:
        """Each (set, variant) that a group file names, as written there."""
