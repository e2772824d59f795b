"""Finds what separates the cells of a line, and rewrites lines with one tab between their cells."""

import csv
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from gpuamelia.errors import InputError

QUOTED = re.compile(r'"[^"]*"')

Line = tuple[int, str]  # a line's number in its file, and its text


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


def tabbed(path: Path | str, lines: Sequence[Line], separator: str | None) -> Iterable[Line]:
    """Return numbered lines as `tab_separated` rewrites them."""
    line_numbers = [number for number, _ in lines]
    texts = [text for _, text in lines]
    return zip(*tab_separated(path, line_numbers, texts, separator), strict=True)


def tab_separated(
    path: Path | str, line_numbers: list[int], lines: list[str], separator: str | None
) -> tuple[list[int], list[str]]:
    """Return each row's line number, and its text with quotes resolved and exactly one tab between cells.

    There may be fewer rows than lines, because a quoted cell can run over several lines.
    """
    if any('"' in line for line in lines):
        return _unquoted(path, line_numbers, lines, separator)
    if separator == "\t":
        rows = lines
    elif separator:
        rows = [line.replace("\t", " ").replace(separator, "\t") for line in lines]
    elif _single_spaces_separate(lines):
        rows = [line.replace(" ", "\t") for line in lines]
    else:
        rows = ["\t".join(line.split()) for line in lines]
    return line_numbers, rows


def _single_spaces_separate(lines: list[str]) -> bool:
    """Return whether every space is a separator, in which case two in a row enclose an empty cell."""
    space_counts = {line.count(" ") for line in lines}
    return len(space_counts) == 1 and lines[0].split(" ") == lines[0].split()


def _unquoted(
    path: Path | str, line_numbers: list[int], lines: list[str], separator: str | None
) -> tuple[list[int], list[str]]:
    """Return each row's line number, and its cells without their quotation marks, joined by tabs."""
    if separator:
        # The strict CSV reader refuses spaces between a closing quotation mark and the separator.
        padding = re.compile(f'" +(?={re.escape(separator)})')
        tidied = (padding.sub('"', line.strip(" ")) for line in lines)
    else:
        tidied = (" ".join(line.split()) for line in lines)
    reader = csv.reader(
        (line + "\n" for line in tidied), delimiter=separator or " ", skipinitialspace=True, strict=True
    )
    row_numbers = []
    rows = []
    lines_read = 0
    try:
        for cells in reader:
            row = "\t".join(cells)
            if row.count("\t") >= len(cells):  # Some cell holds a tab, which mustn't pass for a separator.
                row = "\t".join([cell.replace("\t", " ") for cell in cells])
            rows.append(row.replace("\n", " "))
            row_numbers.append(line_numbers[lines_read])
            lines_read = reader.line_num
    except csv.Error:
        raise InputError(
            f"{path}, line {line_numbers[lines_read]}: a quotation mark isn't closed where its cell ends."
        ) from None
    return row_numbers, rows
