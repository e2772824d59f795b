"""The usual spellings of GT, GQ and PL, for a whole record and without a branch. The rest are marked for `vcf_fields`.

Loads from the text and arithmetic are mostly in separate loops, so that LLVM vectorises the arithmetic.
"""

from typing import Any

from numba import uint8, uint32, uint64

from gpuamelia.model.codes import MISSING
from gpuamelia.readers.genotypes.calls import WHOLE_PHRED, inner
from gpuamelia.readers.genotypes.simd import byte_at, four_at, lowest_bit, matches
from gpuamelia.readers.genotypes.vcf_fields import BAR, COLON, COMMA, DOT, SLASH, TAB, ZERO


@inner
def short_call(word: Any) -> tuple[Any, Any]:
    """The code of the call in a word's first three bytes, and whether they are 0/0, 0/1, 1/0, 1/1 or ./., or with |."""
    alleles, between = uint32(word & 0xFF00FF), uint8(word >> 8)
    missing = alleles == uint32(DOT * 0x10001)
    called = uint32(alleles & 0xFE00FE) == uint32(ZERO * 0x10001)
    code = uint8(MISSING) if missing else uint8((word & 1) + (word >> 16 & 1))
    return code, ((between == uint8(SLASH)) | (between == uint8(BAR))) & (missing | called)


@inner
def ends_field(byte: Any) -> Any:
    return (byte == uint8(COLON)) | (byte == uint8(TAB))


@inner
def read_fixed_width(text: Any, at: int, samples: int, codes: Any) -> bool:
    """Decode columns that are all short calls, without looking for their tabs. False if they aren't."""
    odd = uint8(0)
    for sample in range(samples):
        word = uint32(four_at(text, at + 4 * sample))
        codes[sample], usual = short_call(word)
        odd |= uint8(not (usual & (uint8(word >> 24) == uint8(TAB))))
    return odd == 0


@inner
def read_usual_calls(text: Any, starts: Any, columns: Any, words: Any, codes: Any, marks: Any) -> None:
    """Decode diploid calls of alleles 0 and 1, and ./., and mark the other people."""
    for person in range(len(columns)):
        words[person] = four_at(text, starts[uint64(columns[person])])
    for person in range(len(columns)):
        word = words[person]
        code, usual = short_call(word)
        codes[person] = code
        marks[person] = not (usual & ends_field(uint8(word >> 24)))


@inner
def colon_before(text: Any, starts: Any, column: int, field: int) -> int:
    """The colon before a later field. The column's end, which is no colon, if the field is dropped or far in."""
    at, end = starts[uint64(column)], starts[uint64(column + 1)] - 1
    colons = matches(text, at, COLON)
    # Written out for the usual places, as a loop here costs as much as all the rest.
    if field > 1:
        colons &= colons - 1
    if field > 2:
        colons &= colons - 1
    if field > 3:
        for _ in range(field - 3):
            colons &= colons - 1
    return min(at + lowest_bit(colons), end) if colons else end


@inner
def read_usual_gq(
    text: Any, starts: Any, columns: Any, field: int, words: Any, codes: Any, quality: Any, marks: Any
) -> None:
    """Decode each GQ of one or two digits, and mark the other people who have a call."""
    for person in range(len(columns)):
        words[person] = four_at(text, colon_before(text, starts, columns[person], field))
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


@inner
def short_number(text: Any, at: int) -> tuple[int, int]:
    """The value of the digits here, up to four, and their count."""
    digits = four_at(text, at) ^ ZERO * 0x01010101
    length = lowest_bit((digits | digits + 0x76767676) & 0x80808080 | 1 << 32) >> 3
    digits = digits << 32 - 8 * length & 0xFFFFFFFF
    pairs = 10 * digits + (digits >> 8)
    return 100 * (pairs & 255) + (pairs >> 16 & 255), length


@inner
def read_usual_pl(text: Any, starts: Any, columns: Any, field: int, colons: Any, quality: Any, marks: Any) -> None:
    """Decode each PL of three short numbers, and mark the other people."""
    for person in range(len(columns)):
        colons[person] = colon_before(text, starts, columns[person], field)
    for person in range(len(columns)):
        colon = colons[person]
        a, a_length = short_number(text, colon + 1)
        comma = colon + 1 + a_length
        b, b_length = short_number(text, comma + 1)
        next_comma = comma + 1 + b_length
        c, c_length = short_number(text, next_comma + 1)
        usual = (byte_at(text, colon) == COLON) & (byte_at(text, comma) == COMMA) & (byte_at(text, next_comma) == COMMA)
        usual &= (a_length * b_length * c_length > 0) & ends_field(uint8(byte_at(text, next_comma + 1 + c_length)))
        gap = max(min(a, b), min(max(a, b), c)) - min(a, b, c)
        quality[person] = WHOLE_PHRED[uint64(min(gap, 255))]  # q is 1 in float64 long before that
        marks[person] = not usual
