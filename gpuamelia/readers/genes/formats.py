"""Recognises the format of a gene or group file, and reads it."""

import re
from collections import Counter
from collections.abc import Callable
from pathlib import Path

from gpuamelia.errors import InputError, OptionError
from gpuamelia.options import DataFrame
from gpuamelia.readers.cells import NO_VALUE
from gpuamelia.readers.genes import (
    bed,
    epacts,
    gff,
    interval_list,
    refflat,
    regenie,
    saige,
    setfile,
    setid,
    variant_table,
)
from gpuamelia.readers.genes.lines import Lines, is_position
from gpuamelia.readers.genes.records import GROUP, Listing, Ranges, WantedColumns
from gpuamelia.readers.genes.variant_names import location
from gpuamelia.readers.spreadsheets import frame_lines
from gpuamelia.readers.text import open_text, suffix

_READERS: dict[str, Callable[[Lines], Ranges | Listing]] = {
    "bed": bed.read_bed,
    "ranges": bed.read_ranges,
    "interval-list": interval_list.read_interval_list,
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
FORMATS = ("auto", *_READERS, "table")
_SUFFIXES = {
    ".bed": "bed",
    ".gtf": "gtf",
    ".gff": "gff3",
    ".gff3": "gff3",
    ".setid": "setid",
    ".interval_list": "interval-list",
}
_FRAME_NAME = Path("the DataFrame of genes")
_CHROMOSOME = re.compile(r"(chr)?([1-9]|1\d|2[0-6]|X|Y|XY|MT?)", re.IGNORECASE)
_CONTROL_CHARACTER = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029]")
_RS_ID = re.compile(r"rs\d+")
_SPREADSHEET_ERRORS = ("#name?", "#ref!", "#value!")


def source_name(source: Path | DataFrame) -> Path:
    """Return what messages call the file or DataFrame."""
    return source if isinstance(source, Path) else _FRAME_NAME


def read_genes(source: Path | DataFrame, kind: str = "auto", wanted: WantedColumns | None = None) -> Ranges | Listing:
    """Return the sets of a file, or of a DataFrame with the columns of a table of variants or of ranges."""
    kind = kind.lower()
    if kind not in FORMATS:
        raise OptionError(f"--genes-format {kind}: choose from {', '.join(FORMATS)}.")
    wanted = wanted or WantedColumns()
    if isinstance(source, Path):
        with open_text(source) as handle:
            return _read(Lines(source, enumerate(handle, 1)), kind, wanted)
    return _read(Lines(_FRAME_NAME, frame_lines(source)), kind, wanted)


def check_names(names: list[str], path: Path) -> None:
    """Refuse any name that would break the lines of a table."""
    for name in filter(_CONTROL_CHARACTER.search, dict.fromkeys(names)):
        raise InputError(f"{path}: the name {name[:40]!r} holds a control character. Remove it.")


def _read(lines: Lines, kind: str, wanted: WantedColumns) -> Ranges | Listing:
    if kind == "auto":
        kind = _format_of(lines)
    sets = variant_table.read_variant_table(lines, wanted) if kind == "table" else _READERS[kind](lines)
    sets.header += lines.preamble

    # What stands for a missing name isn't a name, and must not pool everything that has it.
    blanks = {name for name in set(sets.name) if name.lower() in NO_VALUE or name.lower() in _SPREADSHEET_ERRORS}
    if blanks and isinstance(sets, Ranges):
        _name_by_position(sets, blanks)
    elif blanks and isinstance(sets, Listing):
        nameless = sum(name in blanks for name in sets.name)
        sets = sets.only({*sets.name, *sets.empty_sets} - blanks)
        sets.notes.append(f"Listed variants whose set has no name, which were skipped: {nameless:,}.")
    if isinstance(sets, Listing) and GROUP not in wanted.numbers:
        sets.numbers.pop(GROUP, None)

    if not sets.name:
        advice = " ".join(sets.notes) or "Check the file, or --genes-format."
        raise InputError(f"{lines.path}, read as {sets.understood_as}, names no genes. {advice}")
    check_names(sets.name, lines.path)
    return sets


def _name_by_position(ranges: Ranges, blanks: set[str]) -> None:
    for row, name in enumerate(ranges.name):
        if name in blanks:
            ranges.name[row] = ranges.model[row] or f"{ranges.chrom[row]}:{ranges.start[row]}-{ranges.end[row]}"


def _format_of(lines: Lines) -> str:
    """Return the format that the file's name, its header or most of its first lines point to."""
    commented = lines.commented_header
    if commented[:3] == ["CHROM", "POS", "ID"] and "INFO" in commented:
        raise OptionError(f"{lines.path} is a VCF. To use the genes in its CSQ or ANN field, leave out --genes.")
    if lines.head[0][0] in ("@HD", "@SQ"):
        return "interval-list"
    if kind := _SUFFIXES.get(suffix(lines.path)):
        return kind

    votes = Counter(filter(None, map(_format_of_line, lines.head)))
    kind = votes.most_common(1)[0][0] if votes else None
    for cells in [commented, *lines.head[:3]]:  # A title may come before the header.
        if variant_table.annovar_database(cells):
            return "table"
        if kind != "refflat" and bed.header_columns(cells):
            if "chromStart" in cells or cells is commented:
                return "bed"
            raise OptionError(
                f"{lines.path} is a table of ranges. Give --genes-format ranges if its starts count from 1, "
                "or --genes-format bed if from 0."
            )
        # In a comment, the same words may only describe another format's columns.
        if variant_table.is_header(cells) and (cells is not commented or len(cells) == len(lines.head[0])):
            return "table"
    if kind is None:
        raise InputError(
            f"{lines.path} isn't in a known format for genes: it starts with {' '.join(lines.head[0])[:80]!r}. "
            f"Name one with --genes-format: {', '.join(FORMATS[1:])}."
        )
    # A line with one variant, or with one range that has no end, looks like a SetID file's.
    if kind == "setid":
        return next((other for other in ("epacts", "setfile") if other in votes), kind)
    return kind


def _format_of_line(cells: list[str]) -> str | None:
    """Return the format that a line with these cells looks like, or None if it fits none."""
    if len(cells) < 2:
        return None
    if cells[1].partition(" ")[0] in saige.LINE_KINDS:
        return "saige"
    if len(cells) >= 11 and cells[3] in ("+", "-") and is_position(cells[4]):
        return "refflat"
    if len(cells) >= 9 and cells[6] in ("+", "-", ".", "?") and is_position(cells[3]) and not is_position(cells[2]):
        return "gtf"
    if len(cells) >= 4 and _CHROMOSOME.fullmatch(cells[1]) and is_position(cells[2]):
        names_variants = "," in cells[3] or location(cells[3]) or _RS_ID.fullmatch(cells[3])
        if names_variants or not _CHROMOSOME.fullmatch(cells[0]):
            return None if is_position(cells[3]) else "regenie-sets"
    if len(cells) >= 3 and is_position(cells[1]) and is_position(cells[2]):
        return "interval-list" if len(cells) == 5 and cells[3] in interval_list.STRANDS else "bed"

    items = re.split("[ ,]", cells[1])
    first, _, weight = items[0].partition(";")
    if setfile.RANGE.fullmatch(first) and "-" in cells[1]:
        return "setfile"
    if location(first):
        return "epacts" if len(cells) > 2 or first != cells[1] or "/" in first else "setid"
    if _RS_ID.fullmatch(first) and weight[:1].isdigit():
        return "epacts"
    if location(cells[0]) or _RS_ID.fullmatch(cells[0]):
        return "regenie-anno" if len(cells) > 2 else None
    return "setid" if len(cells) == 2 else None
