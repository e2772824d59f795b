"""Finds the addresses that hold some intervals of the genome in a sorted file, by bisecting its records."""

from bisect import bisect_right
from collections import defaultdict, deque
from collections.abc import Callable, Generator, Iterable, Sequence
from contextlib import closing
from itertools import accumulate, pairwise
from typing import NamedTuple

from gpuamelia.contigs import HUMAN_AUTOSOMES, LAST_POSITION, Interval, canonical
from gpuamelia.intervals import merge
from gpuamelia.model.calls import Span
from gpuamelia.readers.genotypes.streams import Location

# Looking at the record at an address costs about as much as reading a "smallest span". But one process does the looking
# while many do the reading. So past an allowance, each look must be paid for by so many smallest spans being skipped.
_LARGEST_ALLOWANCE = 512
_SMALLEST_ALLOWANCE = 32
_SPANS_PER_LOOK = 16


class RecordHeader(NamedTuple):
    """What is known of a record without decoding its calls."""

    location: Location
    size: int  # in inflated bytes
    chrom: str
    pos: int
    is_reference_block: bool  # as a gVCF has
    has_qual: bool
    format_keys: frozenset[str]

    @property
    def address(self) -> int:
        return self.location.address


# A function that yields a file's records, from the first at or after an address.
HeadersFrom = Callable[[int], Generator[RecordHeader, None, None]]


class WantedIntervals:
    """Tells how a stretch of a contig lies among many intervals. Both ends of a stretch are included."""

    def __init__(self, intervals: Iterable[Interval], autosomes: int = HUMAN_AUTOSOMES) -> None:
        self._autosomes = autosomes
        by_contig = defaultdict(list)
        for interval in sorted(intervals):
            by_contig[interval.contig].append(interval)
        self._starts: dict[str, list[int]] = {}
        self._furthest_ends: dict[str, list[int]] = {}
        for contig, on_contig in by_contig.items():
            self._starts[contig] = [interval.start for interval in on_contig]
            self._furthest_ends[contig] = list(accumulate((interval.end for interval in on_contig), max))

    def overlap(self, chrom: str, low: int, high: int) -> bool:
        """Return whether any interval overlaps the stretch."""
        return self._furthest_end(chrom, high) >= low

    def contain(self, chrom: str, low: int, high: int) -> bool:
        """Return whether one interval holds the whole stretch."""
        return self._furthest_end(chrom, low) >= high

    def _furthest_end(self, chrom: str, position: int) -> int:
        """Return the furthest end of the intervals that start by this position, or -1 if none does."""
        contig = canonical(chrom, self._autosomes)
        # POS is 0 at a telomere, which counts as the first base.
        count = bisect_right(self._starts.get(contig, ()), max(position, 1))
        return self._furthest_ends[contig][count - 1] if count else -1


def first_record(headers_from: HeadersFrom, address: int) -> RecordHeader | None:
    """Return the first record at or after an address, if there is one."""
    with closing(headers_from(address)) as records:
        return next(records, None)


def contig_starts(headers_from: HeadersFrom, whole: Span, smallest_span: int) -> list[RecordHeader]:
    """Return the first record of each contig, provided that each contig's records are together."""

    def starts_between(low: RecordHeader, stop: int, high: RecordHeader | None) -> list[RecordHeader]:
        """`low` is the first record at its address, and `high` is the first at or after the address `stop`."""
        if low.address >= stop or (high and high.chrom == low.chrom):
            return []
        if stop - low.address > smallest_span:
            middle = (low.address + stop) // 2
            record = first_record(headers_from, middle)
            return starts_between(low, middle, record) + (starts_between(record, stop, high) if record else [])
        found = []
        chrom = low.chrom
        with closing(headers_from(low.address)) as records:
            for record in records:
                if record.chrom != chrom:
                    found.append(record)
                    chrom = record.chrom
                if record.address >= stop:
                    break
        return found

    first = first_record(headers_from, whole.start)
    return [first, *starts_between(first, whole.stop, None)] if first else []


class _Stretch(NamedTuple):
    """Some addresses, and bounds on the positions of one contig's records there."""

    chrom: str
    start: int
    stop: int
    lowest: int
    highest: int


def spans_holding(
    headers_from: HeadersFrom, starts: Sequence[RecordHeader], size: int, wanted: WantedIntervals, smallest_span: int
) -> list[Span] | None:
    """Return the addresses that may hold the wanted records, or None if the file proves not to be sorted.

    `starts` has each contig's first record, and `size` is the file's.
    """
    # A contig's last records may share an address with the next contig's first.
    stops = [record.address + 1 for record in starts[1:]] + [size]
    waiting = deque(
        _Stretch(first.chrom, first.address, stop, first.pos, LAST_POSITION)
        for first, stop in zip(starts, stops, strict=True)
    )
    addresses_per_look = _SPANS_PER_LOOK * smallest_span
    looks_left = min(_LARGEST_ALLOWANCE, _SMALLEST_ALLOWANCE + size / addresses_per_look)
    kept = []
    while waiting:
        stretch = waiting.popleft()
        chrom, start, stop, lowest, highest = stretch
        if not wanted.overlap(chrom, lowest, highest):
            looks_left += (stop - start) / addresses_per_look
            continue
        if stop - start <= smallest_span or looks_left < 1 or wanted.contain(chrom, lowest, highest):
            kept.append(Span(start, stop))
            continue
        looks_left -= 1
        middle = (start + stop) // 2
        record = first_record(headers_from, middle)
        if record is None or record.address >= stop or (record.chrom != chrom and record.address == stop - 1):
            # None of this contig's records starts in the upper half.
            waiting.append(stretch._replace(stop=middle))
        elif record.chrom == chrom and lowest <= record.pos <= highest:
            waiting.append(stretch._replace(stop=middle, highest=record.pos))
            waiting.append(stretch._replace(start=record.address, lowest=record.pos))
        else:
            return None
    return joined(kept)


def joined(spans: Iterable[Span], gap: int = 0) -> list[Span]:
    """Return the spans in order, with those that are at most `gap` apart made one."""
    return [Span(start, stop) for start, stop in merge(spans, gap=gap)]


def cut(spans: Iterable[Span], size: int) -> list[Span]:
    """Return the spans, each divided into equal ones of at most this size."""
    pieces = []
    for start, stop in spans:
        count = (stop - start + size - 1) // size
        if count:
            bounds = [start + (stop - start) * number // count for number in range(count + 1)]
            pieces += [Span(*pair) for pair in pairwise(bounds)]
    return pieces
