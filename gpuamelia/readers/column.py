"""The cells of one column, as numbers or as levels."""

import re
from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np

from gpuamelia.errors import InputError, OptionError
from gpuamelia.model.arrays import Floats, Ints
from gpuamelia.readers.table import NO_VALUE, Table

ABSENT_SPELLINGS = [*NO_VALUE, *map(str.upper, NO_VALUE)]
MISSING_CODES = (-9999, -999, -99, -9)
NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|[.,]\d+)(e[-+]?\d+)?", re.IGNORECASE)
WHOLE = re.compile(r"\+?(-?\d+)[.,]0*")
THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")
MINUS_SIGN = "\N{MINUS SIGN}"


def is_number(cell: str) -> bool:
    return NUMBER.fullmatch(cell.replace(MINUS_SIGN, "-")) is not None


def _number(cell: str) -> float:
    return float(cell.replace(",", ".").replace(MINUS_SIGN, "-"))


def is_value(cell: str) -> bool:
    """Whether the cell is a number or says that there is none, and so isn't a heading."""
    return is_number(cell) or cell.lower() in NO_VALUE


def spelling(cell: str) -> str:
    """One spelling for `Case` and `case`, and for `1` and `1.0`."""
    cell = cell.strip().replace(MINUS_SIGN, "-")
    whole = WHOLE.fullmatch(cell)
    return whole[1] if whole else cell.lower()


class TableColumn:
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
        absent = level in NO_VALUE and not (level == "-" and self._has_plus)
        return None if absent or level in self.missing else level

    @cached_property
    def _has_plus(self) -> bool:
        return "+" in self.cells

    def has_many_values(self, limit: int) -> bool:
        """Whether there are more levels than this. It stops early on a measurement."""
        seen: set[str | None] = {None}
        for cell in self._distinct():
            seen.add(self.level(cell))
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
        return any(is_number(cell) and self.level(cell) not in (None, "-9") for cell in self._distinct())

    def _distinct(self) -> Iterator[str]:
        """The cells with most repeats skipped, for searches that usually end early."""
        for start in range(0, len(self.cells), 1000):
            yield from set(self.cells[start : start + 1000])

    def numbers(self, remedy: str) -> tuple[Floats, list[str]]:
        """Each sample's value, or NaN; and the numeric codes that stood for a missing one."""
        values = self._numbers(f", or name it with --missing{remedy}")
        codes = [_number(code) for code in self.missing if is_number(code)]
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
            absent = dict.fromkeys(ABSENT_SPELLINGS, "nan")
            values = np.fromiter(map(float, map(absent.get, self.cells, self.cells)), np.float64, len(self.cells))
        except ValueError:
            values = None
        if values is None or "_" in "".join(self.cells):  # float() takes 1_0 for 10
            values = self._spelled_numbers(remedy)
        if self.table.has_decimal_commas():
            pointed = [cell for cell in self.cells if "." in cell[1:]]
            if pointed and all(map(THOUSANDS.fullmatch, pointed)):
                raise self._ambiguous(pointed[0], "point")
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
            raise self._ambiguous(commas[0], "comma")
        value_of = {cell: _number(cell) if is_number(cell) else np.nan for cell in cells}
        return np.fromiter(map(value_of.__getitem__, self.cells), np.float64, len(self.cells))

    def _ambiguous(self, cell: str, mark: str) -> InputError:
        return InputError(
            f"{self.table.where(self.cells.index(cell))}: the {mark} of {cell!r} in column {self.name!r} may mark "
            "decimals or thousands. Write every number with a decimal point and no other marks."
        )

    def _stray(self, row: int, remedy: str) -> InputError:
        return InputError(
            f"{self.table.where(row)}: {self.cells[row][:40]!r} in column {self.name!r} isn't a number. "
            f"Correct it{remedy}."
        )


Column = TableColumn
