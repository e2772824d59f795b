"""What the VCF and BCF kernels share: the meaning of a call's alleles and scores, and the filling of a block."""

import math
from typing import Any

import numpy as np
from numba import uint64

from gpuamelia.jit import jit
from gpuamelia.model.codes import HALF_REF, HAPLOID_REF, MISSING, phred_to_quality
from gpuamelia.readers.genotypes.simd import byte_at, lowest_bit, matches

# Kernels only read and write arrays that they are given, so they can do without reference counts.
kernel = jit(_nrt=False)
inner = jit(_nrt=False, inner=True, forceinline=True)

NO_ALLELE, NO_SLOT = -1, -2  # "." and the second place of a haploid call
FROM_GQ, FROM_PL, FROM_GL = range(3)  # in order of preference
UNREADABLE, NO_SCORE = -1.0, 2.0  # in place of a q
WHOLE_PHRED = phred_to_quality(np.arange(256.0))

OK, FULL, TOO_FEW, TOO_MANY, LATE_HEADER, MALFORMED = range(6)
NO_GT, DOSAGES, BAD_GT, POLYPLOID, NO_SUCH_ALLELE, BAD_SCORE = range(6, 12)
FAULTS = {
    TOO_FEW: "the record has fewer columns than the #CHROM line. The file is cut short or was edited; write it again",
    TOO_MANY: "the record has more columns than the #CHROM line. Write the file again",
    BAD_GT: "the genotype can't be read. GT should look like 0/1, 1|1, 0 or ./.",
    POLYPLOID: "the genotype has more than two alleles. Only haploid and diploid calls can be tested",
    NO_SUCH_ALLELE: "the genotype names an allele that ALT doesn't have. Correct or remove the record",
    BAD_SCORE: "GQ, PL or GL isn't a valid score. Correct it, or use --quality site or --quality none",
    NO_GT: "FORMAT has no GT. The tests need called genotypes",
    DOSAGES: "the record has dosages but no GT. The tests need called genotypes; plink2 --export vcf can call them",
    LATE_HEADER: "a header line comes after the first record. Give each file to --vcf, or use bcftools concat",
}


@inner
def store_call(codes: Any, row: int, alts: int, person: int, first: int, second: int) -> None:
    """Write one call into its record's rows, one for each ALT allele."""
    if first < 0 and second < 0:
        kind = MISSING
    elif second == NO_SLOT:
        kind = HAPLOID_REF
    elif first < 0 or second < 0:
        kind = HALF_REF
    else:
        kind = 0
    for alt in range(alts):
        codes[row + alt, person] = kind + (first == alt + 1) + (second == alt + 1)


@inner
def chance_right(phred: float) -> float:
    """`phred_to_quality` for one score that isn't negative."""
    if phred < 256 and phred == int(phred):
        return WHOLE_PHRED[int(phred)]
    return 1 - math.exp(phred * (math.log(10) / -10))


@inner
def judge_scores(kind: int, count: int, lowest: float, next_lowest: float) -> float:
    """q from a call's GQ, PL or GL, given its number of values and the two lowest on the Phred scale."""
    if kind == FROM_GQ and count:
        return chance_right(lowest) if count == 1 and lowest >= 0 else UNREADABLE
    if count > 1:
        return chance_right(next_lowest - lowest if next_lowest > lowest else 0.0)
    return NO_SCORE


@inner
def copy_first_row(table: Any, row: int, rows: int) -> None:
    for other in range(row + 1, row + rows):
        for person in range(table.shape[1]):
            table[other, person] = table[row, person]


@inner
def fill_other_alleles(codes: Any, row: int, alts: int) -> None:
    """Nobody whose call has only alleles 0 and 1 carries a later one."""
    for other in range(row + 1, row + alts):
        for person in range(codes.shape[1]):
            codes[other, person] = MISSING if codes[row, person] == MISSING else 0


def marking_space(people: int) -> tuple[Any, Any, Any]:
    """A word of the file for each person, a mark for those who need the general path, and the list of them."""
    return np.empty(people, np.uint32), np.zeros(people + 64, np.uint8), np.empty(people, np.int64)


@inner
def list_marked(marks: Any, people: int, everyone: bool, others: Any) -> int:
    """List the marked people, or everyone, and return their number. `marks` ends in 64 zeros."""
    count = 0
    for at in range(0, people, 64):
        found = -1 if everyone else matches(marks, at, 1)
        while found and at + lowest_bit(found) < people:
            others[count] = at + lowest_bit(found)
            count += 1
            found &= found - 1
    return count


@inner
def keep_record(data: Any, start: int, head_end: int, base: int, alts: int, block: Any) -> None:
    """Count a record whose rows have been written, and copy its fixed columns."""
    _, _, heads, offsets, used, _ = block
    head = used[2]
    for place in range(head_end - start):
        heads[uint64(head + place)] = byte_at(data, start + place)
    offsets[used[1]] = base + start
    used[0], used[1], used[2] = used[0] + alts, used[1] + 1, head + head_end - start
