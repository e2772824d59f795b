"""What VCF and BCF share: a header, then records one after another, which can be joined at any address."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from gpuamelia.contigs import Interval
from gpuamelia.errors import InputError
from gpuamelia.model import Span
from gpuamelia.readers.genotypes import locate
from gpuamelia.readers.genotypes.calls import DOSAGES, FAULTS
from gpuamelia.readers.genotypes.streams import BLOCK, Stream, Window

FIXED_COLUMNS = ["#CHROM", "POS", "ID", "REF", "ALT", "QUAL", "FILTER", "INFO", "FORMAT"]
SCORES = frozenset({"GQ", "PL", "GL"})
SAMPLED_PLACES, SAMPLED_RECORDS, SAMPLED_BYTES = 16, 64, 4 * BLOCK


class Glimpse(NamedTuple):
    """A record without its calls."""

    address: int
    size: int  # inflated
    chrom: str
    pos: int
    alts: str
    has_qual: bool
    has_end: bool
    keys: frozenset[str]


class PackedSource(ABC):
    name: str
    files: tuple[Path, ...]
    samples: tuple[str, ...]
    header: tuple[str, ...]
    has_call_quality: bool
    has_site_quality: bool

    def __init__(self, stream: Stream, original: Path | None) -> None:
        """`original` is the user's file, unless that was a pipe."""
        self.stream, self.name, self.files = stream, stream.name, (original or stream.path,)
        self.indexed = original is not None and locate.has_index(original)
        with stream.open(0) as cursor:
            window = Window(cursor, step=BLOCK)
            *header, columns = self.read_header(window)
            window.need(1)
            self.first, self.skip = window.place()  # of the first record
        self.header = tuple(header)
        self.samples = self.sample_names(columns)
        self.check_ending()
        self.survey()

    @abstractmethod
    def read_header(self, window: Window) -> list[str]:
        """The "##" lines and the line after them."""

    @abstractmethod
    def check_ending(self) -> None:
        """Refuse a file that stops inside a record."""

    @abstractmethod
    def synchronise(self, window: Window, stop: int) -> bool:
        """Move a new window to its first record. False if none starts below the address `stop`."""

    @abstractmethod
    def glimpse(self, window: Window) -> Glimpse | None:
        """Take the next record; None at the end of the file."""

    def enter(self, start: int, stop: int, step: int = 6 * BLOCK) -> Iterator[Window]:
        """Yield a window at the first record of these addresses, if there may be one."""
        if max(start, self.first) >= min(stop, self.stream.size):
            return
        with self.stream.open(max(start, self.first)) as cursor:
            window = Window(cursor, self.skip if start <= self.first else 0, step)
            if start <= self.first or self.synchronise(window, stop):
                yield window

    def glimpses(self, start: int) -> Generator[Glimpse, None, None]:
        for window in self.enter(start, self.stream.size, BLOCK):
            while record := self.glimpse(window):
                yield record

    def peek(self, address: int) -> Glimpse | None:
        """The first record at or after this address."""
        with closing(self.glimpses(address)) as records:
            return next(records, None)

    def sample_names(self, line: str) -> tuple[str, ...]:
        columns = line.rstrip().split("\t")
        if [column.upper() for column in columns[:9]] != FIXED_COLUMNS[: max(len(columns), 8)]:
            raise InputError(
                f"{self.name} has no valid #CHROM line after its ## lines. It must be a VCF or BCF, with tabs between "
                "the columns."
            )
        if len(columns) < 10:
            raise InputError(f"{self.name} lists sites only, with no samples. Give the file that has the genotypes.")
        samples = tuple(column.strip() for column in columns[9:])
        if "" in samples:
            raise InputError(f"{self.name}: column {samples.index('') + 10} of the #CHROM line has no sample name.")
        if len(set(samples)) < len(samples):
            twice = Counter(samples).most_common(1)[0][0]
            raise InputError(f"{self.name} names the sample {twice!r} twice. Rename one with bcftools reheader.")
        return samples

    def survey(self) -> None:
        """Learn what the records hold, and their size, from a few places. Headers often declare what isn't there."""
        extent = self.stream.size - self.first
        seen: list[Glimpse] = []
        reached = -1
        for place in range(SAMPLED_PLACES):
            start, size = self.first + extent * place // SAMPLED_PLACES, 0
            if start > reached:
                with closing(self.glimpses(start)) as records:
                    for record in islice(records, SAMPLED_RECORDS):
                        seen.append(record)
                        reached, size = record.address, size + record.size
                        if size > SAMPLED_BYTES:
                            break
                if sum(record.size for record in seen) > 16 * SAMPLED_PLACES * SAMPLED_BYTES:
                    break
        keys = frozenset().union(*(record.keys for record in seen))
        for record in seen:
            if record.has_end and record.alts in ("<NON_REF>", "<*>") and self.is_gvcf(seen):
                raise InputError(
                    f"{self.name} is a gVCF: {record.chrom}:{record.pos} is a block of reference calls. Genotype the "
                    "samples jointly first, with GATK GenotypeGVCFs or GLnexus."
                )
        if seen and "GT" not in keys:
            cause = FAULTS[DOSAGES] if keys & {"DS", "GP"} else "FORMAT has no GT. The tests need called genotypes"
            raise InputError(f"{self.name}, {seen[0].chrom}:{seen[0].pos}: {cause}.")
        self.has_call_quality = not SCORES.isdisjoint(keys)
        self.has_site_quality = any(record.has_qual for record in seen)
        inflated = sum(record.size for record in seen) / len(seen) if seen else 1
        self.record_size = inflated * self.stream.compression(self.first)  # in addresses

    @staticmethod
    def is_gvcf(seen: Sequence[Glimpse]) -> bool:
        return True

    def spans(self, records: int, intervals: Sequence[Interval] | None = None) -> list[Span]:
        whole = Span(self.first, self.stream.size)
        parts = [whole]
        if intervals is not None and self.indexed:
            parts = locate.bisect(self.peek, whole, intervals, self.record_size)
        return locate.cut(parts, max(int(records * self.record_size), BLOCK // 8 if self.stream.bgzf else 1))

    def probe(self, interval: Interval) -> list[Span]:
        return locate.bisect(self.peek, Span(self.first, self.stream.size), [interval], self.record_size)
