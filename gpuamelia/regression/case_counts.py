"""Who the cases are, given their number in each stratum.

People are cases independently, with their fitted chances, and each stratum's total is then conditioned on. That is the
law of the permutations, and the likelihood of conditional logistic regression.

A large stratum's non-carriers are approximated here, for speed. `refine.poisson_binomial` has their exact law.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy.special import logit

from gpuamelia import ragged
from gpuamelia.caching import once_for_each
from gpuamelia.jit import jit
from gpuamelia.model.arrays import Flags, Floats, Ints
from gpuamelia.model.null_model import NullModel
from gpuamelia.regression.saddlepoint import MAX_STEPS, newton_step

# A stratum of up to this many people is conditioned on exactly. In a larger one, fitting an intercept does as well, to
# within about 1% of a chi-square.
SMALL_STRATUM = 100


class CaseStrata(NamedTuple):
    """A binary null's people, sorted by stratum."""

    position: Ints  # of each of the null's people in that order
    offsets: Ints  # where each stratum starts
    chance: Floats  # fitted, by position
    log_odds: Floats  # likewise
    cases: Ints  # in each stratum
    variance: Floats  # each stratum's sum of chance (1 - chance)
    equal_odds: Flags  # whether all of a stratum's people have one chance


@once_for_each
def case_strata(null: NullModel) -> CaseStrata:
    """Return the null's people in the order of their strata, with each stratum's totals."""
    order = np.argsort(null.strata, kind="stable")
    position = np.empty(len(order), np.int64)
    position[order] = np.arange(len(order))
    offsets = ragged.offsets(np.bincount(null.strata))
    chance = null.fitted[order]
    cases = np.bincount(null.strata, null.outcome).astype(np.int64)
    equal_odds = np.maximum.reduceat(chance, offsets[:-1]) == np.minimum.reduceat(chance, offsets[:-1])
    variance = ragged.sums(offsets, chance * (1 - chance))
    return CaseStrata(position, offsets, chance, logit(chance), cases, variance, equal_odds)


class NonCarrierPool(NamedTuple):
    """A stratum's non-carriers. Their number of cases is taken as a binomial, narrowed to have the right variance."""

    people: int
    share: float  # their mean chance
    narrowing: float  # the binomial's variance over theirs; 1, and exact, if they have equal odds


@jit(inner=True)
def pool_of(strata: CaseStrata, stratum: int, carriers: Ints) -> NonCarrierPool:
    """Return the pool that is left of a stratum without the carriers at these positions."""
    people = strata.offsets[stratum + 1] - strata.offsets[stratum] - len(carriers)
    if strata.equal_odds[stratum] or people == 0:
        return NonCarrierPool(people, strata.chance[strata.offsets[stratum]], 1.0)
    mean = float(strata.cases[stratum])  # The intercept makes the chances add up to this.
    variance = strata.variance[stratum]
    for position in carriers:
        mean -= strata.chance[position]
        variance -= strata.chance[position] * (1 - strata.chance[position])
    share = min(max(mean / people, 1e-12), 1 - 1e-12)
    # A pool whose total is all but certain is given more room than it has, which can only raise a small p.
    return NonCarrierPool(people, share, min(people * share * (1 - share) / max(variance, 1e-300), 10.0))


@jit(inner=True)
def logistic(log_odds: float) -> float:
    """Return the chance that has these log odds."""
    return 1 / (1 + math.exp(-log_odds))


@jit(inner=True)
def add_person(distribution: Floats, highest: int, chance: float) -> None:
    """Add someone to the distribution of a number of cases, keeping the counts up to `highest`."""
    for count in range(highest, 0, -1):
        distribution[count] = chance * distribution[count - 1] + (1 - chance) * distribution[count]
    distribution[0] *= 1 - chance


@jit(inner=True)
def pool_log_chances(strata: CaseStrata, stratum: int, carriers: Ints, log_chances: Floats, scratch: Floats) -> None:
    """Fill in, for j from 0 to the number of carriers, the log chance that the pool has all but j of the cases.

    They are right up to a shared constant. `carriers` are ascending positions. `scratch` has a cell for each count
    of cases in a small stratum.
    """
    cases = strata.cases[stratum]
    start = strata.offsets[stratum]
    stop = strata.offsets[stratum + 1]
    for j in range(len(carriers) + 1):
        log_chances[j] = -np.inf
    most = min(len(carriers), cases)

    if stop - start <= SMALL_STRATUM and not strata.equal_odds[stratum]:
        for count in range(cases + 1):
            scratch[count] = count == 0
        passed = 0
        for position in range(start, stop):
            if passed < len(carriers) and carriers[passed] == position:
                passed += 1
            else:
                add_person(scratch, cases, strata.chance[position])
        for j in range(most + 1):
            if scratch[cases - j] > 0:
                log_chances[j] = math.log(scratch[cases - j])
        return

    pool = pool_of(strata, stratum, carriers)
    fewest = max(cases - pool.people, 0)
    log_chances[fewest] = 0.0
    for j in range(fewest, most):
        # A binomial's chance of one case fewer, over its chance of this many.
        in_pool = cases - j
        ratio = in_pool / (pool.people - in_pool + 1) * (1 - pool.share) / pool.share
        log_chances[j + 1] = log_chances[j] + pool.narrowing * math.log(ratio)


@jit(inner=True)
def balancing_shift(log_odds: Floats, pool: NonCarrierPool, cases: int, shift: float) -> float:
    """Return the shift in everyone's log odds that makes these people and the pool expect this many cases.

    `shift` is a first guess.
    """
    pool_log_odds = math.log(pool.share / (1 - pool.share))
    low = -np.inf
    high = np.inf
    for _ in range(MAX_STEPS):
        chance = logistic(pool_log_odds + shift / pool.narrowing)
        excess = pool.people * chance - cases
        slope = pool.people * chance * (1 - chance) / pool.narrowing
        for value in log_odds:
            chance = logistic(value + shift)
            excess += chance
            slope += chance * (1 - chance)
        previous = shift
        shift, low, high = newton_step(shift, excess, slope, low, high)
        if abs(shift - previous) < 1e-6:
            break
    return shift


@jit
def conditional_means(log_odds: Floats, offsets: Ints, cases: Ints, least_chance: float) -> tuple[Floats, Floats]:
    """Return chances with these odds that add up to each stratum's cases, and each person's chance given that total.

    People are sorted by stratum, and every stratum has both cases and controls. In a large one the two are the same.
    """
    chance = np.empty(len(log_odds))
    given_total = np.empty(len(log_odds))
    later = np.empty((SMALL_STRATUM + 1, SMALL_STRATUM + 1))
    earlier = np.empty(SMALL_STRATUM + 1)
    nobody = NonCarrierPool(0, 0.5, 1.0)
    for stratum in range(len(cases)):
        start = offsets[stratum]
        stop = offsets[stratum + 1]
        shift = balancing_shift(log_odds[start:stop], nobody, cases[stratum], 0.0)
        for person in range(start, stop):
            chance[person] = min(max(logistic(log_odds[person] + shift), least_chance), 1 - least_chance)
            given_total[person] = chance[person]
        if stop - start <= SMALL_STRATUM:
            _chances_given_total(chance[start:stop], cases[stratum], given_total[start:stop], earlier, later)
    return chance, given_total


@jit(inner=True)
def _chances_given_total(chance: Floats, cases: int, given_total: Floats, earlier: Floats, later: Floats) -> None:
    """Fill in each person's chance of being a case and of the others having one case fewer, over the total's chance.

    `later[i]` becomes the distribution of cases from person i on, and `earlier` that of the people passed so far.
    """
    people = len(chance)
    for count in range(cases + 1):
        later[people, count] = count == 0
        earlier[count] = count == 0
    for person in range(people - 1, -1, -1):
        for count in range(cases + 1):
            later[person, count] = later[person + 1, count]
        add_person(later[person], cases, chance[person])
    for person in range(people):
        others = 0.0
        for count in range(cases):
            others += earlier[count] * later[person + 1, cases - 1 - count]
        given_total[person] = chance[person] * others / later[0, cases]
        add_person(earlier, cases, chance[person])


def variance_correction(variance: Floats, strata: Ints) -> Floats:
    """Return, for each person, the factor on their variance that gives scores their variance given the strata's totals.

    Centring in a stratum of m alike people takes 1 / m from variances that were already conditional: half, for matched
    pairs. This is Deville's approximation, which puts that back exactly for pairs and for equal odds.
    """
    total = np.bincount(strata, variance)[strata]
    share = np.divide(variance, total, out=np.zeros(len(variance)), where=total > 0)
    # No one person has over half of a fixed total's variance, but for rounding.
    return 1 / np.maximum(1 - np.bincount(strata, share**2), 0.5)[strata]
