"""Whole lines of VCF text into a block. This is the hottest path of a scan.

The text must end in a newline, and have `Window.PADDING` bytes after that.
"""

from typing import Any

import numpy as np
from numba import uint64

from gpuamelia.model.arrays import Ints
from gpuamelia.model.codes import MISSING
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
    copy_first_row,
    fill_other_alleles,
    inner,
    keep_record,
    kernel,
    list_marked,
    marking_space,
    store_call,
)
from gpuamelia.readers.genotypes.simd import byte_at, count_bits, lowest_bit, matches, two_at
from gpuamelia.readers.genotypes.vcf_fields import (
    COLON,
    COMMA,
    DOT,
    HASH,
    NEWLINE,
    RETURN,
    SPACE,
    TAB,
    find_field,
    read_genotype,
    read_quality,
)
from gpuamelia.readers.genotypes.vcf_usual import read_fixed_width, read_usual_calls, read_usual_gq, read_usual_pl

GT, GQ, PL, GL, DS, GP = (int.from_bytes(key, "little") for key in (b"GT", b"GQ", b"PL", b"GL", b"DS", b"GP"))


def workspace(samples: int, columns: Ints, head_columns: int) -> tuple[Any, ...]:
    """What `scan_lines` needs besides the block."""
    starts = np.empty(samples + 80, np.int64)  # a vector of tabs may be noted before there prove to be too many
    in_order = np.array_equal(columns, np.arange(samples))
    return starts, *marking_space(len(columns)), np.empty(samples, np.uint8), samples, head_columns, in_order


@inner
def is_blank(byte: int) -> bool:
    return (byte == SPACE) | (byte == TAB) | (byte == RETURN)


@inner
def column_end(text: Any, at: int) -> int:
    while True:
        ends = matches(text, at, TAB) | matches(text, at, NEWLINE)
        if ends:
            return at + lowest_bit(ends)
        at += 64


@inner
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


@inner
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
    while last > starts[0] and is_blank(byte_at(text, last - 1)):
        last -= 1
        count -= byte_at(text, last) == TAB
    count -= last == starts[0]
    starts[samples] = last + 1
    return OK if count == samples else TOO_FEW if count < samples else TOO_MANY, end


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
        while is_blank(byte_at(text, at)):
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
                elif gq < 0 < pl:
                    read_usual_pl(text, starts, columns, pl, others, quality[row], marks)
                for other in range(list_marked(marks, people, not (gq > 0 or gq < 0 < pl), others)):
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
