"""What a call's alleles and scores mean, whatever the format."""

import math
from typing import Any

import numpy as np

from gpuamelia.jit import jit
from gpuamelia.model import HALF_REF, HAPLOID_REF, MISSING, phred_to_quality

# Kernels only read and write arrays that they are given, so they can do without reference counts.
kernel = jit(_nrt=False)

NO_ALLELE, NO_SLOT = -1, -2  # "." and the second place of a haploid call
WHOLE_PHRED = phred_to_quality(np.arange(256.0))

OK, FULL, TOO_FEW, TOO_MANY, BAD_GT, POLYPLOID, NO_SUCH_ALLELE, BAD_SCORE, DOSAGES, LATE_HEADER, MALFORMED = range(11)
FAULTS = {
    TOO_FEW: "the record has fewer columns than the #CHROM line. The file is cut short or was edited; write it again",
    TOO_MANY: "the record has more columns than the #CHROM line. Write the file again",
    BAD_GT: "the genotype can't be read. GT should look like 0/1, 1|1, 0 or ./.",
    POLYPLOID: "the genotype has more than two alleles. Only haploid and diploid calls can be tested",
    NO_SUCH_ALLELE: "the genotype names an allele that ALT doesn't have. Correct or remove the record",
    BAD_SCORE: "GQ, PL or GL isn't a valid score. Correct it, or use --quality site or --quality none",
    DOSAGES: "the record has dosages but no GT. The tests need called genotypes; plink2 --export vcf can call them",
    LATE_HEADER: "a header line comes after the first record. Give each file to --vcf, or use bcftools concat",
    MALFORMED: "the record is malformed. Write the file again",
}


@kernel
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


@kernel
def chance_right(phred: float) -> float:
    """`phred_to_quality` for one score that isn't negative."""
    if phred < 256 and phred == int(phred):
        return WHOLE_PHRED[int(phred)]
    return 1 - math.exp(phred * (math.log(10) / -10))


@kernel
def copy_first_row(table: Any, row: int, rows: int) -> None:
    for other in range(row + 1, row + rows):
        for person in range(table.shape[1]):
            table[other, person] = table[row, person]
