"""Variant sets, held sparsely: all that the tests need of the calls."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from gpuamelia import ragged
from gpuamelia.model.arrays import Flags, Floats, Ints

# A variant's sums over everyone analysed. The pairs are (controls, cases), and a quantitative trait has only controls.
# Below, q is a call's quality, which is 0 if it is missing, and r and v are the person's residual and its variance.
VARIANT = np.dtype(
    [
        ("called", "f8", 2),  # people
        ("alleles", "f8", 2),  # that those people have, of either kind
        ("copies", "f8", 2),  # of the minor allele
        ("carriers", "f8", 2),
        ("homozygotes", "f8", 2),  # the carriers with a dose of 2, which includes haploid ones
        ("quality_sum", "f8", 2),  # of q
        ("quality_squared_sum", "f8", 2),  # of q x q
        ("quality_residual", "f8"),  # of q x r
        ("quality_variance", "f8"),  # of q x v
        ("quality_squared_variance", "f8"),  # of q x q x v
        ("missing_residual", "f8"),  # of r, over the people with no call
        ("missing_variance", "f8"),  # of v, over the same people
        ("slope_excess", "f8"),  # in the call rate of people like its carriers; see batch_effects.py
        ("quality_slope_excess", "f8"),  # the same, in their quality
        ("site_quality", "f8"),  # from QUAL with --quality site, and otherwise 1
        ("weight", "f8"),  # NaN if --weights has none
        ("maf", "f8"),  # the frequency that cut-offs apply to
        ("cutoff", "f8"),  # its set's --maf
        ("name", "i8"),  # its index in Batch.variant_names
    ]
)
COMBINED_NAME = 0  # the `name` of a variant that --pool or --model recessive made
# A call that has a variant's minor allele.
CARRIER = np.dtype(
    [
        ("quality", "f8"),
        ("gene_quality_sum", "f8"),  # the person's sum of q x site quality, over the set's selected variants
        ("gene_called", "f8"),  # how many of those variants the person has a call at
        ("person", "i4"),
        ("dose", "u1"),  # the copies, but 2 for a haploid call
        ("copies", "u1"),
    ],
    align=True,
)
# A call that is missing or, for the literal null, less than certain.
UNCERTAIN_CALL = np.dtype([("quality", "f8"), ("person", "i4"), ("missing", "?")], align=True)


class SetCarriers(NamedTuple):
    """The people who carry any variant of each set, each once, in ascending order."""

    offsets: Ints  # where each set's people start
    person: Ints
    of_carrier: Ints  # for each of VariantSets.carriers, its index in `person`


@dataclass(frozen=True, eq=False)
class VariantSets:
    """Sets of variants, and each variant's carriers and uncertain calls, as lists of lists.

    Every set has a variant, and every variant has a carrier. A set's variants ascend by their number of copies. With
    --maf-from cases or controls, a set also holds the variants that only a permutation would select.
    """

    variant_offsets: Ints  # where each set's variants start
    variants: np.ndarray
    carrier_offsets: Ints  # where each variant's carriers start
    carriers: np.ndarray  # `person` is an index into the null's people
    uncertain_offsets: Ints  # where each variant's uncertain calls start
    uncertain_calls: np.ndarray  # empty unless a test needs them

    @classmethod
    def concatenate(cls, parts: Sequence["VariantSets"]) -> "VariantSets":
        """Return the sets of all the parts, in order."""

        def joined_offsets(each: list[Ints]) -> Ints:
            return ragged.offsets(np.concatenate([np.diff(offsets) for offsets in each]))

        return cls(
            joined_offsets([part.variant_offsets for part in parts]),
            np.concatenate([part.variants for part in parts], dtype=VARIANT),
            joined_offsets([part.carrier_offsets for part in parts]),
            np.concatenate([part.carriers for part in parts], dtype=CARRIER),
            joined_offsets([part.uncertain_offsets for part in parts]),
            np.concatenate([part.uncertain_calls for part in parts], dtype=UNCERTAIN_CALL),
        )

    def __len__(self) -> int:
        return len(self.variant_offsets) - 1

    @property
    def selected(self) -> Flags:
        """Whether each variant is rare enough for its set, given the observed labels."""
        return self.variants["maf"] < self.variants["cutoff"]

    @cached_property
    def set_of_variant(self) -> Ints:
        return ragged.owners(self.variant_offsets)

    @cached_property
    def variant_of_carrier(self) -> Ints:
        return ragged.owners(self.carrier_offsets)

    @cached_property
    def people(self) -> SetCarriers:
        set_and_person = self.set_of_variant[self.variant_of_carrier] << 32 | self.carriers["person"]
        distinct, of_carrier = np.unique(set_and_person, return_inverse=True)
        offsets = np.searchsorted(distinct, np.arange(len(self) + 1) << 32)
        # The low 32 bits are the person.
        return SetCarriers(offsets, distinct.astype(np.int32), of_carrier)

    def per_set(self, of_variant: np.ndarray) -> Floats:
        """Return each set's sum of a value for each variant."""
        return ragged.sums_by(self.set_of_variant, of_variant, len(self))

    def per_variant(self, of_carrier: np.ndarray) -> Floats:
        """Return each variant's sum of a value for each carrier."""
        return ragged.sums_by(self.variant_of_carrier, of_carrier, len(self.variants))

    def per_person(self, of_carrier: np.ndarray) -> Floats:
        """Return, for each of `people`, the sum of a value for each carrier."""
        return ragged.sums_by(self.people.of_carrier, of_carrier, len(self.people.person))

    def over_people(self, of_person: np.ndarray) -> Floats:
        """Return each set's sum of a value for each of `people`."""
        return ragged.sums(self.people.offsets, of_person)

    def regroup(self, variant_offsets: Ints, variants: Ints) -> "VariantSets":
        """Return new sets, made of copies of the variants with these indices."""
        carrier_offsets, carriers = ragged.take(self.carrier_offsets, variants)
        uncertain_offsets, uncertain_calls = ragged.take(self.uncertain_offsets, variants)
        return VariantSets(
            variant_offsets,
            self.variants.take(variants),
            carrier_offsets,
            self.carriers.take(carriers),
            uncertain_offsets,
            self.uncertain_calls.take(uncertain_calls),
        )

    def take(self, sets: Ints) -> "VariantSets":
        """Return the sets with these ascending indices."""
        if len(sets) == len(self):
            return self
        return self.regroup(*ragged.take(self.variant_offsets, sets))

    def narrowed(self, cutoff: float, *, weighted: bool, reselected: bool) -> tuple[Ints, "VariantSets"]:
        """Apply a stricter --maf. Return the indices of the sets that still have a variant, and those sets.

        If `weighted`, the variants with no weight go too. If `reselected`, the variants that are too common stay in
        their sets without being `selected`, since a permutation may select them.
        """
        is_usable = ~(np.isnan(self.variants["weight"]) & weighted)
        if is_usable.all() and (self.variants["cutoff"] <= cutoff).all():
            return np.arange(len(self)), self
        variants = self.variants.copy()
        variants["cutoff"] = np.minimum(variants["cutoff"], cutoff)
        stricter = replace(self, variants=variants)
        has_any = self.per_set(stricter.selected & is_usable) > 0
        is_kept = has_any[self.set_of_variant] & is_usable & (stricter.selected | reselected)
        sizes = self.per_set(is_kept)[has_any].astype(np.int64)
        return np.flatnonzero(has_any), stricter.regroup(ragged.offsets(sizes), np.flatnonzero(is_kept))

    def each_variant(self) -> "VariantSets":
        """Return a set for each variant."""
        return replace(self, variant_offsets=np.arange(len(self.variants) + 1))
