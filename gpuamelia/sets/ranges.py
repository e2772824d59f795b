"""Sets that are stretches of the genome: the ranges of a gene file, or windows."""

from collections.abc import Collection, Sequence
from functools import cached_property
from pathlib import Path

import numpy as np

from gpuamelia.contigs import LAST_POSITION, Interval, canonical, rank
from gpuamelia.errors import OptionError
from gpuamelia.model.arrays import Ints
from gpuamelia.model.calls import Sites
from gpuamelia.readers.genes.records import Ranges
from gpuamelia.sets.grouping import Members, runs
from gpuamelia.sets.selection import Regions, parse_regions, require_known

# A place on the genome is contig number x STRIDE + position, so that one sorted array serves every contig.
STRIDE = 2 * LAST_POSITION


def numbered(values: Sequence[str]) -> tuple[list[str], Ints]:
    """The distinct values, sorted, and each value's place among them."""
    distinct = sorted(set(values))
    place = {value: number for number, value in enumerate(distinct)}
    return distinct, np.fromiter(map(place.__getitem__, values), np.int64, len(values))


def numbered_contigs(chroms: Sequence[str]) -> tuple[list[str], Ints]:
    """The canonical contigs in their usual order, and each entry's place among them."""
    spellings, spelling = numbered(chroms)
    contigs = sorted(set(map(canonical, spellings)), key=rank)
    place = {contig: number for number, contig in enumerate(contigs)}
    return contigs, np.array([place[canonical(chrom)] for chrom in spellings], np.int64)[spelling]


def region_edges(regions: Regions, contigs: Sequence[str]) -> Ints:
    """The regions' edges on these contigs, as places."""
    edges = [regions.edges(name) + number * STRIDE for number, name in enumerate(contigs)]
    return np.concatenate([np.empty(0, np.int64), *edges])


def united(owner: Ints, start: Ints, end: Ints) -> tuple[Ints, Ints, Ints]:
    """Each owner's ranges made disjoint, sorted by owner and start."""
    if not len(owner):
        return owner, start, end
    # Sorted apart, starts and ends still alternate wherever the ranges leave a gap.
    order = np.lexsort((start, owner))
    owner, start, end = owner[order], start[order], end[np.lexsort((end, owner))]
    gap = (owner[1:] != owner[:-1]) | (start[1:] > end[:-1] + 1)
    first, last = np.append(True, gap), np.append(gap, True)
    return owner[first], start[first], end[last]


class Extents:
    """The first and last place of each set on each of its contigs."""

    def __init__(self, names: list[str], contigs: list[str], owner: Ints, start: Ints, end: Ints) -> None:
        self.names, self.contigs = names, contigs
        keys, group = np.unique(owner * len(contigs) + start // STRIDE, return_inverse=True)
        self._owner = keys // max(1, len(contigs))
        self._start, self._end = np.full(len(keys), np.iinfo(np.int64).max), np.zeros(len(keys), np.int64)
        np.minimum.at(self._start, group, start)
        np.maximum.at(self._end, group, end)

    @cached_property
    def _by_name(self) -> dict[str, tuple[Interval, ...]]:
        extents: dict[str, tuple[Interval, ...]] = {}
        for owner, interval in zip(self._owner.tolist(), self.as_intervals(self._start, self._end), strict=True):
            extents[self.names[owner]] = (*extents.get(self.names[owner], ()), interval)
        return extents

    def __getstate__(self) -> dict[str, object]:
        return {name: value for name, value in vars(self).items() if name != "_by_name"}

    def of(self, name: str) -> tuple[Interval, ...]:
        return self._by_name.get(name, ())

    def as_intervals(self, start: Ints, end: Ints) -> list[Interval]:
        contigs = [self.contigs[number] for number in (start // STRIDE).tolist()]
        return list(map(Interval, contigs, (start % STRIDE).tolist(), (end % STRIDE).tolist()))

    def covered(self) -> list[Interval]:
        return self.as_intervals(*united(np.zeros_like(self._start), self._start, self._end)[1:])


class RangeSets:
    """An allele belongs to every set with a range that holds its POS."""

    def __init__(self, ranges: Ranges, source: Path, flank: int, genes: Collection[str], regions: Regions) -> None:
        names, owner = numbered(ranges.name)
        contigs, contig = numbered_contigs(ranges.chrom)
        start = np.maximum(np.array(ranges.start, np.int64) - flank, 1) + contig * STRIDE
        end = np.minimum(np.array(ranges.end, np.int64) + flank, LAST_POSITION) + contig * STRIDE
        plain_names = names
        if ranges.gene_models:
            plain_names, names, owner = _named_copies(names, contigs, owner, contig)
        if genes:
            require_known(genes, dict.fromkeys(plain_names + names), source)
            keep = np.array([name in genes or copy in genes for name, copy in zip(plain_names, names, strict=True)])
            owner, start, end = owner[keep[owner]], start[keep[owner]], end[keep[owner]]
        if regions:
            edges = region_edges(regions, contigs)
            first, stop = np.searchsorted(edges[1::2], start, "right"), np.searchsorted(edges[::2], end, "right")
            part, region = runs(first, stop)
            owner = owner[part]
            start, end = np.maximum(start[part], edges[::2][region]), np.minimum(end[part], edges[1::2][region] - 1)
        owner, start, end = united(owner, start, end)
        used, owner = np.unique(owner, return_inverse=True)
        self._names = [names[number] for number in used.tolist()]
        self.copies = sum(names[number] != plain_names[number] for number in used.tolist())
        self._extents = Extents(self._names, contigs, owner, start, end)
        self._offset = {name: number * STRIDE for number, name in enumerate(contigs)}
        order = np.argsort(start, kind="stable")
        self._owner, self._start, self._end = owner[order].astype(np.int32), start[order], end[order]
        self._reach = np.maximum.accumulate(self._end)

    def members(self, sites: Sites) -> Members:
        offset = self._offset.get(canonical(sites.chrom))
        if offset is None or not len(sites.pos):
            return Members.unlisted(np.empty(0, np.int64), [])
        order = np.argsort(sites.pos, kind="stable")
        places = sites.pos[order].astype(np.int64) + offset
        low, high = np.searchsorted(self._reach, places[0]), np.searchsorted(self._start, places[-1], "right")
        near = low + np.flatnonzero(self._end[low:high] >= places[0])
        which, site = runs(
            np.searchsorted(places, self._start[near]), np.searchsorted(places, self._end[near], "right")
        )
        allele, owner = order[site], self._owner[near[which]]
        ascending = np.lexsort((owner, allele))
        return Members.unlisted(allele[ascending], list(map(self._names.__getitem__, owner[ascending].tolist())))

    def intervals(self) -> list[Interval]:
        return self._extents.as_intervals(*united(np.zeros_like(self._start), self._start, self._end)[1:])

    def declared(self) -> list[str]:
        return list(self._names)

    def extent(self, name: str) -> tuple[Interval, ...]:
        return self._extents.of(name)

    def listed(self) -> Sequence[tuple[str, str]]:
        return ()


def _named_copies(names: list[str], contigs: list[str], owner: Ints, contig: Ints) -> tuple[list[str], list[str], Ints]:
    """A set for each gene and contig. The first contig's keeps the name, and the others are NAME@CONTIG."""
    keys, owner = np.unique(owner * len(contigs) + contig, return_inverse=True)
    plain = [names[number] for number in (keys // len(contigs)).tolist()]
    copies = [
        f"{name}@{contigs[key % len(contigs)]}" if name == previous else name
        for name, previous, key in zip(plain, [None, *plain], keys.tolist(), strict=False)
    ]
    return plain, copies, owner


class Windows:
    """Windows that tile each contig from position 1, named like `1:10001-20000`."""

    def __init__(self, size: int, genes: Collection[str], regions: Regions) -> None:
        if not 1 <= size <= LAST_POSITION:
            raise OptionError(f"--window {size}: give a length in base pairs, such as 10000.")
        self._size, self._regions = size, regions
        self._declared = []
        if genes:
            windows = sorted({self._window(gene) for gene in genes})
            parts = [(window, part) for window in windows for part in regions.within([window])]
            self._declared = list(dict.fromkeys(f"{contig}:{start}-{end}" for (contig, start, end), _ in parts))
            if not parts:
                raise OptionError("No window of --gene lies in --region.")
            self._regions = Regions([part for _, part in parts])

    def _window(self, name: str) -> Interval:
        window = parse_regions(name, "--gene")[0]
        if (window.start - 1) % self._size or window.end - window.start + 1 != self._size:
            raise OptionError(f"--gene {name}: with --window, name a window such as 1:1-{self._size}, or use --region.")
        return window

    def members(self, sites: Sites) -> Members:
        contig, size = canonical(sites.chrom), self._size
        allele = np.flatnonzero(self._regions.holds(contig, sites.pos) & (sites.pos > 0))
        numbers, which = np.unique((sites.pos[allele].astype(np.int64) - 1) // size, return_inverse=True)
        names = [f"{contig}:{number * size + 1}-{(number + 1) * size}" for number in numbers.tolist()]
        return Members.unlisted(allele, list(map(names.__getitem__, which.tolist())))

    def intervals(self) -> list[Interval] | None:
        return self._regions.intervals

    def declared(self) -> list[str]:
        return list(self._declared)

    def extent(self, name: str) -> tuple[Interval, ...]:
        contig, _, span = name.rpartition(":")
        parts = self._regions.within([Interval(contig, *map(int, span.split("-")))])
        return (Interval(contig, parts[0].start, parts[-1].end),) if parts else ()

    def listed(self) -> Sequence[tuple[str, str]]:
        return ()
