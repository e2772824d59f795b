"""The lines of a gene or group file, and the values in their cells."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from pathlib import Path

from gpuamelia.contigs import LAST_POSITION
from gpuamelia.errors import InputError
from gpuamelia.readers.cells import NO_VALUE
from gpuamelia.readers.delimiters import Line, separator_of, tabbed
from gpuamelia.readers.table import COMMENT, SEPARATOR_HINT

# A line that starts with a spreadsheet's error value, such as #N/A, is a damaged row and no comment.
_ERROR_VALUE = r"N/A\b|(?:DIV/0|REF|VALUE|NUM)!|NAME\?"
NOT_DATA = re.compile(rf'[\s,;"]*(#(?!{_ERROR_VALUE})|$)|"?(track|browser)\s+[a-z]')
_HEAD_LINES = 50
_LINES_AT_ONCE = 20_000
# R writes 100000 as 1e+05, exactly. A spreadsheet's 1.23E+08 has lost digits, and its capital E doesn't match.
_SPELLED_POSITION = re.compile(r"\d+\.00?|\d{1,3}(,\d{3})+|\d(\.\d+)?e\+?\d\d?")
_CONTIG = re.compile(r'[!-"$-~][!-~]*')  # printable ASCII, with no blank and no # at its start
_WHOLE_NUMBER = re.compile(r"(\d+)\.0+")
_DECIMAL = re.compile(r"inf|[\d.]+e[-+]\d+", re.IGNORECASE)
# The quotes of GTF's attributes enclose no cell, so they are cut off before the first lines are split.
_GTF_VALUES = re.compile(r'(?<=\s)(gene_id|gene_name|transcript_id) ".*')


def is_position(cell: str) -> bool:
    return cell.isdecimal() or _SPELLED_POSITION.fullmatch(cell) is not None


def is_score(cell: str) -> bool:
    """Return whether the cell is a number, or says that there is none."""
    try:
        float(cell)
    except ValueError:
        return cell.lower() in NO_VALUE
    return True


def list_items(cells: Iterable[str]) -> list[str]:
    """Return the items of a list that is separated by commas or blanks, and may be spread over several cells."""
    return " ".join(cells).replace(",", " ").split()


class Lines:
    """One pass over an open file, whose first lines can be looked at beforehand.

    `head` has the cells of the first lines of data, and `preamble` the comments above them. The last comment may be a
    header, so `commented_header` has its cells.
    """

    def __init__(self, path: Path, lines: Iterable[Line], contents: str = "genes", *, keeps_gaps: bool = False) -> None:
        """`contents` is what the file should name, for the message if it is empty.

        `keeps_gaps` is for a format in which one of the first three cells may be empty.
        """
        self._keeps_gaps = keeps_gaps
        self.path = path
        self._contigs: dict[str, str] = {}  # those that have been checked
        self._unread = iter(lines)
        self._read: list[Line] = []
        data: list[Line] = []
        for number, text in self._unread:
            self._read.append((number, text))
            if not NOT_DATA.match(text) and not SEPARATOR_HINT.match(text):
                data.append((number, text.rstrip("\n")))
            if len(data) == _HEAD_LINES:
                break
        if not data:
            raise InputError(f"{path} names no {contents}: it has no lines but blank ones and comments.")

        self._first_data_line = data[0][0]
        self._separator = separator_of([text for _, text in data], cells_hold_lists=True)
        shortened = [(number, _GTF_VALUES.sub(r"\1", text)) for number, text in data]
        self.head = [cells for _, cells in self._split(shortened)]
        self.preamble = [text for number, text in self._read if number < self._first_data_line and text.strip()]
        self.commented_header: list[str] = []
        if self.preamble and not COMMENT.match(self.preamble[-1]):
            cells = self.preamble[-1].strip("#\n").split(self._separator)
            self.commented_header = [cell.strip(' "') for cell in cells]

    def raw(self) -> Iterator[Line]:
        """Return every line's number and text, comments included."""
        return chain(self._read, self._unread)

    def __iter__(self) -> Iterator[tuple[int, list[str]]]:
        """Yield each data line's number and cells."""
        data = (
            (number, text.rstrip("\n"))
            for number, text in self.raw()
            if number >= self._first_data_line and not NOT_DATA.match(text)
        )
        while batch := list(islice(data, _LINES_AT_ONCE)):
            yield from self._split(batch)

    def _split(self, lines: list[Line]) -> Iterator[tuple[int, list[str]]]:
        for number, text in tabbed(self.path, lines, self._separator):
            text = text.strip()
            if " " not in text and "\t\t" not in text:
                yield number, text.split("\t")
                continue
            cells = [cell.strip() for cell in text.split("\t")] if "\t" in text else text.split()
            # An early gap only lines the columns up. A later one is an empty cell, which must shift nothing.
            if "" in cells[:3] and not self._keeps_gaps:
                cells = [cell for cell in cells if cell]
            yield number, cells

    def fault(self, number: int, problem: str) -> InputError:
        """Return the error to raise for a problem on this line."""
        return InputError(f"{self.path}, line {number}: {problem}")

    def contig(self, number: int, cell: str) -> str:
        """Return the contig in a cell of this line. A data frame may have written contig 1 as 1.0."""
        if cell not in self._contigs:
            if whole_number := _WHOLE_NUMBER.fullmatch(cell):
                self._contigs[cell] = whole_number[1]
            elif _CONTIG.fullmatch(cell) and cell.lower() not in NO_VALUE and not _DECIMAL.fullmatch(cell):
                self._contigs[cell] = cell
            else:
                raise self.fault(number, f"{cell[:40]!r} isn't a contig's name, such as chr1 or 1.")
        return self._contigs[cell]

    def position(self, number: int, cell: str) -> int:
        """Return the position in a cell of this line."""
        if cell.isdecimal() and len(cell) < 12:
            return int(cell)
        if len(cell) < 20 and is_position(cell):
            value = float(cell.replace(",", ""))
            if value <= LAST_POSITION and value == int(value):
                return int(value)
        raise self.fault(number, f"{cell[:40]!r} isn't a position. Write it as a whole number, with every digit.")

    def positions(self, numbers: Iterable[int], cells: Sequence[str]) -> list[int]:
        """Return the positions in several cells, given the number of each one's line."""
        if cells and all(cells) and "".join(cells).isdecimal() and max(map(len, cells)) < 12:
            return list(map(int, cells))
        return [self.position(number, cell.strip()) for number, cell in zip(numbers, cells, strict=False)]

    def score(self, number: int, cell: str) -> float:
        """Return the weight in a cell of this line, or NaN if it has none."""
        if not is_score(cell) or "inf" in cell.lower():
            raise self.fault(number, f"the weight {cell[:40]!r} isn't a number.")
        return float("nan" if cell.lower() in NO_VALUE else cell)
