"""The genomic inflation factor, lambda, beside the range that these genes would give in a sound study."""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from scipy.special import betaincinv, chdtri, ndtr

from gpuamelia.model.arrays import Floats, Ints

if TYPE_CHECKING:
    import pandas as pd

FEWEST_GENES = 30
FEWEST_CARRIERS = 20
# With fewer carriers than this expected in the smaller group, most p-values are near 1 whatever the study is like.
_FEWEST_EXPECTED = 5
_LOCUS_LENGTH = 25_000  # Sets that start within one such stretch are in linkage, and count as one towards the range.
_OUTSIDE_RANGE = 1e-3  # the chance that any test and mask of a sound study lies outside its range
_MEDIAN = chdtri(1, 0.5)


class Inflation(NamedTuple):
    """Lambda for one test and mask, and the range from `low` to `high` that a sound study would give."""

    factor: float
    low: float
    high: float
    genes: int
    test: str
    mask: str

    def record(self) -> dict[str, object]:
        """Return the entry for run.json."""
        numbers = {"lambda": round(self.factor, 3), "low": round(self.low, 3), "high": round(self.high, 3)}
        return numbers | {"genes": self.genes, "test": self.test, "mask": self.mask}


def fewest_carriers(case_share: float | None) -> int:
    """Return how many carriers a gene needs to count towards lambda. `case_share` is None for a quantitative trait."""
    if case_share is None:
        return FEWEST_CARRIERS
    return max(FEWEST_CARRIERS, int(_FEWEST_EXPECTED / min(case_share, 1 - case_share)))


def lambda_of(p: Floats) -> float:
    """Return the chi-square of the median p, over that of 1/2."""
    return float(chdtri(1, np.median(p)) / _MEDIAN)


def inflations(results: "pd.DataFrame", case_share: float | None) -> list[Inflation]:
    """Return lambda for each test and mask of one trait's results that has enough genes with enough carriers."""
    carriers = results["case_carriers"].to_numpy(np.float64, na_value=0)
    carriers = carriers + results["control_carriers"].to_numpy(np.float64, na_value=0)
    p = results["p"].to_numpy(np.float64)
    is_counted = ~np.isnan(p) & (carriers >= fewest_carriers(case_share))
    p = p[is_counted]
    carriers = carriers[is_counted]
    results = results[is_counted]
    loci = _loci(results)
    series = results.groupby(["test", "mask"], sort=False).indices
    series = {key: rows for key, rows in series.items() if len(rows) >= FEWEST_GENES}

    found = []
    for (test, mask), rows in series.items():
        steps = np.zeros(1) if case_share is None else (carriers[rows] * case_share * (1 - case_share)) ** -0.5
        low, high = expected_range(len(np.unique(loci[rows])), steps, _OUTSIDE_RANGE / len(series))
        found.append(Inflation(lambda_of(p[rows]), low, high, len(rows), test, mask))
    return found


def _loci(results: "pd.DataFrame") -> Ints:
    """Return a number for each row's locus. A set with no one position is a locus by itself."""
    start = results["start"].to_numpy(np.float64, na_value=np.nan)
    chromosome, names = results["chrom"].factorize(use_na_sentinel=False)
    stretch = np.where(np.isnan(start), -1 - np.arange(len(start)), start // _LOCUS_LENGTH)
    return stretch.astype(np.int64) * len(names) + chromosome


def expected_range(genes: int, steps: Floats, chance: float) -> tuple[float, float]:
    """Return the range that holds lambda but for this chance, for independent genes with no association.

    The median of uniform p-values has a beta distribution, which gives the top of the range: discrete p-values can
    only be larger. For the bottom, `steps` has the change in each gene's z-score when one more carrier is a case. A
    tail that includes its own last step is that of a z-score which is half a step smaller.
    """
    half = (genes + 1) / 2
    low_quantile = betaincinv(half, half, chance / 2)
    high = chdtri(1, low_quantile) / _MEDIAN
    z = np.linspace(0, 0.7, 141)
    share_beyond = 2 * ndtr(-z[:, None] - np.quantile(steps, np.linspace(0.005, 0.995, 100)) / 2).mean(axis=1)
    low = np.interp(low_quantile, 1 - share_beyond, z) ** 2 / _MEDIAN
    return float(low), float(high)
