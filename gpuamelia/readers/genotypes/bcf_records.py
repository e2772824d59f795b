"""BCF's typed values, and the fixed columns that a record makes of them (section 6 of the VCF specification).

A function that meets a malformed record raises one of `MALFORMED_ERRORS`.
"""

import struct
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from gpuamelia.readers.genotypes.bcf_scan import ID_AT, LENGTHS_BYTES, LONG_LIST
from gpuamelia.readers.genotypes.sample_fields import CHAR, FLOAT, INT8, INT16, INT32
from gpuamelia.readers.vcf_header import parse_structured_line

MALFORMED_ERRORS = (LookupError, ValueError, struct.error)
Bytes = bytes | bytearray

_PREFIX = struct.Struct("<IIiiifHHI")
# A float is unpacked as its bits, since its two reserved values are kinds of NaN.
_STRUCT_CODES = {0: "x", INT8: "b", INT16: "h", INT32: "i", FLOAT: "I", CHAR: "s"}
_WIDTHS = {0: 0, INT8: 1, INT16: 2, INT32: 4, FLOAT: 4, CHAR: 1}
_SINGLE_INTEGER_WIDTHS = {1 << 4 | kind: _WIDTHS[kind] for kind in (INT8, INT16, INT32)}
_MISSING_FLOAT = 0x7F800001
_END_OF_FLOATS = 0x7F800002


class RecordPrefix(NamedTuple):
    """The numbers that every record starts with."""

    site_bytes: int
    call_bytes: int
    contig: int
    pos: int  # from 0
    reference_length: int
    qual: float
    info_count: int
    allele_count: int
    sample_and_field_counts: int

    @property
    def samples(self) -> int:
        return self.sample_and_field_counts & 0xFFFFFF

    @property
    def field_count(self) -> int:
        return self.sample_and_field_counts >> 24

    @property
    def record_bytes(self) -> int:
        return LENGTHS_BYTES + self.site_bytes + self.call_bytes


def read_prefix(data: Bytes, at: int) -> RecordPrefix:
    return RecordPrefix._make(_PREFIX.unpack_from(data, at))


class FixedColumns(NamedTuple):
    """A record's fixed columns, in the order of `blocks.Records`, and the index at which they end."""

    chrom: str
    pos: int
    id: str
    ref: str
    alts: str
    qual: float
    filter: str  # "PASS" or "failed"
    info: str
    end: int


class HeaderNames:
    """The names that a header gives to the numbers in its records."""

    def __init__(self, header: Sequence[str]) -> None:
        # FILTER, INFO and FORMAT share one numbering, and contigs have another. A line with no IDX takes the next.
        self.key_numbers = {"PASS": 0}
        contig_numbers: dict[str, int] = {}
        for kind, values in filter(None, map(parse_structured_line, header)):
            if kind in ("FILTER", "INFO", "FORMAT", "contig") and "ID" in values:
                numbers = contig_numbers if kind == "contig" else self.key_numbers
                given = values.get("IDX", "")
                numbers.setdefault(values["ID"], int(given) if given.isdecimal() and len(given) < 10 else len(numbers))
        self.keys = {number: name for name, number in self.key_numbers.items()}
        self.contigs = {number: name for name, number in contig_numbers.items()}

    def fixed_columns(self, data: Bytes, at: int, *, with_info: bool) -> FixedColumns:
        """Return the fixed columns of the record that starts here. INFO is "." unless it is asked for."""
        site_bytes, _, contig, pos, _, qual, info_count, allele_count, _ = _PREFIX.unpack_from(data, at)
        end = at + LENGTHS_BYTES + site_bytes
        variant_id, at = _read_string(data, at + ID_AT)

        alleles = []
        for _ in range(allele_count):
            allele, at = _read_string(data, at)
            alleles.append(allele)
        alts = ",".join(alleles[1:]) or "."
        if alts.count(",") > max(allele_count - 2, 0):
            raise ValueError("an allele has a comma in it")

        # PASS is always filter 0.
        kind, filter_count, start = _read_type(data, at)
        at = start + filter_count * _WIDTHS[kind]
        status = "failed" if filter_count > 1 or any(data[start:at]) else "PASS"

        entries = []
        for _ in range(info_count if with_info else 0):
            key, at = _read_integer(data, at)
            text, at = _read_as_text(data, at)
            entries.append(f"{self.keys[key]}={text}" if text else self.keys[key])
        if at > end or (with_info and at < end):
            raise ValueError("the fixed columns don't fill their length")
        info = ";".join(entries) or "."
        return FixedColumns(self.contigs[contig], pos + 1, variant_id, alleles[0], alts, qual, status, info, end)

    def format_keys(self, data: Bytes, at: int) -> frozenset[str]:
        """Return the FORMAT keys of the whole record that starts here."""
        prefix = read_prefix(data, at)
        end = at + prefix.record_bytes
        at = end - prefix.call_bytes
        keys = []
        for _ in range(prefix.field_count):
            key, at = _read_integer(data, at)
            kind, count, at = _read_type(data, at)
            at += prefix.samples * count * _WIDTHS[kind]
            keys.append(self.keys[key])
        if at != end:
            raise ValueError("the fields don't fill their length")
        return frozenset(keys)


def _read_type(data: Bytes, at: int) -> tuple[int, int, int]:
    """Return a typed value's type, its number of values, and where they start."""
    kind = data[at] & 15
    count = data[at] >> 4
    if count == LONG_LIST:
        return kind, *_read_integer(data, at + 1)
    return kind, count, at + 1


def _read_integer(data: Bytes, at: int) -> tuple[int, int]:
    """Return a single typed integer, which is a key or a length, and where it ends."""
    end = at + 1 + _SINGLE_INTEGER_WIDTHS[data[at]]
    return int.from_bytes(data[at + 1 : end], "little"), end


def _read_string(data: Bytes, at: int) -> tuple[str, int]:
    """Return a typed string, or "." for an empty one, and where it ends."""
    kind, count, at = _read_type(data, at)
    if kind != CHAR and count:
        raise ValueError("this isn't a string")
    return data[at : at + count].decode(errors="replace").rstrip("\0") or ".", at + count


def _read_as_text(data: Bytes, at: int) -> tuple[str, int]:
    """Return a typed value as a VCF would have it, which is empty for a flag, and where it ends."""
    kind, count, start = _read_type(data, at)
    if kind == CHAR and count:
        return _read_string(data, at)
    width = _WIDTHS[kind]
    values = struct.unpack_from(f"<{count if width else 0}{_STRUCT_CODES[kind]}", data, start)
    if kind == FLOAT:
        pairs = zip(values, np.frombuffer(data, "<f4", count, start), strict=True)
        words = ["." if bits == _MISSING_FLOAT else str(value) for bits, value in pairs if bits != _END_OF_FLOATS]
    else:
        missing = -(256**width // 2)
        end_of_list = missing + 1
        words = ["." if value == missing else str(value) for value in values if value != end_of_list]
    return ",".join(words), start + count * width
