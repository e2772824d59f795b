"""How a column codes a trait."""

from typing import NamedTuple

import numpy as np

from gpuamelia.errors import InputError, OptionError
from gpuamelia.model.arrays import Floats
from gpuamelia.options import PhenotypeOptions
from gpuamelia.readers.column import Column, is_number, spelling
from gpuamelia.readers.text import examples

CASE_WORDS = frozenset({"case", "cases", "affected", "yes", "y", "true", "t"})
CONTROL_WORDS = frozenset({"control", "controls", "ctrl", "unaffected", "no", "n", "false", "f"})
MOST_CODES = 10  # a numeric column with more values is a measurement
_MOSTLY = 0.9
_UNKNOWN_CODES = frozenset({-1, -3, -7, -8, 8, 9, 77, 88, 98, 99, 999})


class Outcome(NamedTuple):
    """Each genotyped sample's value, NaN where there is none."""

    values: Floats
    binary: bool
    coding: str


def holds_named_groups(column: Column, options: PhenotypeOptions) -> bool:
    """Whether --case and --control are about this column, when there are several traits."""
    named = {spelling(value) for value in (options.case, options.control) if value is not None}
    if not named or (column.has_many_values(MOST_CODES) and column.has_numbers()):
        return False
    return named <= set(column.levels[0])


def read_outcome(column: Column, options: PhenotypeOptions, *, named_groups: bool) -> Outcome:
    if named_groups:
        return _binary(column, *_named_groups(column, options))
    if options.trait_type == "quantitative":
        return _quantitative(column)
    if column.has_numbers() and column.has_many_values(MOST_CODES):
        levels = None
    else:
        levels = column.levels[0]
        if not levels:
            raise InputError(f"{column} has no values. Choose another with --trait.")
        if groups := _usual_groups(column, levels, options):
            return _binary(column, *groups)
    if options.trait_type == "binary" or (levels and not column.has_numbers()):
        raise OptionError(f"{column} holds {examples(column.levels[0])}. Name its groups with --case and --control.")
    outcome = _quantitative(column)
    # Only the genotyped count here, so that a row of totals can't make a status look like a measurement.
    seen, counts = np.unique(outcome.values[~np.isnan(outcome.values)], return_counts=True)
    # Two groups with several codes for "unknown", such as UK Biobank's -1 and -3, or with a few slips.
    is_count = any(np.array_equal(seen, least + np.arange(len(seen))) for least in (0, 1))
    mostly_two = not is_count and len(seen) <= MOST_CODES and np.sort(counts)[-2:].sum() >= _MOSTLY * counts.sum()
    if (1 < len(seen) <= 3 and (seen == seen.round()).all()) or (len(seen) > 2 and (mostly_two or _has_codes(seen))):
        example = " --case 2 --control 1" if {1, 2} <= set(seen) else " --case and --control"
        raise OptionError(
            f"{column} holds {examples(levels or column.levels[0])}, which could be groups or a measurement. Give"
            f"{example}, name a missing code with --missing, or give --trait-type quantitative."
        )
    return outcome


def _has_codes(seen: Floats) -> bool:
    return set(seen.tolist()) - _UNKNOWN_CODES <= {0, 1, 2}


def _usual_groups(column: Column, levels: list[str], options: PhenotypeOptions) -> tuple[set[str], set[str]] | None:
    found = set(levels)
    if found <= CASE_WORDS | CONTROL_WORDS:
        return found & CASE_WORDS, found & CONTROL_WORDS
    if found == {"0", "1"} and column.plink:
        raise OptionError(
            f"{column} holds 0 and 1, which to PLINK are missing and control. If 1 is a case, give --case 1."
        )
    if found == {"0", "1", "2"} and (column.plink or options.trait_type == "binary"):
        return {"2"}, {"1"}
    if found <= {"1", "2"}:
        return {"2"}, {"1"}
    if found <= {"0", "1"}:
        return {"1"}, {"0"}
    if found & CASE_WORDS and found & CONTROL_WORDS:
        stray = min(found - CASE_WORDS - CONTROL_WORDS)
        row = next(row for row, cell in enumerate(column.cells) if column.level(cell) == stray)
        raise InputError(
            f"{column.table.where(row)}: {column.cells[row][:40]!r} in column {column.name!r} is neither case nor "
            "control. Correct it, name it with --missing, or give --case and --control."
        )
    return None


def _named_groups(column: Column, options: PhenotypeOptions) -> tuple[set[str], set[str]]:
    levels = column.levels[0]
    given = {"--case": options.case, "--control": options.control}
    named = {option: spelling(value) for option, value in given.items() if value is not None}
    for option, value in named.items():
        if value not in levels:
            raise OptionError(f"{option} {given[option]}: {column} has no such value. It holds {examples(levels)}.")
    rest = [level for level in levels if level not in named.values()]
    if len(set(named.values())) < len(named):
        raise OptionError("--case and --control name the same value.")
    if len(named) == 1 and len(rest) > 1:
        (other,) = given.keys() - named.keys()
        raise OptionError(f"{column} also holds {examples(rest)}. Choose one with {other}; the rest are left out.")
    cases, controls = ({named[option]} if option in named else set(rest) for option in given)
    return cases, controls


def _binary(column: Column, cases: set[str], controls: set[str]) -> Outcome:
    levels, codes = column.levels
    value_of = [1.0 if level in cases else 0.0 if level in controls else np.nan for level in levels]
    unused = {spelling(cell) for cell in set(column.cells)} - cases - controls
    missing = sorted(level for level in unused if level in levels or level in column.missing or is_number(level))
    coding = f"{'/'.join(sorted(cases)) or 'none'} = case, {'/'.join(sorted(controls)) or 'none'} = control"
    return Outcome(np.array([*value_of, np.nan])[codes], True, coding + _missing_words(missing[::-1]))


def _quantitative(column: Column) -> Outcome:
    values, codes = column.numbers("; for groups, give --case and --control")
    return Outcome(values, False, "quantitative" + _missing_words(codes))


def _missing_words(codes: list[str]) -> str:
    if len(codes) > MOST_CODES:
        return f"; {len(codes)} other values missing"
    return f"; {' and '.join(codes)} missing" if codes else ""
