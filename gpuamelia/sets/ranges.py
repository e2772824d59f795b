"""Sets that are the ranges of a gene file."""

from collections.abc import Collection, Sequence
from pathlib import Path

import numpy as np

from gpuamelia.contigs import LAST_POSITION, Interval
from gpuamelia.intervals import merge_by_group
from gpuamelia.model.arrays import Ints
from gpuamelia.model.calls import Sites
from gpuamelia.readers.genes.records import Ranges
from gpuamelia.sets.coordinates import STRIDE, Extents, covered_intervals, expand_ranges, factorize, factorize_contigs
from gpuamelia.sets.copies import separate_loci
from gpuamelia.sets.grouping import Members
from gpuamelia.sets.selection import Regions, require_known


class RangeSets:
    """A `Grouping` in which an allele belongs to every set with a range that holds its POS."""

    def __init__(self, ranges: Ranges, source: Path, flank: int, genes: Collection[str], regions: Regions) -> None:
        names, set_index = factorize(ranges.name)
        contigs, contig = factorize_contigs(ranges.chrom, regions.autosomes)
        offset = contig * STRIDE
        start = offset + np.array(ranges.start, np.int64)
        end = offset + np.array(ranges.end, np.int64)
        names, file_names, set_index = separate_loci(ranges, names, set_index, contigs, start, end)
        start = np.maximum(start - flank, offset + 1)
        end = np.minimum(end + flank, offset + LAST_POSITION)
        if genes:
            require_known(genes, dict.fromkeys(file_names + names), source)
            is_chosen = np.array([old in genes or new in genes for old, new in zip(file_names, names, strict=True)])
            kept = is_chosen[set_index]
            set_index = set_index[kept]
            start = start[kept]
            end = end[kept]
        if regions:
            kept, start, end = _clipped(start, end, regions.coordinate_edges(contigs))
            set_index = set_index[kept]

        # Each set's ranges are made disjoint, so that an allele is found in it only once.
        set_index, start, stop = merge_by_group(set_index, start, end + 1)
        end = stop - 1
        used, set_index = np.unique(set_index, return_inverse=True)
        self._names = [names[index] for index in used.tolist()]
        self.copies = sum(names[index] != file_names[index] for index in used.tolist())
        self._contigs = contigs
        self._contig_offset = {name: index * STRIDE for index, name in enumerate(contigs)}
        self._extents = Extents(self._names, contigs, set_index, start, end)

        order = np.argsort(start, kind="stable")
        self._set_index = set_index[order].astype(np.int32)
        self._start = start[order]
        self._end = end[order]
        # The ends aren't sorted, but their running maximum is, and so can be searched.
        self._furthest_end = np.maximum.accumulate(self._end)

    def members(self, sites: Sites, source: int) -> Members:
        offset = self._contig_offset.get(sites.contig)
        if offset is None or not len(sites.pos):
            return Members.unlisted(np.empty(0, np.int64), [])
        order = np.argsort(sites.pos, kind="stable")
        coordinates = sites.pos[order].astype(np.int64) + offset

        # Find the ranges that overlap the block, and then the alleles within each.
        low = np.searchsorted(self._furthest_end, coordinates[0])
        high = np.searchsorted(self._start, coordinates[-1], "right")
        overlapping = low + np.flatnonzero(self._end[low:high] >= coordinates[0])
        which, sorted_allele = expand_ranges(
            np.searchsorted(coordinates, self._start[overlapping]),
            np.searchsorted(coordinates, self._end[overlapping], "right"),
        )

        allele = order[sorted_allele]
        set_index = self._set_index[overlapping[which]]
        ascending = np.lexsort((set_index, allele))
        return Members.unlisted(allele[ascending], [self._names[index] for index in set_index[ascending].tolist()])

    def intervals(self) -> list[Interval]:
        return covered_intervals(self._contigs, self._start, self._end)

    def declared(self) -> list[str]:
        return list(self._names)

    def extent(self, name: str) -> tuple[Interval, ...]:
        extent = self._extents.of(name)
        # Where a range runs to the end of its contig, only its variants can say how far that is.
        return () if any(interval.end == LAST_POSITION for interval in extent) else extent

    def listed(self) -> Sequence[tuple[str, str]]:
        return ()


def _clipped(start: Ints, end: Ints, edges: Ints) -> tuple[Ints, Ints, Ints]:
    """Cut the ranges to the regions with these edges. Return the range that each piece is from, its start and end."""
    region_start = edges[::2]
    region_stop = edges[1::2]
    which, region = expand_ranges(
        np.searchsorted(region_stop, start, "right"), np.searchsorted(region_start, end, "right")
    )
    return which, np.maximum(start[which], region_start[region]), np.minimum(end[which], region_stop[region] - 1)
