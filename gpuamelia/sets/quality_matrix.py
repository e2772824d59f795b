"""Everything that is done with the dense matrix of call quality.

The matrix may be a NumPy or a CuPy array. It stays where it is, and only small results come back to the host.
"""

from itertools import pairwise
from typing import Any

import numpy as np

from gpuamelia import ragged
from gpuamelia.jit import jit
from gpuamelia.model.arrays import Flags, Floats, Ints


def to_host(array: Any) -> np.ndarray:
    """Return a NumPy or CuPy array as a NumPy one."""
    return array if isinstance(array, np.ndarray) else array.get()


class QualityMatrix:
    """Each call's chance of being right, as alleles x people. A cell is a call's index in the flattened matrix."""

    def __init__(self, quality: Any) -> None:
        """Take over an array, which is overwritten."""
        self._quality = quality if quality.flags.c_contiguous else quality.copy(order="C")

    def cells_below(self, limit: float) -> Ints:
        """Return the ascending cells whose quality is below the limit."""
        return to_host(np.flatnonzero(self._quality < limit))

    def clear_cells(self, cells: Ints) -> None:
        """Give these calls a quality of 0."""
        self._quality.reshape(-1)[self._beside(cells)] = 0

    def clear_people(self, rows: Ints, people: Flags) -> None:
        """Give these people a quality of 0 in these rows."""
        self._quality[self._beside(rows)[:, None], self._beside(np.flatnonzero(people))] = 0

    def at(self, cells: Ints) -> Floats:
        """Return the quality of these calls."""
        return to_host(self._quality.take(self._beside(cells)))

    def weighted_sums(self, rows: Ints, weights: Floats) -> Floats:
        """Return these rows' sums over people of weight x quality, with a column for each of four rows of weights.

        Three further columns have the sums of weight x quality squared, for the first three rows.
        """
        if isinstance(self._quality, np.ndarray):
            return _weighted_sums(self._quality, rows, weights)
        # A product of matrices would make every process that reads start cuBLAS, which is slow to load.
        chosen = self._quality.take(self._beside(rows), axis=0)
        squared = chosen * chosen
        on_card = self._beside(weights)
        sums = [(chosen * weight).sum(axis=1) for weight in on_card]
        sums += [(squared * weight).sum(axis=1) for weight in on_card[:3]]
        return to_host(np.stack(sums, axis=1))

    def add_rows(self, offsets: Ints, rows: Ints, totals: Floats) -> Floats:
        """Return `totals`, which is sets x people, plus the quality in each set's rows. It may be overwritten.

        Set k has `rows[offsets[k]:offsets[k + 1]]`. They are added one by one, so that the rounding is the same on
        every device, and wherever one block ends and the next starts.
        """
        if isinstance(self._quality, np.ndarray):
            return _add_rows(self._quality, offsets, rows, totals)
        # A card takes every set's first row in one step, then every second row, and so on. It is waited for only once.
        # With the longest sets first, those that have a row in any step lie together.
        longest_first = np.argsort(-np.diff(offsets), kind="stable")
        offsets, entries = ragged.take(offsets, longest_first)
        step_of_entry = np.arange(len(entries)) - offsets[ragged.owners(offsets)]
        rows_by_step = self._beside(rows[entries[np.argsort(step_of_entry, kind="stable")]])
        sums = self._beside(totals[longest_first])
        for start, stop in pairwise(ragged.offsets(np.bincount(step_of_entry)).tolist()):
            unfinished = sums[: stop - start]
            unfinished += self._quality.take(rows_by_step[start:stop], axis=0)
        totals[longest_first] = to_host(sums)
        return totals

    def _beside(self, array: np.ndarray) -> Any:
        """Return a NumPy array on the same device as the matrix."""
        return np.asarray(array, like=self._quality)


@jit(fastmath={"reassoc", "contract"})
def _weighted_sums(quality: Floats, rows: Ints, weights: Floats) -> Floats:
    """Return `QualityMatrix.weighted_sums` in one pass, which takes a third of the time of seven dot products."""
    sums = np.empty((len(rows), 7))
    for index, row in enumerate(rows):
        first = second = third = fourth = 0.0
        first_squared = second_squared = third_squared = 0.0
        for person in range(quality.shape[1]):
            value = quality[row, person]
            square = value * value
            first += weights[0, person] * value
            second += weights[1, person] * value
            third += weights[2, person] * value
            fourth += weights[3, person] * value
            first_squared += weights[0, person] * square
            second_squared += weights[1, person] * square
            third_squared += weights[2, person] * square
        for column, total in enumerate((first, second, third, fourth, first_squared, second_squared, third_squared)):
            sums[index, column] = total
    return sums


@jit
def _add_rows(quality: Floats, offsets: Ints, rows: Ints, totals: Floats) -> Floats:
    """Return `QualityMatrix.add_rows`, with no copy of the rows."""
    for index in range(len(totals)):
        total = totals[index]
        for entry in range(offsets[index], offsets[index + 1]):
            values = quality[rows[entry]]
            for person in range(len(total)):
                total[person] += values[person]
    return totals
