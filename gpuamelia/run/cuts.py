"""Moves the cuts between pieces to the gaps between genes, so that those genes are read only once.

That needs the records' positions before any calls are read, which PLINK's filesets have in a table of their own.
"""

from collections.abc import Sequence

import numpy as np

from gpuamelia.contigs import canonical
from gpuamelia.intervals import merge
from gpuamelia.model.calls import Span
from gpuamelia.model.membership import Catalog
from gpuamelia.readers.genotypes.blocks import positions
from gpuamelia.readers.genotypes.plink import PlinkSource

_RECORDS_AT_ONCE = 512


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

    def recut(self, source: PlinkSource, spans: Sequence[Span]) -> tuple[list[Span], set[int]]:
        """Return spans of the same records, and the addresses at which one of them starts in a gap between genes."""
        moved = list(spans[:1])
        in_gaps = set()
        for span in spans[1:]:
            previous = moved[-1]
            start = self._first_gap(source, span) if previous.stop == span.start else None
            if start is None:
                moved.append(span)
            else:
                moved[-1:] = Span(previous.start, start), Span(start, span.stop)
                in_gaps.add(start)
        return moved, in_gaps

    def _first_gap(self, source: PlinkSource, span: Span) -> int | None:
        """Return the span's first record that shares no gene with the one before it, if the file is sorted."""
        chrom_before = None
        for first, records in source.variants.read(Span(span.start - 1, span.stop), _RECORDS_AT_ONCE, False):
            pos = positions(source.name, records.chrom, records.pos).tolist()
            for address, (chrom, position) in enumerate(zip(records.chrom, pos, strict=True), first):
                if chrom_before is None:
                    chrom_before = chrom
                    last_position = self._end_of_run(canonical(chrom, source.autosomes), position)
                elif chrom != chrom_before or position > last_position:
                    return address
        return None

    def _end_of_run(self, contig: str, position: int) -> int:
        """Return the last position of the overlapping genes that hold this one, or an earlier one if none does."""
        starts, ends = self._runs.get(contig, ([], []))
        run = np.searchsorted(starts, position, side="right") - 1
        return int(ends[run]) if run >= 0 else -1
