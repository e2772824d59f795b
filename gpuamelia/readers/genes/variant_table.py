"""A table with a header, and a row for each variant and its gene."""

import re
from collections.abc import Collection, Sequence

import numpy as np

from gpuamelia.errors import InputError
from gpuamelia.readers.column import TableColumn
from gpuamelia.readers.genes.bed import CHROM_NAMES, GENE_NAMES
from gpuamelia.readers.genes.lines import Lines, contig_name
from gpuamelia.readers.genes.records import GROUP, Listing
from gpuamelia.readers.table import NO_VALUE, Table, plain
from gpuamelia.readers.text import examples

POS_NAMES = ("pos", "position", "bp", "genpos")
REF_NAMES = ("ref", "reference", "refallele")
ALT_NAMES = ("alt", "alternate", "altallele")
VARIANT_NAMES = ("variant", "variantid", "varid", "marker", "markerid", "snp", "snpid", "rsid", "id")
LABEL_NAMES = ("consequence", "mostsevereconsequence", "annotation", "anno", "effect", "label")
WEIGHT_NAMES = ("weight", "weights")
SEVERAL = re.compile(r"\s*[,;]\s*")


def is_header(cells: Sequence[str]) -> bool:
    names = set(map(plain, cells))
    return not names.isdisjoint(GENE_NAMES + CHROM_NAMES) and not names.isdisjoint(POS_NAMES + VARIANT_NAMES)


def read_variant_table(lines: Lines, fields: Collection[str], terms: Collection[str]) -> Listing:
    """`fields` are the columns wanted as numbers, and `terms` the masks' terms, which may name columns of 0 and 1."""
    table = Table(lines.path, ((number, text.rstrip("\n")) for number, text in lines.raw()))
    table.take_header()
    gene, chrom, pos, ref, alt, variant, label, weight = (
        next(iter(table.named(names)), None)
        for names in (
            GENE_NAMES,
            CHROM_NAMES,
            POS_NAMES,
            REF_NAMES,
            ALT_NAMES,
            VARIANT_NAMES,
            LABEL_NAMES,
            WEIGHT_NAMES,
        )
    )
    numeric = {field: weight if field == GROUP else table.find(field) for field in fields}
    flags = [place for place, name in enumerate(table.names) if name.lower() in terms]
    used = [gene, chrom, pos, ref, alt, variant, label, *numeric.values(), *flags]
    table.load(place for place in used if place is not None)

    by_id = variant is not None and (chrom is None or pos is None)
    if gene is not None and chrom is not None and pos is not None:
        variants = _positions(lines, table, chrom, pos, ref, alt)
    elif gene is not None and variant is not None:
        variants = [[] if cell.lower() in NO_VALUE else [cell] for cell in table.column(variant)]
    else:
        raise InputError(
            f"{table.path} has the columns {examples(table.names, 20)}. A table of variants needs one named gene, "
            "and either CHROM, POS, REF and ALT, or ID."
        )

    listing = Listing(by_id=by_id, has_weights=weight is not None)
    listing.understood_as = f"a table of variants, grouped by {table.names[gene]!r}"
    genes_of = {
        cell: [name for name in SEVERAL.split(cell) if name.lower() not in NO_VALUE] for cell in set(table.column(gene))
    }
    rows: list[int] = []
    for row, (cell, names) in enumerate(zip(table.column(gene), variants, strict=True)):
        for name in genes_of[cell]:
            listing.add(name, names)
            rows += [row] * len(names)
    for field, place in numeric.items():
        if place is not None:
            listing.numbers[field] = TableColumn(table, place, np.array(rows, np.int64)).as_written()
    if label is not None or flags:
        parts = [_flagged(table, place) for place in flags]
        if label is not None:
            parts.append(["" if cell.lower() in NO_VALUE else SEVERAL.sub("&", cell) for cell in table.column(label)])
        listing.label = ["&".join(part[row] for part in parts if part[row]) for row in rows]
    return listing


def _positions(lines: Lines, table: Table, chrom: int, pos: int, ref: int | None, alt: int | None) -> list[list[str]]:
    cells = zip(table.numbers, table.column(chrom), table.column(pos), strict=True)
    places = [f"{contig_name(contig)}:{lines.position(number, text)}" for number, contig, text in cells]
    if ref is None or alt is None:
        return [[place] for place in places]
    rows = zip(places, table.column(ref), table.column(alt), strict=True)
    return [[f"{place}:{first}:{other}" for other in others.split(",")] for place, first, others in rows]


def _flagged(table: Table, place: int) -> list[str]:
    name = table.names[place]
    meaning = dict.fromkeys((*NO_VALUE, "0", "0.0", "false", "no"), "") | dict.fromkeys(
        ("1", "1.0", "true", "yes"), name
    )
    for row, cell in enumerate(table.column(place)):
        if cell.lower() not in meaning:
            raise InputError(f"{table.where(row)}: column {name!r} has {cell[:40]!r}, and a mask needs 0 or 1.")
    return [meaning[cell.lower()] for cell in table.column(place)]
