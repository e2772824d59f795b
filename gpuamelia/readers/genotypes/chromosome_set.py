"""Tells how many autosomes the species has, which decides whether a contig named 23 is X."""

import logging
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from gpuamelia.contigs import ALL_NUMBERS_ARE_AUTOSOMES, HUMAN_AUTOSOMES, MOST_AUTOSOMES, canonical
from gpuamelia.errors import InputError
from gpuamelia.readers.vcf_header import definitions, structured_lines

log = logging.getLogger(__name__)

# In people, PLINK's numbers 23 to 26 stand for X, Y, XY and MT.
AMBIGUOUS_NUMBERS = ("23", "24", "25", "26")
_LONGEST_MITOCHONDRION = 100_000  # with a wide margin: the human one has 16,569 bases


class Contigs(NamedTuple):
    """What one genotype file shows of its contigs."""

    file: str
    header: Sequence[str]
    highest_positions: Mapping[str, int]  # by contig as the file spells it, among the records that have been seen


def count_autosomes(files: Sequence[Contigs]) -> int:
    """Return the number of pairs of autosomes, which is one for all the files of a run.

    PLINK 2's `##chrSet` line gives it. Without one the species is human, unless a file has a contig that people lack.
    """
    declared = {count: file.file for file in files if (count := _declared_autosomes(file.header))}
    if len(declared) > 1:
        counts = " and ".join(f"{file} has {count}" for count, file in list(declared.items())[:2])
        raise InputError(f"The headers disagree on the number of autosomes: {counts}. Give files of one species.")
    if declared:
        return next(iter(declared))
    for file in files:
        if reason := _why_not_human(file):
            log.info("%s isn't human, as %s. Every numbered contig is taken as an autosome.", file.file, reason)
            return ALL_NUMBERS_ARE_AUTOSOMES
    return HUMAN_AUTOSOMES


def bare_name(chrom: str) -> str:
    """Return a contig's canonical name, except that a number stays one."""
    return canonical(chrom, ALL_NUMBERS_ARE_AUTOSOMES)


def _declared_autosomes(header: Sequence[str]) -> int | None:
    for values in structured_lines(header, "chrSet"):
        if count := _number(values.get("autosomePairCt") or values.get("haploidAutosomeCt", "")):
            return count
    return None


def _why_not_human(file: Contigs) -> str | None:
    lines = definitions(file.header, "contig")
    lengths = {bare_name(name): _number(values.get("length", "")) for name, values in lines.items()}
    extents = dict(lengths)
    for chrom, position in file.highest_positions.items():
        extents[bare_name(chrom)] = max(position, extents.get(bare_name(chrom), 0))

    for name in extents:
        if int(AMBIGUOUS_NUMBERS[-1]) < _number(name) <= MOST_AUTOSOMES:
            return f"it has a chromosome {name}"
    if extents.get("26", 0) > _LONGEST_MITOCHONDRION:
        return "its contig 26 is too long to be MT"
    # A program that numbers the pseudo-autosomal regions numbers X, Y and MT too.
    if "25" in extents and "MT" in extents:
        return "it has both a contig 25 and MT"
    if lengths.get("23") and lengths.get("X") and lengths["23"] != lengths["X"]:
        return "its contigs 23 and X differ in length"
    return None


def _number(text: str) -> int:
    """Return the whole number that the text is, or 0."""
    return int(text) if text.isdecimal() and len(text) < 19 else 0
