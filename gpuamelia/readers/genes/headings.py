"""The names that the columns of gene and variant tables go by, without case or punctuation, in order of preference."""

CHROM_NAMES = (
    *("chrom", "chr", "chromosome", "contig"),
    *("seqnames", "seqname"),  # Bioconductor
    *("chromosomescaffoldname", "chromosomename"),  # BioMart
)
START_NAMES = (
    *("start", "chromstart", "txstart", "startpos", "startposition"),
    *("genestart", "genestartbp", "begin", "from"),
)
END_NAMES = ("end", "chromend", "txend", "endpos", "endposition", "geneend", "geneendbp", "stop", "to")
GENE_NAMES = (
    *("genename", "symbol", "genesymbol", "hgncsymbol", "gene", "generefgene"),
    *("setid", "set", "group", "geneid"),
)
POS_NAMES = ("pos", "position", "bp", "genpos")
REF_NAMES = ("ref", "reference", "refallele")
ALT_NAMES = ("alt", "alternate", "altallele")
VARIANT_NAMES = ("variant", "variantid", "varid", "marker", "markerid", "snp", "snpid", "rsid", "id")
LABEL_NAMES = (
    *("consequence", "mostsevereconsequence", "annotation", "anno", "effect", "label"),
    *("exonicfuncrefgene", "exonicfunc"),  # ANNOVAR
)
BIOTYPE_NAMES = ("biotype", "transcriptbiotype")
WEIGHT_NAMES = ("weight", "weights")
