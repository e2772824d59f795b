"""The one way in which every output table is written: tab-separated UTF-8, one header line, and NA for no value.

Names come from users' files, so a cell of text is made safe for the programs that will open the table:

- A spreadsheet runs a cell that starts with =, +, - or @ as a formula. Such a cell gets an apostrophe in front.
- pandas and R read a quotation mark as the start of a quoted cell, and R's read.table does the same with an apostrophe
  and ends a line at #. A cell that holds one of these, or a tab or a line break, is quoted as in a CSV file.
"""

import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

NO_VALUE = "NA"
_ROWS_AT_ONCE = 10_000  # A cell takes far more memory as text than as a number.
_NEEDS_QUOTES = re.compile("[\"'#\t\r\n]")
_MAY_CHANGE = re.compile("[\"'#\r\n]|\t[-=+@\t]")
# An apostrophe before these is one that `text_cell` added. Names that start so get another, to keep that true.
_LIKE_A_FORMULA = re.compile(r"'*[-=+@]")


def text_cell(text: str) -> str:
    """Return the cell for one name or other text. Empty text is NA."""
    if not text:
        return NO_VALUE
    if _LIKE_A_FORMULA.match(text):
        text = "'" + text
    if _NEEDS_QUOTES.search(text):
        return '"' + text.replace('"', '""') + '"'
    return text


def original_text(cell: str) -> str:
    """Return the text behind a cell, once a CSV reader has taken off its quotation marks."""
    return cell[1:] if cell.startswith("'") and _LIKE_A_FORMULA.match(cell) else cell


def text_cells(texts: Sequence[str]) -> list[str]:
    """Return `text_cell` of each text. This is much faster where none needs a change, as is usual."""
    joined = "\t" + "\t".join(texts) + "\t"
    if joined.count("\t") == len(texts) + 1 and not _MAY_CHANGE.search(joined):
        return list(texts)
    cells = {text: text_cell(text) for text in set(texts)}
    return [cells[text] for text in texts]


def number_cells(values: np.ndarray, template: str = "%.10g") -> list[str]:
    """Return the cell for each number, with NA for NaN. `template` is a printf format, such as %d."""
    # Counts, positions and permutations' p-values repeat, so each distinct number is formatted only once.
    distinct, index = np.unique(values + 0, return_inverse=True)  # Adding 0 turns -0.0 into 0.0.
    numbers = distinct[~np.isnan(distinct)].tolist()  # Any NaN comes last.
    cells = (f"{template}\t" * len(numbers) % tuple(numbers) + NO_VALUE).split("\t")
    return np.array(cells, object)[index].tolist()


def lines(columns: Iterable[Sequence[str]]) -> str:
    """Return the lines of a table whose columns of cells are given."""
    return "\n".join([*map("\t".join, zip(*columns, strict=True)), ""])


class OutputColumn(NamedTuple):
    """A column that is ready to be written."""

    values: np.ndarray
    template: str  # the printf format of its numbers; empty for text

    def cells(self) -> list[str]:
        if self.template:
            return number_cells(self.values, self.template)
        return text_cells([text if isinstance(text, str) else "" for text in self.values.tolist()])


class TablePart(NamedTuple):
    """Some consecutive rows of a table, as NumPy arrays, which a process can format without importing pandas."""

    header: str  # empty, except in the first part
    columns: list[OutputColumn]

    def to_bytes(self) -> bytes:
        return (self.header + lines(column.cells() for column in self.columns)).encode()


def write_table(path: Path, table: Mapping[str, Any]) -> None:
    """Write a DataFrame, or a mapping of names to arrays. Numbers get 10 significant digits, and integers all theirs.

    DataFrame.to_csv is several times slower, and has no way to keep a name from being read as a formula.
    """
    with path.open("wb") as file:
        file.writelines(part.to_bytes() for part in in_parts(table))


def in_parts(table: Mapping[str, Any]) -> list[TablePart]:
    """Return the parts of a table, of which there is at least one. Their bytes, end to end, are its file."""
    columns = [_output_column(column) for _, column in table.items()]
    header = "\t".join(text_cells(list(table))) + "\n"
    return [
        TablePart(
            "" if start else header,
            [OutputColumn(values[start : start + _ROWS_AT_ONCE], template) for values, template in columns],
        )
        for start in range(0, max(len(columns[0].values), 1), _ROWS_AT_ONCE)
    ]


def _output_column(column: Any) -> OutputColumn:
    if column.dtype.kind not in "fiub":
        return OutputColumn(np.asarray(column, object), "")
    values = column if isinstance(column, np.ndarray) else column.to_numpy(np.float64, na_value=np.nan)
    return OutputColumn(values, "%.10g" if column.dtype.kind == "f" else "%d")
