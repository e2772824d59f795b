"""A file that names genes, such as that of `--gene @FILE`."""

from pathlib import Path

from gpuamelia.readers.cells import NO_VALUE
from gpuamelia.readers.delimiters import separator_of, tabbed
from gpuamelia.readers.genes.headings import GENE_NAMES
from gpuamelia.readers.genes.lines import NOT_DATA
from gpuamelia.readers.table import SEPARATOR_HINT, plain
from gpuamelia.readers.text import open_text

# SET is a gene, so a list that starts with it has no header.
_HEADINGS = (*(name for name in GENE_NAMES if name != "set"), "genes", "name")
_LINES_ABOVE_A_HEADER = 3


def read_gene_list(path: Path) -> set[str]:
    """Return the names in a table's column of genes or, if the file has no header, in all of its cells."""
    with open_text(path) as handle:
        lines = [
            (number, text.rstrip("\n"))
            for number, text in enumerate(handle, 1)
            if not NOT_DATA.match(text) and not SEPARATOR_HINT.match(text)
        ]
    if not lines:
        return set()
    # Blanks separate nothing, as the name of a set may hold them.
    separator = separator_of([text for _, text in lines])
    if separator in (None, "|"):
        separator = "\t"
    rows = [[cell.strip() for cell in text.split("\t")] for _, text in tabbed(path, lines, separator)]

    names = [part.strip() for row in rows for cell in row for part in cell.split(",")]
    for index, row in enumerate(rows[: _LINES_ABOVE_A_HEADER + 1]):
        headings = list(map(plain, row))
        if columns := [headings.index(name) for name in _HEADINGS if name in headings]:
            below = rows[index + 1 :]
            has_row_names = all(len(cells) == len(row) + 1 for cells in below)  # as R writes a table
            column = columns[0] + has_row_names
            names = [cells[column] for cells in below if column < len(cells)]
            break
    return {name for name in names if name.lower() not in NO_VALUE}
