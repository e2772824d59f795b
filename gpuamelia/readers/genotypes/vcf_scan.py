"""Whole lines of VCF text into a block. This is the hottest path of a scan.

Each pass over a record's people takes the usual spelling, and marks the rest for `vcf_fields`. Loads from the text
and arithmetic are in separate loops, so that LLVM vectorises the arithmetic.
The text must end in a newline, and have `Window.PADDING` bytes after that.
"""

from typing import Any

import numpy as np
from numba import uint8, uint32, uint64

from gpuamelia.model import MISSING, Ints
from gpuamelia.readers.genotypes.calls import (
    BAD_SCORE,
    DOSAGES,
    FULL,
    LATE_HEADER,
    NO_ALLELE,
    NO_SUCH_ALLELE,
    OK,
    TOO_FEW,
    TOO_MANY,
    WHOLE_PHRED,
    copy_first_row,
    fill_other_alleles,
    keep_record,
    kernel,
    list_marked,
    marking_space,
    store_call,
)
from gpuamelia.readers.genotypes.simd import byte_at, count_bits, four_at, lowest_bit, matches, two_at
from gpuamelia.readers.genotypes.vcf_fields import (
    BAR,
    COLON,
    COMMA,
    DOT,
    HASH,
    NEWLINE,
    RETURN,
    SLASH,
    SPACE,
    TAB,
    ZERO,
    find_field,
    read_genotype,
    read_quality,
)

GT, GQ, PL, GL, DS, GP = (int.from_bytes(key, "little") for key in (b"GT", b"GQ", b"PL", b"GL", b"DS", b"GP"))


def workspace(samples: int, columns: Ints, head_columns: int) -> tuple[Any, ...]:
    """What `scan_lines` needs besides the block."""
    starts = np.empty(samples + 80, np.int64)  # a vector of tabs may be noted before there prove to be too many
    in_order = np.array_equal(columns, np.arange(samples))
    return starts, *marking_space(len(columns)), np.empty(samples, np.uint8), samples, head_columns, in_order


@kernel
def column_end(text: Any, at: int) -> int:
    while True:
        ends = matches(text, at, TAB) | matches(text, at, NEWLINE)
        if ends:
            return at + lowest_bit(ends)
        at += 64


@kernel
def read_format(text: Any, at: int, end: int) -> tuple[int, int, int, int, bool]:
    """The places of GT, GQ, PL and GL in FORMAT, or -1, and whether there are dosages."""
    gt = gq = pl = gl = -1
    field, dosages = 0, False
    while at < end:
        key = two_at(text, at) if at + 2 == end or byte_at(text, at + 2) == COLON else 0
        gt = field if key == GT else gt
        gq = field if key == GQ else gq
        pl = field if key == PL else pl
        gl = field if key == GL else gl
        dosages |= (key == DS) | (key == GP)
        while at < end and byte_at(text, at) != COLON:
            at += 1
        at += 1
        field += 1
    return gt, gq, pl, gl, dosages


@kernel
def short_call(word: Any) -> tuple[Any, Any]:
    """The code of the call in a word's first three bytes, and whether they are 0/0, 0/1, 1/0, 1/1 or ./., or with |."""
    alleles, between = uint32(word & 0xFF00FF), uint8(word >> 8)
    missing = alleles == uint32(DOT * 0x10001)
    called = uint32(alleles & 0xFE00FE) == uint32(ZERO * 0x10001)
    code = uint8(MISSING) if missing else uint8((word & 1) + (word >> 16 & 1))
    return code, ((between == uint8(SLASH)) | (between == uint8(BAR))) & (missing | called)


@kernel
def ends_field(byte: Any) -> Any:
    return (byte == uint8(COLON)) | (byte == uint8(TAB))


@kernel
def read_fixed_width(text: Any, at: int, samples: int, codes: Any) -> bool:
    """Decode columns that are all short calls, without looking for their tabs. False if they aren't."""
    odd = uint8(0)
    for sample in range(samples):
        word = uint32(four_at(text, at + 4 * sample))
        codes[sample], usual = short_call(word)
        odd |= uint8(not (usual & (uint8(word >> 24) == uint8(TAB))))
    return odd == 0


@kernel
def index_columns(text: Any, at: int, samples: int, starts: Any) -> tuple[int, int]:
    """Note where each sample's column starts, and where one more would. Returns a fault and the line's end."""
    starts[0] = at
    count = 1
    while True:
        tabs, newlines = matches(text, at, TAB), matches(text, at, NEWLINE)
        if newlines:
            tabs &= (newlines - 1) & ~newlines
        slot = min(count, samples + 1)
        count += count_bits(tabs)
        while True:
            for step in range(4):
                starts[uint64(slot + step)] = at + 1 + lowest_bit(tabs)
                tabs &= tabs - 1
            slot += 4
            if not tabs:
                break
        if newlines:
            break
        at += 64
    last = end = at + lowest_bit(newlines)
    while last > starts[0] and byte_at(text, last - 1) <= SPACE:
        last -= 1
        count -= byte_at(text, last) == TAB
    count -= last == starts[0]
    starts[samples] = last + 1
    return OK if count == samples else TOO_FEW if count < samples else TOO_MANY, end


@kernel
def read_usual_calls(text: Any, starts: Any, columns: Any, words: Any, codes: Any, marks: Any) -> None:
    """Decode diploid calls of alleles 0 and 1, and ./., and mark the other people."""
    for person in range(len(columns)):
        words[person] = four_at(text, starts[uint64(columns[person])])
    for person in range(len(columns)):
        word = words[person]
        code, usual = short_call(word)
        codes[person] = code
        marks[person] = not (usual & ends_field(uint8(word >> 24)))


@kernel
def read_usual_gq(
    text: Any, starts: Any, columns: Any, field: int, words: Any, codes: Any, quality: Any, marks: Any
) -> None:
    """Decode each GQ of one or two digits, and mark the other people who have a call."""
    for person in range(len(columns)):
        column = uint64(columns[person])
        at = starts[column]
        colons = matches(text, at, COLON)
        # Written out for the usual places, as a loop here costs as much as all the rest.
        if field > 1:
            colons &= colons - 1
        if field > 2:
            colons &= colons - 1
        if field > 3:
            for _ in range(field - 3):
                colons &= colons - 1
        offset = lowest_bit(colons)
        # The word starts at the colon, or at the column's end if the colon is somebody else's.
        words[person] = four_at(text, min(at + offset, starts[column + uint64(1)] - 1)) if colons else 0
    for person in range(len(columns)):
        word = words[person]
        first, second = uint8((word >> 8) - ZERO), uint8((word >> 16) - ZERO)
        two = second < uint8(10)
        after = uint8(word >> 24) if two else uint8(word >> 16)
        usual = (uint8(word) == uint8(COLON)) & (first < uint8(10)) & ends_field(after)
        words[person] = uint8(10 * first + second) if two else first
        marks[person] = (not usual) & (codes[person] != uint8(MISSING))
    for person in range(len(columns)):
        quality[person] = WHOLE_PHRED[words[person]]


@kernel
def scan_lines(text: Any, at: int, limit: int, base: int, block: Any, work: Any) -> tuple[int, int, int]:
    """Add the lines of text[at:limit] to a `Buffers`.

    Returns a fault, its line's start, and its sample or -1. With FULL, the last is the rows that the line needs.
    """
    codes, quality, heads, _, used, columns = block
    starts, words, marks, others, spare, samples, head_columns, in_order = work
    people = len(columns)
    while at < limit:
        line = head_end = field = at
        while byte_at(text, at) <= SPACE and byte_at(text, at) != NEWLINE:
            at += 1
        if byte_at(text, at) == NEWLINE:
            at += 1
            continue
        if byte_at(text, at) == HASH:
            return LATE_HEADER, line, -1
        at, alts, highest = line, 1, 1
        for column in range(9):
            field, at = at, column_end(text, at)
            if byte_at(text, at) == NEWLINE:
                return TOO_FEW, line, -1
            if column == 4:
                for place in range(field, at):
                    alts += byte_at(text, place) == COMMA
                highest = 0 if at == field + 1 and byte_at(text, field) == DOT else alts
            at += 1
            head_end = at if column < head_columns else head_end
        row, head = used[0], used[2]
        if row + alts > len(codes) or head + head_end - line > len(heads):
            return FULL, line, alts
        gt, gq, pl, gl, dosages = read_format(text, field, at - 1)
        if gt < 0 and dosages:
            return DOSAGES, line, -1

        last = at + 4 * samples - 4
        end = last + 3 + (last + 4 < limit and byte_at(text, last + 3) == RETURN)
        target = codes[row] if in_order else spare
        fixed = gt == 0 and at == field + 3 and highest == 1 and end < limit and byte_at(text, end) == NEWLINE
        if fixed:
            # With a tab for its line ending, the last column is like the rest.
            ending, text[last + 3] = text[last + 3], TAB
            fixed = read_fixed_width(text, at, samples, target)
            text[last + 3] = ending
        if fixed:
            if not in_order:
                for person in range(people):
                    codes[row, person] = spare[uint64(columns[person])]
        else:
            fault, end = index_columns(text, at, samples, starts)
            if fault:
                return fault, line, -1
            read_usual_calls(text, starts, columns, words, codes[row], marks)
            fill_other_alleles(codes, row, alts)
            for other in range(list_marked(marks, people, gt != 0 or highest == 0, others)):
                person = others[other]
                column = columns[person]
                stop = starts[column + 1] - 1
                start = find_field(text, starts[column], stop, gt)
                first = second = NO_ALLELE
                if gt == 0 or start < stop:
                    fault, first, second = read_genotype(text, start, stop)
                if fault or max(first, second) > highest:
                    return fault if fault else NO_SUCH_ALLELE, line, column
                store_call(codes, row, alts, person, first, second)

        if len(quality):
            if max(gq, pl, gl) < 0:
                for person in range(people):
                    quality[row, person] = 1.0
            else:
                if gq > 0:
                    read_usual_gq(text, starts, columns, gq, words, codes[row], quality[row], marks)
                for other in range(list_marked(marks, people, gq <= 0, others)):
                    person = others[other]
                    column, q = columns[person], 0.0
                    if codes[row, person] != MISSING:
                        q = read_quality(text, starts[column], starts[column + 1] - 1, gq, pl, gl)
                    if q < 0:
                        return BAD_SCORE, line, column
                    quality[row, person] = q
            copy_first_row(quality, row, alts)

        keep_record(text, line, head_end, base, alts, block)
        at = end + 1
    return OK, at, -1
