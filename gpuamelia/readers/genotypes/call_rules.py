"""What one sample's fields mean: its alleles, its quality, its phase, and whether it passes the filters.

These rules serve VCF and BCF alike, and take any spelling. The scanners have faster code for the usual spellings.
"""

import math
from typing import Any

import numpy as np

from gpuamelia.model.codes import HALF_REF, HAPLOID_REF, HOM_REF, MISSING, phred_to_quality
from gpuamelia.readers.genotypes.faults import NO_SUCH_LOCAL_ALLELE, OK
from gpuamelia.readers.genotypes.sample_fields import (
    AD,
    CHAR,
    DOT,
    DP,
    FT,
    GL,
    GQ,
    GT,
    LA,
    LAA,
    LAD,
    LGL,
    LGT,
    MISSING_ALLELE,
    NO_SECOND_ALLELE,
    NOT_A_LIST,
    PID,
    PS,
    FieldIndex,
    has_field,
    locate_field,
    next_number,
    read_genotype,
    text_ends,
)
from gpuamelia.readers.genotypes.simd import byte_at, four_bytes_at, inlined

QUALITY_OF_PHRED = phred_to_quality(np.arange(256.0))  # Long before 255, the quality is 1 in a float64.
UNREADABLE = -1.0  # in place of a quality, a depth or a share of reads

_PASS = int.from_bytes(b"PASS", "little")
_OLD_MISSING_STRING = 7  # what early versions of htslib wrote in a BCF for "."
_NOT_LISTED = -3  # in place of an allele that isn't among a sample's local ones


@inlined
def read_alleles(data: Any, fields: FieldIndex, column: int) -> tuple[int, int, int, bool]:
    """Return a fault or OK, a sample's two alleles, and whether they are phased. They come from GT, or else LGT."""
    for key in range(GT, LGT + 1):
        at, end, kind = locate_field(data, fields, key, column)
        # A later field may be dropped or left empty. The first field of a VCF's column can't be, so it is judged.
        is_empty = text_ends(data, at, end) if kind == CHAR else at >= end
        if is_empty and not (fields.is_text and fields.location[key] == 0):
            continue
        fault, first, second, phased = read_genotype(data, at, end, kind)
        if key == LGT and fault == OK:
            first = _global_allele(data, fields, column, first)
            second = _global_allele(data, fields, column, second)
            if min(first, second) == _NOT_LISTED:
                fault = NO_SUCH_LOCAL_ALLELE
        if fault or max(first, second) >= 0:
            return fault, first, second, phased
    return OK, MISSING_ALLELE, MISSING_ALLELE, False


@inlined
def _global_allele(data: Any, fields: FieldIndex, column: int, local_allele: int) -> int:
    """Return the record's number for one of a sample's local alleles, or _NOT_LISTED.

    LAA lists the sample's ALT alleles. Hail writes LA instead, which starts with REF.
    """
    if local_allele <= 0:
        return local_allele
    key = LAA if has_field(fields, LAA) else LA
    at, end, kind = locate_field(data, fields, key, column)
    number = math.nan
    for _ in range(local_allele if key == LAA else local_allele + 1):
        if at >= end:
            return _NOT_LISTED
        number, at = next_number(data, at, end, kind)
        if at == NOT_A_LIST:
            return _NOT_LISTED
    return int(number) if 1 <= number < 2**30 and number == math.floor(number) else _NOT_LISTED


@inlined
def call_code(first: int, second: int, allele: int) -> int:
    """Return the code of a call of these two alleles, as one ALT allele sees it."""
    if first < 0 and second < 0:
        return MISSING
    # In each kind of call, the codes for one and two copies follow the code for none.
    copies = (first == allele) + (second == allele)
    if second == NO_SECOND_ALLELE:
        return HAPLOID_REF + copies
    if first < 0 or second < 0:
        return HALF_REF + copies
    return HOM_REF + copies


@inlined
def first_score_key(fields: FieldIndex) -> int:
    """Return the first of the keys that `read_quality` tries which the record has, or else the last of them."""
    key = GQ
    while key < LGL and not has_field(fields, key):
        key += 1
    return key


@inlined
def read_quality(data: Any, fields: FieldIndex, column: int, first_key: int) -> float:
    """Return the chance that a call is right, or UNREADABLE.

    It comes from GQ, or else from the gap between the two best of PL, LPL, GL or LGL. With none of them it is 1.
    """
    for key in range(first_key, LGL + 1):
        if not has_field(fields, key):
            continue
        at, end, kind = locate_field(data, fields, key, column)
        to_phred = -10.0 if key >= GL else 1.0
        lowest = next_lowest = math.inf
        count = 0
        while at < end:
            value, at = next_number(data, at, end, kind)
            if at == NOT_A_LIST:
                return UNREADABLE
            if not math.isnan(value):
                phred = value * to_phred
                next_lowest = min(next_lowest, max(lowest, phred))
                lowest = min(lowest, phred)
                count += 1
        if key == GQ and count:
            return _quality_of(lowest) if count == 1 and lowest >= 0 else UNREADABLE
        if count > 1:
            return _quality_of(next_lowest - lowest if next_lowest > lowest else 0.0)
    return 1.0


@inlined
def _quality_of(phred: float) -> float:
    """Return `phred_to_quality` of one score that isn't negative."""
    if phred < len(QUALITY_OF_PHRED) and phred == int(phred):
        return QUALITY_OF_PHRED[int(phred)]
    return 1 - math.exp(phred * (math.log(10) / -10))


@inlined
def failed_filter(data: Any, fields: FieldIndex, column: int) -> bool:
    """Return whether a call's FT names a filter. It passes with PASS, "." or no value."""
    at, end, kind = locate_field(data, fields, FT, column)
    if kind != CHAR:
        return not math.isnan(next_number(data, at, end, kind)[0])
    if at + 4 <= end and four_bytes_at(data, at) == _PASS:
        at += 4
    elif at < end and (byte_at(data, at) == DOT or byte_at(data, at) == _OLD_MISSING_STRING):
        at += 1
    return not text_ends(data, at, end)


@inlined
def read_depth(data: Any, fields: FieldIndex, column: int) -> float:
    """Return a call's number of reads: its DP, or else the sum of its AD or LAD. NaN if it has none, or UNREADABLE."""
    for key in range(DP, LAD + 1):
        at, end, kind = locate_field(data, fields, key, column)
        total = 0.0
        count = 0
        while at < end:
            reads, at = next_number(data, at, end, kind)
            if at == NOT_A_LIST or reads < 0:
                return UNREADABLE
            if not math.isnan(reads):
                total += reads
                count += 1
        if count:
            return UNREADABLE if key == DP and count > 1 else total
    return math.nan


@inlined
def read_allele_balance(data: Any, fields: FieldIndex, column: int, first: int, second: int) -> float:
    """Return the share of a heterozygote's reads that the rarer of its alleles has. NaN if unknown, or UNREADABLE."""
    for key in range(AD, LAD + 1):
        at, end, kind = locate_field(data, fields, key, column)
        total = 0.0
        rarer = math.inf
        known = 0  # alleles that have a depth
        called = 0  # those of them that are in the genotype
        index = 0
        while at < end:
            reads, at = next_number(data, at, end, kind)
            if at == NOT_A_LIST or reads < 0:
                return UNREADABLE
            if not math.isnan(reads):
                total += reads
                known += 1
                allele = index if key == AD else _global_allele(data, fields, column, index)
                if allele in (first, second):
                    rarer = min(rarer, reads)
                    called += 1
            index += 1
        if called == 2:
            return rarer / total if total else 0.0
        if known == 1:
            # VarScan's AD counts ALT's reads alone. To let such calls pass would be to ignore the option.
            return UNREADABLE
    return math.nan


@inlined
def read_phase_set(data: Any, fields: FieldIndex, column: int) -> int:
    """Return a positive number that stands for a phased call's PS, PSL or PID. It is 1 for a call that has none."""
    for key in range(PS, PID + 1):
        at, end, kind = locate_field(data, fields, key, column)
        number, following = next_number(data, at, end, kind)
        if following == end and abs(number) < 2**40:
            return 2 + int(number) % 2**41
        if kind == CHAR and following != end:
            return _text_hash(data, at, end)
    return 1


@inlined
def _text_hash(text: Any, at: int, end: int) -> int:
    """Return a hash of a field's text, from 2**62 to 2**63 - 1. It has the steps and the prime of 64-bit FNV-1a."""
    value = np.uint64(1)
    while not text_ends(text, at, end):
        value = (value ^ np.uint64(byte_at(text, at))) * np.uint64(0x100000001B3)
        at += 1
    return int(np.int64(value) & (1 << 62) - 1 | 1 << 62)
