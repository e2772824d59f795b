"""Moves the cuts between pieces to the gaps between genes, so that those genes are read only once.

That needs the records' positions before any calls are read. PLINK's filesets have them in a table of their own, and a
VCF or BCF is bisected. Both take the file to be sorted. If it isn't, genes cross the cuts and are read again as usual.
"""

from collections.abc import Iterator, Sequence
from contextlib import closing, suppress
from typing import NamedTuple

import numpy as np

from gpuamelia.contigs import canonical
from gpuamelia.errors import InputError
from gpuamelia.intervals import merge
from gpuamelia.model.calls import Source, Span
from gpuamelia.model.membership import Catalog
from gpuamelia.readers.genotypes import locate
from gpuamelia.readers.genotypes.blocks import positions
from gpuamelia.readers.genotypes.plink import PlinkSource
from gpuamelia.readers.genotypes.record_file import RecordFile

_RECORDS_AT_ONCE = 512
_FURTHEST_MOVE = 4  # spans. This bounds a piece's memory where many genes overlap.
# Bisecting reads about 20 records a cut, in one process. With fewer samples, genes are too small to repay that.
_FEWEST_SAMPLES_TO_BISECT = 30_000


class _Site(NamedTuple):
    address: int
    chrom: str
    pos: int


def is_worth_recutting(source: Source) -> bool:
    """Return whether finding the gaps in this source costs less than reading the genes at its cuts again."""
    return isinstance(source, PlinkSource) or len(source.samples) >= _FEWEST_SAMPLES_TO_BISECT


class GeneGaps:
    """The gaps between a catalog's genes. They can be used only if `are_known`."""

    def __init__(self, catalog: Catalog) -> None:
        extents = [catalog.extent(name) for name in catalog.declared()]
        # No cut is safe for a set whose extent isn't known, or is on several contigs.
        self.are_known = bool(extents) and all(len(extent) == 1 for extent in extents)
        by_contig: dict[str, list[tuple[int, int]]] = {}
        for (interval,) in extents if self.are_known else ():
            by_contig.setdefault(interval.contig, []).append((interval.start, interval.end))
        # For each contig, the first and last positions of each run of overlapping genes.
        self._runs = {contig: np.array(merge(ranges)).T for contig, ranges in by_contig.items()}

    def recut(self, source: Source, spans: Sequence[Span]) -> tuple[list[Span], set[int]]:
        """Return spans of the same records, and the addresses at which one of them starts in a gap between genes."""
        moved = list(spans[:1])
        in_gaps = set()
        gap = None
        for index, span in enumerate(spans[1:], 1):
            previous = moved[-1]
            if previous.stop == span.start and (gap is None or gap < span.start):
                within_reach = locate.joined(spans[index : index + _FURTHEST_MOVE])[0]
                gap = self._first_gap(source, within_reach)
            if gap is None or gap < span.start:
                moved.append(span)
            elif gap >= span.stop:
                moved[-1] = Span(previous.start, span.stop)
            else:
                moved[-1:] = Span(previous.start, gap), Span(gap, span.stop)
                in_gaps.add(gap)
        return moved, in_gaps

    def _first_gap(self, source: Source, span: Span) -> int | None:
        """Return the address of an early record of the span that shares no gene with those before it, if any."""
        if isinstance(source, PlinkSource):
            sites = _plink_sites(source, Span(span.start - 1, span.stop))
            return self._gap_among(source, sites)
        if isinstance(source, RecordFile):
            # A fault in the file is left for the scan to meet and explain.
            with suppress(InputError), source.explaining_damage():
                return self._gap_among(source, self._bisected_sites(source, span))
        return None

    def _gap_among(self, source: Source, sites: Iterator[_Site]) -> int | None:
        """Return the address of the first site that is past the genes of the very first, if a span can start there."""
        first = next(sites, None)
        if first is None:
            return None
        last_position = self._end_of_run(canonical(first.chrom, source.autosomes), first.pos)
        address_before = first.address
        for site in sites:
            if site.chrom != first.chrom or site.pos > last_position:
                # Records that start in one compressed block share an address, and so can't be parted.
                return site.address if site.address > address_before else None
            address_before = site.address
        return None

    def _bisected_sites(self, source: RecordFile, span: Span) -> Iterator[_Site]:
        """Yield the span's sites, from one that bisection finds to be near the end of its first record's genes."""
        low = locate.first_record(source.headers_from, span.start)
        if low is None:
            return
        last_position = self._end_of_run(canonical(low.chrom, source.autosomes), low.pos)
        high = span.stop
        while high - low.address > max(4 * source.addresses_per_record, 1):
            middle = (low.address + high) // 2
            record = locate.first_record(source.headers_from, middle)
            if record and record.chrom == low.chrom and record.pos <= last_position:
                low = record
            else:
                high = middle
        with closing(source.headers_from(low.address)) as records:
            for record in records:
                if record.address >= span.stop:
                    return
                yield _Site(record.address, record.chrom, record.pos)

    def _end_of_run(self, contig: str, position: int) -> int:
        """Return the last position of the overlapping genes that hold this one, or an earlier one if none does."""
        starts, ends = self._runs.get(contig, ([], []))
        run = np.searchsorted(starts, position, side="right") - 1
        return int(ends[run]) if run >= 0 else -1


def _plink_sites(source: PlinkSource, span: Span) -> Iterator[_Site]:
    for first, records in source.variants.read(span, _RECORDS_AT_ONCE, False):
        pos = positions(source.name, records.chrom, records.pos).tolist()
        yield from map(_Site, range(first, first + len(pos)), records.chrom, pos)
