"""The lines of a gene or group file, and the values in their cells."""

import re
from collections.abc import Iterator
from functools import cache
from itertools import chain, islice
from pathlib import Path
from typing import TextIO

from gpuamelia.contigs import LAST_POSITION, canonical
from gpuamelia.errors import InputError
from gpuamelia.readers.table import COMMENT, NO_VALUE, SEPARATOR_HINT, Line, tabbed

HEAD_LINES = 50
LINES_AT_ONCE = 20_000
NOT_DATA = re.compile(r'[\s,;"]*(#|$)|"?(track|browser)\s+[a-z]')
# R writes 100000 as 1e+05, exactly. A spreadsheet's 1.23E+08 has lost digits.
SPELLED_POSITION = re.compile(r"\d+\.00?|\d{1,3}(,\d{3})+|\d(\.\d+)?e\+?\d\d?")
GTF_VALUES = re.compile(r'(?<=\s)(gene_id|gene_name|transcript_id) ".*')  # their quotes enclose no cell
ALLELE = r"[ACGTN]+|<[^>]+>|\*"
LOCATION = re.compile(rf"([^:\s]+?)[:_-](\d{{1,12}})(?:[:_-]({ALLELE})[:_/>-]({ALLELE})(?:_.*)?)?", re.IGNORECASE)


Location = tuple[str, int, str, str]  # canonical contig, position, REF and ALT; "" for alleles that aren't given
_canonical = cache(canonical)


def trimmed(ref: str, alt: str) -> tuple[str, str]:
    """The alleles without the trailing bases that another allele of their record made them carry."""
    ref, alt = ref.upper(), alt.upper()
    if ref[-1:] != alt[-1:]:
        return ref, alt
    spare = 0
    while spare < min(len(ref), len(alt)) - 1 and ref[-1 - spare] == alt[-1 - spare]:
        spare += 1
    return (ref[:-spare], alt[:-spare]) if spare else (ref, alt)


def location(variant: str) -> Location | None:
    """What `1:100:A:G`, `chr1:100_A/G`, `1-100-A-G` or `1:100` says; None for any other name."""
    if not (found := LOCATION.fullmatch(variant)):
        return None
    chrom, pos, ref, alt = found.groups("")
    return (_canonical(chrom), int(pos), *trimmed(ref, alt)) if ref or ":" in variant else None


def contig_name(cell: str) -> str:
    """A data frame may have written contig 1 as 1.0."""
    return cell.removesuffix(".0")


def is_position(cell: str) -> bool:
    return cell.isdecimal() or SPELLED_POSITION.fullmatch(cell) is not None


def is_score(cell: str) -> bool:
    try:
        float(cell)
    except ValueError:
        return cell.lower() in NO_VALUE
    return True


class Lines:
    """One pass over an open file, whose first lines can be looked at beforehand."""

    def __init__(self, path: Path, handle: TextIO) -> None:
        self.path = path
        self._rest = enumerate(handle, 1)
        self._seen: list[Line] = []
        data: list[Line] = []
        for line in self._rest:
            self._seen.append(line)
            if not NOT_DATA.match(line[1]) and not SEPARATOR_HINT.match(line[1]):
                data.append((line[0], line[1].rstrip("\n")))
            if len(data) == HEAD_LINES:
                break
        if not data:
            raise InputError(f"{path} names no genes: it has no lines but blank ones and comments.")
        self._first = data[0][0]
        self._separator = _separator([text for _, text in data])
        self.head = [cells for _, cells in self._split([(n, GTF_VALUES.sub(r"\1", text)) for n, text in data])]
        # A commented line just above the data may be their header.
        above = [(number, text) for number, text in self._seen[: self._first - 1] if text.strip()][-1:]
        self.commented = [
            cell.strip(' "')
            for _, text in above
            if not COMMENT.match(text)
            for cell in text.strip("#\n").split(self._separator)
        ]

    def raw(self) -> Iterator[Line]:
        return chain(self._seen, self._rest)

    def __iter__(self) -> Iterator[tuple[int, list[str]]]:
        """Each data line's number and cells."""
        data = (
            (number, text.rstrip("\n"))
            for number, text in self.raw()
            if number >= self._first and not NOT_DATA.match(text)
        )
        while batch := list(islice(data, LINES_AT_ONCE)):
            yield from self._split(batch)

    def _split(self, lines: list[Line]) -> Iterator[tuple[int, list[str]]]:
        for number, text in tabbed(self.path, lines, self._separator):
            text = text.strip()
            if " " in text or "\t\t" in text:
                cells = [cell.strip() for cell in text.split("\t")] if "\t" in text else text.split()
                # An early gap only lines the columns up. A later one is an empty cell, which shifts nothing.
                yield number, [cell for cell in cells if cell] if "" in cells[:3] else cells
            else:
                yield number, text.split("\t")

    def fault(self, number: int, problem: str) -> InputError:
        return InputError(f"{self.path}, line {number}: {problem}")

    def position(self, number: int, cell: str) -> int:
        if len(cell) < 20 and is_position(cell):
            value = int(cell) if cell.isdecimal() else float(cell.replace(",", ""))
            if value <= LAST_POSITION and value == int(value):
                return int(value)
        raise self.fault(number, f"{cell[:40]!r} isn't a position. Write it as a whole number, with every digit.")

    def score(self, number: int, cell: str) -> float:
        if not is_score(cell) or "inf" in cell.lower():
            raise self.fault(number, f"the weight {cell[:40]!r} isn't a number.")
        return float("nan" if cell.lower() in NO_VALUE else cell)


def _separator(lines: list[str]) -> str | None:
    """Commas also join exons and IDs within a cell, so they separate cells only if they end the first word."""
    if 2 * sum("\t" in line.strip() for line in lines) > len(lines):
        return "\t"
    for separator in ";,|":
        first_cell = re.compile(rf'\s*("[^"]*"|[^\s"]+?) *{re.escape(separator)}')
        if 2 * sum(first_cell.match(line) is not None for line in lines) > len(lines):
            return separator
    return None
