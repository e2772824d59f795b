"""Everything that is done with the dense matrix of call quality.

The matrix may be a NumPy or a CuPy array. It stays where it is, and only small results come back to the host.
"""

from functools import cached_property
from typing import Any

import numpy as np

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

    def weighted_sums(self, weights: Floats, *, squared: bool = False) -> Floats:
        """Return alleles x weights: the sums over people of weight x quality, or of weight x quality squared."""
        values = self._squares if squared else self._quality
        # A product for each allele, unlike one for the whole matrix, rounds the same way whatever block it is in.
        return to_host(np.matmul(self._beside(weights), values[:, :, None])[:, :, 0])

    def add_rows(self, rows: Ints, total: Any | None) -> Any:
        """Return each person's `total` plus their quality in these rows. The result stays beside the matrix."""
        chosen = self._quality[self._beside(rows)]
        # Adding the old total first makes the rounding independent of where one block ends and the next starts.
        if total is not None:
            chosen[0] += self._beside(total)
        return chosen.sum(axis=0)

    @cached_property
    def _squares(self) -> Any:
        return self._quality * self._quality

    def _beside(self, array: Any) -> Any:
        """Return an array on the same device as the matrix."""
        if isinstance(self._quality, np.ndarray):
            return to_host(array)
        return np.asarray(array, like=self._quality)
