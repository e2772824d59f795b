"""Why a scanner stopped. Compiled code can't build a message, so it returns one of these numbers."""

(
    OK,
    BUFFERS_FULL,
    MALFORMED,  # a BCF record whose lengths don't add up
    TOO_FEW_COLUMNS,
    TOO_MANY_COLUMNS,
    LATE_HEADER,
    NO_GT,
    ONLY_DOSAGES,
    BAD_GT,
    POLYPLOID,
    NO_SUCH_ALLELE,
    NO_SUCH_LOCAL_ALLELE,
    BAD_SCORE,
    BAD_DEPTH,
) = range(14)

NO_SAMPLE = -1  # in place of the sample's column, for a fault of the whole record

MESSAGES = {
    TOO_FEW_COLUMNS: (
        "the record has fewer columns than the #CHROM line. The file is cut short or was edited; write it again."
    ),
    TOO_MANY_COLUMNS: "the record has more columns than the #CHROM line. Write the file again.",
    LATE_HEADER: "a header line comes after the first record. Give each file to --vcf, or use bcftools concat.",
    NO_GT: "FORMAT has no GT. The tests need called genotypes.",
    ONLY_DOSAGES: (
        "the record has dosages but no GT. The tests need called genotypes; plink2 --export vcf can call them."
    ),
    BAD_GT: "the genotype can't be read. GT should look like 0/1, 1|1, 0 or ./.",
    POLYPLOID: "the genotype has more than two alleles. Only haploid and diploid calls can be tested.",
    NO_SUCH_ALLELE: "the genotype names an allele that ALT doesn't have. Correct or remove the record.",
    NO_SUCH_LOCAL_ALLELE: "LGT names a local allele that LAA doesn't list. Correct or remove the record.",
    BAD_SCORE: "GQ, PL or GL isn't a valid score. Correct it, or use --quality site or --quality none.",
    BAD_DEPTH: (
        "DP must be a number of reads, and AD or LAD must have one for each allele. Correct it, or leave out "
        "--min-depth and --min-allele-balance."
    ),
}
