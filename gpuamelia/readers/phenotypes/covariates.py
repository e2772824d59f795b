"""Covariates, strata and sex."""

import re
from dataclasses import dataclass

import numpy as np

from gpuamelia.errors import InputError, OptionError
from gpuamelia.model.arrays import Flags, Floats, Ints
from gpuamelia.model.people import FEMALE, MALE, UNKNOWN_SEX
from gpuamelia.readers.column import Column
from gpuamelia.readers.table import plain
from gpuamelia.readers.text import examples

MOST_LEVELS = 500
SEX_NAMES = ("sex", "gender")
SEXES = dict.fromkeys(("1", "m", "male", "man", "xy"), MALE) | dict.fromkeys(
    ("2", "f", "female", "woman", "xx"), FEMALE
)
SEXES |= dict.fromkeys(("0", "u", "unknown", "other"), UNKNOWN_SEX)
# Percentages, money, dates, times and numbers with units: as indicators they would adjust for the wrong thing.
FORMATTED_NUMBER = re.compile(r"[-+(<>'$€£\s]*\d[\d\s.,:/'-]*(%|\)|[$€£]|\s[a-z/]+\d?)?")


@dataclass(frozen=True)
class Covariate:
    """A number for each genotyped sample, NaN where missing; with `levels`, a place among them."""

    name: str
    values: Floats
    levels: list[str] | None = None

    @property
    def present(self) -> Flags:
        return ~np.isnan(self.values)

    def expand(self, people: Ints) -> tuple[list[str], Floats]:
        """Names and columns for these people. The commonest level is the reference, and has no column."""
        values = self.values[people]
        if self.levels is None:
            return [self.name], values[:, None]
        codes, counts = np.unique(values, return_counts=True)
        if len(codes) == 1:  # left constant, for the null model to name
            return [self.name], np.ones((len(people), 1))
        codes = np.delete(codes, counts.argmax())
        return [f"{self.name}={self.levels[int(code)]}" for code in codes], (values[:, None] == codes).astype(float)


def read_levels(column: Column) -> Covariate:
    levels, codes = column.levels
    return Covariate(column.name, np.where(codes < 0, np.nan, codes), levels)


def read_covariate(column: Column, *, categorical: bool) -> Covariate:
    if not categorical and column.has_numbers():
        values, _ = column.numbers(f"; if the column holds groups, give --categorical {column.name}")
        if plain(column.name) in SEX_NAMES and (column.plink or column.levels[0] == ["0", "1", "2"]):
            values[values == 0] = np.nan  # PLINK's unknown sex
        return Covariate(column.name, values)
    levels, codes = column.levels
    if len(levels) > MOST_LEVELS:
        raise InputError(
            f"{column} has {len(levels)} different values ({examples(levels, 3)}), and a covariate can have "
            f"{MOST_LEVELS} groups. Write it as plain numbers, or choose other columns with --covar."
        )
    mostly_unique = len(levels) > max(10, np.count_nonzero(codes >= 0) / 2)
    if not categorical and (mostly_unique or (len(levels) > 2 and all(map(FORMATTED_NUMBER.fullmatch, levels)))):
        raise InputError(
            f"{column} holds {examples(levels, 3)}, which look like neither plain numbers nor groups. Write plain "
            f"numbers, give --categorical {column.name}, or choose other columns with --covar."
        )
    return read_levels(column)


def read_sex(column: Column, *, asked_for: bool) -> Ints | None:
    """Each sample's sex. None if a column that was only found by its name doesn't clearly give it."""
    levels, codes = column.levels
    zero_one = levels == ["0", "1"] and not column.plink  # either may be male
    if not zero_one and set(levels) <= SEXES.keys() and any(SEXES[level] != UNKNOWN_SEX for level in levels):
        return np.array([*(SEXES[level] for level in levels), UNKNOWN_SEX])[codes]
    if asked_for:
        raise OptionError(
            f"--sex: {column} holds {examples(levels) or 'no values'}, which doesn't say who is male. "
            "Write male and female, M and F, or 1 for male and 2 for female."
        )
    return None
