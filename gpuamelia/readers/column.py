"""The cells of one column, as numbers or as levels."""

import re
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from gpuamelia.errors import InputError, OptionError
from gpuamelia.model import Floats, Ints
from gpuamelia.readers.table import NO_VALUE, Table

MISSING_CODES = (-9999, -999, -99, -9)
NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|[.,]\d+)(e[-+]?\d+)?", re.IGNORECASE)
WHOLE = re.compile(r"\+?(-?\d+)[.,]0*")
THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2},\d{3}")
MINUS_SIGN = "\N{MINUS SIGN}"


def is_number(cell: str) -> bool:
    return NUMBER.fullmatch(cell.replace(MINUS_SIGN, "-")) is not None


def is_value(cell: str) -> bool:
    """Whether the cell is a number or says that there is none, and so isn't a heading."""
    return is_number(cell) or cell.lower() in NO_VALUE


def spelling(cell: str) -> str:
    """One spelling for `Case` and `case`, and for `1` and `1.0`."""
    cell = cell.strip().replace(MINUS_SIGN, "-")
    whole = WHOLE.fullmatch(cell)
    return whole[1] if whole else cell.lower()


class Column:
    """Its meaning is decided from all of its rows, so that it doesn't change with who is genotyped."""

    def __init__(
        self, table: Table, place: int, row: Ints, missing: Sequence[str] = (), *, plink: bool = False
    ) -> None:
        self.table = table
        self.name = table.names[place]
        self.cells = table.column(place)
        self.row = row  # of each genotyped sample, or -1
        self.missing = tuple(map(spelling, missing))
        self.plink = plink  # from a .fam or .psam, whose codes PLINK defines

    def __str__(self) -> str:
        return f"{self.table.path}, column {self.name!r}"

    def level(self, cell: str) -> str | None:
        level = spelling(cell)
        return None if level in NO_VALUE or level in self.missing else level

    def has_many_values(self, limit: int) -> bool:
        """Whether there are more levels than this. It stops early on a measurement."""
        seen: set[str | None] = {None}
        for start in range(0, len(self.cells), 1000):
            seen.update(map(self.level, set(self.cells[start : start + 1000])))
            if len(seen) > limit + 1:
                return True
        return False

    @cached_property
    def levels(self) -> tuple[list[str], Ints]:
        """The distinct values in order, and each sample's place among them, or -1. PLINK's -9 is no level."""
        level_of = {cell: self.level(cell) for cell in set(self.cells)}
        names = sorted({level for level in level_of.values() if level and level != "-9"})
        place = {name: code for code, name in enumerate(names)}
        code_of = {cell: place.get(level or "", -1) for cell, level in level_of.items()}
        codes = np.fromiter(map(code_of.__getitem__, self.cells), np.int64, len(self.cells))
        return names, np.append(codes, -1)[self.row]

    def has_numbers(self) -> bool:
        return any(is_number(cell) and self.level(cell) not in (None, "-9") for cell in dict.fromkeys(self.cells))

    def numbers(self, remedy: str) -> tuple[Floats, list[str]]:
        """Each sample's value, or NaN; and the numeric codes that stood for a missing one."""
        values = self._numbers(f", or name it with --missing{remedy}")
        codes = [float(code.replace(",", ".")) for code in self.missing if is_number(code)]
        codes = [code for code in codes if code in values]
        values[np.isin(values, codes)] = np.nan
        for code in MISSING_CODES:
            if code in values and self._is_missing_code(code, values):
                values[values == code] = np.nan
                codes.append(code)
        return np.append(values, np.nan)[self.row], [f"{code:g}" for code in codes]

    def as_written(self) -> Floats:
        """The numbers in the rows of `row`, with no code taken for a missing value."""
        return self._numbers("")[self.row]

    def _numbers(self, remedy: str) -> Floats:
        try:
            absent = dict.fromkeys(("", ".", "NA"), "nan")
            values = np.fromiter(map(float, map(absent.get, self.cells, self.cells)), np.float64, len(self.cells))
        except ValueError:
            values = None
        if values is None or "_" in "".join(self.cells):  # float() takes 1_0 for 10
            values = self._spelled_numbers(remedy)
        for row in np.flatnonzero(np.isinf(values)).tolist():
            if self.level(self.cells[row]) is not None:
                raise self._stray(row, remedy)
            values[row] = np.nan
        return values

    def _is_missing_code(self, code: int, values: Floats) -> bool:
        """A customary code means missing if it lies clear below the data. Among them, only the user can tell."""
        if not ((values < code * 8 / 9) & (values != code)).any():
            return True
        if code == -9 and not self.missing:
            row = int(np.argmax(values == code))
            raise OptionError(
                f"{self.table.where(row)}: -9 in column {self.name!r} may be PLINK's missing value or a real one. "
                "Give --missing=-9 if it is missing, or --missing NA if it is real."
            )
        return False

    def _spelled_numbers(self, remedy: str) -> Floats:
        cells = dict.fromkeys(self.cells)
        present = [cell for cell in cells if self.level(cell) is not None]
        for cell in present:
            if not is_number(cell):
                raise self._stray(self.cells.index(cell), remedy)
        commas = [cell for cell in present if "," in cell]
        if commas and (all(map(THOUSANDS.fullmatch, commas)) or any("." in cell for cell in present)):
            raise InputError(
                f"{self.table.where(self.cells.index(commas[0]))}: the comma of {commas[0]!r} in column {self.name!r} "
                "may mark decimals or thousands. Write numbers with a decimal point and no other marks."
            )
        value_of = {cell: float(cell.replace(",", ".").replace(MINUS_SIGN, "-")) for cell in present}
        for cell in cells.keys() - value_of.keys():
            value_of[cell] = float(cell.replace(",", ".").replace(MINUS_SIGN, "-")) if is_number(cell) else np.nan
        return np.fromiter(map(value_of.__getitem__, self.cells), np.float64, len(self.cells))

    def _stray(self, row: int, remedy: str) -> InputError:
        return InputError(
            f"{self.table.where(row)}: {self.cells[row][:40]!r} in column {self.name!r} isn't a number. "
            f"Correct it{remedy}."
        )
