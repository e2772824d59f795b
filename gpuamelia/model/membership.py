"""Which variant sets and masks an allele belongs to."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol

from gpuamelia.contigs import Interval
from gpuamelia.model.arrays import Flags, Floats, Ints
from gpuamelia.model.calls import Sites


class CountMasks(Protocol):
    """Masks that use MAC or MAF, and so can be decided only once the calls have been counted."""

    def take(self, entries: Ints) -> "CountMasks":
        """Return the same masks for these entries of the Membership."""

    def join(self, offsets: Ints) -> "CountMasks":
        """Return the same masks with each run of entries between these offsets made one, which any of them admits."""

    def holding(self, mac: Floats, maf: Floats) -> dict[int, Flags]:
        """Return, under each such mask's index, whether it holds each entry."""


@dataclass(frozen=True)
class Membership:
    """An entry for each pair of an allele and a set that holds it, ascending by allele."""

    allele: Ints  # index in the Sites
    name: list[str]  # of the set, until `Catalog.settle_names` says otherwise
    in_mask: Flags  # masks x entries; for a mask that uses MAC or MAF, whether the entry might be in it
    consequence: list[str]  # "" where there is none
    weight: Floats  # 1 without --weights; NaN where the allele has none
    frequency: Floats | None  # the ALT allele's, from --frequency; NaN where it has none
    listed: Ints  # index in Catalog.listed(), or -1
    # For each mask, whether it goes by annotation. That describes ALT, and says nothing of those who carry REF.
    mask_describes_alt: tuple[bool, ...] = (False,)
    swapped: Flags | None = None  # the group file has REF and ALT the other way round, so its labels may describe REF
    count_masks: CountMasks | None = None
    excluded: Flags | None = None  # named by --exclude-variants
    conditioned: Flags | None = None  # named by --condition
    exclusions_met: Ints | None = None  # which names of --exclude-variants match any entry; `take` drops this

    def masks_holding(self, entries: Ints, mac: Floats, maf: Floats) -> Flags:
        """Return masks x `entries`, given each entry's minor allele count and frequency.

        These must be counted in all of the trait's people. A mask that depended on who is a case would select other
        variants in each permutation.
        """
        in_mask = self.in_mask[:, entries]
        if self.count_masks is not None:
            for mask, holds in self.count_masks.take(entries).holding(mac, maf).items():
                in_mask[mask] = holds
        return in_mask

    def take(self, entries: Ints) -> "Membership":
        """Return the membership of the entries with these indices."""
        indices = entries.tolist()
        return Membership(
            allele=self.allele[entries],
            name=[self.name[index] for index in indices],
            in_mask=self.in_mask[:, entries],
            consequence=[self.consequence[index] for index in indices],
            weight=self.weight[entries],
            frequency=None if self.frequency is None else self.frequency[entries],
            listed=self.listed[entries],
            mask_describes_alt=self.mask_describes_alt,
            swapped=None if self.swapped is None else self.swapped[entries],
            count_masks=None if self.count_masks is None else self.count_masks.take(entries),
            excluded=None if self.excluded is None else self.excluded[entries],
            conditioned=None if self.conditioned is None else self.conditioned[entries],
        )


class Catalog(Protocol):
    """Says which sets an allele belongs to. It is pickled once for each worker."""

    masks: tuple[str, ...]  # their names
    needs_info: bool  # whether `assign` reads the INFO column
    notes: tuple[str, ...]  # how the input was understood, for the summary

    def assign(self, sites: Sites, source: int = 0) -> Membership:
        """Return the memberships of these alleles, within --region and --gene.

        `source` is the index of the genotype file that they come from, whose header says how to read their INFO.
        """

    def settle_names(self, found: Mapping[str, Sequence[Interval]]) -> dict[str, str]:
        """Return the final name of each set that gets another, given where all the sets' alleles were found.

        Sets that get one name are one set, and share no allele.
        """

    def exclusion_notes(self, met: Ints, searched: Sequence[Interval]) -> list[str]:
        """Return what to say of the names of --exclude-variants that match nothing, or refuse a list on another build.

        `met` joins every `Membership.exclusions_met`, and `searched` has the stretches over which each set was found.
        """

    def intervals(self) -> list[Interval] | None:
        """Return the stretches in which members can lie, or None if they can lie anywhere."""

    def declared(self) -> list[str]:
        """Return the sets that are known before any genotype is read. Each gets rows in the results."""

    def extent(self, name: str) -> tuple[Interval, ...]:
        """Return the set's first and last position on each of its contigs, or nothing if that isn't known."""

    def listed(self) -> Sequence[tuple[str, str]]:
        """Return each (set, variant) that a group file names, as it is written there."""
