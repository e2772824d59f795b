"""What VCF and BCF share: a header, then records one after another, which can be joined at any address."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from itertools import islice
from pathlib import Path

from gpuamelia.contigs import Interval
from gpuamelia.errors import InputError
from gpuamelia.model.arrays import Ints
from gpuamelia.model.calls import Calls, Span
from gpuamelia.readers.genotypes import locate
from gpuamelia.readers.genotypes.buffers import Buffers
from gpuamelia.readers.genotypes.calls import DOSAGES, FAULTS, NO_GT
from gpuamelia.readers.genotypes.index import indexed_starts
from gpuamelia.readers.genotypes.locate import Glimpse
from gpuamelia.readers.genotypes.streams import BLOCK, DamagedError, Stream, Window

FIXED_COLUMNS = ["#CHROM", "POS", "ID", "REF", "ALT", "QUAL", "FILTER", "INFO", "FORMAT"]
SCORES = frozenset({"GQ", "PL", "GL"})
SAMPLED_PLACES, SAMPLED_RECORDS, SAMPLED_BYTES = 16, 64, 4 * BLOCK
SMALLEST_BGZF_SPAN = 1 << 10
FURTHEST_BACK = 1 << 28  # how far a message looks for a position to quote
ANY_OTHER_ALLELE = ("<NON_REF>", "<*>")


class PackedSource(ABC):
    name: str
    files: tuple[Path, ...]
    samples: tuple[str, ...]
    header: tuple[str, ...]
    has_call_quality: bool
    has_site_quality: bool

    def __init__(self, stream: Stream, original: Path) -> None:
        """`original` is the user's file, or its copy if that was a pipe."""
        self.stream, self.name, self.files = stream, stream.name, (original,)
        self.first, self.skip = stream.size, 0  # the first record's address, and the header's bytes at that address
        with self.placing_damage():
            with stream.open(0) as cursor:
                window = Window(cursor, step=BLOCK)
                *header, columns = self.read_header(window)
                if not window.need(1) and stream.lacks_end_marker():
                    raise DamagedError(stream.size)
                self.first, self.skip = window.place()
            self.header = tuple(header)
            self.samples = self.sample_names(columns)
            if stream.lacks_end_marker():
                raise DamagedError(stream.size)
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

    @abstractmethod
    def decode(self, window: Window, stop: int, block: Buffers, info: bool) -> Iterator[Calls]:
        """The records from here to the address `stop`."""

    def read(self, span: Span, columns: Ints, *, quality: bool, info: bool) -> Iterator[Calls]:
        with self.placing_damage():
            for window in self.enter(*span):
                yield from self.decode(window, span.stop, Buffers(columns, len(self.samples), quality), info)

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

    def last_record(self, address: int) -> Glimpse | None:
        """The last record that can be read before this address."""
        last, reach = None, BLOCK
        while last is None and reach < min(4 * max(address, BLOCK), FURTHEST_BACK):
            with suppress(InputError), closing(self.glimpses(address - reach)) as records:
                for record in records:
                    if record.address >= address:
                        break
                    last = record
            reach *= 2
        return last

    @contextmanager
    def placing_damage(self) -> Iterator[None]:
        try:
            yield
        except DamagedError as error:
            cut_short = self.stream.lacks_end_marker()
            address = self.stream.size if cut_short else error.address
            last = self.last_record(address)
            place = f"after {last.chrom}:{last.pos}, " if last else ""
            if cut_short:
                fault = f"is cut short {place}at byte {address:,}: BGZF's end marker is missing"
            elif address >= self.stream.size:
                fault = f"is cut short {place}at byte {address:,}, inside a record"
            else:
                fault = f"is damaged {place}near byte {address:,}: the data fails its checksum or is out of step"
            raise InputError(f"{self.name} {fault}. Copy or write it again.") from None

    def fault(self, fault: int, *places: str) -> InputError:
        return InputError(f"{', '.join((self.name, *places))}: {FAULTS[fault].removesuffix('.')}.")

    def sample_names(self, line: str) -> tuple[str, ...]:
        columns = line.rstrip().split("\t")
        if [column.upper() for column in columns[:9]] != FIXED_COLUMNS[: max(len(columns), 8)]:
            raise InputError(
                f"{self.name} has no valid #CHROM line after its ## lines. It must be a BCF, or a tab-separated VCF in "
                "UTF-8 that is plain, gzipped or bgzipped."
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
        keys = frozenset().union(*(record.keys for record in seen))
        for record in seen:
            if record.reference_block:
                raise InputError(
                    f"{self.name} is a gVCF: {record.chrom}:{record.pos} is a block of reference calls. Genotype the "
                    "samples jointly first, with GATK GenotypeGVCFs or GLnexus."
                )
        if seen and "GT" not in keys:
            raise self.fault(DOSAGES if keys & {"DS", "GP"} else NO_GT, f"{seen[0].chrom}:{seen[0].pos}")
        self.has_call_quality = not SCORES.isdisjoint(keys)
        self.has_site_quality = any(record.has_qual for record in seen)
        inflated = sum(record.size for record in seen) / len(seen) if seen else 1
        self.compression = self.stream.compression(self.first)
        self.record_size = inflated * self.compression  # in addresses

    def spans(self, records: int, intervals: Sequence[Interval] | None = None) -> list[Span]:
        parts = [Span(self.first, self.stream.size)] if intervals is None else self.find(intervals, assume_sorted=False)
        return locate.cut(parts, max(int(records * self.record_size), SMALLEST_BGZF_SPAN if self.stream.bgzf else 1))

    def probe(self, interval: Interval) -> list[Span]:
        return self.find([interval], assume_sorted=True)

    def find(self, intervals: Sequence[Interval], *, assume_sorted: bool) -> list[Span]:
        whole, starts = Span(self.first, self.stream.size), None
        leaf = int(max(4 * self.record_size, 4 * BLOCK * self.compression, 2))  # costs about as much as a peek
        with self.placing_damage():
            if (first := locate.peek(self.glimpses, self.first)) is None:
                return []
            if self.stream.bgzf and self.files[0].resolve() == self.stream.path:
                starts = indexed_starts(self.files[0], self.glimpses, first, whole.stop)
            if starts is None and assume_sorted:
                starts = locate.contig_starts(self.glimpses, whole, leaf)
            parts = locate.narrow(self.glimpses, starts, whole.stop, locate.Cover(intervals), leaf) if starts else None
        return [whole] if parts is None else locate.joined(parts, leaf)
