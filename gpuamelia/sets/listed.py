"""Sets that list their variants, by position or by ID."""

import re
from collections.abc import Collection, Iterator, Sequence
from hashlib import blake2b
from itertools import compress
from pathlib import Path
from typing import Any

import numpy as np

from gpuamelia.contigs import Interval, canonical
from gpuamelia.errors import InputError
from gpuamelia.model.arrays import Flags, Floats, Ints
from gpuamelia.model.calls import Sites
from gpuamelia.readers.genes.lines import Location, location, trimmed
from gpuamelia.readers.genes.records import Listing
from gpuamelia.sets.grouping import Members, runs
from gpuamelia.sets.ranges import STRIDE, Extents, numbered, numbered_contigs, region_edges
from gpuamelia.sets.selection import Regions, require_known

SEVERAL_IDS = re.compile("[;,]")


def digests(keys: Sequence[str]) -> Ints:
    """64 bits for each key. Unlike a dictionary of strings, a sorted array of these reaches a worker in no time."""
    return np.frombuffer(b"".join([blake2b(key.encode(), digest_size=8).digest() for key in keys]), "<i8")


def _key(contig: str, pos: int, ref: str, alt: str) -> str:
    return f"{contig} {pos} {ref} {alt}"  # no ID has a space


class _Index:
    """The entries under each key."""

    def __init__(self, hashed: Ints, included: Flags) -> None:
        entries = np.flatnonzero(included).astype(np.int32)
        self._entries = entries[np.argsort(hashed[entries], kind="stable")]
        self._digests = hashed[self._entries]

    def __bool__(self) -> bool:
        return len(self._entries) > 0

    def find(self, queries: Sequence[tuple[int, str]]) -> tuple[Ints, Ints]:
        """For pairs of an allele and a key: the allele and the entry of each match."""
        hashed = digests([key for _, key in queries])
        query, place = runs(np.searchsorted(self._digests, hashed), np.searchsorted(self._digests, hashed, "right"))
        return np.array([allele for allele, _ in queries], np.int64)[query], self._entries[place]


class _Pairs(Sequence[tuple[str, str]]):
    """Each (set, variant), packed into one string."""

    def __init__(self, names: list[str], owner: Ints, variants: list[str]) -> None:
        self._names, self._owner = names, owner
        self._text, self._edges = "".join(variants), np.cumsum([0, *map(len, variants)])

    def __len__(self) -> int:
        return len(self._edges) - 1

    def __getitem__(self, place: Any) -> Any:
        place = range(len(self))[place]
        if isinstance(place, range):
            return [self[each] for each in place]
        return self._names[self._owner[place]], self._text[self._edges[place] : self._edges[place + 1]]

    def __iter__(self) -> Iterator[tuple[str, str]]:
        edges = self._edges.tolist()
        for owner, start, stop in zip(self._owner.tolist(), edges, edges[1:], strict=False):
            yield self._names[owner], self._text[start:stop]


class ListedSets:
    """`Members.listed` numbers the entries. Those that `listed()` reports come first."""

    def __init__(self, listing: Listing, source: Path, genes: Collection[str], regions: Regions) -> None:
        if genes:
            require_known(genes, dict.fromkeys(listing.name + listing.empty_sets), source)
            listing = listing.only(genes)
        self._regions, self._ids_come_first = regions, listing.by_id
        self._names, owner = numbered(listing.name)
        contigs, place, by_place, self._has_bare_positions = _locate(listing.variant)
        located = place >= 0
        named = ~located | listing.by_id
        by_id = np.zeros_like(by_place)
        by_id[named] = digests(list(compress(listing.variant, named.tolist())))

        rows = _merge_repeats(listing, owner, np.where(named, by_id, by_place), source)
        shown = rows
        if regions:
            # A variant that is known only by ID may turn up in the region, but isn't missed if it doesn't.
            inside = np.searchsorted(region_edges(regions, contigs), place[rows], "right") % 2 == 1
            shown = rows[inside]
            rows = np.append(shown, rows[~inside & named[rows]])
        owner, place, located, named = owner[rows], place[rows], located[rows], named[rows]
        self._owner = owner.astype(np.int32)
        self._pairs = _Pairs(self._names, self._owner, [listing.variant[row] for row in shown.tolist()])
        declared = {self._names[number] for number in np.unique(owner if genes else owner[: len(shown)]).tolist()}
        self._declared = sorted(declared.union(() if regions else listing.empty_sets))
        self._labels, label = numbered(listing.label or [""] * len(listing.name))
        self._label = label[rows].astype(np.int32)
        self.numbers: dict[str, Floats] = {field: values[rows] for field, values in listing.numbers.items()}
        self._by_id, self._by_place = _Index(by_id[rows], named), _Index(by_place[rows], located)

        # IDs outlive a liftover or a realignment, so where one names a position, that is no sure bound.
        bounded = ~np.isin(owner, owner[named])
        self._extents = Extents(self._names, contigs, owner[bounded], place[bounded], place[bounded])

    def members(self, sites: Sites) -> Members:
        contig = canonical(sites.chrom)
        alleles = np.flatnonzero(self._regions.holds(contig, sites.pos)).tolist()
        pos = sites.pos.tolist()
        found = {allele: (contig, pos[allele], *trimmed(sites.ref[allele], sites.alt[allele])) for allele in alleles}
        ids = (
            [(allele, name) for allele in alleles for name in _ids(sites, allele, found[allele])] if self._by_id else []
        )
        matches = [self._by_id.find(ids)]
        if self._ids_come_first:
            for allele in matches[0][0].tolist():
                found.pop(allele, None)
        if not self._by_place:
            found = {}
        matches.append(self._by_place.find([(allele, _key(*place)) for allele, place in found.items()]))
        if self._has_bare_positions:
            matches.append(self._by_place.find([(allele, _key(contig, pos[allele], "", "")) for allele in found]))
        # The other way round, an insertion is a deletion: another variant.
        turned = [
            (allele, _key(contig, at, alt, ref)) for allele, (_, at, ref, alt) in found.items() if len(ref) == len(alt)
        ]
        matches.append(self._by_place.find(turned))

        allele, entry = map(np.concatenate, zip(*matches, strict=True))
        first = np.unique(allele * len(self._names) + self._owner[entry], return_index=True)[1]
        names = list(map(self._names.__getitem__, self._owner[entry[first]].tolist()))
        return Members(allele[first], names, entry[first], first >= len(allele) - len(matches[-1][0]))

    def labels(self, entries: Ints) -> list[str]:
        return list(map(self._labels.__getitem__, self._label[entries].tolist()))

    def intervals(self) -> list[Interval] | None:
        return self._regions.intervals if self._by_id else self._regions.within(self._extents.covered())

    def declared(self) -> list[str]:
        return list(self._declared)

    def extent(self, name: str) -> tuple[Interval, ...]:
        return self._extents.of(name)

    def listed(self) -> Sequence[tuple[str, str]]:
        return self._pairs


def _ids(sites: Sites, allele: int, own: Location) -> list[str]:
    """The record's IDs, less those that spell out another of its ALT alleles."""
    text = sites.id[allele]
    names = [] if text == "." else SEVERAL_IDS.split(text)
    alone = len(names) == 1 and sites.alts[allele] == sites.alt[allele]

    def means_another(name: str) -> bool:
        _, pos, *alleles = location(name) or own
        # A liftover moves a record and may change its strand, and leaves its ID as it was.
        return all(alleles) and {*alleles} != {*own[2:]} and not (alone and pos != own[1])

    return [name for name in names if not means_another(name)]


def _locate(variants: list[str]) -> tuple[list[str], Ints, Ints, bool]:
    """The contigs; each variant's place, or -1, and the digest of its key; and whether any lacks alleles."""
    rows, chroms, positions, keys, bare = [], [], [], [], False
    for row, found in enumerate(map(location, variants)):
        if found:
            rows.append(row)
            chroms.append(found[0])
            positions.append(found[1])
            keys.append(_key(*found))
            bare = bare or not found[2]
    contigs, contig = numbered_contigs(chroms)
    place, hashed = np.full(len(variants), -1), np.zeros(len(variants), np.int64)
    place[rows], hashed[rows] = contig * STRIDE + np.array(positions, np.int64), digests(keys)
    return contigs, place, hashed, bare


def _merge_repeats(listing: Listing, owner: Ints, hashed: Ints, source: Path) -> Ints:
    """The first row of each variant of each set, which takes on the labels and numbers of its repeats."""
    order = np.lexsort((hashed, owner))
    fresh = np.ones(len(order), bool)
    fresh[1:] = (np.diff(owner[order]) != 0) | (np.diff(hashed[order]) != 0)
    first, labels = order[fresh], listing.label
    for kept, row in zip(first[fresh.cumsum() - 1][~fresh].tolist(), order[~fresh].tolist(), strict=True):
        if labels:
            labels[kept] = "&".join(sorted({*labels[kept].split("&"), *labels[row].split("&")} - {""}))
        for values in listing.numbers.values():
            if abs(values[kept] - values[row]) > 0:
                raise InputError(
                    f"{source} lists {listing.variant[row]} twice for {listing.name[row]}, with the values "
                    f"{values[kept]:g} and {values[row]:g}. Keep one."
                )
            values[kept] = np.fmax(values[kept], values[row])
    return np.sort(first)
