"""The choices of --region and --gene."""

import difflib
import re
from bisect import bisect
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path

import numpy as np

from gpuamelia.contigs import HUMAN_AUTOSOMES, LAST_POSITION, Interval, canonical
from gpuamelia.errors import OptionError
from gpuamelia.model.arrays import Flags, Ints
from gpuamelia.readers.genes.gene_list import read_gene_list
from gpuamelia.readers.text import examples
from gpuamelia.sets.coordinates import STRIDE, covered_intervals, factorize_contigs

_POSITION = r"\d{1,3}(?:,\d{3})+(?![\d:])|\d+"
_REGION = re.compile(rf"\s*(?!0\d)([^\s:,]+)(?::({_POSITION})(?:(-)({_POSITION})?)?)?\s*(?:,|$)")


def parse_regions(text: str, autosomes: int = HUMAN_AUTOSOMES, option: str = "--region") -> list[Interval]:
    """Return the intervals of `chr1`, `chr1:100`, `chr1:100-` or `chr1:1,000-2,000`, or of several joined by commas."""
    regions: list[Interval] = []
    offset = 0
    while offset < len(text) or not regions:
        match = _REGION.match(text, offset)
        if not match:
            raise OptionError(f"{option} {text}: write a contig, or a contig and positions, as in chr1:10001-19000.")
        chrom, first, dash, last = match.groups()
        start = int(first.replace(",", "")) if first else 1
        if last:
            end = int(last.replace(",", ""))
        elif first and not dash:
            end = start
        else:
            end = LAST_POSITION
        if end < max(start, 1) or start > LAST_POSITION:
            raise OptionError(f"{option} {text}: the region ends before it starts.")
        regions.append(Interval(canonical(chrom, autosomes), max(start, 1), min(end, LAST_POSITION)))
        offset = match.end()
    return regions


class Regions:
    """The part of the genome to test. With no interval given it is the whole genome, and the object is false."""

    def __init__(self, intervals: Sequence[Interval], autosomes: int) -> None:
        self.autosomes = autosomes
        contigs, contig = factorize_contigs([interval.contig for interval in intervals], autosomes)
        start = contig * STRIDE + np.array([interval.start for interval in intervals], np.int64)
        end = contig * STRIDE + np.array([interval.end for interval in intervals], np.int64)
        self.intervals = covered_intervals(contigs, start, end) or None
        edges: dict[str, list[int]] = {}
        for interval in self.intervals or ():
            edges.setdefault(interval.contig, []).extend((interval.start, interval.end + 1))
        self._edges = {name: np.array(positions) for name, positions in edges.items()}

    def __bool__(self) -> bool:
        return self.intervals is not None

    def edges(self, contig: str) -> Ints:
        """Return each interval's first position and the one after its last, ascending."""
        if not self:
            return np.array([0, LAST_POSITION + 1])
        return self._edges.get(contig, np.empty(0, np.int64))

    def coordinate_edges(self, contigs: Sequence[str]) -> Ints:
        """Return the edges on all of these contigs, as genome-wide coordinates."""
        edges = [self.edges(contig) + index * STRIDE for index, contig in enumerate(contigs)]
        return np.concatenate([np.empty(0, np.int64), *edges])

    def holds(self, contig: str, pos: Ints) -> Flags:
        """Return whether each position is in a region, which it is if an odd number of edges come before it."""
        return np.searchsorted(self.edges(contig), pos, "right") % 2 == 1

    def within(self, intervals: Iterable[Interval]) -> list[Interval]:
        """Return the parts of these intervals that lie in the regions."""
        if not self:
            return list(intervals)
        parts = []
        for contig, start, end in intervals:
            edges = self.edges(contig)
            first_opening = bisect(edges, start) // 2 * 2
            for opening in range(first_opening, bisect(edges, end), 2):
                parts.append(Interval(contig, max(start, int(edges[opening])), min(end, int(edges[opening + 1]) - 1)))
        return parts


def chosen_genes(values: Sequence[str]) -> frozenset[str]:
    """Return the names given to --gene, where `@file` stands for those in a file."""
    names: set[str] = set()
    for value in values:
        if not value.startswith("@"):
            names.add(value.strip())
            continue
        listed = read_gene_list(Path(value[1:]).expanduser())
        if not listed:
            raise OptionError(f"--gene {value}: the file names no gene.")
        names |= listed
    return frozenset(names)


def similar_names(name: str, known: Iterable[str]) -> list[str]:
    """Return up to three of the known names that this may be a misspelling of."""
    spellings = {other.upper(): other for other in known}
    return [spellings[other] for other in difflib.get_close_matches(name.upper(), spellings, 3)]


def require_known(genes: Collection[str], known: Collection[str], source: Path) -> None:
    """Refuse any name of --gene that the file doesn't have."""
    unknown = sorted(gene for gene in genes if gene not in known)
    if unknown:
        similar = similar_names(unknown[0], known)
        hint = f"Did you mean {examples(similar)}?" if similar else f"It has {examples(known)}."
        raise OptionError(f"--gene: {source} has no {examples(unknown)}. {hint}")
