"""Delimited tables, as programs and spreadsheets save them."""

import re
from collections.abc import Iterable, Sequence
from itertools import compress, islice, pairwise
from pathlib import Path
from statistics import mode

from gpuamelia.errors import InputError
from gpuamelia.model.arrays import Flags, Floats
from gpuamelia.readers.cells import NO_VALUE, is_number, is_value, plain_numbers
from gpuamelia.readers.cutting import cut_column, cut_columns
from gpuamelia.readers.delimiters import Line, separator_of, tab_separated
from gpuamelia.readers.text import open_text

SNIFFED_LINES = 200  # The layout of a table is judged from this many lines.
MOST_TITLES = 20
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

    def __init__(self, path: Path | str, lines: Iterable[Line] | None = None, *, skip_titles: bool = True) -> None:
        """Read the file at `path`. If numbered `lines` are given, `path` only names them in messages.

        Titles above the table are skipped, unless `skip_titles` is false.
        """
        self.path = path
        line_numbers, texts = _content_lines(path, lines)
        self.separator = separator_of(texts[:SNIFFED_LINES])
        line_numbers, rows = tab_separated(path, line_numbers, texts, self.separator)
        title_count = _count_titles(rows[:SNIFFED_LINES]) if skip_titles else 0
        self.line_numbers = line_numbers[title_count:]
        self.rows = rows[title_count:]
        self.names: list[str] = []
        self._titles = line_numbers[:title_count], rows[:title_count]
        self._starts_with_quote = texts[-1].startswith('"')
        self._short_rows: dict[int, list[str]] = {}  # the cells of each row that ended early
        self._cells: dict[int, list[str]] = {}
        self._measurements: dict[int, Floats] = {}

    def __len__(self) -> int:
        return len(self.rows)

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
        """Drop the rows that aren't flagged. Those that remain are numbered afresh."""
        if self._short_rows:
            kept = enumerate(compress(range(len(self)), is_kept))
            self._short_rows = {row: self._short_rows[old] for row, old in kept if old in self._short_rows}
        self.line_numbers = list(compress(self.line_numbers, is_kept))
        self.rows = list(compress(self.rows, is_kept))
        self._cells.clear()
        self._measurements.clear()

    def restore_titles(self) -> None:
        """Put back the lines at the top that were taken for titles. Call this before the columns are named."""
        line_numbers, rows = self._titles
        self.line_numbers = line_numbers + self.line_numbers
        self.rows = rows + self.rows

    def take_header(self) -> None:
        """Name the columns after the first row, and remove that row."""
        names = [name.removeprefix("#").strip() for name in self.first_row()]
        header = self.rows[0]
        # Files that were joined end to end repeat their header.
        self.keep_rows([row != header for row in self.rows])
        if not self.rows:
            raise EmptyTable(f"{self.path} has a header and no rows.")
        first_rows = self.rows[:SNIFFED_LINES]
        has_extra_cell = all(row.count("\t") == len(names) for row in first_rows)
        if has_extra_cell and not all(row.endswith("\t") for row in first_rows):
            # One column has no heading.
            if header.rstrip() != header:
                names.append("")
            elif self._starts_with_row_names():
                names.insert(0, "")
        self.name_columns(names)

    def _starts_with_row_names(self) -> bool:
        """Return whether the first column could be the row names that R's write.table leaves without a heading."""
        first_cells = [row.partition("\t")[0] for row in self.rows]
        if len(set(first_cells)) < len(self):
            return False
        if self.separator != "," or self._starts_with_quote:
            return True
        # Between commas, a decimal comma makes an extra cell too. So R's row numbers must come before the IDs.
        return all(map(str.isdecimal, first_cells)) and len(set(self.first_cells(1))) == len(self.first_cells(1))

    def name_columns(self, names: list[str]) -> None:
        """Set the names, and see that every row has a cell for each."""
        self.names = names
        tab_count = len(names) - 1
        # Some programs end every cell with a separator, the last one too.
        usual_count = max(tab_count, mode(row.count("\t") for row in self.rows[:SNIFFED_LINES]))
        for row, text in enumerate(self.rows):
            count = text.count("\t")
            if count != tab_count or count != usual_count:
                cells = self._fitted(row)
                if len(cells) < len(names) and count < usual_count:
                    self._short_rows[row] = [cell.strip() for cell in text.split("\t")[: len(names) - 1]]
                self.rows[row] = "\t".join(cells + [""] * (len(names) - len(cells)))

    def _fitted(self, row: int) -> list[str]:
        """Return the cells of a row of unusual width, up to its last value. Refuse it if it can't fit the table."""
        text = self.rows[row]
        width = len(self.names)
        cells = text.rstrip().split("\t")
        words = text.split()
        if self.separator == "\t" and not 1 < len(cells) <= width and len(words) == width:
            return words  # It was typed with spaces, or lined up with extra tabs.
        if len(cells) == width:
            return cells
        # Editors and spreadsheets trim empty cells from the end of a row. Between blanks, any cell may be the lost one.
        if len(cells) < width and self.separator and not self._mixes_separators(cells):
            return cells
        raise InputError(
            f"{self.where(row)} has {len(cells)} cells where the table has {width} columns. "
            "Use one separator throughout, quote cells that contain it, and write NA for a missing value."
        )

    def _mixes_separators(self, cells: list[str]) -> bool:
        """Return whether a short row would be whole if every kind of separator were counted."""
        text = " ".join(cell or "NA" for cell in cells)
        return len(re.split(r"[\s,;]+", text)) == len(self.names)

    def _require_aligned(self, indices: set[int], is_used: Flags | None) -> None:
        """Refuse a row that ends early if a lost cell could have moved another value into one of these columns.

        The row may only have had its empty last cells trimmed. That is taken to be so if its cells would make no
        sense further to the right, where a number would come to lie in a column of words, or the reverse.
        """
        if not self._short_rows:
            return
        whole_rows = (text for row, text in enumerate(self.rows) if row not in self._short_rows)
        # For each column, True if it holds numbers and False if it holds words.
        kinds: list[set[bool]] = [set() for _ in self.names]
        for text in islice(whole_rows, SNIFFED_LINES):
            for kind, cell in zip(kinds, map(str.strip, text.split("\t")), strict=True):
                if cell.lower() not in NO_VALUE:
                    kind.add(is_number(cell))

        def could_belong(cell: str, index: int) -> bool:
            return bool(kinds[index]) and (cell.lower() in NO_VALUE or is_number(cell) in kinds[index])

        # A cell that is lost at or before the last used column moves at least the cells from there on.
        last_index = max(indices)
        for row, cells in self._short_rows.items():
            if len(cells) == 1 or (is_used is not None and not is_used[row]):
                continue
            moved = range(min(last_index, len(cells) - 1), len(cells))
            shifts = range(1, len(self.names) - len(cells) + 1)
            if any(all(could_belong(cells[index], index + shift) for index in moved) for shift in shifts):
                raise InputError(
                    f"{self.where(row)} has {len(cells)} cells where the table has {len(self.names)} columns, so "
                    f"{self.names[last_index]!r} may have the wrong value. Write NA for each value that is missing."
                )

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
            self._cells[index] = cut_column(self.rows, index)
        return self._cells[index]

    def cell(self, row: int, index: int) -> str:
        return self.rows[row].split("\t", index + 1)[index].strip()

    def first_cells(self, index: int) -> list[str]:
        """Return the first cells of a column, without cutting out the rest."""
        return cut_column(self.rows[:SNIFFED_LINES], index)

    def measurements(self, index: int) -> Floats | None:
        """Return the column's numbers, with NaN for no value, or None unless all its cells are plain numbers."""
        if index in self._measurements:
            return self._measurements[index].copy()
        return plain_numbers(self.column(index))

    def load(self, indices: Iterable[int], *, parse_measurements: bool = False, is_used: Flags | None = None) -> None:
        """Cut out these columns in one pass, and check that no row has lost a cell that would shift them.

        `is_used` flags the rows to check, which by default are all.
        With `parse_measurements`, a column that starts with many different numbers is kept as numbers alone.
        Keeping millions of cells as strings would take most of the time, and eight times the memory.
        """
        indices = set(indices)
        if indices:
            self._require_aligned(indices, is_used)
        indices -= self._cells.keys()
        measured = {index for index in indices if parse_measurements and self._starts_like_a_measurement(index)}
        cells, measurements = cut_columns(self.rows, indices - measured, measured)
        self._cells |= cells
        self._measurements |= measurements

    def _starts_like_a_measurement(self, index: int) -> bool:
        cells = self.first_cells(index)
        return len(set(cells)) > MOST_CODES and plain_numbers(cells) is not None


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
    if "\0" in texts[0]:
        raise InputError(f"{path} isn't text, or is UTF-16 with no byte-order mark. Save it as 'CSV UTF-8'.")
    for line_number, text in zip(line_numbers, texts, strict=True):
        if "\0" in text:
            raise InputError(f"{path}, line {line_number} holds a NUL character, so it may be damaged. Save it again.")
    return line_numbers, texts


def _is_blank_or_comment(line: str) -> bool:
    return not line.strip().strip(' \t,;"') or COMMENT.match(line) is not None


def _count_titles(rows: list[str]) -> int:
    """Return how many rows at the top are titles or comments, above a table of several columns."""
    width = mode(row.count("\t") + 1 for row in rows)
    header_row = _header_under_notes(rows)
    for count, (row, next_row) in enumerate(pairwise(rows)):
        cell_count = row.count("\t") + 1
        filled_count = row.rstrip().count("\t") + 1
        word_count = len(row.split())
        fits_table = width in (cell_count, filled_count, word_count)
        is_comment = row.startswith("#") and (next_row.startswith("#") or not fits_table)
        # One cell with a word for each column is a header that was typed with spaces.
        is_title = filled_count == 1 and width > 1 and (cell_count > 1 or word_count != width)
        # A note such as "Exported:, 2 January" has several cells.
        is_note = count < header_row or row.partition("\t")[0].rstrip().endswith(":")
        if not (is_comment or is_title or is_note):
            return count
    return 0


def _header_under_notes(rows: list[str]) -> int:
    """Return the first row that fills the table's width, if it has only words above a row with a number. Else 0."""
    filled = [[cell for cell in map(str.strip, row.split("\t")) if cell] for row in rows[: MOST_TITLES + 2]]
    usual_count = mode(row.rstrip().count("\t") + 1 for row in rows)
    for row, (cells, next_cells) in enumerate(pairwise(filled)):
        if len(cells) >= usual_count:
            is_header = not any(map(is_value, cells)) and any(map(is_number, next_cells))
            return row if is_header else 0
    return 0
