"""Newton's method for many small logistic regressions, plain or with Firth's penalty.

Row i of stratum s has log odds `offset[i] + theta[s] + theta[S:] @ x[:, i]`, for S strata. The last of the k columns of
x is the one under test. The intercepts are eliminated first, so a step costs no more with many strata than with one.

An information matrix is stored as (S + k) x (k + 1): each parameter against the k columns, then each intercept against
itself. Of the columns against each other, only the lower triangle is kept.
"""

import math

import numpy as np
from numpy import uintp

from gpuamelia.jit import jit
from gpuamelia.model.arrays import Floats, Ints

# What is known of each row. ADJUSTED is CASES plus the share of Firth's penalty that the row had in the null fit.
OFFSET, PEOPLE, CASES, ADJUSTED = range(4)
# PLAIN maximises the likelihood, and FIRTH the penalised one. HELD is FIRTH with the last coefficient left as it is.
PLAIN, FIRTH, HELD = range(3)

BLOCK = 512  # rows that stay in the cache while every pair of columns is summed
LONGEST_STEP = 4.0
# Reordered sums let the loops use vector instructions. NaN keeps its meaning.
VECTOR = {"reassoc", "contract", "nsz", "arcp"}
# The C library's exp and log1p take one number at a time, so they are summed here as series, good to 1e-14.
EXP_SERIES = np.array([1 / math.factorial(power) for power in range(14, -1, -1)])
LOG_SERIES = 2 / np.arange(29.0, 0, -2)


@jit(fastmath=VECTOR, inner=True, _nrt=False)
def _tally(
    x: Floats, rows: Floats, outcome: int, bounds: Ints, theta: Floats, score: Floats, info: Floats, work: Floats
) -> float:
    """The log likelihood. Fills `score` and `info`, and `work` with each row's probability and variance."""
    k, strata = len(x), len(bounds) - 1
    for j in range(strata + k):
        score[j] = 0.0
        for m in range(k + 1):
            info[j, m] = 0.0
    total = 0.0
    for s in range(strata):
        for first in range(bounds[s], bounds[s + 1], BLOCK):
            # Unsigned places spare each access the test for a negative index, which would stop vectorisation.
            low, high = uintp(first), uintp(min(first + BLOCK, bounds[s + 1]))
            intercept = theta[s]
            for i in range(low, high):
                work[2, i] = rows[OFFSET, i] + intercept
            for j in range(k):
                slope = theta[strata + j]
                for i in range(low, high):
                    work[2, i] += slope * x[j, i]
            residuals = variances = 0.0
            for i in range(low, high):
                log_odds, people, cases = work[2, i], rows[PEOPLE, i], rows[outcome, i]
                small, odds = min(abs(log_odds), 40.0) / -64, 0.0
                for term in range(15):
                    odds = odds * small + EXP_SERIES[term]
                for _ in range(6):
                    odds *= odds
                ratio, log1p = odds / (2 + odds), 0.0
                for term in range(15):
                    log1p = log1p * (ratio * ratio) + LOG_SERIES[term]
                likelier = 1 / (1 + odds)
                chance = likelier if log_odds > 0 else odds * likelier
                residual, variance = cases - people * chance, people * odds * likelier * likelier
                total += cases * log_odds - people * (max(log_odds, 0.0) + ratio * log1p)
                residuals += residual
                variances += variance
                work[0, i], work[1, i], work[2, i] = chance, variance, residual
            score[s] += residuals
            info[s, k] += variances
            for j in range(k):
                residuals = variances = 0.0
                for i in range(low, high):
                    residuals += work[2, i] * x[j, i]
                    variances += work[1, i] * x[j, i]
                score[strata + j] += residuals
                info[s, j] += variances
                # Four sums at a time halve the loads. Past the diagonal, the diagonal's is repeated and thrown away.
                for m in range(0, j + 1, 4):
                    m1, m2, m3 = min(m + 1, j), min(m + 2, j), min(m + 3, j)
                    sums = info[strata + j]
                    sum0, sum1, sum2, sum3 = sums[m], sums[m1], sums[m2], sums[m3]
                    for i in range(low, high):
                        weighted = work[1, i] * x[j, i]
                        sum0 += weighted * x[m, i]
                        sum1 += weighted * x[m1, i]
                        sum2 += weighted * x[m2, i]
                        sum3 += weighted * x[m3, i]
                    sums[m3], sums[m2], sums[m1], sums[m] = sum3, sum2, sum1, sum0
    return total


@jit(fastmath=VECTOR, inner=True, _nrt=False)
def _penalise(x: Floats, bounds: Ints, score: Floats, factor: Floats, work: Floats, white: Floats) -> float:
    """Add the penalty's gradient to `score`. Returns its curvature in the last coefficient, over the likelihood's."""
    k, strata = len(x), len(bounds) - 1
    skew = kurtosis = 0.0
    for s in range(strata):
        for first in range(bounds[s], bounds[s + 1], BLOCK):
            low, size = uintp(first), uintp(min(BLOCK, bounds[s + 1] - first))
            # Row k of `white` gathers the leverage: the squared length of a row once the information is the identity.
            for i in range(size):
                white[k, i] = 1 / factor[s, k]
            for j in range(k):
                mean, scale = factor[s, j], 1 / factor[strata + j, j]
                for i in range(size):
                    white[j, i] = (x[j, low + i] - mean) * scale
                for m in range(j):
                    overlap = factor[strata + j, m] * scale
                    for i in range(size):
                        white[j, i] -= overlap * white[m, i]
                for i in range(size):
                    white[k, i] += white[j, i] * white[j, i]
            pulls = 0.0
            for i in range(size):
                chance, variance, last = work[0, low + i], work[1, low + i], white[k - 1, i]
                pull = white[k, i] * variance * (0.5 - chance)
                white[k, i] = pull
                pulls += pull
                skew += variance * (1 - 2 * chance) * last * last * last
                kurtosis += variance * (1 - 6 * chance * (1 - chance)) * last * last * last * last
            score[s] += pulls
            for j in range(k):
                pulls = 0.0
                for i in range(size):
                    pulls += white[k, i] * x[j, low + i]
                score[strata + j] += pulls
    return (skew * skew - kurtosis) / 2


@jit(inner=True, _nrt=False)
def _factorise(info: Floats, strata: int, k: int) -> float:
    """Turn `info` into the strata's means and the Cholesky factor of the rest. Returns half its log determinant."""
    half = 0.0
    for s in range(strata):
        half += math.log(info[s, k]) / 2
        for j in range(k):
            cross = info[s, j]
            info[s, j] /= info[s, k]
            for m in range(j + 1):
                info[strata + j, m] -= cross * info[s, m]
    for j in range(strata, strata + k):
        for m in range(j - strata + 1):
            left = info[j, m]
            for n in range(m):
                left -= info[j, n] * info[strata + m, n]
            info[j, m] = math.sqrt(left) if m == j - strata else left / info[strata + m, m]
        half += math.log(info[j, j - strata])
    return half


@jit(inner=True, _nrt=False)
def _solve(factor: Floats, score: Floats, step: Floats, strata: int, k: int, last_share: float) -> None:
    """Newton's step, taking only `last_share` of it in the last coefficient and the best answer to that in the rest."""
    for j in range(k):
        left = score[strata + j]
        for s in range(strata):
            left -= factor[s, j] * score[s]
        for m in range(j):
            left -= factor[strata + j, m] * step[strata + m]
        step[strata + j] = left / factor[strata + j, j]
    step[strata + k - 1] *= last_share
    for j in range(k - 1, -1, -1):
        for m in range(j + 1, k):
            step[strata + j] -= factor[strata + m, j] * step[strata + m]
        step[strata + j] /= factor[strata + j, j]
    for s in range(strata):
        step[s] = score[s] / factor[s, k]
        for j in range(k):
            step[s] -= factor[s, j] * step[strata + j]


@jit(inner=True, _nrt=False)
def _add_others(others: Floats, theta: Floats, score: Floats, info: Floats, strata: int, k: int) -> float:
    """Add the quadratic log likelihood of those outside the rows. `others` is their information, then their score."""
    total = 0.0
    for j in range(strata + k - 1):
        score[j] += others[j, k + 1]
        total += others[j, k + 1] * theta[j]
        for m in range(k + 1):
            entry, partner = others[j, m], j if m == k else strata + m
            info[j, m] += entry
            score[j] -= entry * theta[partner]
            total -= entry * theta[j] * theta[partner] / (2 if partner == j else 1)
            if partner != j:
                score[partner] -= entry * theta[j]
    return total


@jit(_nrt=False)
def _climb(
    x: Floats,
    rows: Floats,
    bounds: Ints,
    everyone: Floats,
    mode: int,
    theta: Floats,
    vectors: Floats,
    info: Floats,
    others: Floats,
    work: Floats,
    white: Floats,
) -> tuple[float, float]:
    k, strata = len(x), len(bounds) - 1
    score, step, origin = vectors[0], vectors[1], vectors[2]
    outside = 0.0
    if len(everyone):
        outside = -_tally(x, rows, np.int64(ADJUSTED), bounds, origin, score, info, work)
        for j in range(strata + k - 1):
            others[j, k + 1] = -score[j]
            for m in range(k + 1):
                others[j, m] = 0.0 if m == k - 1 else everyone[j, m] - info[j, m]
    best, rise, error = -np.inf, 0.0, np.nan
    for j in range(strata + k):
        step[j] = 0.0
    # Under separation the steps never shrink, and after 30 of them rounding would make it look as if they had.
    for _ in range(25 if mode == PLAIN else 500):
        value = _tally(x, rows, np.int64(CASES), bounds, theta, score, info, work)
        if len(everyone):
            value += outside + _add_others(others, theta, score, info, strata, k)
        penalty = _factorise(info, strata, k)
        value += 0 * penalty if mode == PLAIN else penalty  # NaN either way if the information is singular
        curvature = 0.0 if mode == PLAIN else _penalise(x, bounds, score, info, work, white)
        fall = 0.0
        for j in range(strata + k):
            fall -= score[j] * step[j]
        # The steps know little of the penalty's curvature, and can swing across a maximum without losing height.
        higher = value >= best - 1e-11 * (1 + abs(best))
        if not higher or (mode != PLAIN and fall > rise / 2):
            kept = max(rise / (rise + fall), 0.1) if higher else 0.5
            for j in range(strata + k):
                theta[j] -= (1 - kept) * step[j]
                step[j] *= kept
            rise *= kept
            continue
        best, error = value, 1 / info[strata + k - 1, k - 1]
        _solve(info, score, step, strata, k, 0.0 if mode == HELD else 1 / max(1 + curvature, 0.25))
        longest = rise = 0.0
        for j in range(strata + k):
            longest = max(longest, abs(step[j]))
        for j in range(strata + k):
            step[j] *= min(1.0, LONGEST_STEP / longest)
            theta[j] += step[j]
            rise += score[j] * step[j]
        if longest < 1e-6:
            return value + rise / 2, error
    # The penalised likelihood always has a maximum, so a climb this long has been creeping along a flat top.
    return (np.nan, np.nan) if mode == PLAIN else (best, error)


class Climber:
    """Maximises likelihoods over runs of one table of rows."""

    def __init__(self, x: Floats, rows: Floats, strata: int, everyone: Floats | None = None) -> None:
        """`everyone` is the information at the null fit, theta = 0, if the rows hold only some of the people.

        The others' log likelihood is then taken as quadratic, and the value at theta = 0 is about 0.
        """
        k, size = len(x), strata + len(x)
        self.x, self.rows = x, rows
        self.everyone = np.empty((0, 0)) if everyone is None else everyone
        shapes = (3, size), (size, k + 1), (size, k + 2), (3, x.shape[1]), (k + 1, BLOCK)
        self.scratch = [np.zeros(shape) for shape in shapes]

    def climb(self, bounds: Ints, mode: int, theta: Floats) -> tuple[float, float]:
        """Move theta to the maximum for the rows whose strata lie between `bounds`.

        Returns the value there and the last coefficient's standard error, or NaNs if no maximum was found.
        """
        return _climb(self.x, self.rows, bounds, self.everyone, mode, theta, *self.scratch)
