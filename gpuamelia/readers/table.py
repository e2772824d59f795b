"""Delimited tables, as programs and spreadsheets save them."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import compress, pairwise
from pathlib import Path

import numpy as np

from gpuamelia.errors import InputError
from gpuamelia.model.arrays import Floats
from gpuamelia.readers.cells import NO_VALUE, plain_numbers
from gpuamelia.readers.delimiters import Line, separator_of, tab_separated, tabbed
from gpuamelia.readers.text import open_text

__all__ = ["COMMENT", "NO_VALUE", "SEPARATOR_HINT", "EmptyTable", "Line", "Table", "plain", "separator_of", "tabbed"]

SNIFFED_LINES = 200  # The layout of a table is judged from this many lines.
CELLS_AT_ONCE = 50_000
MOST_CODES = 10  # A numeric column with more values than this is a measurement.
DECIMAL_COMMA = re.compile(r"\t-?\d+,\d+(\t|$)")
SEPARATOR_HINT = re.compile(r'"?sep=.', re.IGNORECASE)  # a first line that tells Excel the separator
# "#FID IID" is a header; "# exported on Monday" and "##fileformat" are comments.
COMMENT = re.compile(r"#(#|\s+(?!(FID|IID|ID|CHROM|CHR|sample)\b)|$)", re.IGNORECASE)


class EmptyTable(InputError):
    """The file has no rows, which suits only a list of people to remove."""


def plain(name: str) -> str:
    """Return a column's name without its case and punctuation."""
    return re.sub(r"[\W_]", "", name.lower())


class Table:
    """The rows of a file, each kept as one string with tabs between its cells.

    Call `take_header` or `name_columns` first. Columns are then cut out on demand, so that a wide file costs
    little more than its text.
    """

    def __init__(self, path: Path | str, lines: Iterable[Line] | None = None) -> None:
        """Read the file at `path`. If numbered `lines` are given, `path` only names them in messages."""
        self.path = path
        line_numbers, texts = _content_lines(path, lines)
        self.separator = separator_of(texts[:SNIFFED_LINES])
        line_numbers, rows = tab_separated(path, line_numbers, texts, self.separator)
        title_count = _count_titles(rows[:SNIFFED_LINES])
        self.line_numbers = line_numbers[title_count:]
        self.rows = rows[title_count:]
        self.names: list[str] = []
        self._cells: dict[int, list[str]] = {}
        self._measurements: dict[int, Floats] = {}

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def numbers(self) -> list[int]:
        return self.line_numbers

    def where(self, row: int) -> str:
        """Return the file and line of a row, for a message."""
        return f"{self.path}, line {self.line_numbers[row]}"

    def first_row(self) -> list[str]:
        """Return the cells of the first row, without empty ones at its end."""
        cells = [cell.strip() for cell in self.rows[0].rstrip().split("\t")]
        if len(cells) == 1 and self.separator == "\t":
            return cells[0].split()  # Somebody typed a header with spaces above a program's output.
        return cells

    def first_row_recurs(self) -> bool:
        """Return whether the first row ends with the same word as another row, which a header wouldn't."""
        first, *others = self.rows[:SNIFFED_LINES]
        return any(row != first and row.split()[-1:] == first.split()[-1:] for row in others)

    def has_decimal_commas(self) -> bool:
        return self.separator != "," and any(map(DECIMAL_COMMA.search, self.rows[:SNIFFED_LINES]))

    def keep_rows(self, is_kept: Sequence[bool]) -> None:
        """Drop the rows that aren't flagged. Call this before the columns are named."""
        self.line_numbers = list(compress(self.line_numbers, is_kept))
        self.rows = list(compress(self.rows, is_kept))

    def take_header(self) -> None:
        """Name the columns after the first row, and remove that row."""
        names = [name.removeprefix("#").strip() for name in self.first_row()]
        header = self.rows[0]
        # Files that were joined end to end repeat their header.
        self.keep_rows([row != header for row in self.rows])
        if not self.rows:
            raise EmptyTable(f"{self.path} has a header and no rows.")
        first_rows = self.rows[:SNIFFED_LINES]
        if all(row.count("\t") == len(names) and not row.endswith("\t") for row in first_rows):
            # The rows have one cell more than the header, so one column has no heading.
            if header.rstrip() != header:
                names.append("")
            elif self._starts_with_row_names():
                names.insert(0, "")
        self.name_columns(names)

    def _starts_with_row_names(self) -> bool:
        """Return whether the first column could be the row names that R's write.table leaves without a heading."""
        first_cells = {row.partition("\t")[0] for row in self.rows}
        return len(first_cells) == len(self) and self.separator != ","

    def name_columns(self, names: list[str]) -> None:
        """Set the names, and see that every row has a cell for each."""
        self.names = names
        tab_count = len(names) - 1
        for row, text in enumerate(self.rows):
            if text.count("\t") != tab_count:
                self.rows[row] = self._fitted(row)

    def _fitted(self, row: int) -> str:
        """Return the row with as many cells as the table has columns, or refuse it."""
        text = self.rows[row]
        width = len(self.names)
        cells = text.rstrip().split("\t")
        words = text.split()
        if self.separator == "\t" and not 1 < len(cells) <= width and len(words) == width:
            return "\t".join(words)  # It was typed with spaces, or lined up with extra tabs.
        if len(cells) == width:
            return "\t".join(cells)
        # Editors and spreadsheets trim empty cells from the end of a row. Between blanks, any cell may be the lost one.
        if len(cells) < width and self.separator and not self._mixes_separators(cells):
            return "\t".join(cells + [""] * (width - len(cells)))
        raise InputError(
            f"{self.where(row)} has {len(cells)} cells where the table has {width} columns. "
            "Use one separator throughout, quote cells that contain it, and write NA for a missing value."
        )

    def _mixes_separators(self, cells: list[str]) -> bool:
        """Return whether a short row would be whole if every kind of separator were counted."""
        text = " ".join(cell or "NA" for cell in cells)
        return len(re.split(r"[\s,;]+", text)) == len(self.names)

    def find(self, name: str) -> int | None:
        """Return the index of the column with this name, or None. Case is ignored if no name matches exactly."""
        indices = [index for index, other in enumerate(self.names) if other == name]
        if not indices:
            wanted = name.removeprefix("#").lower()
            indices = [index for index, other in enumerate(self.names) if other.removeprefix("#").lower() == wanted]
        if len(indices) > 1:
            raise InputError(f"{self.path} has {len(indices)} columns named {name!r}. Rename all but one.")
        return indices[0] if indices else None

    def named(self, spellings: Sequence[str]) -> list[int]:
        """Return the indices of the columns whose `plain` name is one of these, in the order of the spellings."""
        names = [plain(name) for name in self.names]
        return [index for spelling in spellings for index, name in enumerate(names) if name == spelling]

    def column(self, index: int) -> list[str]:
        """Return the cells of a column. For many columns, `load` them first."""
        if index not in self._cells:
            self._cells[index] = _cut_column(self.rows, index)
        return self._cells[index]

    def cell(self, row: int, index: int) -> str:
        return self.rows[row].split("\t", index + 1)[index].strip()

    def first_cells(self, index: int) -> list[str]:
        """Return the first cells of a column, without cutting out the rest."""
        return _cut_column(self.rows[:SNIFFED_LINES], index)

    def measurements(self, index: int) -> Floats | None:
        """Return the column's numbers, with NaN for no value, or None unless all its cells are plain numbers."""
        if index in self._measurements:
            return self._measurements[index].copy()
        return plain_numbers(self.column(index))

    def load(self, indices: Iterable[int], *, parse_measurements: bool = False) -> None:
        """Cut out these columns in one pass over the rows.

        With `parse_measurements`, a column that starts with many different numbers is kept as numbers alone.
        Keeping millions of cells as strings would take most of the time, and eight times the memory.
        """
        cells: dict[int, list[str]] = {}
        measurements: dict[int, Floats] = {}
        for index in set(indices) - self._cells.keys():
            if parse_measurements and self._starts_like_a_measurement(index):
                measurements[index] = np.empty(len(self))
            else:
                cells[index] = []
        if not cells and not measurements:
            return
        width = len(self.names)
        for rows, text in self._blocks():
            block = text.split("\t")
            may_be_padded = " " in text or not text.isascii()
            for index, column in cells.items():
                column += map(str.strip, block[index::width]) if may_be_padded else block[index::width]
            for index in list(measurements):
                values = plain_numbers(block[index::width])
                if values is None:
                    del measurements[index]  # Its cells will be cut out when they are asked for.
                else:
                    measurements[index][rows] = values
        self._cells |= cells
        self._measurements |= measurements

    def _starts_like_a_measurement(self, index: int) -> bool:
        cells = self.first_cells(index)
        return len(set(cells)) > MOST_CODES and plain_numbers(cells) is not None

    def _blocks(self) -> Iterator[tuple[slice, str]]:
        """Yield runs of rows that fit in the processor's cache, with all their cells joined by tabs."""
        step = max(1, CELLS_AT_ONCE // len(self.names))
        for start in range(0, len(self), step):
            rows = slice(start, start + step)
            yield rows, "\t".join(self.rows[rows])


def _cut_column(rows: list[str], index: int) -> list[str]:
    return [row.split("\t", index + 1)[index].strip() for row in rows]


def _content_lines(path: Path | str, lines: Iterable[Line] | None) -> tuple[list[int], list[str]]:
    """Return the numbers and the texts of the lines that are neither blank nor comments."""
    line_numbers: Sequence[int]
    if lines is None:
        with open_text(Path(path)) as handle:
            texts = handle.read().split("\n")
        line_numbers = range(1, len(texts) + 1)
    else:
        numbered = list(lines)
        texts = [text for _, text in numbered]
        line_numbers = [number for number, _ in numbered]
    # Nearly every line starts with a letter or a digit, which is quick to see.
    is_content = [text[:1].isalnum() or not _is_blank_or_comment(text) for text in texts]
    line_numbers = list(compress(line_numbers, is_content))
    texts = list(compress(texts, is_content))
    if texts and SEPARATOR_HINT.match(texts[0]):
        del line_numbers[0], texts[0]
    if not texts:
        raise EmptyTable(f"{path} is empty.")
    return line_numbers, texts


def _is_blank_or_comment(line: str) -> bool:
    return not line.strip().strip(' \t,;"') or COMMENT.match(line) is not None


def _count_titles(rows: list[str]) -> int:
    """Return how many rows at the top are titles or comments, above a table of several columns."""
    width = Counter(row.count("\t") + 1 for row in rows).most_common(1)[0][0]
    for count, (row, next_row) in enumerate(pairwise(rows)):
        cell_count = row.count("\t") + 1
        filled_count = row.rstrip().count("\t") + 1
        word_count = len(row.split())
        fits_table = width in (cell_count, filled_count, word_count)
        is_comment = row.startswith("#") and (next_row.startswith("#") or not fits_table)
        # One cell with a word for each column is a header that was typed with spaces.
        is_title = filled_count == 1 and width > 1 and (cell_count > 1 or word_count != width)
        if not (is_comment or is_title):
            return count
    return 0
