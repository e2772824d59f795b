"""The usual spellings of GT, GQ and PL in a text VCF, decoded for a whole record without a branch.

Each function marks in `scratch.is_unusual` the people whose field it couldn't decode. Loads from the text and
arithmetic are mostly in separate loops, and the casts keep the arithmetic in bytes, so that LLVM vectorises it.
"""

from typing import Any

from numba import uint8, uint32, uint64

from gpuamelia.model.arrays import Floats, Ints
from gpuamelia.model.codes import MISSING
from gpuamelia.readers.genotypes.buffers import Scratch
from gpuamelia.readers.genotypes.call_rules import QUALITY_OF_PHRED
from gpuamelia.readers.genotypes.sample_fields import BAR, COLON, COMMA, DOT, SLASH, TAB, ZERO
from gpuamelia.readers.genotypes.simd import byte_at, four_bytes_at, inlined, lowest_bit, matches, without_lowest_bits

_BOTH_ALLELES = 0x010001  # times a character, it puts that character in the first and third bytes of a word


@inlined
def _usual_genotype(word: Any) -> tuple[Any, Any]:
    """Return the code of the genotype in a word's first three bytes, and whether it is a usual one.

    The usual genotypes are 0/0, 0/1, 1/0, 1/1 and ./., with either separator. "0" and "1" differ in their lowest bit.
    """
    separator = uint8(word >> 8)
    is_missing = uint32(word & 0xFF * _BOTH_ALLELES) == uint32(DOT * _BOTH_ALLELES)
    is_called = uint32(word & 0xFE * _BOTH_ALLELES) == uint32(ZERO * _BOTH_ALLELES)
    code = uint8(MISSING) if is_missing else uint8((word & 1) + (word >> 16 & 1))
    return code, ((separator == uint8(SLASH)) | (separator == uint8(BAR))) & (is_missing | is_called)


@inlined
def _ends_field(byte: Any) -> Any:
    return (byte == uint8(COLON)) | (byte == uint8(TAB))


@inlined
def read_fixed_width(text: Any, at: int, samples: int, codes: Any) -> bool:
    """Decode columns that are each a usual genotype and a tab, with no search for tabs. Return whether all were."""
    any_unusual = uint8(0)
    for sample in range(samples):
        word = uint32(four_bytes_at(text, at + 4 * sample))
        codes[sample], is_usual = _usual_genotype(word)
        any_unusual |= uint8(not (is_usual & (uint8(word >> 24) == uint8(TAB))))
    return any_unusual == 0


@inlined
def read_usual_genotypes(text: Any, column_starts: Ints, columns: Ints, scratch: Scratch) -> None:
    """Decode into `scratch.codes` the usual genotypes that start the people's columns."""
    for person in range(len(columns)):
        scratch.words[person] = four_bytes_at(text, column_starts[uint64(columns[person])])
    for person in range(len(columns)):
        word = scratch.words[person]
        scratch.codes[person], is_usual = _usual_genotype(word)
        scratch.is_unusual[person] = not (is_usual & _ends_field(uint8(word >> 24)))


@inlined
def _colon_before(text: Any, column_starts: Ints, column: int, field: int) -> int:
    """Return the index of the colon before a field that isn't the first.

    If the field was dropped, or starts more than a vector in, return the column's end, where there is no colon.
    """
    start = column_starts[uint64(column)]
    end = column_starts[uint64(column + 1)] - 1
    colons = without_lowest_bits(matches(text, start, COLON), field - 1)
    return min(start + lowest_bit(colons), end) if colons else end


@inlined
def read_usual_gq(text: Any, column_starts: Ints, columns: Ints, field: int, scratch: Scratch, quality: Floats) -> None:
    """Decode each GQ of one or two digits into `quality`."""
    words = scratch.words
    for person in range(len(columns)):
        words[person] = four_bytes_at(text, _colon_before(text, column_starts, columns[person], field))
    for person in range(len(columns)):
        word = words[person]
        first_digit = uint8((word >> 8) - ZERO)
        second_digit = uint8((word >> 16) - ZERO)
        has_two_digits = second_digit < uint8(10)
        following = uint8(word >> 24) if has_two_digits else uint8(word >> 16)
        is_usual = (uint8(word) == uint8(COLON)) & (first_digit < uint8(10)) & _ends_field(following)
        words[person] = uint8(10 * first_digit + second_digit) if has_two_digits else first_digit
        scratch.is_unusual[person] = (not is_usual) & (scratch.codes[person] != uint8(MISSING))
    for person in range(len(columns)):
        quality[person] = QUALITY_OF_PHRED[words[person]]


@inlined
def _short_number(text: Any, at: int) -> tuple[int, int]:
    """Return the value of the digits that start here, up to four of them, and their count."""
    digits = four_bytes_at(text, at) ^ ZERO * 0x01010101  # A digit's byte is now its value.
    # Adding 0x76 sets the top bit of any byte above 9, so the lowest top bit is in the first byte that is no digit.
    not_digits = (digits | digits + 0x76767676) & 0x80808080
    length = lowest_bit(not_digits | 1 << 32) >> 3
    # The shift pads the number to four digits with leading zeros. Then neighbouring digits are joined in pairs.
    digits = (digits << 32 - 8 * length) & 0xFFFFFFFF
    pairs = 10 * digits + (digits >> 8)
    return 100 * (pairs & 0xFF) + (pairs >> 16 & 0xFF), length


@inlined
def read_usual_pl(text: Any, column_starts: Ints, columns: Ints, field: int, scratch: Scratch, quality: Floats) -> None:
    """Decode each PL of three numbers, of up to four digits each, into `quality`."""
    colons = scratch.listed
    for person in range(len(columns)):
        colons[person] = _colon_before(text, column_starts, columns[person], field)
    for person in range(len(columns)):
        colon = colons[person]
        first, first_length = _short_number(text, colon + 1)
        first_comma = colon + 1 + first_length
        second, second_length = _short_number(text, first_comma + 1)
        second_comma = first_comma + 1 + second_length
        third, third_length = _short_number(text, second_comma + 1)

        is_usual = (byte_at(text, colon) == COLON) & (first_length * second_length * third_length > 0)
        is_usual &= (byte_at(text, first_comma) == COMMA) & (byte_at(text, second_comma) == COMMA)
        is_usual &= _ends_field(uint8(byte_at(text, second_comma + 1 + third_length)))
        scratch.is_unusual[person] = not is_usual

        middle = max(min(first, second), min(max(first, second), third))
        gap = middle - min(first, second, third)
        quality[person] = QUALITY_OF_PHRED[uint64(min(gap, 255))]
