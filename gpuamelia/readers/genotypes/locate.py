"""Finding intervals in a sorted file, by bisecting its records."""

from bisect import bisect_right
from collections import defaultdict, deque
from collections.abc import Callable, Generator, Iterable, Sequence
from contextlib import closing
from itertools import accumulate, pairwise
from typing import NamedTuple

from gpuamelia.contigs import LAST_POSITION, Interval, canonical
from gpuamelia.model.calls import Span

FREE_PEEKS = 512  # any more must be paid for by what has been skipped
PEEK_PRICE = 16  # in leaves, as one process peeks but many read


class Glimpse(NamedTuple):
    """A record without its calls."""

    address: int
    within: int  # bytes before it at that address
    size: int  # inflated
    chrom: str
    pos: int
    reference_block: bool
    has_qual: bool
    keys: frozenset[str]  # of FORMAT


Walk = Callable[[int], Generator[Glimpse, None, None]]  # the records from an address to the end of the file


class Cover:
    """Answers whether any of many intervals touches a stretch."""

    def __init__(self, intervals: Iterable[Interval]) -> None:
        by_contig = defaultdict(list)
        for contig, start, end in intervals:
            by_contig[contig].append((start, end))
        self.starts: dict[str, list[int]] = {}
        self.reaches: dict[str, list[int]] = {}
        for contig, ranges in by_contig.items():
            ranges.sort()
            self.starts[contig] = [start for start, _ in ranges]
            self.reaches[contig] = list(accumulate((end for _, end in ranges), max))

    def reach(self, chrom: str, position: int) -> int:
        """The furthest end of the intervals that start by this position, or -1."""
        contig = canonical(chrom)
        count = bisect_right(self.starts.get(contig, ()), position)
        return self.reaches[contig][count - 1] if count else -1

    def touches(self, chrom: str, low: int, high: int) -> bool:
        return self.reach(chrom, max(high, 1)) >= low

    def holds(self, chrom: str, low: int, high: int) -> bool:
        return self.reach(chrom, max(low, 1)) >= high


def peek(walk: Walk, address: int) -> Glimpse | None:
    with closing(walk(address)) as records:
        return next(records, None)


def contig_starts(walk: Walk, whole: Span, leaf: int) -> list[Glimpse]:
    """The first record of each contig, if each contig's records are together."""

    def changes(low: Glimpse, stop: int, high: Glimpse | None) -> list[Glimpse]:
        """`low` is the first record at its address, and `high` the first at or after `stop`."""
        if low.address >= stop or (high and high.chrom == low.chrom):
            return []
        if stop - low.address > leaf:
            middle = (low.address + stop) // 2
            record = peek(walk, middle)
            return changes(low, middle, record) + (changes(record, stop, high) if record else [])
        found, chrom = [], low.chrom
        with closing(walk(low.address)) as records:
            for record in records:
                if record.chrom != chrom:
                    found.append(record)
                    chrom = record.chrom
                if record.address >= stop:
                    break
        return found

    first = peek(walk, whole.start)
    return [first, *changes(first, whole.stop, None)] if first else []


def narrow(walk: Walk, starts: Sequence[Glimpse], size: int, cover: Cover, leaf: int) -> list[Span] | None:
    """The addresses that may hold the intervals' records; None if the file proves not to be sorted."""
    stops = [record.address + 1 for record in starts[1:]] + [size]
    waiting = deque(
        (first.chrom, Span(first.address, stop), first.pos, LAST_POSITION)
        for first, stop in zip(starts, stops, strict=False)
    )
    kept, peeks = [], min(FREE_PEEKS, 32 + size / (PEEK_PRICE * leaf))
    while waiting:
        chrom, (start, stop), low, high = waiting.popleft()
        if not cover.touches(chrom, low, high):
            peeks += (stop - start) / (PEEK_PRICE * leaf)
        elif stop - start <= leaf or peeks < 1 or cover.holds(chrom, low, high):
            kept.append(Span(start, stop))
        else:
            middle, peeks = (start + stop) // 2, peeks - 1
            record = peek(walk, middle)
            if record is None or record.address >= stop or (record.chrom != chrom and record.address == stop - 1):
                waiting.append((chrom, Span(start, middle), low, high))
            elif record.chrom != chrom or not low <= record.pos <= high:
                return None
            else:
                waiting.append((chrom, Span(start, middle), low, record.pos))
                waiting.append((chrom, Span(record.address, stop), record.pos, high))
    return joined(kept)


def joined(parts: Iterable[Span], gap: int = 0) -> list[Span]:
    """Sorted, with those that overlap or are within `gap` of each other made one."""
    spans: list[Span] = []
    for part in sorted(parts):
        if spans and part.start <= spans[-1].stop + gap:
            spans[-1] = Span(spans[-1].start, max(spans[-1].stop, part.stop))
        else:
            spans.append(part)
    return spans


def cut(parts: Iterable[Span], size: int) -> list[Span]:
    """Each part in equal spans of at most this size."""
    spans = []
    for start, stop in parts:
        if count := -((start - stop) // size):
            spans += [Span(*ends) for ends in pairwise(start + (stop - start) * i // count for i in range(count + 1))]
    return spans
