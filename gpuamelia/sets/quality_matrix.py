"""Everything that is done with the dense matrix of call quality.

The matrix may be a NumPy or a CuPy array. It stays where it is, and only small results come back to the host.
"""

from typing import Any

import numpy as np

from gpuamelia.model.arrays import Flags, Floats, Ints

_CELLS_IN_CACHE = 1 << 15  # on the CPU, sums take this many at a time, so that their squares never go to memory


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

    def weighted_sums(self, weights: Floats, squared: int) -> Floats:
        """Return each allele's sums over people of weight x quality, with a column for each row of `weights`.

        Further columns have the sums of weight x quality squared, for the first `squared` rows of `weights`.
        """
        alleles, people = self._quality.shape
        step = max(_CELLS_IN_CACHE // people, 1) if isinstance(self._quality, np.ndarray) else alleles
        columns = self._beside(weights)[:, :, None]
        sums = self._beside(np.empty((alleles, len(weights) + squared, 1, 1)))
        for start in range(0, alleles, step):
            # A dot product for each sum, unlike one product of matrices, rounds alike whatever block an allele is in.
            rows = self._quality[start : start + step, None, None, :]
            sums[start : start + step, : len(weights)] = rows @ columns
            sums[start : start + step, len(weights) :] = (rows * rows) @ columns[:squared]
        return to_host(sums)[:, :, 0, 0]

    def add_rows(self, rows: Ints, total: Any | None) -> Any:
        """Return each person's `total` plus their quality in these rows. The result stays beside the matrix."""
        chosen = self._quality[self._beside(rows)]
        # Adding the old total first makes the rounding independent of where one block ends and the next starts.
        if total is not None:
            chosen[0] += self._beside(total)
        return chosen.sum(axis=0)

    def _beside(self, array: Any) -> Any:
        """Return an array on the same device as the matrix."""
        if isinstance(self._quality, np.ndarray):
            return to_host(array)
        return np.asarray(array, like=self._quality)
