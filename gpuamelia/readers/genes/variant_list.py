"""A file that names variants and no sets, such as that of --exclude-variants."""

import re
from collections.abc import Iterable
from itertools import pairwise
from pathlib import Path

from gpuamelia.errors import InputError
from gpuamelia.readers.cells import NO_VALUE
from gpuamelia.readers.genes import headings, variant_table
from gpuamelia.readers.genes.lines import Lines, is_position, list_items
from gpuamelia.readers.genes.variant_names import LOCATION
from gpuamelia.readers.table import plain
from gpuamelia.readers.text import open_text

_RANGE = re.compile(r"[^:\s]+:[\d,]+-[\d,]+")
_EXPECTED = "Name each variant by its ID, as in 1:10248:A:G, or in the columns CHROM, POS, REF and ALT."


def read_variant_list(path: Path) -> list[str]:
    """Return the variants that a list or a table names, as a group file would name them."""
    with open_text(path) as handle:
        lines = Lines(path, enumerate(handle, 1), "variants")
        if any(map(_is_header, [lines.commented_header, *lines.head[:3]])):
            return _names_in_table(lines)
        return [name for number, cells in lines for name in _names_on_line(lines, number, cells)]


def names_given(values: Iterable[str]) -> list[str]:
    """Return the variants that an option's values name, where `@file` stands for those in a file."""
    names = []
    for value in values:
        names += read_variant_list(Path(value[1:]).expanduser()) if value.startswith("@") else list_items([value])
    return list(dict.fromkeys(names))


def _is_header(cells: list[str]) -> bool:
    return not set(map(plain, cells)).isdisjoint(headings.POS_NAMES + headings.VARIANT_NAMES)


def _names_in_table(lines: Lines) -> list[str]:
    table = variant_table.open_table(lines)
    named = variant_table.variants_of_rows(lines, table)
    if named is None:
        raise InputError(f"{lines.path} has no columns that name variants. {_EXPECTED}")
    rows, by_id = named
    for number, names in zip(table.line_numbers, rows, strict=True):
        for name in names:
            if not by_id and not LOCATION.fullmatch(name):
                raise lines.fault(number, f"{name[:40]!r} isn't a variant. Write its alleles as the VCF does.")
    return [name for names in rows for name in names]


def _names_on_line(lines: Lines, number: int, cells: list[str]) -> list[str]:
    """Return the variants that a line names, as IDs, CHROM:POS or CHROM:POS:REF:ALT."""
    if len(cells) == 6 and is_position(cells[3]) and not is_position(cells[4]):  # a line of PLINK's .bim
        return [f"{cells[0]}:{cells[3]}:{cells[5]}:{cells[4]}" if cells[1] == "." else cells[1]]
    if len(cells) > 1 and len(cells[0]) < 6 and is_position(cells[1]) and not cells[0].startswith("rs"):
        position = f"{lines.contig(number, cells[0])}:{lines.position(number, cells[1])}"
        if len(cells) == 2:
            return [position]
        # The alleles come next or, as in a VCF, after an ID.
        for ref, alts in pairwise(cells[2:5]):
            names = [f"{position}:{ref}:{alt}" for alt in alts.split(",")]
            if all(map(LOCATION.fullmatch, names)):
                return names
        raise lines.fault(number, f"this isn't a variant. {_EXPECTED}")
    if _RANGE.fullmatch(cells[0]):
        raise lines.fault(number, f"{cells[0][:40]!r} is a range. {_EXPECTED}")
    return [name for name in list_items(cells) if name.lower() not in NO_VALUE]
