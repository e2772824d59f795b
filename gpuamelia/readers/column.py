"""One column of a table, read as numbers or as the levels of a factor."""

import re
from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np

from gpuamelia.errors import InputError, OptionError
from gpuamelia.model.arrays import Floats, Ints
from gpuamelia.readers.cells import NO_VALUE, is_number, normalised, to_number
from gpuamelia.readers.table import Table

CUSTOMARY_MISSING_CODES = (-9999, -999, -99, -9)
MAY_MARK_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")


class TableColumn:
    """A column's values in chosen rows.

    What the column means is decided from all of its rows, so that it doesn't change with who is genotyped.
    """

    def __init__(
        self, table: Table, index: int, rows: Ints, missing: Sequence[str] = (), *, plink: bool = False
    ) -> None:
        """`rows` has the row of each value that is wanted, or -1 for none. `missing` has the user's missing codes."""
        self.table = table
        self.index = index
        self.name = table.names[index]
        self.rows = rows
        self.missing = tuple(map(normalised, missing))
        self.plink = plink  # whether it is from a .fam or .psam, whose codes PLINK defines

    def __str__(self) -> str:
        return f"{self.table.path}, column {self.name!r}"

    @property
    def cells(self) -> list[str]:
        """The text of every row of the table."""
        return self.table.column(self.index)

    @cached_property
    def distinct_cells(self) -> set[str]:
        return set(self.cells)

    def _search_cells(self) -> Iterator[str]:
        """Yield every distinct cell at least once. A search that ends in the first rows never reads the rest."""
        yield from set(self.table.first_cells(self.index))
        yield from self.distinct_cells

    def level_of(self, cell: str) -> str | None:
        """Return the cell in its standard spelling, or None if it has no value."""
        level = normalised(cell)
        if level in self.missing:
            return None
        if level == "-" and "+" in self.distinct_cells:
            return level  # Beside a plus, a minus is a test's result.
        return None if level in NO_VALUE else level

    @cached_property
    def levels(self) -> list[str]:
        """The distinct values, sorted. PLINK's missing code, -9, isn't one."""
        levels = map(self.level_of, self.distinct_cells)
        return sorted({level for level in levels if level and level != "-9"})

    @cached_property
    def codes(self) -> Ints:
        """For each of `rows`, the index of its value in `levels`, or -1 if it has none."""
        code_of_level: dict[str | None, int] = {level: code for code, level in enumerate(self.levels)}
        code_of_cell = {cell: code_of_level.get(self.level_of(cell), -1) for cell in self.distinct_cells}
        codes = np.fromiter(map(code_of_cell.__getitem__, self.cells), np.int64, len(self.table))
        return np.append(codes, -1)[self.rows]  # Row -1 takes the appended value.

    def has_more_levels_than(self, limit: int) -> bool:
        levels = set()
        for cell in self._search_cells():
            if (level := self.level_of(cell)) is not None:
                levels.add(level)
            if len(levels) > limit:
                return True
        return False

    def has_numbers(self) -> bool:
        """Return whether some cell is a number that isn't a missing code."""
        return any(is_number(cell) and self.level_of(cell) not in (None, "-9") for cell in self._search_cells())

    def numbers(self, remedy: str) -> tuple[Floats, list[str]]:
        """Return the value in each of `rows`, NaN where there is none, and the numeric codes that meant missing.

        `remedy` ends the message for a cell that isn't a number.
        """
        values = self._all_numbers(f", or name it with --missing{remedy}")
        given_codes = [to_number(code) for code in self.missing if is_number(code)]
        missing_codes = [code for code in given_codes if code in values]
        values[np.isin(values, missing_codes)] = np.nan
        for code in CUSTOMARY_MISSING_CODES:
            if code in values and self._means_missing(code, values):
                values[values == code] = np.nan
                missing_codes.append(code)
        return np.append(values, np.nan)[self.rows], [f"{code:g}" for code in missing_codes]

    def as_written(self) -> Floats:
        """Return the number in each of `rows`, with no code taken for a missing value."""
        return self._all_numbers("")[self.rows]

    def _means_missing(self, code: int, values: Floats) -> bool:
        """Return whether a customary code lies clear below the data. If it is among them, only the user can tell."""
        # For -9, the data must stay above -8. The other codes get the same margin in proportion.
        is_near_or_below = (values < code * 8 / 9) & (values != code)
        if not is_near_or_below.any():
            return True
        if code == -9 and not self.missing:
            row = int(np.argmax(values == code))
            raise OptionError(
                f"{self.table.where(row)}: -9 in column {self.name!r} may be PLINK's missing value or a real one. "
                "Give --missing=-9 if it is missing, or --missing NA if it is real."
            )
        return False

    def _all_numbers(self, remedy: str) -> Floats:
        """Return the number in every row of the table, or NaN. Anything else in a cell is refused."""
        values = self.table.measurements(self.index)
        if values is None:
            values = self._numbers_in_any_spelling(remedy)
        if self.table.has_decimal_commas():
            with_point = [cell for cell in self.cells if "." in cell[1:]]
            if with_point and all(map(MAY_MARK_THOUSANDS.fullmatch, with_point)):
                raise self._ambiguous_mark(with_point[0], "point")
        for row in np.flatnonzero(np.isinf(values)).tolist():
            if self.level_of(self.cells[row]) is not None:
                raise self._not_a_number(row, remedy)
            values[row] = np.nan
        return values

    def _numbers_in_any_spelling(self, remedy: str) -> Floats:
        """Return the numbers of a column that has decimal commas, minus signs or the user's own missing codes."""
        distinct = dict.fromkeys(self.cells)  # in the file's order, so that a message names the first fault
        with_value = [cell for cell in distinct if self.level_of(cell) is not None]
        for cell in with_value:
            if not is_number(cell):
                raise self._not_a_number(self.cells.index(cell), remedy)
        with_comma = [cell for cell in with_value if "," in cell]
        has_points = any("." in cell for cell in with_value)
        if with_comma and (has_points or all(map(MAY_MARK_THOUSANDS.fullmatch, with_comma))):
            raise self._ambiguous_mark(with_comma[0], "comma")
        value_of = {cell: to_number(cell) if is_number(cell) else np.nan for cell in distinct}
        return np.fromiter(map(value_of.__getitem__, self.cells), np.float64, len(self.table))

    def _ambiguous_mark(self, cell: str, mark: str) -> InputError:
        return InputError(
            f"{self.table.where(self.cells.index(cell))}: the {mark} of {cell!r} in column {self.name!r} may mark "
            "decimals or thousands. Write every number with a decimal point and no other marks."
        )

    def _not_a_number(self, row: int, remedy: str) -> InputError:
        return InputError(
            f"{self.table.where(row)}: {self.cells[row][:40]!r} in column {self.name!r} isn't a number. "
            f"Correct it{remedy}."
        )
