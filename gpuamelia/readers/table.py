"""Delimited tables, as programs and spreadsheets save them."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, pairwise, repeat
from pathlib import Path

from gpuamelia.errors import InputError
from gpuamelia.readers.text import open_text

NO_VALUE = frozenset({"", ".", "-", "?", "na", "n/a", "#n/a", "<na>", "nan", "null", "missing"})
SNIFFED_LINES = 200
CELLS_AT_ONCE = 20_000
NARROW = 24  # up to this many columns are all cut out at once
QUOTED = re.compile(r'"[^"]*"')
DECIMAL_COMMA = re.compile(r"\t-?\d+,\d+(\t|$)")
SEPARATOR_HINT = re.compile(r'"?sep=.', re.IGNORECASE)
# "#FID IID" is a header; "# exported on Monday" and "##fileformat" are comments.
COMMENT = re.compile(r"#(#|\s+(?!(FID|IID|ID|CHROM|CHR|sample)\b)|$)", re.IGNORECASE)

Line = tuple[int, str]


class EmptyTable(InputError):
    """The file has no rows, which suits only a list of people to remove."""


def plain(name: str) -> str:
    """A column name without its case and punctuation."""
    return re.sub(r"[\W_]", "", name.lower())


def separator_of(lines: Sequence[str], *, cells_hold_lists: bool = False) -> str | None:
    """Return the character that separates the cells of most of these lines, or None for runs of blanks.

    In gene files, commas and semicolons also join exons or IDs within a cell. With `cells_hold_lists`,
    they count as the separator only where they end a line's first word.
    """
    # A separator between quotation marks is part of its cell.
    lines = [QUOTED.sub("x", line) for line in lines if line.strip()]
    first_words = lines[0].split()
    blanks_make_columns = len(first_words) > 1 and all(len(line.split()) == len(first_words) for line in lines)
    for separator in "\t;,|":
        if not cells_hold_lists:
            if blanks_make_columns and separator not in lines[0]:
                continue  # The header lacks it, so it is something else, such as a decimal comma.
            count = sum(separator in line for line in lines)
        elif separator == "\t":
            count = sum("\t" in line.strip() for line in lines)
        else:
            ends_first_word = re.compile(rf'\s*[^\s"]+? *{re.escape(separator)}')
            count = sum(ends_first_word.match(line) is not None for line in lines)
        if 2 * count > len(lines):
            return separator
    return None


def tabbed(path: Path, lines: Sequence[Line], separator: str | None) -> Iterable[Line]:
    """The lines with quotes resolved and exactly one tab between cells."""
    if any('"' in line for _, line in lines):
        return _unquoted(path, lines, separator)
    if separator == "\t":
        return lines
    if separator:
        return [(number, line.replace("\t", " ").replace(separator, "\t")) for number, line in lines]
    # Where single spaces separate the cells of every line, two in a row enclose an empty cell.
    if len({line.count(" ") for _, line in lines}) == 1 and lines[0][1].split(" ") == lines[0][1].split():
        return [(number, line.replace(" ", "\t")) for number, line in lines]
    return [(number, "\t".join(line.split())) for number, line in lines]


def _unquoted(path: Path, lines: Sequence[Line], separator: str | None) -> Iterator[Line]:
    texts = (line.strip(" ") if separator else " ".join(line.split()) for _, line in lines)
    if separator:
        padded = re.compile(f'" +(?={re.escape(separator)})')
        texts = (padded.sub('"', text) for text in texts)
    reader = csv.reader((text + "\n" for text in texts), delimiter=separator or " ", skipinitialspace=True, strict=True)
    done = 0
    try:
        for cells in reader:
            yield lines[done][0], "\t".join([cell.replace("\t", " ").replace("\n", " ") for cell in cells])
            done = reader.line_num
    except csv.Error:
        raise InputError(f"{path}, line {lines[done][0]}: a quotation mark isn't closed where its cell ends.") from None


class Table:
    """Rows of equal width. Columns are cut out on demand, so that a wide file costs little more than its text."""

    def __init__(self, path: Path, lines: Iterable[Line] | None = None) -> None:
        self.path = path
        if lines is None:
            with open_text(path) as handle:
                lines = list(enumerate(handle.read().split("\n"), 1))
        lines = [
            line
            for line in lines
            if line[1].strip().strip(' \t,;"') and not (line[1][0] == "#" and COMMENT.match(line[1]))
        ]
        if lines and SEPARATOR_HINT.match(lines[0][1]):
            del lines[0]
        if not lines:
            raise EmptyTable(f"{path} is empty.")
        self.separator = separator_of([line for _, line in lines[:SNIFFED_LINES]])
        lines = list(tabbed(path, lines, self.separator))
        del lines[: _title_lines([line for _, line in lines[:SNIFFED_LINES]])]
        self.numbers = [number for number, _ in lines]
        self._rows = [line for _, line in lines]
        self._columns: dict[int, list[str]] = {}
        self.names: list[str] = []

    def __len__(self) -> int:
        return len(self._rows)

    def first_row(self) -> list[str]:
        cells = [cell.strip() for cell in self._rows[0].rstrip().split("\t")]
        return cells[0].split() if len(cells) == 1 and self.separator == "\t" else cells

    def first_row_recurs(self) -> bool:
        """Whether the first row ends like another, as a header wouldn't."""
        first, *others = self._rows[:SNIFFED_LINES]
        return any(row != first and row.split()[-1:] == first.split()[-1:] for row in others)

    def has_decimal_commas(self) -> bool:
        return self.separator != "," and any(map(DECIMAL_COMMA.search, self._rows[:SNIFFED_LINES]))

    def take_header(self) -> None:
        """Name the columns after the first row."""
        names = [name.removeprefix("#").strip() for name in self.first_row()]
        header = self._rows[0]
        if self._rows.count(header) > 1:  # files joined end to end repeat it
            self.numbers = [number for number, row in zip(self.numbers, self._rows, strict=True) if row != header]
            self._rows = [row for row in self._rows if row != header]
        else:
            del self.numbers[0], self._rows[0]
        if not self._rows:
            raise EmptyTable(f"{self.path} has a header and no rows.")
        # R's write.table gives the column of row names no heading.
        if all(row.count("\t") == len(names) and not row.endswith("\t") for row in self._rows[:SNIFFED_LINES]):
            if header.rstrip() != header:
                names.append("")
            elif len({row.partition("\t")[0] for row in self._rows}) == len(self) and self.separator != ",":
                names.insert(0, "")
        self.name_columns(names)

    def name_columns(self, names: list[str]) -> None:
        """Set the names, and check that every row has a cell for each."""
        self.names = names
        tabs = len(names) - 1
        for place, count in enumerate(map(str.count, self._rows, repeat("\t"))):
            if count != tabs:
                self._rows[place] = self._fitted(place)

    def _fitted(self, place: int) -> str:
        row, width = self._rows[place], len(self.names)
        cells = row.rstrip().split("\t")
        if self.separator == "\t" and not 1 < len(cells) <= width and len(row.split()) == width:
            return "\t".join(row.split())  # typed with spaces, or lined up with extra tabs
        # Editors and spreadsheets trim empty cells from the end of a row. Between blanks, any cell may be the lost one.
        if len(cells) == width or (len(cells) < width and self.separator and not self._has_joined_cells(cells)):
            return "\t".join(chain(cells, repeat("", width - len(cells))))
        raise InputError(
            f"{self.where(place)} has {len(cells)} cells where the table has {width} columns. "
            "Use one separator throughout, quote cells that contain it, and write NA for a missing value."
        )

    def _has_joined_cells(self, cells: list[str]) -> bool:
        return len(re.split(r"[\s,;]+", " ".join(cell or "NA" for cell in cells))) == len(self.names)

    def where(self, row: int) -> str:
        return f"{self.path}, line {self.numbers[row]}"

    def find(self, name: str) -> int | None:
        """The column of this name, in any case if none has it exactly."""
        for spelling in (str, lambda text: text.removeprefix("#").lower()):
            places = [place for place, other in enumerate(self.names) if spelling(other) == spelling(name)]
            if len(places) > 1:
                raise InputError(f"{self.path} has {len(places)} columns named {name!r}. Rename all but one.")
            if places:
                return places[0]
        return None

    def named(self, spellings: Sequence[str]) -> list[int]:
        """The columns whose plain name is one of these, in the order of the spellings."""
        names = [plain(name) for name in self.names]
        return [place for spelling in spellings for place, name in enumerate(names) if name == spelling]

    def load(self, places: Iterable[int]) -> None:
        """Cut out these columns in one pass."""
        width = len(self.names)
        places = range(width) if width <= NARROW else places
        fresh: dict[int, list[str]] = {place: [] for place in places if place not in self._columns}
        step = max(1, CELLS_AT_ONCE // width)
        for start in range(0, len(self) if fresh else 0, step):
            text = "\t".join(self._rows[start : start + step])
            cells = text.split("\t")
            padded = " " in text or not text.isascii()
            for place, column in fresh.items():
                column += map(str.strip, cells[place::width]) if padded else cells[place::width]
        self._columns |= fresh

    def column(self, place: int) -> list[str]:
        self.load([place])
        return self._columns[place]


def _title_lines(rows: list[str]) -> int:
    """How many rows at the top are titles or comments, above a table of several columns."""
    width = Counter(row.count("\t") + 1 for row in rows).most_common(1)[0][0]
    for place, (row, below) in enumerate(pairwise(rows)):
        one_cell = "\t" not in row.rstrip()
        fits = row.count("\t") + 1 == width or row.rstrip().count("\t") + 1 == width or len(row.split()) == width
        is_comment = row.startswith("#") and (below.startswith("#") or not fits)
        is_title = one_cell and width > 1 and ("\t" in row or len(row.split()) != width)
        if not (is_comment or is_title):
            return place
    return 0
