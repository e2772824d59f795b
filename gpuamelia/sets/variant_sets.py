"""Variant sets, held sparsely: what the tests need of the calls once those are gone."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from gpuamelia import ragged
from gpuamelia.model.arrays import Flags, Floats, Ints

# It starts with sums over everyone, which the null holds as observed. The pairs are (controls, cases); a quantitative
# trait has only controls. q is a call's quality, and 0 if it is missing.
VARIANT = np.dtype(
    [
        ("called", "f8", 2),
        ("alleles", "f8", 2),
        ("copies", "f8", 2),
        ("carriers", "f8", 2),
        ("quality_sum", "f8", 2),
        ("quality_squared_sum", "f8", 2),
        ("missing_residual", "f8"),  # the residuals of the people with no call
        ("site_quality", "f8"),
        ("weight", "f8"),
        ("maf", "f8"),  # the one that cut-offs apply to
        ("cutoff", "f8"),  # its set's --maf
        ("unevenness", "f8"),  # the call-rate guard's d; 0 where the calls are even
    ]
)
# `coverage` and `called` are the person's sums, over the set's variants, of q and of being called.
CARRIER = np.dtype(
    [
        ("quality", "f8"),
        ("gene_quality_sum", "f8"),
        ("gene_called", "f8"),
        ("person", "i4"),
        ("dose", "u1"),
        ("copies", "u1"),
    ],
    align=True,
)
# A call that is missing or, for the literal null, less than certain.
UNCERTAIN_CALL = np.dtype([("quality", "f8"), ("person", "i4"), ("missing", "?")], align=True)


class People(NamedTuple):
    """Each set's carriers, each once, in ascending order."""

    offsets: Ints
    person: Ints
    of_carrier: Ints  # the place here of each of VariantSets.carriers


@dataclass(frozen=True, eq=False)
class VariantSets:
    """Every set has a variant and every variant a carrier. A set's variants ascend by their number of copies.

    With --maf-from cases or controls, a set also holds the variants that only a permutation would select.
    """

    variant_offsets: Ints
    variants: np.ndarray
    carrier_offsets: Ints
    carriers: np.ndarray  # `person` is a place in the null's people
    uncertain_offsets: Ints
    uncertain_calls: np.ndarray  # empty unless a test needs them

    def __len__(self) -> int:
        return len(self.variant_offsets) - 1

    @property
    def selected(self) -> Flags:
        """The variants that the observed labels select."""
        return self.variants["maf"] < self.variants["cutoff"]

    @cached_property
    def set_of_variant(self) -> Ints:
        return ragged.owners(self.variant_offsets)

    @cached_property
    def variant_of_carrier(self) -> Ints:
        return ragged.owners(self.carrier_offsets)

    @cached_property
    def people(self) -> People:
        keys = self.set_of_variant[self.variant_of_carrier] << 32 | self.carriers["person"]
        distinct, of_carrier = np.unique(keys, return_inverse=True)
        first = np.searchsorted(distinct, np.arange(len(self) + 1) << 32)
        return People(first, distinct.astype(np.int32), of_carrier)

    def per_set(self, of_variant: np.ndarray) -> Floats:
        return ragged.sums_by(self.set_of_variant, of_variant, len(self))

    def per_variant(self, of_carrier: np.ndarray) -> Floats:
        return ragged.sums_by(self.variant_of_carrier, of_carrier, len(self.variants))

    def per_person(self, of_carrier: np.ndarray) -> Floats:
        """Sums that follow `people`."""
        return ragged.sums_by(self.people.of_carrier, of_carrier, len(self.people.person))

    def over_people(self, of_person: np.ndarray) -> Floats:
        """Each set's sum of something that follows `people`."""
        return ragged.sums(self.people.offsets, of_person)

    def carries(self, variants: Flags) -> Flags:
        """Which of `people` carry any of these variants."""
        return self.per_person(variants[self.variant_of_carrier]) > 0

    def regroup(self, variant_offsets: Ints, variants: Ints) -> "VariantSets":
        """New sets, made of the variants at these places."""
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
        return self if len(sets) == len(self) else self.regroup(*ragged.take(self.variant_offsets, sets))

    def narrowed(self, cutoff: float, *, weighted: bool, reselected: bool) -> tuple[Ints, "VariantSets"]:
        """The sets that keep a variant under a stricter --maf, and without the unweighted if `weighted`, and those."""
        usable = ~(np.isnan(self.variants["weight"]) & weighted)
        if usable.all() and (self.variants["cutoff"] <= cutoff).all():
            return np.arange(len(self)), self
        variants = self.variants.copy()
        variants["cutoff"] = np.minimum(variants["cutoff"], cutoff)
        stricter = replace(self, variants=variants)
        has_any = self.per_set(stricter.selected & usable) > 0
        kept = has_any[self.set_of_variant] & usable & (stricter.selected | reselected)
        sizes = self.per_set(kept)[has_any].astype(np.int64)
        return np.flatnonzero(has_any), stricter.regroup(ragged.offsets(sizes), np.flatnonzero(kept))

    def each_variant(self) -> "VariantSets":
        """A set for each variant."""
        return replace(self, variant_offsets=np.arange(len(self.variants) + 1))
