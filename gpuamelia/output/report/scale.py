"""The -log10 p axis, which the page and the saved figures share."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from gpuamelia.model.arrays import Floats

_SHARE_BELOW_KNEE = 0.6


class Scale(NamedTuple):
    """Piecewise linear. Far tails are squeezed above a knee, or one gene at 1e-300 would flatten the rest."""

    scores: list[float]
    heights: list[float]  # of those scores, from 0 to 1
    ticks: list[int]

    def __call__(self, scores: ArrayLike) -> Floats:
        return np.interp(np.asarray(scores, float), self.scores, self.heights)


def scale_for(largest: float, knee: int) -> Scale:
    top = int(largest * 1.05) + 1
    if largest <= 1.6 * knee:
        return Scale([0, top], [0, 1], _ticks(0, top, 8))
    far = [tick for tick in _ticks(knee, top, 4) if tick - knee > (top - knee) / 7]
    return Scale([0, knee, top], [0, _SHARE_BELOW_KNEE, 1], _ticks(0, knee, 6) + far)


def _ticks(low: int, high: int, most: int) -> list[int]:
    step = next(step for step in (1, 2, 5, 10, 20, 50, 100) if high - low <= most * step)
    return [tick for tick in range(0, high + 1, step) if tick >= low]
