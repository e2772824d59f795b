"""Refuses a gene file that is on another genome build than the genotypes."""

import re
from collections.abc import Sequence
from pathlib import Path

from gpuamelia.errors import InputError
from gpuamelia.sets.ploidy import detect_build

# The header lines in which Ensembl, NCBI, GENCODE, VEP and UCSC name the build.
_BUILD_LINE = re.compile(
    r"#[#!]? ?(?:genome[-_ ](?:build|version)|description|assembly|reference)(.*)|track\s.*\bdb=(\S+)", re.IGNORECASE
)
# GFF3's and SAM's lines for a contig and its length.
_CONTIG_LINE = re.compile(r"##sequence-region\s+(\S+)\s+1\s+(\d+)|@SQ\s+SN:(\S+)\s.*?LN:(\d+)")


def check_build(
    source: Path, file_header: Sequence[str], headers: Sequence[Sequence[str]], file_names: Sequence[str], build: str
) -> None:
    """Raise an error if both the gene file and the genotypes say which build they are on, and they differ."""
    file_build = detect_build(_as_vcf_header(file_header))
    if file_build == "auto":
        return
    for header, file_name in zip(headers, file_names, strict=True):
        genotype_build = detect_build(header) if build == "auto" else build
        if genotype_build not in ("auto", file_build):
            says = f"the header of {file_name} says" if build == "auto" else "--build says"
            raise InputError(
                f"The header of {source} says that it is on {file_build}, and {says} {genotype_build}. "
                "Give genes on the genotypes' build. If the file was lifted over, correct its header."
            )


def _as_vcf_header(lines: Sequence[str]) -> list[str]:
    """Return what these lines say of the build, as a VCF's header would say it."""
    header = []
    for line in lines:
        if match := _CONTIG_LINE.match(line):
            contig, length = filter(None, match.groups())
            header.append(f"##contig=<ID={contig},length={length}>")
        elif match := _BUILD_LINE.match(line):
            # GENCODE's files for GRCh37 are described as "(GRCh38), version 44, mapped to GRCh37".
            header.append("##reference=" + (match[1] or match[2] or "").rpartition("mapped to")[2].strip())
    return header
