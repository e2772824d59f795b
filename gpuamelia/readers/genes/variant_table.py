"""A table with a header, and a row for each variant and its gene."""

import re
from collections.abc import Sequence

import numpy as np

from gpuamelia.errors import InputError
from gpuamelia.readers.cells import NO_VALUE
from gpuamelia.readers.column import TableColumn
from gpuamelia.readers.genes import headings
from gpuamelia.readers.genes.consequences import annovar_consequences, gene_effect
from gpuamelia.readers.genes.lines import Lines
from gpuamelia.readers.genes.records import GROUP, Listing, WantedColumns
from gpuamelia.readers.table import Table, plain
from gpuamelia.readers.text import examples

_LIST_SEPARATOR = re.compile(r"\s*[,;]\s*")
_FLAG_VALUES = dict.fromkeys((*NO_VALUE, "0", "0.0", "false", "no"), False) | dict.fromkeys(
    ("1", "1.0", "true", "yes"), True
)
_LOFTEE_VERDICTS = ("HC", "LC", "OS")


def is_header(cells: Sequence[str]) -> bool:
    """Return whether these are the headings of a table of variants."""
    names = set(map(plain, cells))
    names_set_or_contig = not names.isdisjoint(headings.GENE_NAMES + headings.CHROM_NAMES)
    return names_set_or_contig and not names.isdisjoint(headings.POS_NAMES + headings.VARIANT_NAMES)


def annovar_database(names: Sequence[str]) -> str | None:
    """Return the gene database, such as refGene, if these are the headings of ANNOVAR's table. Otherwise None."""
    databases = (name.removeprefix("Func.") for name in names if name.startswith("Func."))
    return next((name for name in databases if f"Gene.{name}" in names and f"ExonicFunc.{name}" in names), None)


def open_table(lines: Lines) -> Table:
    """Return the lines as a table whose first row names its columns."""
    table = Table(lines.path, ((number, text.rstrip("\n")) for number, text in lines.raw()))
    table.take_header()
    return table


def read_variant_table(lines: Lines, wanted: WantedColumns) -> Listing:
    table = open_table(lines)
    weight = _first(table, headings.WEIGHT_NAMES)
    numbers = {name: weight if name == GROUP else table.find(name) for name in wanted.numbers}
    texts = {name: table.find(name) for name in wanted.texts}
    flags = [column for column, name in enumerate(table.names) if name.lower() in wanted.flags]
    # Cutting all the columns out of a wide table at once takes one pass.
    usual: tuple[str, ...] = headings.CHROM_NAMES + headings.POS_NAMES + headings.REF_NAMES + headings.ALT_NAMES
    usual += headings.VARIANT_NAMES + headings.GENE_NAMES + headings.LABEL_NAMES + headings.BIOTYPE_NAMES
    asked_for = [column for column in (*numbers.values(), *texts.values()) if column is not None]
    table.load([*table.named(usual), *asked_for, *flags])

    database = annovar_database(table.names)
    gene = table.names.index(f"Gene.{database}") if database else _first(table, headings.GENE_NAMES)
    named = variants_of_rows(lines, table)
    if gene is None or named is None:
        raise InputError(
            f"{table.path} has the columns {examples(table.names, 20)}. A table of variants needs one named gene, "
            "and either CHROM, POS, REF and ALT, or ID."
        )
    variants, by_id = named

    listing = Listing(by_id=by_id, has_weights=weight is not None, column_names=list(table.names))
    listing.understood_as = f"a table of variants, grouped by {table.names[gene]!r}"
    rows = (
        _add_annovar_rows(listing, table, database, variants) if database else _add_rows(listing, table, gene, variants)
    )

    loftee = _loftee_column(table)
    biotype = _first(table, headings.BIOTYPE_NAMES)
    if listing.label and (loftee is not None or biotype is not None):
        listing, rows = _most_affected_transcripts(listing, rows, _cells(table, biotype), _cells(table, loftee))
    for column in flags:
        if column != loftee:
            _add_flag(listing, rows, table, column)
    for name, index in numbers.items():
        if index is not None:
            listing.numbers[name] = TableColumn(table, index, np.array(rows, np.int64)).as_written()
    for name, index in texts.items():
        if index is not None:
            cells = _cells(table, index)
            listing.texts[name] = [cells[row] for row in rows]
    return listing


def variants_of_rows(lines: Lines, table: Table) -> tuple[list[list[str]], bool] | None:
    """Return each row's variants, and whether they are IDs. Return None if no columns name variants."""
    chrom = _first(table, headings.CHROM_NAMES)
    pos = _first(table, headings.POS_NAMES)
    is_annovar = annovar_database(table.names) is not None and pos is None
    if is_annovar:
        pos = _first(table, headings.START_NAMES)
    if chrom is None or pos is None:
        variant = _first(table, headings.VARIANT_NAMES)
        return None if variant is None else ([[cell] if cell else [] for cell in _cells(table, variant)], True)

    contigs = list(map(lines.contig, table.line_numbers, table.column(chrom)))
    positions = lines.positions(table.line_numbers, table.column(pos))
    ref = _first(table, headings.REF_NAMES)
    alt = _first(table, headings.ALT_NAMES)
    if ref is None or alt is None:
        return [[f"{contig}:{position}"] for contig, position in zip(contigs, positions, strict=True)], False
    rows = zip(contigs, positions, table.column(ref), table.column(alt), strict=True)
    if is_annovar:
        return [[_annovar_variant(*row)] for row in rows], False
    return [[f"{contig}:{at}:{old}:{new}" for new in alts.split(",")] for contig, at, old, alts in rows], False


def _annovar_variant(contig: str, start: int, ref: str, alt: str) -> str:
    """Return the variant as a VCF has it. ANNOVAR drops the base before an indel, so N stands for that."""
    if ref == "-":
        return f"{contig}:{start}:N:N{alt}"
    if alt == "-":
        return f"{contig}:{start - 1}:N{ref}:N"
    return f"{contig}:{start}:{ref}:{alt}"


def _first(table: Table, spellings: Sequence[str]) -> int | None:
    return next(iter(table.named(spellings)), None)


def _cells(table: Table, column: int | None) -> list[str]:
    """Return the column with "" for each missing value, or "" throughout if there is no such column."""
    if column is None:
        return [""] * len(table)
    cells = table.column(column)
    missing = {cell: "" for cell in set(cells) if cell.lower() in NO_VALUE}
    return list(map(missing.get, cells, cells)) if missing else cells


def _add_rows(listing: Listing, table: Table, gene: int, variants: list[list[str]]) -> list[int]:
    """Add an entry for each gene and variant of each row. Return each entry's row."""
    gene_cells = table.column(gene)
    genes_of = {
        cell: [name for name in _LIST_SEPARATOR.split(cell) if name.lower() not in NO_VALUE] for cell in set(gene_cells)
    }
    rows: list[int] = []
    for row, (cell, names) in enumerate(zip(gene_cells, variants, strict=True)):
        for name in genes_of[cell]:
            listing.add(name, names)
            rows += [row] * len(names)
    label = _first(table, headings.LABEL_NAMES)
    if label is not None:
        cells = _cells(table, label)
        label_of = {cell: _LIST_SEPARATOR.sub("&", cell) for cell in set(cells)}
        listing.label = [label_of[cells[row]] for row in rows]
    return rows


def _add_annovar_rows(listing: Listing, table: Table, database: str, variants: list[list[str]]) -> list[int]:
    """Add an entry for each gene that each row's variant lies within. Return each entry's row."""
    columns = [table.column(table.names.index(f"{name}.{database}")) for name in ("Gene", "Func", "ExonicFunc")]
    columns.append(_cells(table, table.find(f"AAChange.{database}")))
    listing.label = []
    rows: list[int] = []
    for row, (names, genes, regions, exonic, changes) in enumerate(zip(variants, *columns, strict=True)):
        for gene, consequence in annovar_consequences(genes, regions, exonic, changes):
            if not gene_effect(((gene, "", consequence, "", ""),)).is_outside:
                listing.add(gene, names)
                listing.label += [consequence] * len(names)
                rows += [row] * len(names)
    return rows


def _loftee_column(table: Table) -> int | None:
    """Return the column of LOFTEE's verdicts. One named LoF may instead hold 0 and 1."""
    for column in table.named(["lof"]):
        if not set(table.column(column)).isdisjoint(_LOFTEE_VERDICTS):
            return column
    return None


def _most_affected_transcripts(
    listing: Listing, rows: list[int], biotypes: list[str], verdicts: list[str]
) -> tuple[Listing, list[int]]:
    """Treat a variant's rows as a CSQ's entries. Return the listing and rows of its most affected transcripts."""
    labels = listing.label or []
    entries_of: dict[tuple[str, str], list[int]] = {}
    for entry, pair in enumerate(zip(listing.name, listing.variant, strict=True)):
        entries_of.setdefault(pair, []).append(entry)
    kept = []
    for entries in entries_of.values():
        effect = gene_effect(tuple(("", "", labels[at], biotypes[rows[at]], verdicts[rows[at]]) for at in entries))
        for index in effect.most_affected or (0,):
            labels[entries[index]] = effect.consequence
            kept.append(entries[index])
    return listing.take(kept), [rows[entry] for entry in kept]


def _add_flag(listing: Listing, rows: list[int], table: Table, column: int) -> None:
    """Add the column's name to the label of each entry whose row has 1 in it."""
    name = table.names[column]
    cells = table.column(column)
    is_set = {cell: _FLAG_VALUES.get(cell.lower()) for cell in dict.fromkeys(cells)}
    for cell, value in is_set.items():
        if value is None:
            raise InputError(
                f"{table.where(cells.index(cell))}: column {name!r} has {cell[:40]!r}, and a mask needs 0 or 1. "
                f"Or compare it with a value, as in 'NAME={name} > 0'."
            )
    listing.label = listing.label or [""] * len(rows)
    for entry, row in enumerate(rows):
        if is_set[cells[row]]:
            listing.label[entry] = f"{listing.label[entry]}&{name}".removeprefix("&")
