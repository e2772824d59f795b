"""Which format a gene or group file has."""

import re
from collections import Counter
from collections.abc import Callable, Collection
from pathlib import Path

from gpuamelia.errors import InputError, OptionError
from gpuamelia.readers.genes import bed, epacts, gff, refflat, regenie, saige, setfile, setid, variant_table
from gpuamelia.readers.genes.lines import Lines, is_position
from gpuamelia.readers.genes.records import Listing, Ranges
from gpuamelia.readers.genes.variant_names import location
from gpuamelia.readers.text import open_text, suffix

READERS: dict[str, Callable[[Lines], Ranges | Listing]] = {
    "bed": bed.read_bed,
    "ranges": bed.read_ranges,
    "gtf": gff.read_gff,
    "gff3": gff.read_gff,
    "refflat": refflat.read_refflat,
    "setfile": setfile.read_setfile,
    "saige": saige.read_saige,
    "epacts": epacts.read_epacts,
    "setid": setid.read_setid,
    "regenie-anno": regenie.read_annotations,
    "regenie-sets": regenie.read_set_list,
}
FORMATS = ("auto", *READERS, "table")
SUFFIXES = {".bed": "bed", ".gtf": "gtf", ".gff": "gff3", ".gff3": "gff3", ".setid": "setid"}
CHROMOSOME = re.compile(r"(chr)?([1-9]|1\d|2[0-6]|X|Y|XY|MT?)", re.IGNORECASE)
CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029]")
RS_ID = re.compile(r"rs\d+")


def read_genes(
    path: Path, kind: str = "auto", *, fields: Collection[str] = (), terms: Collection[str] = ()
) -> Ranges | Listing:
    """The file's sets. A table also gives the columns that `fields` and `terms` name."""
    kind = kind.lower()
    if kind not in FORMATS:
        raise OptionError(f"--genes-format {kind}: choose from {', '.join(FORMATS)}.")
    with open_text(path) as handle:
        lines = Lines(path, handle)
        kind = _format_of(lines) if kind == "auto" else kind
        sets = variant_table.read_variant_table(lines, fields, terms) if kind == "table" else READERS[kind](lines)
    if not sets.name:
        raise InputError(f"{path}, read as {sets.understood_as}, names no genes. Check the file, or --genes-format.")
    for name in filter(CONTROL.search, dict.fromkeys(sets.name)):
        raise InputError(f"{path}: the name {name[:40]!r} holds a control character. Remove it.")
    return sets


def _format_of(lines: Lines) -> str:
    if lines.commented_header[:3] == ["CHROM", "POS", "ID"] and "INFO" in lines.commented_header:
        raise OptionError(f"{lines.path} is a VCF. To use the genes in its CSQ or ANN field, leave out --genes.")
    if kind := SUFFIXES.get(suffix(lines.path)):
        return kind
    votes = Counter(filter(None, map(_format_of_line, lines.head)))
    kind = votes.most_common(1)[0][0] if votes else None
    for cells in [lines.commented_header, *lines.head[:3]]:
        if kind != "refflat" and bed.header_places(cells):
            if "chromStart" in cells or cells is lines.commented_header:
                return "bed"
            raise OptionError(
                f"{lines.path} is a table of ranges. Give --genes-format ranges if its starts count from 1, "
                "or --genes-format bed if from 0."
            )
        # In a comment, the same words may only describe another format's columns.
        if variant_table.is_header(cells) and (cells is not lines.commented_header or len(cells) == len(lines.head[0])):
            return "table"
    if kind is None:
        raise InputError(
            f"{lines.path} isn't in a known format for genes: it starts with {' '.join(lines.head[0])[:80]!r}. "
            f"Name one with --genes-format: {', '.join(FORMATS[1:])}."
        )
    return "epacts" if kind == "setid" and "epacts" in votes else kind


def _format_of_line(cells: list[str]) -> str | None:
    if len(cells) < 2:
        return None
    if cells[1].partition(" ")[0] in saige.KINDS:
        return "saige"
    if len(cells) >= 11 and cells[3] in ("+", "-") and is_position(cells[4]):
        return "refflat"
    if len(cells) >= 9 and cells[6] in ("+", "-", ".", "?") and is_position(cells[3]) and not is_position(cells[2]):
        return "gtf"
    if len(cells) >= 4 and CHROMOSOME.fullmatch(cells[1]) and is_position(cells[2]):
        names_variants = "," in cells[3] or location(cells[3]) or RS_ID.fullmatch(cells[3])
        if names_variants or not CHROMOSOME.fullmatch(cells[0]):
            return None if is_position(cells[3]) else "regenie-sets"
    if len(cells) >= 3 and is_position(cells[1]) and is_position(cells[2]):
        return "bed"
    first = re.split("[ ,]", cells[1])[0]
    if setfile.RANGE.fullmatch(first) and "-" in cells[1]:
        return "setfile"
    if location(first):
        return "epacts" if len(cells) > 2 or first != cells[1] or "/" in first else "setid"
    if location(cells[0]) or RS_ID.fullmatch(cells[0]):
        return "regenie-anno" if len(cells) > 2 else None
    return "setid" if len(cells) == 2 else None
