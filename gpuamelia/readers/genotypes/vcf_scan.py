"""Scans whole lines of VCF text into a block. A run that reads a VCF spends most of its reading time here.

The text must end in a newline, and have `Window.PADDING` bytes after that.
"""

from typing import Any

import numpy as np
from numba import uint64

from gpuamelia.model.arrays import Ints
from gpuamelia.readers.genotypes.buffers import Buffers, Request, Scratch
from gpuamelia.readers.genotypes.faults import (
    BUFFERS_FULL,
    LATE_HEADER,
    NO_SAMPLE,
    OK,
    ONLY_DOSAGES,
    TOO_FEW_COLUMNS,
    TOO_MANY_COLUMNS,
)
from gpuamelia.readers.genotypes.sample_fields import (
    COLON,
    COMMA,
    DOT,
    FORMAT_KEYS,
    GL,
    GQ,
    GT,
    HASH,
    LGL,
    LPL,
    NEWLINE,
    NOT_PRESENT,
    PL,
    RETURN,
    SPACE,
    TAB,
    FieldIndex,
    has_field,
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
from gpuamelia.readers.genotypes.simd import (
    VECTOR_BYTES,
    byte_at,
    compiled,
    count_bits,
    four_bytes_at,
    inlined,
    lowest_bit,
    matches,
    without_lowest_bit,
)
from gpuamelia.readers.genotypes.vcf_usual import read_fixed_width, read_usual_genotypes, read_usual_gq, read_usual_pl

ALT_COLUMN = 4
FILTER_COLUMN = 6
INFO_COLUMN = 7
FORMAT_COLUMN = 8

# No key that the scanner knows has more than three letters, so each is compared as one number.
_KEYS_AS_NUMBERS = np.array([int.from_bytes(key.encode(), "little") for key in FORMAT_KEYS])
# If a variable starts as a plain 0, Numba compiles the steps that take it once more, for that constant.
_ZERO: Any = np.int64(0)


@compiled
def scan_lines(
    text: Any,
    at: int,
    limit: int,
    text_offset: int,
    request: Request,
    fields: FieldIndex,
    scratch: Scratch,
    buffers: Buffers,
) -> tuple[int, int, int]:
    """Add the lines of text[at:limit] to the buffers. `text_offset` is how many bytes were read before text[0].

    Return a fault or OK, the start of the first line that wasn't added, and the column of the sample at fault. With
    BUFFERS_FULL, the last is instead the number of rows that the line needs.
    """
    while at < limit:
        line = at
        while _is_blank(byte_at(text, at)):
            at += 1
        if byte_at(text, at) == NEWLINE:
            at += 1
            continue
        if byte_at(text, at) == HASH:
            return LATE_HEADER, line, NO_SAMPLE

        # Pass the fixed columns, of which only ALT and FORMAT matter here.
        at = column_start = site_end = line
        highest_allele = _ZERO
        for column in range(FORMAT_COLUMN + 1):
            column_start = at
            at = _column_end(text, at)
            if byte_at(text, at) == NEWLINE:
                return TOO_FEW_COLUMNS, line, NO_SAMPLE
            if column == ALT_COLUMN:
                highest_allele = _count_alts(text, column_start, at)
            at += 1
            if column == (INFO_COLUMN if request.info else FILTER_COLUMN):
                site_end = at
        rows = max(highest_allele, 1)
        if not has_room(buffers, request, rows, site_end - line):
            return BUFFERS_FULL, line, rows
        format_fields = _index_format(text, column_start, at - 1, fields)
        if has_only_dosages(fields):
            return ONLY_DOSAGES, line, NO_SAMPLE

        starts_with_gt = fields.location[GT] == 0
        line_end = listed = _ZERO
        if starts_with_gt and format_fields == 1 and highest_allele == 1 and not request.phase:
            line_end = _read_fixed_width_line(text, at, limit, request, scratch)
        if not line_end:
            fault, line_end = _index_columns(text, at, request.samples, fields.column_starts)
            if fault:
                return fault, line, NO_SAMPLE
            read_usual_genotypes(text, fields.column_starts, request.columns, scratch)
            everyone = not starts_with_gt or highest_allele == 0
            fault, sample, listed = read_unusual_genotypes(text, fields, request, scratch, highest_allele, everyone)
            if not fault:
                fault, sample = reject_calls(text, fields, request, scratch, listed)
            if fault:
                return fault, line, sample
        store_calls(buffers, request, scratch, rows, listed)

        if request.quality:
            fault, sample = _store_quality(text, fields, buffers, request, scratch, rows)
            if fault:
                return fault, line, sample
        finish_record(text, line, site_end, text_offset, rows, buffers)
        at = line_end + 1
    return OK, at, NO_SAMPLE


@inlined
def _is_blank(byte: int) -> bool:
    return (byte == SPACE) | (byte == TAB) | (byte == RETURN)


@inlined
def _column_end(text: Any, at: int) -> int:
    """Return the index of the next tab or newline."""
    while True:
        ends = matches(text, at, TAB) | matches(text, at, NEWLINE)
        if ends:
            return at + lowest_bit(ends)
        at += VECTOR_BYTES


@inlined
def _count_alts(text: Any, start: int, end: int) -> int:
    """Return the number of alleles in an ALT column, which is 0 for "."."""
    if end == start + 1 and byte_at(text, start) == DOT:
        return 0
    count = 1
    for at in range(start, end):
        count += byte_at(text, at) == COMMA
    return count


@inlined
def _index_format(text: Any, at: int, end: int, fields: FieldIndex) -> int:
    """Note where each known key comes in the FORMAT column text[at:end]. Return the column's number of keys."""
    for key in range(len(_KEYS_AS_NUMBERS)):
        fields.location[key] = NOT_PRESENT
    count = 0
    while at < end:
        start = at
        while at < end and byte_at(text, at) != COLON:
            at += 1
        if at - start <= 3:
            name = four_bytes_at(text, start) & (1 << 8 * (at - start)) - 1
            for key in range(len(_KEYS_AS_NUMBERS)):
                if name == _KEYS_AS_NUMBERS[key]:
                    fields.location[key] = count
        at += 1
        count += 1
    return count


@inlined
def _read_fixed_width_line(text: Any, at: int, limit: int, request: Request, scratch: Scratch) -> int:
    """Decode sample columns that each hold a usual genotype and nothing else, into `scratch.codes`.

    Return the index of the line's newline, or 0 if the columns aren't all of that kind.
    """
    columns_end = at + 4 * request.samples - 1
    if columns_end >= limit:
        return 0
    ending = byte_at(text, columns_end)
    line_end = columns_end + 1 if ending == RETURN else columns_end
    if byte_at(text, line_end) != NEWLINE:
        return 0

    # With a tab in place of the line's ending, the last column is like the rest.
    text[columns_end] = TAB
    codes = scratch.codes if request.takes_every_sample else scratch.sample_codes
    all_usual = read_fixed_width(text, at, request.samples, codes)
    text[columns_end] = ending
    if not all_usual:
        return 0
    if not request.takes_every_sample:
        for person in range(len(request.columns)):
            scratch.codes[person] = codes[uint64(request.columns[person])]
    return line_end


@inlined
def _index_columns(text: Any, at: int, samples: int, column_starts: Ints) -> tuple[int, int]:
    """Note where each sample's column starts, and where one more would. Return a fault or OK, and the line's end."""
    column_starts[0] = at
    count = 1
    while True:
        tabs = matches(text, at, TAB)
        newlines = matches(text, at, NEWLINE)
        if newlines:
            tabs &= (newlines - 1) & ~newlines  # the bits below the first newline
        slot = min(count, samples + 1)
        count += count_bits(tabs)
        # Four starts are noted at a time, tabs or not, as a branch for each would often be mispredicted. The next
        # vector's starts overwrite the false ones.
        while True:
            for step in range(4):
                column_starts[uint64(slot + step)] = at + 1 + lowest_bit(tabs)
                tabs = without_lowest_bit(tabs)
            slot += 4
            if not tabs:
                break
        if newlines:
            break
        at += VECTOR_BYTES
    line_end = at + lowest_bit(newlines)

    # Trailing tabs, spaces and carriage returns belong to no column.
    columns_end = line_end
    while columns_end > column_starts[0] and _is_blank(byte_at(text, columns_end - 1)):
        columns_end -= 1
        count -= byte_at(text, columns_end) == TAB
    if columns_end == column_starts[0]:
        count -= 1
    column_starts[samples] = columns_end + 1
    if count == samples:
        return OK, line_end
    return TOO_FEW_COLUMNS if count < samples else TOO_MANY_COLUMNS, line_end


@inlined
def _store_quality(
    text: Any, fields: FieldIndex, buffers: Buffers, request: Request, scratch: Scratch, rows: int
) -> tuple[int, int]:
    """Store the quality of the record's calls. Return a fault or OK, and the column of the sample at fault."""
    quality = buffers.quality[buffers.used["rows"]]
    gq = fields.location[GQ]
    pl = fields.location[PL if has_field(fields, PL) else LPL]
    everyone = False
    if gq > 0:
        read_usual_gq(text, fields.column_starts, request.columns, gq, scratch, quality)
    elif gq == NOT_PRESENT and pl > 0:
        read_usual_pl(text, fields.column_starts, request.columns, pl, scratch, quality)
    elif max(gq, pl, fields.location[GL], fields.location[LGL]) == NOT_PRESENT:
        for person in range(len(request.columns)):
            quality[person] = 1.0
            scratch.is_unusual[person] = False
    else:
        everyone = True
    return store_unusual_quality(text, fields, buffers, request, scratch, rows, everyone)
