"""QQ curves that allow for discrete p-values.

A gene with few carriers has few possible p-values and no small ones. Ranked among the other genes, it drags the curve
below the diagonal and hides inflation. So those genes get a separate curve, and don't count towards lambda.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import betaincinv

from gpuamelia.model.arrays import Floats, Ints
from gpuamelia.structure.inflation import FEWEST_GENES, lambda_of
from gpuamelia.wording import counted

_CURVE_POINTS = 400
_BAND_POINTS = 30


class Curve(NamedTuple):
    """The points of a QQ plot as -log10 p, thinned where they would overlap."""

    few_carriers: bool  # Its genes have fewer carriers than the next field.
    enough_carriers: int
    size: int  # the number of genes, before thinning
    inflation: float | None  # lambda: the median chi-square over its null value
    expected: Floats
    observed: Floats
    rows: Ints  # of each point
    band: Floats  # three rows: the expected value, and the ends of its pointwise 95% interval

    @property
    def label(self) -> str:
        """The curve's entry in the legend."""
        enough = f"{self.enough_carriers:,}"
        carriers = f"under {enough} carriers" if self.few_carriers else f"{enough}+ carriers"
        inflation = "" if self.inflation is None else f", λ = {self.inflation:.2f}"
        return f"{carriers}: {counted(self.size, 'gene')}{inflation}"


def curves(scores: Floats, carriers: Floats, rows: Ints, enough_carriers: int) -> list[Curve]:
    """Return the curve of the genes with many carriers and then that of the rest, but no empty one.

    `scores` are -log10 p, in descending order.
    """
    has_many = carriers >= enough_carriers
    groups = {False: has_many, True: ~has_many}
    return [_curve(few, enough_carriers, scores[kept], rows[kept]) for few, kept in groups.items() if kept.any()]


def _curve(few_carriers: bool, enough_carriers: int, scores: Floats, rows: Ints) -> Curve:
    size = len(scores)
    inflation = None
    if not few_carriers and size >= FEWEST_GENES:
        inflation = lambda_of(10**-scores)
    ranks = _thinned_ranks(size, _CURVE_POINTS)
    expected = -np.log10(ranks / (size + 1))
    return Curve(
        few_carriers, enough_carriers, size, inflation, expected, scores[ranks - 1], rows[ranks - 1], _band(size)
    )


def _band(size: int) -> Floats:
    """Return `Curve.band`. The k-th smallest of n uniform p-values has the law Beta(k, n + 1 - k)."""
    ranks = _thinned_ranks(size, _BAND_POINTS)
    largest_p = betaincinv(ranks, size + 1 - ranks, 0.975)
    smallest_p = betaincinv(ranks, size + 1 - ranks, 0.025)
    return -np.log10([ranks / (size + 1), largest_p, smallest_p])


def _thinned_ranks(size: int, points: int) -> Ints:
    """Return at most `points` of the ranks from 1 to `size`, evenly spread on a log scale."""
    return np.unique(np.geomspace(1, size, points).round().astype(int))
