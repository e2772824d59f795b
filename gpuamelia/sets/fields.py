"""The fields of the VCF that options name, and the numbers and words in their cells."""

import operator
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from math import isfinite, nan
from urllib.parse import unquote

import numpy as np

from gpuamelia.errors import InputError
from gpuamelia.model.arrays import Flags, Floats, Ints
from gpuamelia.model.calls import Sites
from gpuamelia.readers.genes.annotations import Annotations
from gpuamelia.readers.genes.effects import Entry
from gpuamelia.readers.genes.info import ABSENT, InfoField, site_name
from gpuamelia.sets.coordinates import factorize
from gpuamelia.sets.expressions import Comparison

OPERATORS = {
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "==": operator.eq,
    "!=": operator.ne,
}
_VALUE_SEPARATOR = re.compile("[&,;|]")
_ABSENT_AS_NAN = dict.fromkeys(ABSENT, "nan")


@dataclass(frozen=True)
class Subfield:
    """One column of the entries of CSQ or the like."""

    column: int
    allele_column: int

    def cell(self, entry: Entry | None) -> str:
        return entry[self.column] if entry else ""

    def numeric_cell(self, entry: Entry | None) -> str:
        """Return the cell without other alleles' numbers, which older VEP adds to frequencies: `A:0.01&G:0.2`."""
        cell = self.cell(entry)
        if not entry or ":" not in cell:
            return cell
        pairs = [value.partition(":") for value in cell.split("&")]
        return "&".join(number for allele, _, number in pairs if allele == entry[self.allele_column])


@dataclass(frozen=True)
class VcfField:
    """Where one genotype file keeps a field."""

    origin: str  # such as INFO/AF or CSQ/AF
    reader: InfoField | Subfield


def find_field(name: str, annotations: Annotations) -> VcfField | None:
    """Return the INFO field of this name, or else the subfield, or None. `CSQ/AF` and `INFO/AF` say which."""
    effects = annotations.effects
    prefix, _, bare_name = name.partition("/")
    if prefix not in ("INFO", effects.key if effects else "INFO") or not bare_name:
        prefix = ""
        bare_name = name
    if prefix in ("", "INFO") and bare_name in annotations.info_fields:
        return VcfField(f"INFO/{bare_name}", annotations.info_fields[bare_name])
    if effects and prefix != "INFO" and bare_name in effects.subfields:
        return VcfField(f"{effects.key}/{bare_name}", Subfield(effects.column(bare_name), effects.allele_column))
    return None


def field_names(annotations: Annotations) -> list[str]:
    """Return the names of the file's INFO fields and subfields."""
    effects = annotations.effects
    if effects is None:
        return list(annotations.info_fields)
    return [name for name in annotations.info_fields if name != effects.key] + effects.subfields


class Numbers:
    """The numbers of some rows, each of which may have none, one or several."""

    def __init__(self, values: Floats, row: Ints | None = None, rows: int | None = None) -> None:
        """`row` has each value's. Without it, there is one value for each row, which is NaN for none."""
        is_present = ~np.isnan(values)
        self._values = values[is_present]
        self._row = np.flatnonzero(is_present) if row is None else row[is_present]
        self._rows = len(values) if rows is None else rows

    @classmethod
    def parse(cls, cells: list[str], origin: str, sites: Sites, allele: Ints) -> "Numbers":
        """Return the numbers in each cell. `allele` has each cell's, for the message if it holds something else."""
        try:
            values = np.fromiter(map(float, map(_ABSENT_AS_NAN.get, cells, cells)), float, len(cells))
            if not np.isinf(values).any():
                return cls(values)
        except ValueError:
            pass
        rows = []
        numbers = []
        for row, cell in enumerate(cells):
            for text in _VALUE_SEPARATOR.split(unquote(cell)):
                if text in ABSENT:
                    continue
                numbers.append(_number(text))
                rows.append(row)
                if not isfinite(numbers[-1]):
                    raise InputError(
                        f"{origin} is {text[:40]!r} at {site_name(sites, int(allele[row]))}, which isn't a number. "
                        "Choose a numeric field, or in a mask compare it with text in quotes."
                    )
        return cls(np.array(numbers, float), np.array(rows, np.int64), len(cells))

    def largest(self) -> Floats:
        """Return each row's largest number, or NaN."""
        largest = np.full(self._rows, np.nan)
        np.fmax.at(largest, self._row, self._values)
        return largest

    def passing(self, comparison: Comparison) -> Flags:
        """Return whether any of each row's numbers passes; for `!=`, whether it has some and all of them do."""
        passes = OPERATORS[comparison.operator](self._values, comparison.value)
        result = np.zeros(self._rows, bool)
        result[self._row[passes]] = True
        if comparison.operator == "!=":
            result[self._row[~passes]] = False
        return result


def _number(text: str) -> float:
    """Return the number, or NaN. PolyPhen and SIFT write theirs as `benign(0.01)`."""
    try:
        return float(text[text.find("(") + 1 :].rstrip(")"))
    except ValueError:
        return nan


class Words:
    """The text of some rows. A cell such as `pathogenic&likely_pathogenic` has several words."""

    def __init__(self, cells: Sequence[str]) -> None:
        self._cells, self._cell_of_row = factorize(cells)

    @cached_property
    def _words(self) -> list[set[str]]:
        """For each distinct cell: all of it, its parts, and those without a score in brackets, in lower case."""
        words = []
        for cell in self._cells:
            # VCF writes the characters that it reserves as %2C and the like.
            parts = [unquote(part).strip().lower() for part in _VALUE_SEPARATOR.split(cell) if part not in ABSENT]
            words.append(
                {cell.lower(), unquote(cell).lower(), *parts, *(part.partition("(")[0] for part in parts)}
                if parts
                else set()
            )
        return words

    def passing(self, comparison: Comparison) -> Flags:
        """Return whether each row has the text; for `!=`, whether it has some other text instead."""
        text = str(comparison.value).lower()
        wants_it = comparison.operator == "=="
        return np.array([bool(words) and (text in words) == wants_it for words in self._words], bool)[self._cell_of_row]
