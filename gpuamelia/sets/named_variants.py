"""Finds variants in blocks of records, by the names that group files give them."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from hashlib import blake2b
from itertools import compress
from typing import NamedTuple

import numpy as np

from gpuamelia.contigs import Interval
from gpuamelia.model.arrays import Flags, Ints
from gpuamelia.model.calls import Sites
from gpuamelia.readers.genes.variant_names import location, trimmed
from gpuamelia.sets.coordinates import STRIDE, covered_intervals, expand_ranges, factorize_contigs
from gpuamelia.sets.selection import Regions

_ID_SEPARATOR = re.compile("[;,]")
_Allele = tuple[int, str, str]  # position, and trimmed REF and ALT


class Matches(NamedTuple):
    """An entry for each pair of an allele and a name that matches it."""

    allele: Ints  # index in the Sites
    variant: Ints  # index among the names
    swapped: Flags  # the name has REF and ALT the other way round


@dataclass(frozen=True)
class VariantKeys:
    """What each of a list of names can be looked up by."""

    contigs: list[str]
    coordinate: Ints  # genome-wide, or -1 where the name gives no position
    location_digest: Ints
    is_id: Flags  # the name is to be looked up in the ID column
    id_digest: Ints
    ids_come_first: bool  # an allele that is found by its ID isn't also looked up by its position
    has_bare_positions: bool  # some name, like `1:100`, gives no alleles
    has_unknown_anchors: bool  # some indel, like `1:100:NT:N`, has N for the base before it

    @classmethod
    def of(cls, names: Sequence[str], autosomes: int, *, by_id: bool) -> "VariantKeys":
        """With `by_id`, even a name that looks like a position is an ID first."""
        locations = list(map(location, names))
        is_located = np.fromiter(map(bool, locations), bool, len(names))
        located = list(filter(None, locations))
        contigs, contig = factorize_contigs([chrom for chrom, _, _, _ in located], autosomes)

        coordinate = np.full(len(names), -1)
        coordinate[is_located] = contig * STRIDE + np.array([pos for _, pos, _, _ in located], np.int64)
        location_digest = np.zeros(len(names), np.int64)
        location_digest[is_located] = _digests(
            [
                _key(contigs[index], pos, ref, alt)
                for index, (_, pos, ref, alt) in zip(contig.tolist(), located, strict=True)
            ]
        )
        is_id = ~is_located | by_id
        id_digest = np.zeros(len(names), np.int64)
        id_digest[is_id] = _digests(list(compress(names, is_id.tolist())))
        has_bare_positions = not all(ref for _, _, ref, _ in located)
        has_unknown_anchors = any(ref.startswith("N") for _, _, ref, _ in located)
        return cls(
            contigs, coordinate, location_digest, is_id, id_digest, by_id, has_bare_positions, has_unknown_anchors
        )

    def identity(self) -> Ints:
        """Return a number for each name, which is equal for two spellings of one variant."""
        return np.where(self.is_id, self.id_digest, self.location_digest)


class VariantIndex:
    """Finds the names at some `rows` of the keys. A match gives its name's index in `rows`."""

    def __init__(self, keys: VariantKeys, rows: Ints) -> None:
        self._by_id = _DigestIndex(keys.id_digest[rows], keys.is_id[rows])
        self._by_location = _DigestIndex(keys.location_digest[rows], keys.coordinate[rows] >= 0)
        self._positions = np.unique(keys.coordinate[rows][keys.coordinate[rows] >= 0] % STRIDE)  # on any contig
        self._ids_come_first = keys.ids_come_first
        self._has_bare_positions = keys.has_bare_positions
        self._has_unknown_anchors = keys.has_unknown_anchors
        self.has_ids = bool(self._by_id)

    def find(self, sites: Sites, alleles: Ints) -> Matches:
        """Return the matches of the alleles with these indices. Those with swapped alleles come last."""
        contig = sites.contig
        positions = sites.pos.tolist()
        ids = []
        if self._by_id:
            ids = [(index, name) for index in alleles.tolist() for name in _ids_of(sites, index)]
        by_id = self._by_id.find(ids)

        # Making a key takes far longer than seeing that no name has its position.
        first, after = (np.searchsorted(self._positions, sites.pos[alleles], side) for side in ("left", "right"))
        alleles = alleles[first < after]
        if self._ids_come_first:
            alleles = alleles[~np.isin(alleles, by_id[0])]
        sought = {index: (positions[index], *trimmed(sites.ref[index], sites.alt[index])) for index in alleles.tolist()}

        keys = [(index, _key(contig, *allele)) for index, allele in sought.items()]
        if self._has_bare_positions:
            keys += [(index, _key(contig, positions[index], "", "")) for index in sought]
        if self._has_unknown_anchors:
            for index, (pos, ref, alt) in sought.items():
                if len(ref) != len(alt) and ref[:1] == alt[:1]:
                    keys.append((index, _key(contig, pos, f"N{ref[1:]}", f"N{alt[1:]}")))
        by_location = self._by_location.find(keys)
        # Only substitutions may be swapped: the other way round, an insertion is a deletion, which is another variant.
        by_swapping = self._by_location.find(
            [(index, _key(contig, pos, alt, ref)) for index, (pos, ref, alt) in sought.items() if len(ref) == len(alt)]
        )

        allele, variant = np.concatenate([by_id, by_location, by_swapping], axis=1)
        swapped = np.arange(len(allele)) >= len(allele) - len(by_swapping[0])
        return Matches(allele, variant, swapped)


class NamedVariants:
    """Variants that an option names, such as those to exclude or to condition on.

    `readers.genes.variant_list.names_given` turns an option's values, which may include `@FILE`, into `names`.
    """

    def __init__(self, names: Sequence[str], autosomes: int) -> None:
        # A name that spells out a position may also be an ID, which has outlived a liftover.
        as_ids = VariantKeys.of(names, autosomes, by_id=True)
        self._index = VariantIndex(replace(as_ids, ids_come_first=False), np.arange(len(names)))
        self._contigs = as_ids.contigs
        self._coordinate = as_ids.coordinate

    def intervals(self) -> list[Interval] | None:
        """Return the positions that the names spell out, or None if some name gives none and may be anywhere."""
        if (self._coordinate < 0).any():
            return None
        return covered_intervals(self._contigs, self._coordinate, self._coordinate)

    def count_within(self, regions: Regions) -> int:
        """Return how many of the names spell out a position in the regions."""
        edges = regions.coordinate_edges(self._contigs)
        return int((np.searchsorted(edges, self._coordinate, "right") % 2).sum())

    def find(self, sites: Sites, alleles: Ints | None = None) -> Matches:
        """Return each pair of an allele and a name of it, once, ascending by allele. `alleles` limits the search."""
        matches = self._index.find(sites, np.arange(len(sites.pos)) if alleles is None else np.unique(alleles))
        _, first = np.unique(matches.allele * len(self._coordinate) + matches.variant, return_index=True)
        return Matches(matches.allele[first], matches.variant[first], matches.swapped[first])

    def includes(self, sites: Sites, alleles: Ints) -> Flags:
        """Return whether each of the alleles with these indices is among the variants."""
        return np.isin(alleles, self.find(sites, alleles).allele)


def _key(contig: str, pos: int, ref: str, alt: str) -> str:
    return f"{contig} {pos} {ref} {alt}"  # No ID has a space, so none equals such a key.


def _digests(keys: Sequence[str]) -> Ints:
    """Return 64 bits for each key. Unlike a dictionary of strings, an array of these reaches a worker in no time."""
    return np.frombuffer(b"".join([blake2b(key.encode(), digest_size=8).digest() for key in keys]), "<i8")


class _DigestIndex:
    """A sorted array of digests, each with the index of its variant."""

    def __init__(self, digests: Ints, included: Flags) -> None:
        variants = np.flatnonzero(included).astype(np.int32)
        self._variants = variants[np.argsort(digests[variants], kind="stable")]
        self._digests = digests[self._variants]

    def __bool__(self) -> bool:
        return len(self._variants) > 0

    def find(self, queries: Sequence[tuple[int, str]]) -> tuple[Ints, Ints]:
        """Look up pairs of an allele and a key. Return the allele and the variant of each match."""
        alleles = np.array([allele for allele, _ in queries], np.int64)
        digests = _digests([key for _, key in queries])
        query, found = expand_ranges(
            np.searchsorted(self._digests, digests, "left"), np.searchsorted(self._digests, digests, "right")
        )
        return alleles[query], self._variants[found]


def _ids_of(sites: Sites, index: int) -> list[str]:
    """Return the record's IDs, less those that spell out another of its ALT alleles."""
    if sites.id[index] == ".":
        return []
    allele = int(sites.pos[index]), *trimmed(sites.ref[index], sites.alt[index])
    names = _ID_SEPARATOR.split(sites.id[index])
    is_alone = len(names) == 1 and sites.alts[index] == sites.alt[index]
    return [name for name in names if not _names_another_allele(name, allele, is_alone)]


def _names_another_allele(name: str, allele: _Allele, is_alone: bool) -> bool:
    """Return whether an ID spells out other alleles than these. `is_alone` says that the record has one ID and ALT."""
    spelled = location(name)
    if not spelled or not spelled[2]:
        return False
    # A liftover moves a record and may change its strand, and leaves its ID as it was.
    was_lifted = is_alone and spelled[1] != allele[0]
    return set(spelled[2:]) != set(allele[1:]) and not was_lifted
