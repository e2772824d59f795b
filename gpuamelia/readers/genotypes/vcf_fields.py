"""Any one sample's column of a text VCF, a byte at a time. The column is text[at:end]."""

import math
from typing import Any

from gpuamelia.readers.genotypes.calls import (
    BAD_GT,
    FROM_GL,
    FROM_GQ,
    FROM_PL,
    NO_ALLELE,
    NO_SCORE,
    NO_SLOT,
    OK,
    POLYPLOID,
    UNREADABLE,
    inner,
    judge_scores,
)
from gpuamelia.readers.genotypes.simd import byte_at, four_at

TAB, NEWLINE, RETURN, SPACE, HASH, PLUS, COMMA, MINUS, DOT, SLASH, ZERO, COLON, BAR, LETTER_E = b"\t\n\r #+,-./0:|e"
NAN, INF = (int.from_bytes(word, "little") for word in (b"nan", b"inf"))


@inner
def find_field(text: Any, at: int, end: int, field: int) -> int:
    """Where a FORMAT field starts; `end` if it was dropped or the record has none (-1)."""
    if field < 0:
        return end
    while field > 0 and at < end:
        field -= byte_at(text, at) == COLON
        at += 1
    return at


@inner
def read_genotype(text: Any, at: int, end: int) -> tuple[int, int, int]:
    """A fault, and the two alleles."""
    first = second = NO_SLOT
    if at < end and (byte_at(text, at) == SLASH or byte_at(text, at) == BAR):
        at += 1  # VCF 4.4 may give the first allele's phase
    while True:
        start, allele = at, 0
        if at < end and byte_at(text, at) == DOT:
            allele = NO_ALLELE
            at += 1
        else:
            while at < end and 0 <= byte_at(text, at) - ZERO < 10:
                allele = min(10 * allele + byte_at(text, at) - ZERO, 1 << 40)
                at += 1
        if at == start:
            return BAD_GT, 0, 0
        if first == NO_SLOT:
            first = allele
        elif second == NO_SLOT:
            second = allele
        else:
            return POLYPLOID, 0, 0
        if at == end or byte_at(text, at) == COLON:
            return OK, first, second
        if byte_at(text, at) != SLASH and byte_at(text, at) != BAR:
            return BAD_GT, 0, 0
        at += 1


@inner
def read_number(text: Any, at: int, end: int) -> tuple[float, int]:
    """A number, NaN if there is none, and where it ends."""
    sign = 1.0
    if at < end and (byte_at(text, at) == MINUS or byte_at(text, at) == PLUS):
        sign = -1.0 if byte_at(text, at) == MINUS else 1.0
        at += 1
    start, whole = at, 0
    while at < end and at < start + 18 and 0 <= byte_at(text, at) - ZERO < 10:
        whole = 10 * whole + byte_at(text, at) - ZERO
        at += 1
    if at > start and (at == end or byte_at(text, at) == COMMA or byte_at(text, at) == COLON):
        return sign * whole, at
    word = (four_at(text, at) | 0x202020) & 0xFFFFFF
    if at == start and at + 3 <= end and (word == NAN or word == INF):  # noqa: SIM109
        return math.nan if word == NAN else sign * math.inf, at + 3
    value, scale, digits, point = float(whole), 1.0, at - start, False
    while at < end:
        digit = byte_at(text, at) - ZERO
        if digit == DOT - ZERO and not point:
            point = True
        elif not 0 <= digit < 10:
            break
        elif not point or scale < 1e30:
            value = 10 * value + digit
            scale *= 10 if point else 1
            digits += 1
        at += 1
    if digits == 0:
        return math.nan, at
    if at + 1 < end and byte_at(text, at) | 0x20 == LETTER_E:
        negative, power = byte_at(text, at + 1) == MINUS, 0
        after = start = at + 1 + (negative or byte_at(text, at + 1) == PLUS)
        while after < end and 0 <= byte_at(text, after) - ZERO < 10:
            power = min(10 * power + byte_at(text, after) - ZERO, 250)
            after += 1
        if after > start:
            return sign * value / scale * 10.0 ** float(-power if negative else power), after
    return sign * value / scale, at


@inner
def read_quality(text: Any, start: int, end: int, gq: int, pl: int, gl: int) -> float:
    """q from GQ, else from the gap between the two best PL, else GL; 1 with none of them."""
    for kind in range(3):
        at = find_field(text, start, end, gq if kind == FROM_GQ else pl if kind == FROM_PL else gl)
        best = second = math.inf
        count = 0
        while at < end:
            value, at = read_number(text, at, end)
            if value == value:
                value *= -10 if kind == FROM_GL else 1
                best, second = min(best, value), min(second, max(best, value))
                count += 1
            if at == end or byte_at(text, at) == COLON:
                break
            if byte_at(text, at) != COMMA:
                return UNREADABLE
            at += 1
        q = judge_scores(kind, count, best, second)
        if q != NO_SCORE:
            return q
    return 1.0
