"""QQ curves that allow for discrete p-values.

A gene with few carriers has few possible p-values and no small ones. Ranked among the other genes, it drags the curve
below the diagonal and hides inflation. So those genes get a curve of their own, and no say in lambda.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import betaincinv, chdtri

from gpuamelia.model.arrays import Floats, Ints

# Twenty carriers, all in one of two equal groups, just reach exome-wide significance: 2 / 2**20 < 2.5e-6.
MANY_CARRIERS = 20
FEWEST_FOR_INFLATION = 100
_POINTS, _BAND_POINTS = 400, 30


class Curve(NamedTuple):
    """Thinned where points would overlap. Every value is -log10 p."""

    few: bool
    size: int
    inflation: float | None
    expected: Floats
    observed: Floats
    gene: Ints
    band: Floats  # three rows: expected, and the ends of its pointwise 95% interval

    @property
    def label(self) -> str:
        carriers = f"under {MANY_CARRIERS} carriers" if self.few else f"{MANY_CARRIERS}+ carriers"
        inflation = "" if self.inflation is None else f", λ = {self.inflation:.2f}"
        return f"{carriers}: {self.size:,} gene{'s' * (self.size != 1)}{inflation}"


def curves(scores: Floats, carriers: Floats, genes: Ints) -> list[Curve]:
    """`scores` are -log10 p, descending. The curve of the genes with many carriers comes first."""
    many = carriers >= MANY_CARRIERS
    return [_curve(few, scores[kept], genes[kept]) for few, kept in ((False, many), (True, ~many)) if kept.any()]


def _ranks(size: int, points: int) -> Ints:
    return np.unique(np.geomspace(1, size, points).round().astype(int))


def _curve(few: bool, scores: Floats, genes: Ints) -> Curve:
    size, inflation = len(scores), None
    if not few and size >= FEWEST_FOR_INFLATION:
        inflation = float(chdtri(1, 10 ** -np.median(scores)) / chdtri(1, 0.5))
    ranks, knots = _ranks(size, _POINTS), _ranks(size, _BAND_POINTS)
    band = -np.log10([knots / (size + 1), *(betaincinv(knots, size + 1 - knots, tail) for tail in (0.975, 0.025))])
    return Curve(few, size, inflation, -np.log10(ranks / (size + 1)), scores[ranks - 1], genes[ranks - 1], band)
