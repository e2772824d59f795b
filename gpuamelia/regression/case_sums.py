"""The cumulant generating function K of the cases' total dose, given each stratum's number of cases.

Strata are independent, so K is a sum over those that hold a carrier. A small stratum's term is exact. A large one's
is Skovgaard's double saddlepoint: its intercept is shifted until the stratum again expects its own number of cases.
"""

import math
from typing import NamedTuple

import numpy as np

from gpuamelia.jit import jit
from gpuamelia.model.arrays import Floats, Ints
from gpuamelia.regression.carriers import GroupedCarriers
from gpuamelia.regression.case_counts import (
    SMALL_STRATUM,
    CaseStrata,
    balancing_shift,
    logistic,
    pool_log_chances,
    pool_of,
)


class CaseSum(NamedTuple):
    """One row's carriers, ready for K to be evaluated at many points."""

    offsets: Ints  # where each of its groups starts
    stratum: Ints  # of each group
    position: Ints  # of each carrier, in CaseStrata
    log_odds: Floats
    dose: Floats
    pool_log_chances: Floats  # for a small stratum's group g, these start at offsets[g] + g
    shift: Floats  # for a large stratum's group, the latest shift of its intercept
    tilted: Floats  # scratch, for each carrier
    scratch: Floats  # 3 x (SMALL_STRATUM + 1)


class Cumulants(NamedTuple):
    """K and its derivatives at one tilt."""

    value: float  # K, up to a constant
    mean: float  # K'
    variance: float  # K''
    log_information: float  # summed over the large strata's intercepts


@jit(inner=True)
def case_sum(strata: CaseStrata, carriers: GroupedCarriers, row: int) -> CaseSum:
    """Return one row's carriers, with the chances of their small strata's pools."""
    first_group = carriers.row_offsets[row]
    groups = carriers.row_offsets[row + 1] - first_group
    start = carriers.group_offsets[first_group]
    count = carriers.group_offsets[first_group + groups] - start
    terms = CaseSum(
        np.empty(groups + 1, np.int64),
        carriers.stratum[first_group : first_group + groups],
        np.empty(count, np.int64),
        np.empty(count),
        carriers.dose[start : start + count],
        np.empty(count + groups),
        np.empty(groups),
        np.empty(count),
        np.empty((3, SMALL_STRATUM + 1)),
    )
    for i in range(count):
        terms.position[i] = strata.position[carriers.person[start + i]]
        terms.log_odds[i] = strata.log_odds[terms.position[i]]
    terms.offsets[0] = 0
    for group in range(groups):
        terms.offsets[group + 1] = carriers.group_offsets[first_group + group + 1] - start
        terms.shift[group] = 0.0
        if _is_small(strata, terms.stratum[group]):
            positions = terms.position[terms.offsets[group] : terms.offsets[group + 1]]
            log_chances = terms.pool_log_chances[terms.offsets[group] + group :]
            pool_log_chances(strata, terms.stratum[group], positions, log_chances, terms.scratch[0])
    return terms


@jit(inner=True)
def _is_small(strata: CaseStrata, stratum: int) -> bool:
    return strata.offsets[stratum + 1] - strata.offsets[stratum] <= SMALL_STRATUM


@jit(inner=True)
def cumulants(strata: CaseStrata, terms: CaseSum, tilt: float) -> Cumulants:
    """Return K and its derivatives at `tilt`, which is a log odds ratio for each unit of dose."""
    for i in range(len(terms.dose)):
        terms.tilted[i] = terms.log_odds[i] + tilt * terms.dose[i]
    value = mean = variance = log_information = 0.0
    for group in range(len(terms.stratum)):
        if _is_small(strata, terms.stratum[group]):
            part = _small_stratum(terms, group, strata.cases[terms.stratum[group]])
        else:
            part = _large_stratum(strata, terms, group)
        value += part.value
        mean += part.mean
        variance += part.variance
        log_information += part.log_information
    return Cumulants(value, mean, variance, log_information)


@jit(inner=True)
def _mixture(first: Cumulants, second: Cumulants) -> Cumulants:
    """Return the log of the total mass, the mean and the variance of two distributions taken together."""
    if second.value == -np.inf:
        return first
    if first.value == -np.inf:
        return second
    ratio = math.exp(-abs(second.value - first.value))
    first_share = (1 if first.value > second.value else ratio) / (1 + ratio)
    second_share = (ratio if first.value > second.value else 1) / (1 + ratio)
    between = first_share * second_share * (second.mean - first.mean) ** 2
    return Cumulants(
        max(first.value, second.value) + math.log1p(ratio),
        first_share * first.mean + second_share * second.mean,
        first_share * first.variance + second_share * second.variance + between,
        0.0,
    )


@jit(inner=True, _nrt=False)
def _small_stratum(terms: CaseSum, group: int, cases: int) -> Cumulants:
    """Return a small stratum's exact term.

    Carriers are added one at a time, keeping the total dose's mass, mean and variance for each number of cases.
    """
    start = terms.offsets[group]
    carriers = terms.offsets[group + 1] - start
    most = min(carriers, cases)
    log_mass = terms.scratch[0]
    mean = terms.scratch[1]
    variance = terms.scratch[2]
    for j in range(most + 1):
        log_mass[j] = 0.0 if j == 0 else -np.inf
        mean[j] = 0.0
        variance[j] = 0.0
    for i in range(start, start + carriers):
        for j in range(min(i - start + 1, most), 0, -1):
            as_control = Cumulants(log_mass[j], mean[j], variance[j], 0.0)
            as_case = Cumulants(log_mass[j - 1] + terms.tilted[i], mean[j - 1] + terms.dose[i], variance[j - 1], 0.0)
            log_mass[j], mean[j], variance[j], _ = _mixture(as_control, as_case)
    total = Cumulants(-np.inf, 0.0, 0.0, 0.0)
    for j in range(most + 1):
        with_pool = log_mass[j] + terms.pool_log_chances[start + group + j]
        total = _mixture(total, Cumulants(with_pool, mean[j], variance[j], 0.0))
    return total


@jit(inner=True)
def _large_stratum(strata: CaseStrata, terms: CaseSum, group: int) -> Cumulants:
    """Return a large stratum's term, by the double saddlepoint. Its shift is kept as the next call's first guess."""
    start = terms.offsets[group]
    stop = terms.offsets[group + 1]
    cases = strata.cases[terms.stratum[group]]
    pool = pool_of(strata, terms.stratum[group], terms.position[start:stop])
    shift = balancing_shift(terms.tilted[start:stop], pool, cases, terms.shift[group])
    terms.shift[group] = shift

    pool_log_odds = math.log(pool.share / (1 - pool.share)) + shift / pool.narrowing
    value = pool.narrowing * pool.people * math.log1p(pool.share * math.expm1(shift / pool.narrowing)) - shift * cases
    information = pool.people * logistic(pool_log_odds) * logistic(-pool_log_odds) / pool.narrowing
    mean = cross = squares = 0.0
    for i in range(start, stop):
        log_odds = terms.tilted[i] + shift
        odds = math.exp(-abs(log_odds))  # of the less likely outcome
        variance = odds / (1 + odds) ** 2
        value += max(log_odds, 0.0) + math.log1p(odds)
        mean += terms.dose[i] * (1 if log_odds > 0 else odds) / (1 + odds)
        information += variance
        cross += variance * terms.dose[i]
        squares += variance * terms.dose[i] ** 2
    return Cumulants(value, mean, max(squares - cross**2 / information, 0.0), math.log(information))
