"""Scans whole BCF records into a block. Every length in a record is checked before it is used."""

from typing import Any

from numba import uint8, uint64

from gpuamelia.model.arrays import Ints
from gpuamelia.model.codes import MISSING
from gpuamelia.readers.genotypes.buffers import Buffers, Request, Scratch
from gpuamelia.readers.genotypes.call_rules import QUALITY_OF_PHRED
from gpuamelia.readers.genotypes.faults import BUFFERS_FULL, MALFORMED, NO_SAMPLE, OK, ONLY_DOSAGES
from gpuamelia.readers.genotypes.sample_fields import (
    GQ,
    GT,
    INT8,
    INT32,
    NOT_PRESENT,
    TYPE_WIDTHS,
    FieldIndex,
    has_field,
    integer_at,
)
from gpuamelia.readers.genotypes.scan_steps import (
    finish_record,
    has_only_dosages,
    has_room,
    read_unusual_genotypes,
    reject_calls,
    store_calls,
    store_unusual_quality,
)
from gpuamelia.readers.genotypes.simd import byte_at, compiled, four_bytes_at, inlined, two_bytes_at

# Where a record keeps its counts, in bytes from its start. It opens with the lengths of its site and of its calls.
LENGTHS_BYTES = 8
ALLELE_COUNT_AT = 26
SAMPLE_COUNT_AT = 28
FIELD_COUNT_AT = 31
ID_AT = 32

LONG_LIST = 15  # in the byte that gives a value's type and length, this length means that the true one follows


@compiled
def scan_records(
    data: Any,
    at: int,
    limit: int,
    size: int,
    data_offset: int,
    key_numbers: Ints,
    request: Request,
    fields: FieldIndex,
    scratch: Scratch,
    buffers: Buffers,
) -> tuple[int, int, int]:
    """Add to the buffers the records that start before `limit` and end by `size`. Return what `scan_lines` does.

    `key_numbers` has the header's number for each of `FORMAT_KEYS`, or -1.
    """
    while at < limit and at + ID_AT <= size:
        site_end = at + LENGTHS_BYTES + four_bytes_at(data, at)
        end = site_end + four_bytes_at(data, at + 4)
        samples = four_bytes_at(data, at + SAMPLE_COUNT_AT) & 0xFFFFFF
        if site_end < at + ID_AT or samples != request.samples:
            return MALFORMED, at, NO_SAMPLE
        if end > size:
            break
        highest_allele = two_bytes_at(data, at + ALLELE_COUNT_AT) - 1
        if highest_allele >= site_end - at:  # Each allele takes at least a byte.
            return MALFORMED, at, NO_SAMPLE
        if not _index_fields(data, site_end, end, byte_at(data, at + FIELD_COUNT_AT), samples, key_numbers, fields):
            return MALFORMED, at, NO_SAMPLE
        rows = max(highest_allele, 1)
        if not has_room(buffers, request, rows, site_end - at):
            return BUFFERS_FULL, at, rows
        if has_only_dosages(fields):
            return ONLY_DOSAGES, at, NO_SAMPLE

        is_usual = highest_allele > 0 and _has_bytes(fields, GT, 2)
        if is_usual:
            _read_usual_genotypes(data, fields.location[GT], request, scratch)
        fault, sample, listed = read_unusual_genotypes(data, fields, request, scratch, highest_allele, not is_usual)
        if not fault:
            fault, sample = reject_calls(data, fields, request, scratch, listed)
        if fault:
            return fault, at, sample
        store_calls(buffers, request, scratch, rows, listed)

        if request.quality:
            is_usual = _has_bytes(fields, GQ, 1)
            if is_usual:
                _read_usual_gq(data, fields.location[GQ], request, scratch, buffers.quality[buffers.used["rows"]])
            fault, sample = store_unusual_quality(data, fields, buffers, request, scratch, rows, not is_usual)
            if fault:
                return fault, at, sample
        finish_record(data, at, site_end, data_offset, rows, buffers)
        at = end
    return OK, at, NO_SAMPLE


@inlined
def _single_integer(data: Any, at: int) -> tuple[int, int]:
    """Return a typed integer, which is a key or a length, and its end. It is negative if there is none here."""
    kind = byte_at(data, at) & 15
    if byte_at(data, at) >> 4 != 1 or not INT8 <= kind <= INT32:
        return -1, at
    return integer_at(data, at + 1, kind), at + 1 + TYPE_WIDTHS[kind]


@inlined
def _index_fields(
    data: Any, at: int, end: int, count: int, samples: int, key_numbers: Ints, fields: FieldIndex
) -> bool:
    """Note where each known key's values are. Return whether the record's fields fill data[at:end] exactly."""
    for key in range(len(key_numbers)):
        fields.location[key] = NOT_PRESENT
    for _ in range(count):
        number, at = _single_integer(data, at)
        kind = byte_at(data, at) & 15
        values = byte_at(data, at) >> 4
        at += 1
        if values == LONG_LIST:
            values, at = _single_integer(data, at)
        if number < 0 or values < 0 or TYPE_WIDTHS[kind] < 0:
            return False
        width = values * TYPE_WIDTHS[kind]
        for key in range(len(key_numbers)):
            if number == key_numbers[key] and width:
                fields.location[key] = at
                fields.kind[key] = kind
                fields.width[key] = width
        at += samples * width
        if at > end:
            return False
    return at == end


@inlined
def _has_bytes(fields: FieldIndex, key: int, count: int) -> bool:
    """Return whether the record has this field, as so many 8-bit integers for each sample."""
    return has_field(fields, key) and fields.kind[key] == INT8 and fields.width[key] == count


@inlined
def _read_usual_genotypes(data: Any, at: int, request: Request, scratch: Scratch) -> None:
    """Decode the genotypes whose alleles are both 0 or 1, or both missing, and mark the other people as unusual."""
    people = len(request.columns)
    if request.takes_every_sample:
        for person in range(people):
            scratch.words[person] = two_bytes_at(data, at + 2 * person)
    else:
        for person in range(people):
            scratch.words[person] = two_bytes_at(data, at + 2 * request.columns[person])
    for person in range(people):
        # Without its phase bit, a byte is 0 for a missing allele, 1 for REF and 2 for the first ALT.
        first = uint8(uint8(scratch.words[person]) >> 1)
        second = uint8(scratch.words[person] >> 9)
        is_missing = uint8(first | second) == uint8(0)
        is_called = uint8(uint8(first - 1) | uint8(second - 1)) < uint8(2)
        scratch.codes[person] = uint8(MISSING) if is_missing else uint8(first + second - 2)
        scratch.is_unusual[person] = not (is_missing | is_called)


@inlined
def _read_usual_gq(data: Any, at: int, request: Request, scratch: Scratch, quality: Any) -> None:
    """Decode a GQ of one byte a sample, and mark as unusual the people for whom it is missing or negative."""
    for person in range(len(request.columns)):
        phred = byte_at(data, at + request.columns[person])
        quality[person] = QUALITY_OF_PHRED[uint64(phred)]
        scratch.is_unusual[person] = phred > 127
