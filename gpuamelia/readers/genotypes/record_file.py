"""What VCF and BCF share: a header, and then records, which a reader can start on at any address."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from itertools import islice
from pathlib import Path

import numpy as np

from gpuamelia.contigs import HUMAN_AUTOSOMES, Interval
from gpuamelia.errors import InputError
from gpuamelia.model.arrays import Ints
from gpuamelia.model.calls import NO_CALL_FILTERS, CallFilters, Calls, Span
from gpuamelia.readers.genotypes import faults, locate
from gpuamelia.readers.genotypes.bgzf import LARGEST_BLOCK
from gpuamelia.readers.genotypes.blocks import checked_columns
from gpuamelia.readers.genotypes.buffers import Request
from gpuamelia.readers.genotypes.chromosome_set import AMBIGUOUS_NUMBERS, bare_name
from gpuamelia.readers.genotypes.index import indexed_contig_starts
from gpuamelia.readers.genotypes.locate import RecordHeader
from gpuamelia.readers.genotypes.sample_fields import SCORE_KEYS
from gpuamelia.readers.genotypes.streams import SCAN_STEP, DamagedError, Location, Stream, Window
from gpuamelia.readers.vcf_header import definitions

FIXED_COLUMNS = ["#CHROM", "POS", "ID", "REF", "ALT", "QUAL", "FILTER", "INFO", "FORMAT"]
UNSPECIFIED_ALLELES = ("<NON_REF>", "<*>")

# What a file's records hold is judged from a few records, or fewer if they are long, at each of several places.
_SAMPLED_PLACES = 16
_SAMPLED_RECORDS = 64
_SAMPLED_BYTES = 4 * LARGEST_BLOCK

_SHORTEST_BGZF_SPAN = 1 << 10
_FURTHEST_BACK = 1 << 28  # how far a message looks for a position to quote


def is_reference_block(alts: str, info: str, format_keys: frozenset[str]) -> bool:
    """Return whether a record stands for a stretch of reference calls, as in a gVCF.

    Its length is in INFO/END, or since VCF 4.5, in FORMAT/LEN.
    """
    if "LEN" in format_keys and any(allele in UNSPECIFIED_ALLELES for allele in alts.split(",")):
        return True
    return alts in UNSPECIFIED_ALLELES and ";END=" in f";{info}"


class RecordFile(ABC):
    """A `Source` for a VCF or a BCF. A record's address is that of its first byte."""

    name: str
    files: tuple[Path, ...]
    samples: tuple[str, ...]
    header: tuple[str, ...]
    has_call_quality: bool
    has_site_quality: bool
    format_keys: frozenset[str]
    autosomes: int = HUMAN_AUTOSOMES

    def __init__(self, stream: Stream, original: Path) -> None:
        """`original` is the user's file, or its copy if that was a pipe."""
        self.stream = stream
        self.name = stream.name
        self.files = (original,)
        # Until the header has been read, a message about damage has no record to quote.
        self.records_start = Location(stream.size, 0)
        with self.explaining_damage():
            with stream.open(0) as cursor:
                window = Window(cursor, step=LARGEST_BLOCK)
                self.header, column_line = self.read_header(window)
                if not window.ensure(1) and stream.lacks_end_marker():
                    raise DamagedError(stream.size)
                self.records_start = window.location()
            self.samples = self._sample_names(column_line)
            if stream.lacks_end_marker():
                raise DamagedError(stream.size)
            self.check_ending()
            sampled = self._sampled_records()
            self._learn_from(sampled)
            self.highest_positions = self._highest_positions(sampled)

    @abstractmethod
    def read_header(self, window: Window) -> tuple[tuple[str, ...], str]:
        """Return the "##" lines and the #CHROM line, which is empty if there is none. Move the window past them."""

    @abstractmethod
    def check_ending(self) -> None:
        """Refuse a file that stops inside a record."""

    @abstractmethod
    def move_to_record(self, window: Window, stop: int) -> bool:
        """Move a new window to the start of its first record. Return False if none starts below the address `stop`."""

    @abstractmethod
    def take_record_header(self, window: Window) -> RecordHeader | None:
        """Return the window's next record and move past it. Return None at the end of the file."""

    @abstractmethod
    def scan(self, window: Window, stop: int, request: Request) -> Iterator[Calls]:
        """Yield the calls of the records from the window's next one up to the address `stop`."""

    def read(
        self,
        span: Span,
        columns: Ints,
        *,
        quality: bool,
        info: bool,
        filters: CallFilters = NO_CALL_FILTERS,
        phase: bool = False,
    ) -> Iterator[Calls]:
        columns = checked_columns(columns, len(self.samples))
        request = Request(
            samples=len(self.samples),
            columns=columns,
            takes_every_sample=np.array_equal(columns, np.arange(len(self.samples))),
            quality=bool(quality),
            info=bool(info),
            phase=bool(phase),
            keep_filtered=bool(filters.keep_filtered),
            min_depth=int(filters.min_depth),
            min_allele_balance=float(filters.min_allele_balance),
        )
        return self.read_request(span, request)

    def read_request(self, span: Span, request: Request) -> Iterator[Calls]:
        with self.explaining_damage(), self.window_at(span.start, span.stop) as window:
            if window:
                yield from self.scan(window, span.stop, request)

    @contextmanager
    def window_at(self, start: int, stop: int, step: int = SCAN_STEP) -> Iterator[Window | None]:
        """Give a window at the first record from the address `start`, or None if none starts below `stop`."""
        first = self.records_start
        if max(start, first.address) >= min(stop, self.stream.size):
            yield None
        elif start <= first.address:
            with self.stream.open(first.address) as cursor:
                yield Window(cursor, first.within, step)
        else:
            with self.stream.open(start) as cursor:
                window = Window(cursor, step=step)
                yield window if self.move_to_record(window, stop) else None

    def headers_from(self, address: int) -> Generator[RecordHeader, None, None]:
        """Yield the records from the first at or after this address to the end of the file."""
        with self.window_at(address, self.stream.size, LARGEST_BLOCK) as window:
            while window and (record := self.take_record_header(window)):
                yield record

    def last_record_before(self, address: int) -> RecordHeader | None:
        """Return the last record that can be read before this address, if one is near."""
        last = None
        distance = LARGEST_BLOCK
        while last is None and distance < min(4 * max(address, LARGEST_BLOCK), _FURTHEST_BACK):
            with suppress(InputError), closing(self.headers_from(address - distance)) as records:
                for record in records:
                    if record.address >= address:
                        break
                    last = record
            distance *= 2
        return last

    @contextmanager
    def explaining_damage(self) -> Iterator[None]:
        """Turn a `DamagedError` into a message that quotes the last good record."""
        try:
            yield
        except DamagedError as error:
            lacks_end_marker = self.stream.lacks_end_marker()
            address = self.stream.size if lacks_end_marker else error.address
            last = self.last_record_before(address)
            after = f"after {last.chrom}:{last.pos}, " if last else ""
            if lacks_end_marker:
                fault = f"is cut short {after}at byte {address:,}: BGZF's end marker is missing"
            elif address >= self.stream.size:
                fault = f"is cut short {after}at byte {address:,}, inside a record"
            else:
                fault = f"is damaged {after}near byte {address:,}: the data fails its checksum or is out of step"
            raise InputError(f"{self.name} {fault}. Copy or write it again.") from None

    def fault_error(self, fault: int, *where: str) -> InputError:
        """Return the error for one of `faults`, at a place such as ("line 12", "chr1:100")."""
        return InputError(f"{', '.join((self.name, *where))}: {faults.MESSAGES[fault]}")

    def _sample_names(self, column_line: str) -> tuple[str, ...]:
        columns = column_line.rstrip().split("\t")
        # A file of sites may stop before FORMAT.
        expected = FIXED_COLUMNS if len(columns) >= len(FIXED_COLUMNS) else FIXED_COLUMNS[:-1]
        if [column.upper() for column in columns[: len(FIXED_COLUMNS)]] != expected:
            raise InputError(
                f"{self.name} has no valid #CHROM line after its ## lines. It must be a BCF, or a tab-separated VCF in "
                "UTF-8 that is plain, gzipped or bgzipped."
            )
        samples = tuple(column.strip() for column in columns[len(FIXED_COLUMNS) :])
        if not samples:
            raise InputError(f"{self.name} lists sites only, with no samples. Give the file that has the genotypes.")
        if "" in samples:
            number = len(FIXED_COLUMNS) + samples.index("") + 1
            raise InputError(f"{self.name}: column {number} of the #CHROM line has no sample name.")
        if len(set(samples)) < len(samples):
            repeated = Counter(samples).most_common(1)[0][0]
            raise InputError(f"{self.name} names the sample {repeated!r} twice. Rename one with bcftools reheader.")
        return samples

    def _sampled_records(self) -> list[RecordHeader]:
        """Return some records from places spread evenly through the file."""
        start = self.records_start.address
        sampled: list[RecordHeader] = []
        for number in range(_SAMPLED_PLACES):
            address = start + (self.stream.size - start) * number // _SAMPLED_PLACES
            if sampled and address <= sampled[-1].address:
                continue
            size = 0
            with closing(self.headers_from(address)) as records:
                for record in islice(records, _SAMPLED_RECORDS):
                    sampled.append(record)
                    size += record.size
                    if size > _SAMPLED_BYTES:
                        break
        return sampled

    def _learn_from(self, sampled: list[RecordHeader]) -> None:
        """Note what the records hold, and their size. The header won't do, as it often declares what isn't there."""
        for record in sampled:
            if record.is_reference_block:
                raise InputError(
                    f"{self.name} is a gVCF: {record.chrom}:{record.pos} is a block of reference calls. Genotype the "
                    "samples jointly first, with GATK GenotypeGVCFs or GLnexus."
                )
        self.format_keys = frozenset().union(*(record.format_keys for record in sampled))
        if sampled and self.format_keys.isdisjoint(("GT", "LGT")):
            fault = faults.NO_GT if self.format_keys.isdisjoint(("DS", "GP")) else faults.ONLY_DOSAGES
            raise self.fault_error(fault, f"{sampled[0].chrom}:{sampled[0].pos}")
        self.has_call_quality = not self.format_keys.isdisjoint(SCORE_KEYS)
        self.has_site_quality = any(record.has_qual for record in sampled)
        self.compression_ratio = self.stream.compression_ratio(self.records_start.address)
        inflated_size = sum(record.size for record in sampled) / len(sampled) if sampled else 1
        self.addresses_per_record = inflated_size * self.compression_ratio

    def _highest_positions(self, sampled: list[RecordHeader]) -> dict[str, int]:
        """Return the highest position that has been seen on each contig, from which the species is told."""
        is_ambiguous = any(bare_name(record.chrom) in AMBIGUOUS_NUMBERS for record in sampled)
        if is_ambiguous and not definitions(self.header, "contig"):
            # The sample may have missed a short chromosome that would settle whether 23 is X.
            sampled = sampled + locate.contig_starts(self.headers_from, self._all_records, self._smallest_span)
        return {record.chrom: record.pos for record in sorted(sampled, key=lambda record: record.pos)}

    @property
    def _all_records(self) -> Span:
        return Span(self.records_start.address, self.stream.size)

    @property
    def _smallest_span(self) -> int:
        """The length of a span that costs about as much to read as to bisect."""
        return int(max(4 * self.addresses_per_record, 4 * LARGEST_BLOCK * self.compression_ratio, 2))

    def spans(self, records: int, intervals: Sequence[Interval] | None = None) -> list[Span]:
        spans = [self._all_records] if intervals is None else self._find(intervals, assume_sorted=False)
        shortest = _SHORTEST_BGZF_SPAN if self.stream.is_bgzf else 1
        return locate.cut(spans, max(int(records * self.addresses_per_record), shortest))

    def probe(self, interval: Interval) -> list[Span]:
        return self._find([interval], assume_sorted=True)

    def _find(self, intervals: Sequence[Interval], *, assume_sorted: bool) -> list[Span]:
        """Return spans that hold the intervals' records. They cover the whole file unless it is known to be sorted."""
        with self.explaining_damage():
            first = locate.first_record(self.headers_from, self.records_start.address)
            if first is None:
                return []
            starts = None
            is_copy = self.files[0].resolve() != self.stream.path
            if self.stream.is_bgzf and not is_copy:
                starts = indexed_contig_starts(self.files[0], self.headers_from, first, self.stream.size)
            if starts is None and assume_sorted:
                starts = locate.contig_starts(self.headers_from, self._all_records, self._smallest_span)
            if not starts:
                return [self._all_records]
            wanted = locate.WantedIntervals(intervals, self.autosomes)
            spans = locate.spans_holding(self.headers_from, starts, self.stream.size, wanted, self._smallest_span)
        return [self._all_records] if spans is None else locate.joined(spans, gap=self._smallest_span)
