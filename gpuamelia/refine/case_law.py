"""The null of a case-control trait, for one gene's people, and exact draws from any tilt of it.

Within a stratum, a set of k cases among the gene's people is as likely as the product of their odds, times the weight
of the pool's having the remaining cases. Strata are independent.
"""

import cmath
import math

import numpy as np

from gpuamelia import ragged
from gpuamelia.engine.random import random_fraction
from gpuamelia.jit import jit
from gpuamelia.model.arrays import Floats, Ints
from gpuamelia.refine.gene_people import GenePeople
from gpuamelia.refine.poisson_binomial import (
    BISECTIONS,
    LARGEST_LOG_ODDS,
    LARGEST_SHIFT,
    fourier_series,
    log_ways,
    mean_cases,
    shift_odds,
)


class CaseLaw:
    """The law of which of a gene's people are cases, with `slopes` added to their log odds.

    `log_pool[pool_offsets[s] + k]` is the pool's log weight when stratum s has k cases among the gene's people.
    """

    def __init__(self, gene: GenePeople, slopes: Floats) -> None:
        self.gene = gene
        self.log_odds = _bounded(gene.cohort.sorted_values[gene.ranks] + slopes)
        self.pool_offsets = ragged.offsets(np.diff(gene.stratum_offsets) + 1)
        self.log_pool = self._log_pool()
        self.log_total = _fit(self, self.log_odds)[0]

    def _log_pool(self) -> Floats:
        """Return each stratum's log weights for the cases that are left to its pool, whose people are taken in bins."""
        gene = self.gene
        cohort = gene.cohort
        offsets, bins = ragged.take(cohort.bins.stratum_offsets, gene.cohort_strata)
        bin_of_person = np.searchsorted(cohort.bins.starts[bins], gene.ranks, side="right") - 1
        sizes = cohort.bin_sizes[bins] - np.bincount(bin_of_person, minlength=len(bins))
        odds = np.exp(cohort.sorted_values[gene.ranks])
        cases = cohort.bin_expected_cases[bins] - ragged.sums_by(bin_of_person, odds / (1 + odds), len(bins))
        controls = cohort.bin_expected_controls[bins] - ragged.sums_by(bin_of_person, 1 / (1 + odds), len(bins))
        bin_odds = np.divide(cases, controls, out=np.ones(len(bins)), where=sizes > 0)
        return log_ways(offsets, bin_odds, sizes, gene.scheme.stratum_cases[gene.cohort_strata], self.pool_offsets)

    def tilted(self, slopes: Floats) -> "TiltedCases":
        """Return this law, reweighted by exp(slopes @ labels)."""
        return TiltedCases(self, slopes)

    def values_of(self, states: np.ndarray) -> Floats:
        """Return drawn labels as numbers."""
        return states.astype(np.float64)


class TiltedCases:
    """A tilted law. `log_mean_factor` is the log of the mean of exp(slopes @ labels) under the law that was tilted.

    A stratum is drawn by rejection: its people are drawn independently, and then kept with a chance in proportion to
    the pool's weight. Adding a shift to everyone's log odds, and taking it off that weight again for each case, leaves
    the law as it is. The shift is chosen so that the likeliest number of cases is always kept.
    """

    def __init__(self, law: CaseLaw, slopes: Floats) -> None:
        self._offsets = law.gene.stratum_offsets
        log_odds = _bounded(law.log_odds + slopes)
        self._slopes = log_odds - law.log_odds
        log_total, self._chances, self._acceptance, self.means = _fit(law, log_odds)
        self.log_mean_factor = log_total - law.log_total

    def draw(self, rng: np.random.Generator, count: int) -> tuple[np.ndarray, Floats]:
        """Return draws x people of labels, and each draw's log of (untilted chance / chance of being drawn)."""
        labels = np.empty((count, len(self._chances)), np.uint8)
        _draw(rng.integers(2**64, dtype=np.uint64), self._offsets, self._chances, self._acceptance, labels)
        return labels, self.log_mean_factor - labels @ self._slopes


def _bounded(log_odds: Floats) -> Floats:
    """Return the log odds, held within the range in which their exponentials can be multiplied."""
    return np.clip(log_odds, -LARGEST_LOG_ODDS, LARGEST_LOG_ODDS)


def _fit(law: CaseLaw, log_odds: Floats) -> tuple[float, Floats, Floats, Floats]:
    """Return the log of the total weight, the chances to draw with, those of keeping a draw, and the mean labels."""
    chances = np.empty(len(log_odds))
    acceptance = np.empty(len(law.log_pool))
    means = np.zeros(len(log_odds))
    ones = np.ones(len(log_odds), np.int64)
    log_total = _fit_strata(law.gene.stratum_offsets, np.exp(log_odds), ones, law.log_pool, chances, acceptance, means)
    return log_total, chances, acceptance, means


@jit
def _fit_strata(
    offsets: Ints, odds: Floats, ones: Ints, log_pool: Floats, chances: Floats, acceptance: Floats, means: Floats
) -> float:
    """Fill in the arrays that `_fit` returns, a stratum at a time, and return the log of the total weight."""
    log_total = 0.0
    for stratum in range(len(offsets) - 1):
        people = slice(offsets[stratum], offsets[stratum + 1])
        counts = slice(offsets[stratum] + stratum, offsets[stratum + 1] + stratum + 1)
        pool = log_pool[counts]
        kept = acceptance[counts]
        shift = _shift_at_pool_slope(odds[people], ones[people], pool)
        largest = -math.inf
        for cases in range(len(pool)):
            largest = max(largest, pool[cases] - shift * cases)
        for cases in range(len(pool)):
            kept[cases] = math.exp(pool[cases] - shift * cases - largest)
        log_total += largest + shift_odds(odds[people], ones[people], shift, chances[people])
        log_total += math.log(_share_kept(chances[people], ones[people], kept, means[people]))
    return log_total


@jit(inner=True)
def _shift_at_pool_slope(odds: Floats, ones: Ints, log_pool: Floats) -> float:
    """Return the shift that equals the slope of the pool's log weight, which is concave, at the mean it leads to."""
    fewest_possible = 0
    while log_pool[fewest_possible] == -math.inf:
        fewest_possible += 1
    low = -LARGEST_SHIFT
    high = LARGEST_SHIFT
    for _ in range(BISECTIONS):
        shift = (low + high) / 2
        cases = min(int(mean_cases(odds, ones, shift)), len(odds) - 1)
        if cases < fewest_possible or log_pool[cases + 1] - log_pool[cases] > shift:
            low = shift
        else:
            high = shift
    return shift


@jit(inner=True)
def _share_kept(chances: Floats, ones: Ints, acceptance: Floats, means: Floats) -> float:
    """Return the share of draws that are kept, and add each person's mean label among those to `means`."""
    fewest, period, terms = fourier_series(chances, ones)
    share = 0.0
    for frequency in range(len(terms)):
        turn = cmath.exp(2j * math.pi * frequency / period)
        transform = 0j
        for cases in range(min(fewest + period, len(acceptance)) - 1, fewest - 1, -1):
            transform = transform * turn.conjugate() + acceptance[cases]
        term = terms[frequency] * transform * cmath.exp(-2j * math.pi * (frequency * fewest % period) / period)
        share += term.real
        # A person's factor in the characteristic function is swapped for the part of it in which they are a case.
        for person in range(len(chances)):
            as_case = chances[person] * turn
            either = as_case + (1 - chances[person])
            means[person] += (term * as_case * either.conjugate()).real / (either.real**2 + either.imag**2)
    for person in range(len(chances)):
        means[person] /= share
    return share


@jit(_nrt=False)
def _draw(key: np.uint64, offsets: Ints, chances: Floats, acceptance: Floats, labels: Ints) -> None:
    """Fill in draws x people of labels. A stratum is drawn again until it is kept."""
    counter = 0
    for draw in range(len(labels)):
        stratum = 0
        while stratum < len(offsets) - 1:
            start = offsets[stratum]
            stop = offsets[stratum + 1]
            stratum_labels = labels[draw, start:stop]
            stratum_chances = chances[start:stop]
            cases = 0
            for person in range(stop - start):
                is_case = random_fraction(key, counter + person) < stratum_chances[person]
                stratum_labels[person] = is_case
                cases += is_case
            counter += stop - start + 1
            if random_fraction(key, counter - 1) < acceptance[start + stratum + cases]:
                stratum += 1
