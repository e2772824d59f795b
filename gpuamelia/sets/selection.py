"""--region and --gene."""

import difflib
import re
from bisect import bisect
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path

import numpy as np

from gpuamelia.contigs import LAST_POSITION, Interval, canonical, rank
from gpuamelia.errors import OptionError
from gpuamelia.model.arrays import Flags, Ints
from gpuamelia.readers.text import examples, open_text

POSITION = r"\d{1,3}(?:,\d{3})+(?![\d:])|\d+"
REGION = re.compile(rf"\s*(?!0\d)([^\s:,]+)(?::({POSITION})(?:(-)({POSITION})?)?)?\s*(?:,|$)")


def merged(intervals: Iterable[Interval]) -> list[Interval]:
    """The same positions as disjoint intervals, in the usual order."""
    by_contig: dict[str, list[Interval]] = {}
    for interval in intervals:
        by_contig.setdefault(interval.contig, []).append(interval)
    result: list[Interval] = []
    for contig in sorted(by_contig, key=rank):
        for interval in sorted(by_contig[contig]):
            if result and result[-1].contig == contig and interval.start <= result[-1].end + 1:
                result[-1] = Interval(contig, result[-1].start, max(result[-1].end, interval.end))
            else:
                result.append(interval)
    return result


def parse_regions(text: str, option: str = "--region") -> list[Interval]:
    """`chr1`, `chr1:100`, `chr1:100-` or `chr1:1,000-2,000`; several may be joined by commas."""
    regions: list[Interval] = []
    done = 0
    while done < len(text) or not regions:
        found = REGION.match(text, done)
        if not found:
            raise OptionError(f"{option} {text}: write a contig, or a contig and positions, as in chr1:10001-19000.")
        chrom, first, dash, last = found.groups()
        start = int(first.replace(",", "")) if first else 1
        end = int(last.replace(",", "")) if last else start if first and not dash else LAST_POSITION
        if end < max(start, 1) or start > LAST_POSITION:
            raise OptionError(f"{option} {text}: the region ends before it starts.")
        regions.append(Interval(canonical(chrom), max(start, 1), min(end, LAST_POSITION)))
        done = found.end()
    return regions


class Regions:
    """Disjoint intervals. With none given, the whole genome."""

    def __init__(self, intervals: Sequence[Interval]) -> None:
        self.intervals = merged(intervals) or None
        edges: dict[str, list[int]] = {}
        for contig, start, end in self.intervals or ():
            edges.setdefault(contig, []).extend((start, end + 1))
        self._edges = {contig: np.array(values) for contig, values in edges.items()}

    def __bool__(self) -> bool:
        return self.intervals is not None

    def edges(self, contig: str) -> Ints:
        """Each interval's first position and the one after its last, ascending."""
        return self._edges.get(contig, np.empty(0, np.int64)) if self else np.array([0, LAST_POSITION + 1])

    def holds(self, contig: str, pos: Ints) -> Flags:
        return np.searchsorted(self.edges(contig), pos, "right") % 2 == 1

    def within(self, intervals: Iterable[Interval]) -> list[Interval]:
        """The parts of these intervals that lie in the regions."""
        if not self:
            return list(intervals)
        parts = []
        for contig, start, end in intervals:
            edges = self.edges(contig)
            for place in range(bisect(edges, start) // 2 * 2, bisect(edges, end), 2):
                parts.append(Interval(contig, max(start, int(edges[place])), min(end, int(edges[place + 1]) - 1)))
        return parts


def chosen_genes(values: Sequence[str]) -> frozenset[str]:
    """The names given to --gene, where `@file` stands for those in a file, one a line."""
    names: set[str] = set()
    for value in values:
        if not value.startswith("@"):
            names.add(value.strip())
            continue
        with open_text(Path(value[1:]).expanduser()) as handle:
            listed = {line.strip(' \t\n,;"') for line in handle if not line.startswith("#")} - {""}
        if not listed:
            raise OptionError(f"--gene {value}: the file names no gene.")
        names |= listed
    return frozenset(names)


def require_known(genes: Collection[str], known: Collection[str], source: Path) -> None:
    if unknown := sorted(gene for gene in genes if gene not in known):
        spellings = {name.upper(): name for name in known}
        close = [spellings[name] for name in difflib.get_close_matches(unknown[0].upper(), spellings, 3)]
        hint = f"Did you mean {examples(close)}?" if close else f"It has {examples(known)}."
        raise OptionError(f"--gene: {source} has no {examples(unknown)}. {hint}")
