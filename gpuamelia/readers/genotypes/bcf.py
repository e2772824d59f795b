"""BCF, compressed or not.

It is decoded here because htslib can't start at an arbitrary block, or say that a region ended early.
"""

import math
import struct
from collections.abc import Iterator
from contextlib import suppress

import numpy as np

from gpuamelia.errors import InputError
from gpuamelia.model.calls import Calls
from gpuamelia.readers.genotypes import faults
from gpuamelia.readers.genotypes.bcf_records import MALFORMED_ERRORS, HeaderNames, read_prefix
from gpuamelia.readers.genotypes.bcf_scan import ID_AT, LENGTHS_BYTES, SAMPLE_COUNT_AT, scan_records
from gpuamelia.readers.genotypes.blocks import Records, lists_to_calls
from gpuamelia.readers.genotypes.buffers import Request, ScannedRecords, new_buffers, new_scratch, take_records
from gpuamelia.readers.genotypes.locate import RecordHeader
from gpuamelia.readers.genotypes.record_file import UNSPECIFIED_ALLELES, RecordFile, is_reference_block
from gpuamelia.readers.genotypes.sample_fields import CHAR, FORMAT_KEYS, new_field_index
from gpuamelia.readers.genotypes.streams import DamagedError, Window

_FILE_START = struct.Struct("<3xBBI")  # "BCF", the major and minor version, and the length of the header
_LONGEST_SITE = 1 << 26  # Without a limit, bytes that only look like a record could have gigabytes read.


class BcfSource(RecordFile):
    def read_header(self, window: Window) -> tuple[tuple[str, ...], str]:
        if not window.ensure(_FILE_START.size):
            raise DamagedError(self.stream.size)
        major, minor, length = _FILE_START.unpack_from(window.data)
        if major != 2 or minor > 2:
            raise InputError(f"{self.name} isn't BCF 2.1 or 2.2. Convert it to VCF with the program that wrote it.")
        if not window.ensure(_FILE_START.size + length):
            raise DamagedError(self.stream.size)
        window.at = _FILE_START.size + length
        text = window.data[_FILE_START.size : window.at].decode(errors="replace")
        *header, column_line = (line.strip() for line in text.strip("\0\n").split("\n"))
        self.names = HeaderNames(header)
        return tuple(header), column_line

    def check_ending(self) -> None:
        # Walking from the last whole record to the end raises if anything follows that record.
        last = self.last_record_before(self.stream.size)
        for _ in self.headers_from(last.address if last else self.records_start.address):
            pass

    def move_to_record(self, window: Window, stop: int) -> bool:
        # Records have no marker, but each repeats the number of samples, and its lengths must all add up.
        sample_count = len(self.samples).to_bytes(3, "little")
        while window.ensure(ID_AT + 1) and window.location().address < stop:
            # The search stops short of the end, so that the type of a candidate's ID is at hand.
            found = window.data.find(sample_count, window.at + SAMPLE_COUNT_AT, window.size - 2)
            if found < 0:
                window.at = window.size - ID_AT
                continue
            window.at = found - SAMPLE_COUNT_AT
            if window.data[window.at + ID_AT] & 15 == CHAR and self._record_here(window):
                return window.location().address < stop
            window.at += 1
        return False

    def _record_here(self, window: Window) -> RecordHeader | None:
        """Return the record that starts at the window's next byte, if a whole and well-formed one does."""
        prefix = read_prefix(window.data, window.at)
        if prefix.contig not in self.names.contigs or prefix.samples != len(self.samples):
            return None
        if prefix.site_bytes >= _LONGEST_SITE:
            return None
        with suppress(*MALFORMED_ERRORS):
            window.ensure(LENGTHS_BYTES + prefix.site_bytes)
            site = self.names.fixed_columns(window.data, window.at, with_info=False)
            if not window.ensure(prefix.record_bytes):
                return None
            if site.alts in UNSPECIFIED_ALLELES:
                site = self.names.fixed_columns(window.data, window.at, with_info=True)
            format_keys = self.names.format_keys(window.data, window.at)
            return RecordHeader(
                location=window.location(),
                size=prefix.record_bytes,
                chrom=site.chrom,
                pos=site.pos,
                is_reference_block=is_reference_block(site.alts, site.info, format_keys),
                has_qual=not math.isnan(site.qual),
                format_keys=format_keys,
            )
        return None

    def take_record_header(self, window: Window) -> RecordHeader | None:
        if not window.ensure(1):
            return None
        record = self._record_here(window) if window.ensure(ID_AT) else None
        if record is None:
            # The window's padding makes the lengths readable even if the file ends inside them.
            runs_past_window = window.at + read_prefix(window.data, window.at).record_bytes > window.size
            is_cut_short = runs_past_window and window.cursor.address >= self.stream.size
            raise DamagedError(self.stream.size if is_cut_short else window.location().address)
        window.at += record.size
        return record

    def scan(self, window: Window, stop: int, request: Request) -> Iterator[Calls]:
        key_numbers = np.array([self.names.key_numbers.get(key, -1) for key in FORMAT_KEYS])
        fields = new_field_index(request.samples, is_text=False)
        scratch = new_scratch(request)
        buffers = new_buffers(request)
        while True:
            data = np.frombuffer(window.data, np.uint8)
            limit = window.cursor.offset(stop) - window.offset
            fault, window.at, detail = scan_records(
                data, window.at, limit, window.size, window.offset, key_numbers, request, fields, scratch, buffers
            )
            if fault == faults.BUFFERS_FULL and buffers.used["records"]:
                yield from self._to_calls(take_records(buffers, request), window, request)
            elif fault == faults.BUFFERS_FULL:
                buffers = new_buffers(request, least_rows=detail, least_site_bytes=window.size)
            elif fault:
                raise self._record_error(fault, window, sample=detail)
            elif not window.extend(stop):
                if window.location().address >= min(stop, self.stream.size) or window.at == window.size:
                    break
                # The last record runs on past `stop`.
                if not window.extend():
                    raise DamagedError(self.stream.size)
        self._check_next_reader_starts_here(window, stop)
        if buffers.used["records"]:
            yield from self._to_calls(take_records(buffers, request), window, request)

    def _check_next_reader_starts_here(self, window: Window, stop: int) -> None:
        """The next span's reader searches for its first record. If it were misled, records would be lost."""
        reached = window.location() if window.ensure(1) else None
        with self.window_at(stop, self.stream.size) as next_window:
            if reached != (next_window.location() if next_window else None):
                raise DamagedError(stop)

    def _record_error(self, fault: int, window: Window, sample: int) -> InputError:
        """Return the error for the window's next record."""
        record = None if fault == faults.MALFORMED else self._record_here(window)
        if record is None:
            return DamagedError(window.location().address)
        where = [f"{record.chrom}:{record.pos}"]
        if sample != faults.NO_SAMPLE:
            where.append(f"sample {self.samples[sample]}")
        return self.fault_error(fault, *where)

    def _to_calls(self, scanned: ScannedRecords, window: Window, request: Request) -> Iterator[Calls]:
        addresses = window.cursor.addresses(scanned.record_starts)
        sites = []
        at = 0
        try:
            for _ in range(len(addresses)):
                site = self.names.fixed_columns(scanned.site_bytes, at, with_info=request.info)
                sites.append(site)
                at = site.end
        except MALFORMED_ERRORS:
            raise DamagedError(int(addresses[len(sites)])) from None
        chrom, pos, ids, ref, alts, qual, status, info, _ = map(list, zip(*sites, strict=True))
        # QUAL goes by way of its shortest decimals, so that a BCF gives its VCF's results.
        qual = np.array(qual, np.float32).astype(str).tolist()
        records = Records(chrom, pos, ids, ref, alts, qual, status, info if request.info else None)
        return lists_to_calls(self.name, records, addresses, scanned.calls, scanned.quality, self.autosomes)
