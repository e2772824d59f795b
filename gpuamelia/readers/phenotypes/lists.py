"""Reads the lists of people that --keep and --remove give."""

import re
from collections import Counter
from collections.abc import Iterable
from os import PathLike
from pathlib import Path

from gpuamelia.errors import InputError
from gpuamelia.model.arrays import Flags
from gpuamelia.readers.phenotypes.ids import GenotypedSamples
from gpuamelia.readers.phenotypes.person_table import PLINK_SUFFIXES, PersonTable, has_header
from gpuamelia.readers.spreadsheets import cell_text
from gpuamelia.readers.table import SNIFFED_LINES, EmptyTable, Table
from gpuamelia.readers.text import examples, suffix

BETWEEN_IDS = re.compile(r"[\s,;|]+")


def read_list(option: str, source: Path | Iterable[str], pheno: PersonTable, id_column: str | None) -> Flags:
    """Return, for each genotyped sample, whether the list names it. `source` is a file, or the IDs themselves."""
    genotyped = pheno.genotyped
    if isinstance(source, str | PathLike):
        name = str(source)
        ids, table = _read_file(Path(source), genotyped, id_column)
    else:
        name = "the list"
        ids = list(map(cell_text, source))
        table = None
    is_listed = genotyped.flags(genotyped.match(ids))
    if table is not None:
        is_listed |= table.has_sample
        ids += table.ids

    if not ids and option == "--keep":
        raise InputError(f"--keep: {name} is empty, so nobody would be analysed.")
    if ids and not is_listed.any() and set(ids).isdisjoint(pheno.ids):
        raise InputError(
            f"{option}: nobody in {name} is in the study. It has {examples(ids)}; "
            f"the genotypes have {examples(genotyped.names)}."
        )
    return is_listed


def _read_file(path: Path, genotyped: GenotypedSamples, id_column: str | None) -> tuple[list[str], PersonTable | None]:
    """Return the IDs that stand alone or in runs, and a table of the rows that have columns, if there are any."""
    try:
        table = Table(path)
        header = has_header(table, genotyped, [id_column or "IID"], is_list=True)
        if header and len(table.first_row()) > 1:
            return [], PersonTable(table, genotyped, header=True, id_column=id_column)
    except EmptyTable:
        return [], None
    if header:
        table.keep_rows([row != table.rows[0] for row in table.rows])
    else:
        table.restore_titles()  # In a list, a line with one cell is a person.

    # Each row without its empty cells. An ID with a space in it may have been taken for two cells.
    rows = [row.strip() for row in table.rows]
    rows = [spaced if "\t" in row and (spaced := row.replace("\t", " ")) in genotyped else row for row in rows]
    has_columns = ["\t" in row for row in rows]
    if any(has_columns) and not _are_runs_of_ids(table, genotyped):
        single_cells = [row for row in rows if "\t" not in row]
        table.keep_rows(has_columns)
        return _ids_in(single_cells, genotyped), PersonTable(table, genotyped, header=False, id_column=id_column)
    return _ids_in((cell.strip() for row in rows for cell in row.split("\t")), genotyped), None


def _ids_in(cells: Iterable[str], genotyped: GenotypedSamples) -> list[str]:
    """Return the IDs in these cells. A cell that isn't a sample's name may hold several, typed with any separator."""
    ids: list[str] = []
    for cell in cells:
        ids += [cell] if cell in genotyped else filter(None, BETWEEN_IDS.split(cell))
    return ids


def _are_runs_of_ids(table: Table, genotyped: GenotypedSamples) -> bool:
    """Return whether every cell is a person, as in `a,b,c`, and not just the IID among columns such as FID and IID."""
    rows = [row.split() for row in table.rows[:SNIFFED_LINES] if "\t" in row.strip()]
    if not rows or suffix(table.path) in PLINK_SUFFIXES or all(map(_could_be_fam_row, rows)):
        return False
    if len(table) == 1 and len(rows[0]) > 2:
        return True
    # Families, parents and notes repeat, or aren't samples at all. In runs of IDs, the cells all differ.
    cells = [cell for row in rows for cell in row]
    samples_by_column = Counter(index for row in rows for index, cell in enumerate(row) if cell in genotyped)
    if len(samples_by_column) < 2 or len(set(cells)) < 0.9 * len(cells):
        return False
    if max(samples_by_column) >= 2 or (len(table) == 1 and table.separator not in ("\t", None)):
        return True
    # Families are often numbered, so numbers in the first of two columns may match samples by chance.
    if 2 * samples_by_column[0] > len(rows) and not all(row[0].isdecimal() for row in rows):
        raise InputError(
            f"{table.path} has names of samples in its first two columns, which may be FID and IID or pairs of people. "
            "Add the header FID IID, or write one person a line."
        )
    return False


def _could_be_fam_row(cells: list[str]) -> bool:
    return len(cells) in (5, 6) and cells[4] in ("0", "1", "2")
