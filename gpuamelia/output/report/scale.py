"""The -log10 p axis, which the page and the saved figures share."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from gpuamelia.model.arrays import Floats

_SHARE_BELOW_KNEE = 0.6


class Scale(NamedTuple):
    """A piecewise linear axis. Far tails are squeezed above a knee, or one gene at 1e-300 would flatten the rest."""

    scores: list[float]  # at the bottom, at the knee if there is one, and at the top
    heights: list[float]  # of those scores, from 0 to 1
    ticks: list[int]

    def __call__(self, scores: ArrayLike) -> Floats:
        """Return the heights of these scores."""
        return np.interp(np.asarray(scores, float), self.scores, self.heights)

    @property
    def knee(self) -> float | None:
        return self.scores[1] if len(self.scores) > 2 else None


def scale_for(largest: float, knee: int) -> Scale:
    """Return a scale that holds the largest score. It bends at the knee only if that gives more room below it."""
    top = int(largest * 1.05) + 1
    if largest * _SHARE_BELOW_KNEE <= knee:
        return Scale([0, top], [0, 1], _ticks(0, top, most=8))
    far_ticks = [tick for tick in _ticks(knee, top, most=4) if tick - knee > (top - knee) / 7]
    return Scale([0, knee, top], [0, _SHARE_BELOW_KNEE, 1], _ticks(0, knee, most=6) + far_ticks)


def _ticks(low: int, high: int, most: int) -> list[int]:
    """Return round numbers from `low` to `high`, with at most `most` gaps between them."""
    step = next(step for step in (1, 2, 5, 10, 20, 50, 100) if high - low <= most * step)
    return [tick for tick in range(0, high + 1, step) if tick >= low]
