"""Decides how a column codes a trait: as cases and controls, or as a measurement."""

from typing import NamedTuple

import numpy as np

from gpuamelia.errors import InputError, OptionError
from gpuamelia.model.arrays import Floats
from gpuamelia.options import PhenotypeOptions
from gpuamelia.readers.cells import is_number, normalised
from gpuamelia.readers.column import TableColumn
from gpuamelia.readers.table import MOST_CODES
from gpuamelia.readers.text import examples

CASE_WORDS = frozenset({"case", "cases", "affected", "yes", "y", "true", "t"})
CONTROL_WORDS = frozenset({"control", "controls", "ctrl", "unaffected", "no", "n", "false", "f"})
# Surveys use these for "don't know" and "won't say". UK Biobank has -1 and -3.
UNKNOWN_CODES = frozenset({-1, -3, -7, -8, 8, 9, 77, 88, 98, 99, 999})
TWO_GROUPS_SHARE = 0.9  # Two values that cover this share of the people may be a status, with slips in the rest.


class CodedTrait(NamedTuple):
    """A column as it was understood."""

    values: Floats  # for each genotyped sample: 1 for a case and 0 for a control, or the measurement; NaN for none
    binary: bool
    coding: str  # in words, for the summary


def holds_named_groups(column: TableColumn, options: PhenotypeOptions) -> bool:
    """Return whether the column has the values that --case and --control name. Of several traits, some may not."""
    named = {normalised(value) for value in (options.case, options.control) if value is not None}
    return bool(named) and not _is_measurement(column) and named <= set(column.levels)


def read_trait(column: TableColumn, options: PhenotypeOptions, *, use_named_groups: bool) -> CodedTrait:
    """Return the column as a trait. With `use_named_groups`, --case and --control say who is which."""
    if use_named_groups:
        return _binary(column, *_named_groups(column, options))
    if options.trait_type == "quantitative":
        return _quantitative(column)
    if not _is_measurement(column):
        if not column.levels:
            raise InputError(f"{column} has no values. Choose another with --trait.")
        if groups := _customary_groups(column, options):
            return _binary(column, *groups)
    if options.trait_type == "binary" or not column.has_numbers():
        raise OptionError(f"{column} holds {examples(column.levels)}. Name its groups with --case and --control.")
    trait = _quantitative(column)
    # Only the genotyped count here, so that a row of totals can't make a status look like a measurement.
    values = trait.values[~np.isnan(trait.values)]
    if _could_be_groups(values):
        example = "--case 2 --control 1" if 1 in values and 2 in values else "--case and --control"
        raise OptionError(
            f"{column} holds {examples(column.levels)}, which could be groups or a measurement. "
            f"Give {example}, name a missing code with --missing, or give --trait-type quantitative."
            f"{_blame_ungenotyped_row(column)}"
        )
    return trait


def _blame_ungenotyped_row(column: TableColumn) -> str:
    """Return a sentence on the first row with a value that no genotyped person has, or nothing if there is none."""
    unused = set(column.levels) - {column.levels[code] for code in np.unique(column.codes) if code >= 0}
    for row, cell in enumerate(column.cells if unused else []):
        if column.level_of(cell) in unused:
            line = column.table.line_numbers[row]
            return f" No genotyped person has the {cell[:40]!r} on line {line}: if that is a total, delete the line."
    return ""


def _is_measurement(column: TableColumn) -> bool:
    return column.has_numbers() and column.has_more_levels_than(MOST_CODES)


def _could_be_groups(values: Floats) -> bool:
    """Return whether these numbers could be codes for a status, so that the user must say what they are."""
    distinct, counts = np.unique(values, return_counts=True)
    if len(distinct) in (2, 3) and (distinct == distinct.round()).all():
        return True
    if len(distinct) <= 2 or len(distinct) > len(UNKNOWN_CODES) + 3:
        return False
    if set(distinct.tolist()) <= {0, 1, 2, *UNKNOWN_CODES}:
        return True
    # A count of rare events is mostly 0 and 1 too, but it has no gaps.
    is_count = distinct[0] in (0, 1) and (np.diff(distinct) == 1).all()
    share_in_top_two = np.sort(counts)[-2:].sum() / counts.sum()
    return not is_count and len(distinct) <= MOST_CODES and share_in_top_two >= TWO_GROUPS_SHARE


def _customary_groups(column: TableColumn, options: PhenotypeOptions) -> tuple[set[str], set[str]] | None:
    """Return the levels that mean case and those that mean control, or None if the column follows no custom."""
    levels = set(column.levels)
    if levels <= CASE_WORDS | CONTROL_WORDS:
        return levels & CASE_WORDS, levels & CONTROL_WORDS
    if levels == {"0", "1"} and column.plink:
        raise OptionError(
            f"{column} holds 0 and 1, which to PLINK are missing and control. If 1 is a case, give --case 1."
        )
    if levels == {"0", "1", "2"} and (column.plink or options.trait_type == "binary"):
        return {"2"}, {"1"}
    if levels <= {"1", "2"}:
        return {"2"}, {"1"}
    if levels <= {"0", "1"}:
        return {"1"}, {"0"}
    if levels & CASE_WORDS and levels & CONTROL_WORDS:
        stray = min(levels - CASE_WORDS - CONTROL_WORDS)
        row = next(row for row, cell in enumerate(column.cells) if column.level_of(cell) == stray)
        raise InputError(
            f"{column.table.where(row)}: {column.cells[row][:40]!r} in column {column.name!r} is neither case nor "
            "control. Correct it, name it with --missing, or give --case and --control."
        )
    return None


def _named_groups(column: TableColumn, options: PhenotypeOptions) -> tuple[set[str], set[str]]:
    """Return the levels of --case and of --control. If only one is given, the other is the level that remains."""
    cases = _named_level(column, "--case", options.case)
    controls = _named_level(column, "--control", options.control)
    if cases == controls:
        raise OptionError("--case and --control name the same value.")
    if cases and controls:
        return cases, controls
    others = set(column.levels) - cases - controls
    if len(others) > 1:
        option = "--control" if cases else "--case"
        raise OptionError(
            f"{column} also holds {examples(sorted(others))}. Choose one with {option}; the rest are left out."
        )
    return cases or others, controls or others


def _named_level(column: TableColumn, option: str, value: str | None) -> set[str]:
    """Return the level that an option names, as a set that is empty if the option wasn't given."""
    if value is None:
        return set()
    if normalised(value) not in column.levels:
        raise OptionError(f"{option} {value}: {column} has no such value. It holds {examples(column.levels)}.")
    return {normalised(value)}


def _binary(column: TableColumn, cases: set[str], controls: set[str]) -> CodedTrait:
    # The extra last entry is for code -1, which is no value.
    value_of_code = np.full(len(column.levels) + 1, np.nan)
    for code, level in enumerate(column.levels):
        if level in cases or level in controls:
            value_of_code[code] = level in cases
    # The summary names what was taken as missing, apart from what plainly says so, such as NA.
    unused = set(map(normalised, column.distinct_cells)) - cases - controls
    named = {*column.levels, *column.missing}
    missing_codes = sorted((level for level in unused if level in named or is_number(level)), reverse=True)
    case_words = "/".join(sorted(cases)) or "none"
    control_words = "/".join(sorted(controls)) or "none"
    coding = f"{case_words} = case, {control_words} = control{_describe_missing(missing_codes)}"
    return CodedTrait(value_of_code[column.codes], True, coding)


def _quantitative(column: TableColumn) -> CodedTrait:
    values, missing_codes = column.numbers("; for groups, give --case and --control")
    return CodedTrait(values, False, f"quantitative{_describe_missing(missing_codes)}")


def _describe_missing(codes: list[str]) -> str:
    if len(codes) > MOST_CODES:
        return f"; {len(codes)} other values missing"
    return f"; {' and '.join(codes)} missing" if codes else ""
