"""What the text of a cell means: a number, a label, or no value."""

import re
import unicodedata

import numpy as np

from gpuamelia.model.arrays import Floats

NO_VALUE = frozenset({"", ".", "-", "?", "na", "n/a", "#n/a", "<na>", "nan", "null", "missing"})
MINUS_SIGN = "\N{MINUS SIGN}"
_NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|[.,]\d+)(e[-+]?\d+)?", re.IGNORECASE)
_WHOLE_NUMBER = re.compile(r"\+?(-?\d+)[.,]0*")
_AS_NAN = dict.fromkeys([*NO_VALUE, *map(str.upper, NO_VALUE)], "nan")


def is_number(cell: str) -> bool:
    """Return whether the cell is a number, with either a decimal point or a decimal comma."""
    return _NUMBER.fullmatch(cell.replace(MINUS_SIGN, "-")) is not None


def to_number(cell: str) -> float:
    """Return the value of a cell that passes `is_number`."""
    return float(cell.replace(",", ".").replace(MINUS_SIGN, "-"))


def is_value(cell: str) -> bool:
    """Return whether the cell is a number or says that there is none, and so isn't a heading."""
    return is_number(cell) or cell.lower() in NO_VALUE


def normalised(cell: str) -> str:
    """Return one spelling for `Case`, `case` and `Case.`, for `1` and `1.0`, and for each way to encode an accent."""
    cell = unicodedata.normalize("NFKC", cell).strip().replace(MINUS_SIGN, "-")
    if whole_number := _WHOLE_NUMBER.fullmatch(cell):
        return whole_number[1]
    if cell[-2:-1].isalpha():
        cell = cell.removesuffix(".")
    return cell.lower()


def plain_numbers(cells: list[str]) -> Floats | None:
    """Return the cells as numbers, with NaN for no value, or None unless all are written as programs write them."""
    if "_" in "".join(cells):
        return None  # Python would read 1_0 as 10.
    for texts in cells, map(_AS_NAN.get, cells, cells):
        try:
            return np.fromiter(map(float, texts), np.float64, len(cells))
        except ValueError:
            continue
    return None
