"""The -log10 p axis, which the page and the saved figures share."""

from typing import NamedTuple

import numpy as np

from gpuamelia.model import Floats

_KNEE, _SHARE_BELOW_KNEE = 10, 0.6


class Scale(NamedTuple):
    """Piecewise linear. Far tails are squeezed above a knee, or one gene at 1e-300 would flatten the rest."""

    scores: list[float]
    heights: list[float]  # of those scores, from 0 to 1
    ticks: list[int]

    def __call__(self, scores: Floats | list[int] | float) -> Floats:
        return np.interp(scores, self.scores, self.heights)


def scale_for(largest: float) -> Scale:
    if largest <= 2 * _KNEE:
        top = int(largest * 1.05) + 1
        return Scale([0, top], [0, 1], list(range(0, top + 1, 1 if top <= 6 else 2 if top <= 12 else 5)))
    step = next(step for step in (10, 20, 50, 100) if largest <= 3.5 * step)
    top = int(largest * 1.05) + 1
    far = [tick for tick in range(step, top + 1, step) if tick > _KNEE]
    return Scale([0, _KNEE, top], [0, _SHARE_BELOW_KNEE, 1], [*range(0, _KNEE + 1, 2), *far])
