"""Reads covariates, strata, sex and the groups of --by from their columns."""

import re
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gpuamelia.errors import InputError, OptionError
from gpuamelia.model.arrays import Flags, Floats, Ints
from gpuamelia.model.people import FEMALE, MALE, UNKNOWN_SEX, Subgroups
from gpuamelia.readers.column import TableColumn
from gpuamelia.readers.table import plain
from gpuamelia.readers.text import examples

MOST_LEVELS = 500  # of a covariate that is expanded to indicators
MOST_SUBGROUPS = 100
SEX_NAMES = ("sex", "gender")
SEXES = {
    **dict.fromkeys(("1", "m", "male", "man", "xy"), MALE),
    **dict.fromkeys(("2", "f", "female", "woman", "xx"), FEMALE),
    **dict.fromkeys(("0", "u", "unknown", "other"), UNKNOWN_SEX),
}
# Percentages, money, dates, times and numbers with units. As indicators they would adjust for the wrong thing.
FORMATTED_NUMBER = re.compile(r"[-+(<>'$€£\s]*\d[\d\s.,:/'-]*(%|\)|[$€£]|\s[a-z/]+\d?)?")


@dataclass(frozen=True)
class Covariate:
    """A value for each genotyped sample, or NaN. If there are `levels`, a value is an index into them."""

    name: str
    values: Floats
    levels: list[str] | None = None

    @cached_property
    def has_value(self) -> Flags:
        return ~np.isnan(self.values)

    def design_columns(self, people: Ints) -> tuple[list[str], Floats]:
        """Return the names and the columns (people x columns) that stand for this covariate in a regression.

        A categorical covariate has an indicator for each level but the commonest, which is the reference.
        """
        values = self.values[people]
        if self.levels is None:
            return [self.name], values[:, None]
        codes, counts = np.unique(values, return_counts=True)
        if len(codes) == 1:
            # A constant column lets the null model refuse this covariate by name.
            return [self.name], np.ones((len(people), 1))
        if len(codes) > MOST_LEVELS:
            raise InputError(
                f"The covariate {self.name!r} has {len(codes):,} groups, which cut across the strata or another such "
                f"covariate. The limit is then {MOST_LEVELS}. Merge some groups, or choose other columns with --covar."
            )
        codes = np.delete(codes, counts.argmax())
        names = [f"{self.name}={self.levels[int(code)]}" for code in codes]
        return names, values[:, None] == codes


def read_categorical(column: TableColumn) -> Covariate:
    """Return the column as groups, whatever it holds."""
    return Covariate(column.name, np.where(column.codes < 0, np.nan, column.codes), column.levels)


def read_covariate(column: TableColumn, *, categorical: bool) -> Covariate:
    """Return the column as numbers if it has any and isn't `categorical`, and otherwise as groups."""
    if not categorical and column.has_numbers():
        values, _ = column.numbers(f"; if the column holds groups, give --categorical {column.name}")
        if plain(column.name) in SEX_NAMES and (column.plink or column.levels == ["0", "1", "2"]):
            values[values == 0] = np.nan  # PLINK's unknown sex
        return Covariate(column.name, values)
    levels = column.levels
    mostly_unique = len(levels) > max(10, np.count_nonzero(column.codes >= 0) / 2)
    formatted_numbers = len(levels) > 2 and all(map(FORMATTED_NUMBER.fullmatch, levels))
    if not categorical and (mostly_unique or formatted_numbers):
        raise InputError(
            f"{column} holds {examples(levels, 3)}, which look like neither plain numbers nor groups. Write plain "
            f"numbers, give --categorical {column.name}, or choose other columns with --covar."
        )
    return read_categorical(column)


def read_sex(column: TableColumn, *, asked_for: bool) -> Ints | None:
    """Return each sample's sex. A column that doesn't clearly give it is refused if `asked_for`, else gives None."""
    sexes = [SEXES.get(level) for level in column.levels]
    either_may_be_male = column.levels == ["0", "1"] and not column.plink
    if None not in sexes and (MALE in sexes or FEMALE in sexes) and not either_may_be_male:
        return np.array([*sexes, UNKNOWN_SEX])[column.codes]  # Code -1 takes the last entry.
    if asked_for:
        raise OptionError(
            f"--sex: {column} holds {examples(column.levels) or 'no values'}, which doesn't say who is male. "
            "Write male and female, M and F, or 1 for male and 2 for female."
        )
    return None


def read_subgroups(column: TableColumn, people: Flags) -> Subgroups:
    """Return the groups of --by among the flagged samples. Each label is spelled as in its first row."""
    codes = column.codes[people]
    has_group = codes >= 0
    used_codes = np.unique(codes[has_group])
    if not 2 <= len(used_codes) <= MOST_SUBGROUPS:
        found = examples(column.levels[code] for code in used_codes) or "no values"
        raise OptionError(
            f"--by needs 2 to {MOST_SUBGROUPS} groups, and {column} has {len(used_codes):,} among the people "
            f"analysed ({found}). Choose another column."
        )
    spelling_of: dict[str | None, str] = {}
    for cell in dict.fromkeys(column.cells):
        spelling_of.setdefault(column.level_of(cell), cell)
    labels = tuple(spelling_of[column.levels[code]] for code in used_codes)
    return Subgroups(column.name, labels, np.where(has_group, np.searchsorted(used_codes, codes), -1))
