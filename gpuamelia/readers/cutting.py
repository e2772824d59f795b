"""Cuts columns out of rows that have one tab between their cells."""

import numpy as np

from gpuamelia.model.arrays import Floats
from gpuamelia.readers.cells import plain_numbers

ROWS_AT_ONCE = 4000


def cut_column(rows: list[str], index: int) -> list[str]:
    """Return the cells of one column."""
    return [row.split("\t", index + 1)[index].strip() for row in rows]


def cut_columns(
    rows: list[str], as_text: set[int], as_numbers: set[int]
) -> tuple[dict[int, list[str]], dict[int, Floats]]:
    """Return the cells of some columns and the numbers of others, by index, from one pass over the rows.

    A column of `as_numbers` is left out of the result if it fails `plain_numbers`.
    """
    cells: dict[int, list[str]] = {index: [] for index in as_text}
    numbers = {index: np.empty(len(rows)) for index in as_numbers}
    # NumPy parses a column without making a string of each cell, but only for as long as it meets no NA.
    complete = set(as_numbers)
    for start in range(0, len(rows), ROWS_AT_ONCE):
        indices = [*cells, *numbers]
        if not indices:
            break
        block = slice(start, start + ROWS_AT_ONCE)
        try:
            columns = _parse(rows[block], indices, complete)
        except ValueError:
            columns = _parse(rows[block], indices, set())
        for index, column in columns.items():
            if index in cells:
                cells[index] += map(str.strip, column.tolist())
                continue
            values = plain_numbers(column.tolist()) if column.dtype == object else column
            if values is None:
                del numbers[index]
                continue
            numbers[index][block] = values
            if np.isnan(values).any():
                complete.discard(index)
    return cells, numbers


def _parse(rows: list[str], indices: list[int], as_floats: set[int]) -> dict[int, np.ndarray]:
    """Return each column as floats or as strings. Raise ValueError for a cell that should be a float and isn't."""
    dtype = [(str(index), np.float64 if index in as_floats else object) for index in indices]
    records = np.loadtxt(rows, dtype, delimiter="\t", comments=None, usecols=indices, ndmin=1)
    return {index: records[str(index)] for index in indices}
