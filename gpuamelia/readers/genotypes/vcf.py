"""Text VCF, plain or BGZF."""

import re
from codecs import BOM_UTF8
from collections.abc import Iterator

import numpy as np

from gpuamelia.errors import InputError
from gpuamelia.model.arrays import Ints
from gpuamelia.model.calls import Calls
from gpuamelia.readers.genotypes import faults
from gpuamelia.readers.genotypes.bgzf import LARGEST_BLOCK
from gpuamelia.readers.genotypes.blocks import Records, lists_to_calls
from gpuamelia.readers.genotypes.buffers import Request, ScannedRecords, new_buffers, new_scratch, take_records
from gpuamelia.readers.genotypes.locate import RecordHeader
from gpuamelia.readers.genotypes.record_file import FIXED_COLUMNS, RecordFile, is_reference_block
from gpuamelia.readers.genotypes.sample_fields import SCORE_KEYS, new_field_index
from gpuamelia.readers.genotypes.streams import Location, Window
from gpuamelia.readers.genotypes.vcf_scan import ALT_COLUMN, FILTER_COLUMN, FORMAT_COLUMN, INFO_COLUMN, scan_lines

# An error gives its line's number only if the line is this near the start, since the lines have to be counted.
_COUNTED_BYTES = 1 << 26
_COUNTED_BGZF_BYTES = 1 << 23


class VcfSource(RecordFile):
    def read_header(self, window: Window) -> tuple[tuple[str, ...], str]:
        if window.ensure(len(BOM_UTF8)) and window.data.startswith(BOM_UTF8):
            window.at = len(BOM_UTF8)
        header = []
        while window.ensure(1) and window.data[window.at] in b"# \t\r\n":
            line = _decoded(window.take_line()).strip()
            if "\r#CHROM" in line:
                raise InputError(f"{self.name} ends its lines with carriage returns alone. Convert it with mac2unix.")
            if line.startswith("##"):
                header.append(line)
            elif line.upper().startswith("#CHROM"):
                return tuple(header), line
        return tuple(header), ""

    def check_ending(self) -> None:
        with self.stream.open(self.stream.size) as cursor:
            if cursor.byte_before_start() in (b"\n", b"\r"):
                return
        line = self._last_line()
        if line.strip() and not _is_complete(_decoded(line).rstrip().split("\t"), len(self.samples)):
            raise InputError(
                f"{self.name}, {_position(line)}: the file stops in this record with no newline, so it looks cut "
                "short. Copy or write it again; if it is whole, end it with a newline."
            )

    def _last_line(self) -> bytes:
        """Return the last line after the header, or nothing if there is none."""
        size = self.stream.size
        line = b""
        distance = LARGEST_BLOCK
        while not line and distance < 4 * max(size, LARGEST_BLOCK):
            with self.window_at(size - distance, size) as window:
                while window and (following := window.take_line()):
                    line = following
            distance *= 2
        return line

    def move_to_record(self, window: Window, stop: int) -> bool:
        if window.cursor.byte_before_start() == b"\n":
            return True
        while window.extend(stop):
            newline = window.data.find(b"\n", 0, window.size)
            if newline >= 0:
                window.at = newline + 1
                return True
            window.at = window.size
        return False

    def take_record_header(self, window: Window) -> RecordHeader | None:
        while window.ensure(1):
            location = window.location()
            line = window.take_line()
            if line.isspace():
                continue
            if line.startswith(b"#"):
                raise self._line_error(faults.LATE_HEADER, line, window)
            *fixed_columns, _ = line.split(b"\t", len(FIXED_COLUMNS))
            if len(fixed_columns) < len(FIXED_COLUMNS):
                raise self._line_error(faults.TOO_FEW_COLUMNS, line, window)
            chrom, pos, _, _, alts, qual, _, info, format_column = map(_decoded, fixed_columns)
            format_keys = frozenset(format_column.split(":"))
            return RecordHeader(
                location=location,
                size=len(line),
                chrom=chrom,
                pos=int(pos) if pos.isdecimal() and len(pos) < 19 else 0,  # A bad POS is refused when it is scanned.
                is_reference_block=is_reference_block(alts, info, format_keys),
                has_qual=qual != ".",
                format_keys=format_keys,
            )
        return None

    def scan(self, window: Window, stop: int, request: Request) -> Iterator[Calls]:
        fields = new_field_index(request.samples, is_text=True)
        scratch = new_scratch(request)
        buffers = new_buffers(request)

        def take_calls() -> Iterator[Calls]:
            scanned = take_records(buffers, request)
            return self.to_calls(scanned, window.cursor.addresses(scanned.record_starts), request)

        for limit in _whole_lines(window, stop):
            text = np.frombuffer(window.data, np.uint8)
            while window.at < limit:
                fault, window.at, detail = scan_lines(
                    text, window.at, limit, window.offset, request, fields, scratch, buffers
                )
                if fault == faults.BUFFERS_FULL and buffers.used["records"]:
                    yield from take_calls()
                elif fault == faults.BUFFERS_FULL:
                    buffers = new_buffers(request, least_rows=detail, least_site_bytes=limit)
                elif fault:
                    raise self._line_error(fault, window.take_line(), window, sample=detail)
        if buffers.used["records"]:
            yield from take_calls()

    def to_calls(self, scanned: ScannedRecords, addresses: Ints, request: Request) -> Iterator[Calls]:
        """Yield some scanned records, which are at these addresses, a contig at a time."""
        width = (INFO_COLUMN if request.info else FILTER_COLUMN) + 1
        # Every cell ends in a tab, so the last of the split is empty.
        cells = _decoded(scanned.site_bytes).split("\t")
        records = Records(*(cells[column:-1:width] for column in range(width)))
        return lists_to_calls(self.name, records, addresses, scanned.calls, scanned.quality, self.autosomes)

    def _line_error(self, fault: int, line: bytes, window: Window, sample: int = faults.NO_SAMPLE) -> InputError:
        """Return the error for the line that the window has just passed."""
        where = []
        if number := self._line_number(window.cursor.location(window.offset + window.at - len(line))):
            where.append(f"line {number}")
        if fault != faults.LATE_HEADER:
            where.append(_position(line))
        if sample != faults.NO_SAMPLE:
            column = _decoded(line.split(b"\t")[len(FIXED_COLUMNS) + sample]).strip()
            where.append(f"sample {self.samples[sample]} ({column[:60]!r})")
        return self.fault_error(fault, *where)

    def _line_number(self, location: Location) -> int | None:
        """Return the number of the line that starts here, or None if it is too far in to count."""
        if location.address > (_COUNTED_BGZF_BYTES if self.stream.is_bgzf else _COUNTED_BYTES):
            return None
        with self.stream.open(0) as cursor:
            window = Window(cursor)
            number = 1
            while window.extend(location.address):
                number += window.data.count(b"\n", 0, window.size)
                window.at = window.size
            window.ensure(location.within)
            return number + window.data.count(b"\n", window.at, window.at + location.within)


def _whole_lines(window: Window, stop: int) -> Iterator[int]:
    """Slide the window over the lines that start below the address `stop`.

    After each step, yield the end of the last whole line at hand. The caller moves `window.at` up to it.
    """
    unsearched = window.size - window.at
    while True:
        newline = window.data.rfind(b"\n", window.size - unsearched, window.size)
        if newline >= 0:
            yield newline + 1
        unsearched = window.extend(stop)
        if not unsearched:
            break
    if window.at < window.size:
        # The last line runs on past `stop`, or ends the file with no newline.
        limit = window.line_end()
        if window.data[limit - 1] != ord("\n"):
            window.data[limit] = ord("\n")
            limit += 1
            window.size = limit
        yield limit


def _decoded(text: bytes | bytearray) -> str:
    return text.decode(errors="replace")


def _position(line: bytes) -> str:
    """Return a line's CHROM:POS, as far as it has them, for a message."""
    return ":".join(word[:40] for word in _decoded(line[:200]).split()[:2])


def _is_complete(columns: list[str], samples: int) -> bool:
    """Return whether a last record with no newline is so complete that more text could change no call or score."""
    if len(columns) != len(FIXED_COLUMNS) + samples:
        return False
    if columns[-1] in ("./.", ".|."):
        return True
    keys = columns[FORMAT_COLUMN].split(":")
    values = columns[-1].split(":")
    if len(values) != len(keys) or not values[-1] or values[-1].endswith(","):
        return False

    last_key = keys[-1]
    last_value = values[-1]
    alleles = columns[ALT_COLUMN].count(",") + 2
    if last_key in ("GT", "LGT"):
        return alleles <= 10 and re.fullmatch(r".+[/|].+", last_value) is not None
    if last_key == "GQ":
        return last_value in ("99", ".")
    if last_key == "FT":
        return last_value not in ("P", "PA", "PAS")
    if last_key in SCORE_KEYS and last_value != ".":
        # The last likelihood may have lost digits, which matters only if there is no GQ.
        has_gq = dict(zip(keys, values, strict=True)).get("GQ", ".") != "."
        is_local = last_key.startswith("L")
        return has_gq and (is_local or last_value.count(",") + 1 == alleles * (alleles + 1) // 2)
    return True
