"""BCF's typed values, and the fixed columns that a record makes of them."""

import re
import struct
from collections.abc import Sequence
from typing import Any

import numpy as np

from gpuamelia.readers.genotypes.bcf_scan import CHAR, FIXED, FLOAT

LAYOUT = struct.Struct("<IIiiifHHI")  # lengths of the two parts, contig, position, span, QUAL, counts
MALFORMED_ERRORS = (LookupError, ValueError, struct.error)
TYPES = {0: ("x", 0), 1: ("b", 1), 2: ("h", 2), 3: ("i", 4), FLOAT: ("I", 4), CHAR: ("s", 1)}
MISSING_FLOAT, END_OF_FLOATS = 0x7F800001, 0x7F800002
_DEFINITION = re.compile(r"##(FILTER|INFO|FORMAT|contig)=<(?:.*?,)??ID=([^,>]*)")
NUMBERING = re.compile(r",IDX=(\d{1,9})(?=>$)")
Bytes = bytes | bytearray


def describe(data: Bytes, at: int) -> tuple[int, int, int]:
    """A typed value's type, length and start."""
    kind, count, at = data[at] & 15, data[at] >> 4, at + 1
    if count == 15:
        count, at = integer(data, at)
    return kind, count, at


def integer(data: Bytes, at: int) -> tuple[int, int]:
    """A single typed integer, which is a key or a length, and its end."""
    width = {0x11: 1, 0x12: 2, 0x13: 4}[data[at]]
    return int.from_bytes(data[at + 1 : at + 1 + width], "little"), at + 1 + width


def string(data: Bytes, at: int) -> tuple[str, int]:
    kind, count, at = describe(data, at)
    if kind != CHAR and count:
        raise ValueError
    return data[at : at + count].decode(errors="replace").rstrip("\0") or ".", at + count


def values_text(data: Bytes, at: int) -> tuple[str, int]:
    """A typed value as a VCF has it; empty for a flag."""
    kind, count, start = describe(data, at)
    if kind == CHAR and count:
        return string(data, at)
    code, width = TYPES[kind]
    values = struct.unpack_from(f"<{count * bool(width)}{code}", data, start)
    if kind == FLOAT:
        floats = np.frombuffer(data, "<f4", count, start)
        pairs = zip(values, floats, strict=True)
        words = ["." if bits == MISSING_FLOAT else str(value) for bits, value in pairs if bits != END_OF_FLOATS]
    else:
        missing = -(256**width // 2)
        words = ["." if value == missing else str(value) for value in values if value != missing + 1]
    return ",".join(words), start + count * width


class Dictionary:
    """The names that a header gives to the numbers in its records."""

    def __init__(self, header: Sequence[str]) -> None:
        self.numbers = {"PASS": 0}
        contigs: dict[str, int] = {}
        for line in header:
            if definition := _DEFINITION.match(line):
                table, given = contigs if definition[1] == "contig" else self.numbers, NUMBERING.search(line)
                table.setdefault(definition[2], int(given[1]) if given else len(table))
        self.names = {number: name for name, number in self.numbers.items()}
        self.contigs = {number: name for name, number in contigs.items()}

    def site(self, data: Bytes, at: int, info: bool) -> tuple[Any, ...]:
        """A record's fixed columns, as `Records` orders them, and where its calls start."""
        length, _, contig, pos, _, qual, entries, alleles, _ = LAYOUT.unpack_from(data, at)
        chrom, end = self.contigs[contig], at + 8 + length
        name, at = string(data, at + FIXED)
        texts = []
        for _ in range(alleles):
            text, at = string(data, at)
            texts.append(text)
        alts = ",".join(texts[1:]) or "."
        if alts.count(",") > max(alleles - 2, 0):
            raise ValueError
        kind, count, at = describe(data, at)
        filters, at = data[at : at + count * TYPES[kind][1]], at + count * TYPES[kind][1]
        pairs = []
        for _ in range(entries if info else 0):
            key, at = integer(data, at)
            text, at = values_text(data, at)
            pairs.append(f"{self.names[key]}={text}" if text else self.names[key])
        if at > end or (info and at < end):
            raise ValueError
        status = "failed" if count > 1 or any(filters) else "PASS"
        return chrom, pos + 1, name, texts[0], alts, qual, status, ";".join(pairs) or ".", end

    def format_keys(self, data: Bytes, at: int) -> frozenset[str]:
        """The FORMAT of a whole record, whose fields must fill it exactly."""
        shared, individual, *_, counts = LAYOUT.unpack_from(data, at)
        at += 8 + shared
        keys, end = [], at + individual
        for _ in range(counts >> 24):
            key, at = integer(data, at)
            kind, count, at = describe(data, at)
            at += (counts & 0xFFFFFF) * count * TYPES[kind][1]
            keys.append(self.names[key])
        if at != end:
            raise ValueError
        return frozenset(keys)
