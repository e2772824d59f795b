"""Finding one sample's FORMAT fields in a VCF or BCF record, and reading the values in them.

A field is given as (at, end, kind): its values start at data[at], and are of one of BCF's types. Every field of a text
VCF is of the type CHAR, as is one that htslib found undeclared. Text ends at `end` or at a colon, if that comes first.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numba import float32, int8, int16, int32, int64, uint64

from gpuamelia.model.arrays import Ints
from gpuamelia.readers.genotypes.faults import BAD_GT, OK, POLYPLOID
from gpuamelia.readers.genotypes.simd import (
    VECTOR_BYTES,
    byte_at,
    count_bits,
    float_at,
    four_bytes_at,
    inlined,
    lowest_bit,
    matches,
    two_bytes_at,
    without_lowest_bits,
)

# The FORMAT keys that the scanners know. The scores come first, in order of preference.
SCORE_KEYS = ("GQ", "PL", "LPL", "GL", "LGL")
FORMAT_KEYS = (*SCORE_KEYS, "GT", "LGT", "LAA", "LA", "FT", "DP", "AD", "LAD", "PS", "PSL", "PID", "DS", "GP")
GQ, PL, LPL, GL, LGL, GT, LGT, LAA, LA, FT, DP, AD, LAD, PS, PSL, PID, DS, GP = range(len(FORMAT_KEYS))

# BCF's numbers for its types, and the bytes that one value of each takes. A number that is no type has -1.
INT8, INT16, INT32, FLOAT, CHAR = 1, 2, 3, 5, 7
TYPE_WIDTHS = np.array([0, 1, 2, 4, -1, 4, -1, 1] + [-1] * 8)

TAB, NEWLINE, RETURN, SPACE, HASH, PLUS, COMMA, MINUS, DOT, SLASH, ZERO, COLON, BAR = b"\t\n\r #+,-./0:|"

NOT_PRESENT = -1  # the location of a field that the record lacks
NOT_A_LIST = -1  # where the next value starts, after text that isn't a list of numbers
NO_INTEGER = -(1 << 40)  # in place of BCF's reserved integers: a missing value, and the padding of a short list
MISSING_ALLELE = -1  # "." in a genotype
NO_SECOND_ALLELE = -2  # in a haploid call

_LOWER_CASE = 0x20  # the bit that makes an ASCII letter lower case
_LETTER_E = ord("e")
_NAN = int.from_bytes(b"nan", "little")
_INF = int.from_bytes(b"inf", "little")
_LARGEST_ALLELE = 1 << 30  # a larger number is read as this one, so that it can't overflow


class FieldIndex(NamedTuple):
    """Where the current record's fields are. A scanner fills this in for each record.

    `location`, `kind` and `width` have an entry for each of `FORMAT_KEYS`.
    """

    is_text: bool
    location: Ints  # VCF: how many fields come before it. BCF: where the first sample's values start
    kind: Ints  # BCF only: its type
    width: Ints  # BCF only: the bytes that each sample's values take
    column_starts: Ints  # VCF only: where each sample's column starts, and where one more would


def new_field_index(samples: int, *, is_text: bool) -> FieldIndex:
    location, kind, width = np.zeros((3, len(FORMAT_KEYS)), np.int64)
    # A whole vector's tabs are noted before a line can prove to have too many.
    column_starts = np.empty(samples + 2 * VECTOR_BYTES if is_text else 0, np.int64)
    return FieldIndex(is_text, location, kind, width, column_starts)


@inlined
def has_field(fields: FieldIndex, key: int) -> bool:
    return fields.location[key] != NOT_PRESENT


@inlined
def locate_field(data: Any, fields: FieldIndex, key: int, column: int) -> tuple[int, int, int]:
    """Return one sample's field as (at, end, kind). It is empty if the sample dropped it or the record lacks it."""
    location = fields.location[key]
    if location == NOT_PRESENT:
        return 0, 0, CHAR
    if fields.is_text:
        start = fields.column_starts[uint64(column)]
        end = fields.column_starts[uint64(column + 1)] - 1
        return _skip_fields(data, start, end, location), end, CHAR
    start = location + column * fields.width[key]
    end = start + fields.width[key]
    if fields.kind[key] == CHAR:
        while end > start and byte_at(data, end - 1) == 0:  # BCF pads a short string with zeros.
            end -= 1
    return start, end, fields.kind[key]


@inlined
def _skip_fields(text: Any, at: int, end: int, count: int) -> int:
    """Return the index after so many colons of text[at:end], or `end` if it has fewer."""
    while count > 0 and at < end:
        colons = matches(text, at, COLON)
        if count_bits(colons) >= count:
            return min(at + lowest_bit(without_lowest_bits(colons, count - 1)) + 1, end)
        count -= count_bits(colons)
        at += VECTOR_BYTES
    return min(at, end)


@inlined
def text_ends(text: Any, at: int, end: int) -> bool:
    return at >= end or byte_at(text, at) == COLON


@inlined
def _is_digit(text: Any, at: int, end: int) -> bool:
    return at < end and 0 <= byte_at(text, at) - ZERO < 10


@inlined
def integer_at(data: Any, at: int, kind: int) -> int:
    """Return a BCF integer, or NO_INTEGER for the eight lowest values of its type, which are reserved."""
    if kind == INT8:
        value = int64(int8(byte_at(data, at)))
        lowest = -(1 << 7)
    elif kind == INT16:
        value = int64(int16(two_bytes_at(data, at)))
        lowest = -(1 << 15)
    else:
        value = int64(int32(four_bytes_at(data, at)))
        lowest = -(1 << 31)
    return value if value >= lowest + 8 else NO_INTEGER


@inlined
def _decimal_at(data: Any, at: int) -> float:
    """Return a float32 as the short decimal that it was written from, so that a BCF gives its VCF's results."""
    value = float_at(data, at)
    scale = 100.0
    for _ in range(4):
        short = np.rint(value * scale) / scale
        if float32(short) == float32(value):
            return short
        scale *= 10
    return value


@inlined
def next_number(data: Any, at: int, end: int, kind: int) -> tuple[float, int]:
    """Return the next value of a list, or NaN if it is missing, and where the one after it starts.

    That is `end` after the last value, and NOT_A_LIST after text that isn't a number.
    """
    if at >= end:
        return math.nan, end
    if kind == CHAR:
        value, at = _parse_number(data, at, end)
        if text_ends(data, at, end):
            return value, end
        return value, at + 1 if byte_at(data, at) == COMMA else NOT_A_LIST
    if kind == FLOAT:
        return _decimal_at(data, at), at + TYPE_WIDTHS[FLOAT]
    whole = integer_at(data, at, kind)
    return math.nan if whole == NO_INTEGER else float(whole), at + TYPE_WIDTHS[kind]


@inlined
def _parse_number(text: Any, at: int, end: int) -> tuple[float, int]:
    """Return the number that starts here, or NaN if none does, and where it ends."""
    sign = 1.0
    if byte_at(text, at) == MINUS or byte_at(text, at) == PLUS:
        sign = -1.0 if byte_at(text, at) == MINUS else 1.0
        at += 1

    # Most numbers are whole. Up to 18 digits fit in an integer.
    start = at
    whole = 0
    while at < start + 18 and _is_digit(text, at, end):
        whole = 10 * whole + byte_at(text, at) - ZERO
        at += 1
    if at > start and (text_ends(text, at, end) or byte_at(text, at) == COMMA):
        return sign * whole, at

    if at == start and at + 3 <= end:
        word = (four_bytes_at(text, at) | _LOWER_CASE * 0x010101) & 0xFFFFFF
        if word == _NAN:
            return math.nan, at + 3
        if word == _INF:
            # The specification allows "infinity" in full.
            while at < end and ord("a") <= byte_at(text, at) | _LOWER_CASE <= ord("z"):
                at += 1
            return sign * math.inf, at

    # The digits on both sides of the point make one number, which is divided once, so that it is rounded once.
    digits = at - start
    divisor = 1.0
    past_point = at < end and byte_at(text, at) == DOT
    if past_point:
        at += 1
        while digits < 15 and _is_digit(text, at, end):
            whole = 10 * whole + byte_at(text, at) - ZERO
            divisor *= 10
            digits += 1
            at += 1
        if digits and (text_ends(text, at, end) or byte_at(text, at) == COMMA):
            return sign * whole / divisor, at

    # What is left has many digits, or an exponent, or is no number.
    value = float(whole)
    while at < end:
        digit = byte_at(text, at) - ZERO
        if digit == DOT - ZERO and not past_point:
            past_point = True
        elif not 0 <= digit < 10:
            break
        elif divisor < 1e30:
            value = 10 * value + digit
            divisor *= 10 if past_point else 1
            digits += 1
        at += 1
    if digits == 0:
        return math.nan, at
    exponent, at = _parse_exponent(text, at, end)
    value = sign * value / divisor
    return value * 10.0 ** float(exponent) if exponent else value, at


@inlined
def _parse_exponent(text: Any, at: int, end: int) -> tuple[int, int]:
    """Return the exponent, such as "e-3", that starts here, and where it ends. Return (0, at) if none does."""
    if at + 1 >= end or byte_at(text, at) | _LOWER_CASE != _LETTER_E:
        return 0, at
    negative = byte_at(text, at + 1) == MINUS
    after = at + 2 if negative or byte_at(text, at + 1) == PLUS else at + 1
    if not _is_digit(text, after, end):
        return 0, at
    exponent = 0
    while _is_digit(text, after, end):
        exponent = min(10 * exponent + byte_at(text, after) - ZERO, 250)
        after += 1
    return -exponent if negative else exponent, after


@inlined
def read_genotype(data: Any, at: int, end: int, kind: int) -> tuple[int, int, int, bool]:
    """Return a fault or OK, the genotype's two alleles, and whether it is phased."""
    if kind == CHAR:
        return _parse_genotype(data, at, end)
    if kind == FLOAT:
        return BAD_GT, 0, 0, False

    # BCF writes an allele as twice its number plus two, with one more if it is phased.
    first = MISSING_ALLELE
    second = NO_SECOND_ALLELE
    phased = False
    count = 0
    while at < end:
        value = integer_at(data, at, kind)
        if value == NO_INTEGER:
            break
        if value < 0:
            return BAD_GT, 0, 0, False
        if count == 0:
            first = (value >> 1) - 1
        elif count == 1:
            second = (value >> 1) - 1
            phased = value & 1 == 1
        else:
            return POLYPLOID, 0, 0, False
        count += 1
        at += TYPE_WIDTHS[kind]
    return OK, first, second, phased


@inlined
def _parse_genotype(text: Any, at: int, end: int) -> tuple[int, int, int, bool]:
    """Return what `read_genotype` does, for text such as "0/1"."""
    if at < end and (byte_at(text, at) == SLASH or byte_at(text, at) == BAR):
        at += 1  # Since VCF 4.4 the first allele may have a phase indicator too, as in "|0|1".
    first = MISSING_ALLELE
    second = NO_SECOND_ALLELE
    phased = False
    count = 0
    while True:
        start = at
        allele = 0
        if at < end and byte_at(text, at) == DOT:
            allele = MISSING_ALLELE
            at += 1
        else:
            while _is_digit(text, at, end):
                allele = min(10 * allele + byte_at(text, at) - ZERO, _LARGEST_ALLELE)
                at += 1
        if at == start:
            return BAD_GT, 0, 0, False
        if count == 0:
            first = allele
        elif count == 1:
            second = allele
        else:
            return POLYPLOID, 0, 0, False
        count += 1
        if text_ends(text, at, end):
            return OK, first, second, phased
        phased = byte_at(text, at) == BAR
        if not phased and byte_at(text, at) != SLASH:
            return BAD_GT, 0, 0, False
        at += 1
