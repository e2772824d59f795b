"""The calls of whole BCF records into a block. Every length in a record is checked before it is used."""

import math
from typing import Any

import numpy as np
from numba import float32, int8, int16, int32, int64, uint8, uint64

from gpuamelia.model.codes import MISSING
from gpuamelia.readers.genotypes.calls import (
    BAD_GT,
    BAD_SCORE,
    DOSAGES,
    FROM_GL,
    FULL,
    MALFORMED,
    NO_ALLELE,
    NO_SCORE,
    NO_SLOT,
    NO_SUCH_ALLELE,
    OK,
    POLYPLOID,
    UNREADABLE,
    WHOLE_PHRED,
    copy_first_row,
    fill_other_alleles,
    inner,
    judge_scores,
    keep_record,
    kernel,
    list_marked,
    store_call,
)
from gpuamelia.readers.genotypes.simd import byte_at, float_at, four_at, two_at
from gpuamelia.readers.genotypes.vcf_fields import read_number

INT8, INT16, INT32, FLOAT, CHAR = 1, 2, 3, 5, 7
WIDTHS = np.array([0, 1, 2, 4, -1, 4, -1, 1] + [-1] * 8)
FIXED = 32  # bytes before a record's ID
KEYS = ("GQ", "PL", "GL", "GT", "DS", "GP")  # the scores first, in order of preference
GT, DS, GP = 3, 4, 5
ABSENT = -(1 << 40)


@inner
def integer_at(data: Any, at: int, kind: int) -> int:
    """ABSENT for the reserved values: missing, and the padding of a short list."""
    if kind == INT8:
        value, lowest = int64(int8(byte_at(data, at))), -(1 << 7)
    elif kind == INT16:
        value, lowest = int64(int16(two_at(data, at))), -(1 << 15)
    else:
        value, lowest = int64(int32(four_at(data, at))), -(1 << 31)
    return value if value >= lowest + 8 else ABSENT


@inner
def decimal_at(data: Any, at: int) -> float:
    """A float32 as the short decimal that it was written from, so that a BCF gives its VCF's results."""
    value, scale = float_at(data, at), 100.0
    for _ in range(4):
        short = np.rint(value * scale) / scale
        if float32(short) == float32(value):
            return short
        scale *= 10
    return value


@inner
def find_fields(data: Any, at: int, end: int, count: int, samples: int, keys: Any, fields: Any) -> bool:
    """Note the start, type and values per call of each of `keys`. False if the fields don't fill data[at:end]."""
    for slot in range(len(keys)):
        fields[slot, 1] = fields[slot, 2] = 0
    for _ in range(count):
        kind = byte_at(data, at) - 16
        if not INT8 <= kind <= INT32:
            return False
        key = integer_at(data, at + 1, kind)
        at += 1 + WIDTHS[kind]
        kind, values = byte_at(data, at) & 15, byte_at(data, at) >> 4
        at += 1
        if values == 15:
            size_kind = byte_at(data, at) - 16
            if not INT8 <= size_kind <= INT32:
                return False
            values = integer_at(data, at + 1, size_kind)
            at += 1 + WIDTHS[size_kind]
        if key < 0 or values < 0 or WIDTHS[kind] < 0:
            return False
        for slot in range(len(keys)):
            if key == keys[slot] and kind:
                fields[slot, 0], fields[slot, 1], fields[slot, 2] = at, kind, values
        at += samples * values * WIDTHS[kind]
        if at > end:
            return False
    return at == end


@inner
def read_usual_calls(data: Any, at: int, columns: Any, words: Any, codes: Any, marks: Any) -> None:
    """Decode pairs of bytes that are alleles 0 and 1, or both missing, and mark the other people."""
    for person in range(len(columns)):
        words[person] = two_at(data, at + 2 * columns[person])
    for person in range(len(columns)):
        first, second = uint8(uint8(words[person]) >> 1), uint8(words[person] >> 9)
        missing = uint8(first | second) == uint8(0)
        codes[person] = uint8(MISSING) if missing else uint8(first + second - 2)
        marks[person] = not (missing | (uint8(uint8(first - 1) | uint8(second - 1)) < uint8(2)))


@inner
def read_genotype(data: Any, at: int, kind: int, values: int) -> tuple[int, int, int]:
    first, second = NO_ALLELE, NO_SLOT
    for slot in range(values):
        value = integer_at(data, at + slot * WIDTHS[kind], kind)
        if value == ABSENT:
            break
        if value < 0 or slot > 1:
            return BAD_GT if value < 0 else POLYPLOID, 0, 0
        if slot == 0:
            first = (value >> 1) - 1
        else:
            second = (value >> 1) - 1
    return OK, first, second


@inner
def read_quality(data: Any, column: int, fields: Any) -> float:
    for score in range(3):
        kind, values = fields[score, 1], fields[score, 2]
        at = fields[score, 0] + column * values * WIDTHS[kind]
        end = at + values * WIDTHS[kind]
        best = second = math.inf
        count = 0
        while at < end and (kind != CHAR or byte_at(data, at)):
            if kind == CHAR:  # htslib keeps a field that the header doesn't declare as text
                value, at = read_number(data, at, end)
                if at < end and byte_at(data, at) != 0 and byte_at(data, at) != ord(","):
                    return UNREADABLE
            elif kind == FLOAT:
                value = decimal_at(data, at)
            else:
                whole = integer_at(data, at, kind)
                value = math.nan if whole == ABSENT else float(whole)
            at += WIDTHS[kind]
            if value == value:
                value *= -10 if score == FROM_GL else 1
                best, second = min(best, value), min(second, max(best, value))
                count += 1
        q = judge_scores(score, count, best, second)
        if q != NO_SCORE:
            return q
    return 1.0


@kernel
def scan_records(data: Any, at: int, limit: int, size: int, base: int, block: Any, work: Any) -> tuple[int, int, int]:
    """Add to a `Buffers` the records that start before `limit` and end by `size`. Returns as `scan_lines` does."""
    codes, quality, heads, _, used, columns = block
    keys, fields, words, marks, others, samples = work
    people = len(columns)
    while at < limit and at + FIXED <= size:
        calls = at + 8 + four_at(data, at)
        end = calls + four_at(data, at + 4)
        if calls < at + FIXED or four_at(data, at + 28) & 0xFFFFFF != samples:
            return MALFORMED, at, -1
        if end > size:
            break
        highest = two_at(data, at + 26) - 1
        alts, row, head = max(highest, 1), used[0], used[2]
        if highest >= calls - at or not find_fields(data, calls, end, byte_at(data, at + 31), samples, keys, fields):
            return MALFORMED, at, -1
        if row + alts > len(codes) or head + calls - at > len(heads):
            return FULL, at, alts
        start, kind, ploidy = fields[GT, 0], fields[GT, 1], fields[GT, 2]
        if ploidy == 0 and fields[DS, 2] + fields[GP, 2]:
            return DOSAGES, at, -1
        if ploidy and kind > INT32:
            return BAD_GT, at, -1

        usual = kind == INT8 and ploidy == 2 and highest > 0
        if usual:
            read_usual_calls(data, start, columns, words, codes[row], marks)
            fill_other_alleles(codes, row, alts)
        for other in range(list_marked(marks, people, not usual, others)):
            person = others[other]
            column = columns[person]
            fault, first, second = read_genotype(data, start + column * ploidy * WIDTHS[kind], kind, ploidy)
            if fault or max(first, second) > highest:
                return fault if fault else NO_SUCH_ALLELE, at, column
            store_call(codes, row, alts, person, first, second)

        if len(quality):
            start, usual = fields[0, 0], fields[0, 1] == INT8 and fields[0, 2] == 1
            if usual:
                for person in range(people):
                    phred = byte_at(data, start + columns[person])
                    quality[row, person] = WHOLE_PHRED[uint64(phred)]
                    marks[person] = phred > 127
            for other in range(list_marked(marks, people, not usual, others)):
                person = others[other]
                q = 0.0 if codes[row, person] == MISSING else read_quality(data, columns[person], fields)
                if q < 0:
                    return BAD_SCORE, at, columns[person]
                quality[row, person] = q
            copy_first_row(quality, row, alts)

        keep_record(data, at, calls, base, alts, block)
        at = end
    return OK, at, -1
