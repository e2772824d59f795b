"""Sets that list their variants, by position or by ID."""

import re
from collections.abc import Collection, Iterator, Sequence
from hashlib import blake2b
from pathlib import Path
from typing import Any

import numpy as np

from gpuamelia.contigs import Interval, canonical
from gpuamelia.errors import InputError
from gpuamelia.model import Floats, Ints, Sites
from gpuamelia.readers.genes.lines import Location, location, trimmed
from gpuamelia.readers.genes.records import Listing
from gpuamelia.sets.grouping import Members, runs
from gpuamelia.sets.ranges import STRIDE, Extents, numbered, numbered_contigs
from gpuamelia.sets.selection import Regions, require_known

SEVERAL_IDS = re.compile("[;,]")


def digests(keys: Sequence[str]) -> Ints:
    """64 bits for each key. Unlike a dictionary of strings, a sorted array of these reaches a worker in no time."""
    return np.frombuffer(b"".join([blake2b(key.encode(), digest_size=8).digest() for key in keys]), "<i8")


def _key(contig: str, pos: int, ref: str, alt: str) -> str:
    return f"{contig} {pos} {ref} {alt}"  # no ID has a space


class _Index:
    """The entries under each key."""

    def __init__(self, keys: Sequence[str], entries: Sequence[int]) -> None:
        hashed = digests(keys)
        order = np.argsort(hashed, kind="stable")
        self._digests, self._entries = hashed[order], np.array(entries, np.int32)[order]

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
        require_known(genes, dict.fromkeys(listing.name + listing.empty_sets), source)
        self._regions = regions
        rows = [row for row, name in enumerate(listing.name) if not genes or name in genes]
        where = {variant: location(variant) for variant in {listing.variant[row] for row in rows}}
        rows, labels = _distinct(listing, rows, where, source)
        shown = len(rows)
        if regions:
            # A variant that is known only by ID may turn up in the region, but isn't missed if it doesn't.
            inside = {text for text, place in where.items() if place and regions.holds_one(place.contig, place.pos)}
            unsure = [row for row in rows if listing.by_id or not where[listing.variant[row]]]
            rows = [row for row in rows if listing.variant[row] in inside]
            shown = len(rows)
            rows += [row for row in unsure if listing.variant[row] not in inside]
        variants = [listing.variant[row] for row in rows]
        places = [where[variant] for variant in variants]

        self._names, owner = numbered([listing.name[row] for row in rows])
        self._owner = owner.astype(np.int32)
        self._pairs = _Pairs(self._names, self._owner, variants[:shown])
        declared = {self._names[number] for number in np.unique(owner[:shown]).tolist()}
        empty = [name for name in listing.empty_sets if name in genes or not (genes or regions)]
        self._declared = sorted(declared.union(empty, set(genes).intersection(self._names)))
        self._labels, label = numbered([labels.get(row, "") for row in rows])
        self._label = label.astype(np.int32)
        self.numbers: dict[str, Floats] = {field: values[rows] for field, values in listing.numbers.items()}

        located = {entry: place for entry, place in enumerate(places) if place}
        named = [entry for entry in range(len(rows)) if listing.by_id or entry not in located]
        self._by_id = _Index([variants[entry] for entry in named], named)
        self._by_place = _Index([_key(*place) for place in located.values()], list(located))
        self._has_bare_positions = any(not place.ref for place in located.values())
        self._ids_come_first = listing.by_id

        # IDs outlive a liftover or a realignment, so where one names a position, that is no sure bound.
        bounded = np.flatnonzero(~np.isin(owner, owner[named]))
        contigs, contig = numbered_contigs([located[entry].contig for entry in bounded.tolist()])
        pos = contig * STRIDE + np.array([located[entry].pos for entry in bounded.tolist()], np.int64)
        self._extents = Extents(self._names, contigs, owner[bounded], pos, pos)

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


def _ids(sites: Sites, allele: int, own: tuple[str, int, str, str]) -> list[str]:
    """The record's IDs, less those that spell out another of its ALT alleles."""
    text = sites.id[allele]
    if text == "." or (text.endswith(f":{own[2]}:{own[3]}") and ";" not in text):
        return [text] * (text != ".")
    names = SEVERAL_IDS.split(text)
    alone = len(names) == 1 and sites.alts[allele] == sites.alt[allele]
    return [
        name
        for name in names
        if not (place := location(name))
        or not place.ref
        or {*place[2:]} == {*own[2:]}
        or (alone and place.pos != own[1])
    ]


def _distinct(
    listing: Listing, rows: list[int], where: dict[str, Location | None], source: Path
) -> tuple[list[int], dict[int, str]]:
    """The first row of each variant of each set, and its labels from all of its rows."""
    first: dict[tuple[str, Location | str], int] = {}
    labels = {row: listing.label[row] for row in rows} if listing.label else {}
    for row in rows:
        name, variant = listing.name[row], listing.variant[row]
        kept = first.setdefault((name, (not listing.by_id and where[variant]) or variant), row)
        if kept == row:
            continue
        if labels:
            labels[kept] = "&".join(sorted({*labels[kept].split("&"), *labels[row].split("&")} - {""}))
        for values in listing.numbers.values():
            if abs(values[kept] - values[row]) > 0:
                raise InputError(
                    f"{source} lists {variant} twice for {name}, with the values {values[kept]:g} and "
                    f"{values[row]:g}. Keep one."
                )
            values[kept] = np.fmax(values[kept], values[row])
    return list(first.values()), labels
