"""Sets that are windows of a fixed length."""

from collections.abc import Collection, Sequence

import numpy as np

from gpuamelia.contigs import LAST_POSITION, Interval
from gpuamelia.errors import OptionError
from gpuamelia.model.calls import Sites
from gpuamelia.sets.grouping import Members
from gpuamelia.sets.selection import Regions, parse_regions


class Windows:
    """Windows that tile each contig from position 1, named like `1:10001-20000`."""

    def __init__(self, size: int, genes: Collection[str], regions: Regions) -> None:
        if not 1 <= size <= LAST_POSITION:
            raise OptionError(f"--window {size}: give a length in base pairs, such as 10000.")
        self._size = size
        self._regions = regions
        self._declared: list[str] = []
        if genes:
            windows = sorted({self._window_named(gene) for gene in genes})
            windows = [window for window in windows if regions.within([window])]
            if not windows:
                raise OptionError("No window of --gene lies in --region.")
            self._declared = [f"{contig}:{start}-{end}" for contig, start, end in windows]
            self._regions = Regions(regions.within(windows), regions.autosomes)

    def _window_named(self, name: str) -> Interval:
        window = parse_regions(name, self._regions.autosomes, "--gene")[0]
        if (window.start - 1) % self._size or window.end - window.start + 1 != self._size:
            raise OptionError(f"--gene {name}: with --window, name a window such as 1:1-{self._size}, or use --region.")
        return window

    def members(self, sites: Sites, source: int) -> Members:
        size = self._size
        contig = sites.contig
        # Position 0 is a telomere in VCF, and an unmapped variant in PLINK.
        allele = np.flatnonzero(self._regions.holds(contig, sites.pos) & (sites.pos > 0))
        windows, window_of_allele = np.unique((sites.pos[allele].astype(np.int64) - 1) // size, return_inverse=True)
        names = [f"{contig}:{window * size + 1}-{(window + 1) * size}" for window in windows.tolist()]
        return Members.unlisted(allele, [names[index] for index in window_of_allele.tolist()])

    def intervals(self) -> list[Interval] | None:
        return self._regions.intervals

    def declared(self) -> list[str]:
        return list(self._declared)

    def extent(self, name: str) -> tuple[Interval, ...]:
        contig, _, span = name.rpartition(":")
        start, end = span.split("-")
        parts = self._regions.within([Interval(contig, int(start), int(end))])
        return (Interval(contig, parts[0].start, parts[-1].end),) if parts else ()

    def listed(self) -> Sequence[tuple[str, str]]:
        return ()
