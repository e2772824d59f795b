"""Newton's method for many small logistic regressions, plain or with Firth's penalty."""

import math

import numpy as np

from gpuamelia.jit import jit
from gpuamelia.model.arrays import Floats, Ints
from gpuamelia.model.p_values import Z_95
from gpuamelia.regression.likelihood import (
    Derivatives,
    LikelihoodScratch,
    LogisticTable,
    add_likelihood,
    add_penalty_gradient,
    empty_derivatives,
    empty_scratch,
    factorise,
)

# PLAIN maximises the likelihood, and FIRTH the penalised one. FIRTH_HELD leaves the tested slope as it is.
PLAIN, FIRTH, FIRTH_HELD = range(3)

LONGEST_STEP = 4.0  # in any one coefficient
# Under separation plain steps never shrink, and after 30 of them rounding would make it look as if they had.
MAX_PLAIN_STEPS = 25
MAX_FIRTH_STEPS = 500
_NOBODY = empty_derivatives(0, 0)


class NewtonSolver:
    """Fits regressions to parts of one table. `select` chooses the rows, and the other methods then use them."""

    def __init__(self, table: LogisticTable, strata: int) -> None:
        columns = len(table.columns)
        self._table = table
        self._stratum_offsets: Ints = np.zeros(strata + 1, np.int64)
        self._others = _NOBODY
        self._others_value = 0.0
        self._derivatives = empty_derivatives(strata, columns)
        self._scratch = empty_scratch(table)
        self._step = np.zeros(strata + columns)

    def select(self, stratum_offsets: Ints) -> None:
        """Use the rows from the first of these offsets to the last."""
        self._stratum_offsets = stratum_offsets

    def derivatives_at_zero(self, cases: Floats) -> tuple[float, Derivatives]:
        """Return the plain log likelihood of these cases, and its derivatives, with every coefficient at 0."""
        derivatives = empty_derivatives(*self._derivatives.cross.shape)
        table = self._table._replace(cases=cases)
        zeros = np.zeros(len(self._step))
        return _evaluate(table, self._stratum_offsets, zeros, derivatives, self._scratch), derivatives

    def approximate_others(self, everyone: Derivatives, balanced_cases: Floats) -> None:
        """Add the people outside the selected rows, as a log likelihood that is quadratic about the null fit.

        `everyone` has the information of all the people there. With `balanced_cases` in place of the table's cases,
        the score of all the people is 0, so the others' score is the opposite of the rows'. Their value is set
        likewise, which makes the plain log likelihood 0 at the null fit.
        """
        value, others = self.derivatives_at_zero(balanced_cases)
        _take_from(everyone, others)
        self._others = others
        self._others_value = -value

    def maximise(self, mode: int, coefficients: Floats) -> tuple[float, float]:
        """Move the coefficients to the maximum. Return the value there and the tested slope's standard error.

        Both are NaN if no maximum was found.
        """
        value, error = _maximise(*self._problem(), mode, coefficients, 1e-6)
        return value + self._others_value, error

    def profile_limit(self, coefficients: Floats, maximum: float, first_guess: float) -> float:
        """Return one end of the tested slope's 95% interval, by the profile of Firth's penalised likelihood.

        Takes the coefficients at the maximum, and leaves them at the limit. `first_guess` is the limit less the
        estimate, roughly, and its sign chooses the end.
        """
        return float(_profile_limit(*self._problem(), coefficients, maximum - self._others_value, first_guess))

    def _problem(self) -> tuple[LogisticTable, Ints, Derivatives, Derivatives, LikelihoodScratch, Floats]:
        return self._table, self._stratum_offsets, self._others, self._derivatives, self._scratch, self._step


@jit(_nrt=False)
def _evaluate(
    table: LogisticTable,
    stratum_offsets: Ints,
    coefficients: Floats,
    derivatives: Derivatives,
    scratch: LikelihoodScratch,
) -> float:
    """Return `add_likelihood`, which Python can't call directly."""
    return add_likelihood(table, stratum_offsets, coefficients, derivatives, scratch)


def _take_from(everyone: Derivatives, part: Derivatives) -> None:
    """Turn the carriers' derivatives into the other people's, in place. The tested column is 0 for all of those."""
    for whole, share in zip(everyone, part, strict=True):
        np.subtract(whole, share, out=share)
    part.score[-1] = 0
    part.cross[:, -1] = 0
    part.slopes[-1] = 0


@jit(inner=True, _nrt=False)
def _start_from_others(others: Derivatives, coefficients: Floats, total: Derivatives) -> float:
    """Set `total` to the derivatives of the others' quadratic, and return its value. With no others, all are 0."""
    strata, columns = total.cross.shape
    present = len(others.score) > 0
    for j in range(strata + columns):
        total.score[j] = others.score[j] if present else 0.0
    for stratum in range(strata):
        total.intercepts[stratum] = others.intercepts[stratum] if present else 0.0
        total.score[stratum] -= total.intercepts[stratum] * coefficients[stratum]
        for j in range(columns):
            entry = others.cross[stratum, j] if present else 0.0
            total.cross[stratum, j] = entry
            total.score[stratum] -= entry * coefficients[strata + j]
            total.score[strata + j] -= entry * coefficients[stratum]
    for j in range(columns):
        for m in range(j + 1):
            entry = others.slopes[j, m] if present else 0.0
            total.slopes[j, m] = entry
            total.score[strata + j] -= entry * coefficients[strata + m]
            if m < j:
                total.score[strata + m] -= entry * coefficients[strata + j]
    # A quadratic rises along a line by the mean of its slopes at the two ends.
    value = 0.0
    for j in range(len(others.score)):
        value += (others.score[j] + total.score[j]) * coefficients[j] / 2
    return value


@jit(inner=True, _nrt=False)
def _solve(factorised: Derivatives, tested_share: float, step: Floats) -> None:
    """Fill in Newton's step, with only `tested_share` of it in the tested slope, and the rest adapted to that."""
    score, intercepts, means, cholesky = factorised
    strata, columns = means.shape
    for j in range(columns):
        left = score[strata + j]
        for stratum in range(strata):
            left -= means[stratum, j] * score[stratum]
        for m in range(j):
            left -= cholesky[j, m] * step[strata + m]
        step[strata + j] = left / cholesky[j, j]
    step[-1] *= tested_share
    for j in range(columns - 1, -1, -1):
        for m in range(j + 1, columns):
            step[strata + j] -= cholesky[m, j] * step[strata + m]
        step[strata + j] /= cholesky[j, j]
    for stratum in range(strata):
        step[stratum] = score[stratum] / intercepts[stratum]
        for j in range(columns):
            step[stratum] -= means[stratum, j] * step[strata + j]


@jit(inner=True, _nrt=False)
def _dot(first: Floats, second: Floats) -> float:
    total = 0.0
    for j in range(len(first)):
        total += first[j] * second[j]
    return total


@jit(_nrt=False)
def _maximise(
    table: LogisticTable,
    stratum_offsets: Ints,
    others: Derivatives,
    derivatives: Derivatives,
    scratch: LikelihoodScratch,
    step: Floats,
    mode: int,
    coefficients: Floats,
    tolerance: float,
) -> tuple[float, float]:
    """See `NewtonSolver.maximise`. It stops once no coefficient moves by `tolerance`."""
    best = -np.inf
    error = np.nan
    slope_before = 0.0  # along the last step, at its start
    for j in range(len(step)):
        step[j] = 0.0
    for _ in range(MAX_PLAIN_STEPS if mode == PLAIN else MAX_FIRTH_STEPS):
        value = _start_from_others(others, coefficients, derivatives)
        value += add_likelihood(table, stratum_offsets, coefficients, derivatives, scratch)
        penalty = factorise(derivatives)
        curvature = 0.0
        if not math.isfinite(penalty):
            value = np.nan
        elif mode != PLAIN:
            value += penalty
            curvature = add_penalty_gradient(table.columns, stratum_offsets, derivatives, scratch)

        # The steps know little of the penalty's curvature, and can swing across a maximum without losing height.
        slope_after = _dot(derivatives.score, step)
        no_lower = value >= best - 1e-11 * (1 + abs(best))
        overshot = mode != PLAIN and slope_after < -slope_before / 2
        if overshot or not no_lower:
            kept = max(slope_before / (slope_before - slope_after), 0.1) if no_lower else 0.5
            for j in range(len(step)):
                coefficients[j] -= (1 - kept) * step[j]
                step[j] *= kept
            slope_before *= kept
            continue

        best = value
        error = 1 / derivatives.slopes[-1, -1]
        _solve(derivatives, 0.0 if mode == FIRTH_HELD else 1 / max(1 + curvature, 0.25), step)
        longest = 0.0
        for j in range(len(step)):
            longest = max(longest, abs(step[j]))
        for j in range(len(step)):
            step[j] *= min(1.0, LONGEST_STEP / longest)
            coefficients[j] += step[j]
        slope_before = _dot(derivatives.score, step)
        if longest < tolerance:
            return value + slope_before / 2, error
    # The penalised likelihood always has a maximum, so a search this long has been creeping along a flat top.
    return (np.nan, np.nan) if mode == PLAIN else (best, error)


@jit(inner=True, _nrt=False)
def next_distance(
    distance: float, drop: float, steepness: float, too_near: float, too_far: float
) -> tuple[float, float, float]:
    """Return the next distance from the estimate at which to look for a 95% profile limit, and the new bracket.

    At `distance` the profile is `drop` below its maximum, and falls at the rate `steepness`. The root of twice the
    drop is nearly a straight line, so Newton's method is applied to that, and kept within the bracket.
    """
    if 2 * drop < Z_95**2:
        too_near = distance
    else:
        too_far = distance
    root = math.sqrt(2 * max(drop, 0.0))
    proposal = distance + (Z_95 - root) * root / steepness
    if not (root > 0 and too_near <= proposal <= min(too_far, 4 * distance)):
        proposal = min((too_near + too_far) / 2, 2 * distance)
    return proposal, too_near, too_far


@jit(_nrt=False)
def _profile_limit(
    table: LogisticTable,
    stratum_offsets: Ints,
    others: Derivatives,
    derivatives: Derivatives,
    scratch: LikelihoodScratch,
    step: Floats,
    coefficients: Floats,
    maximum: float,
    first_guess: float,
) -> float:
    """See `NewtonSolver.profile_limit`."""
    estimate = coefficients[-1]
    side = math.copysign(1.0, first_guess)
    distance = abs(first_guess)
    too_near = 0.0
    too_far = np.inf
    held = np.int64(FIRTH_HELD)  # A literal would make Numba compile `_maximise` again.
    for _ in range(60):
        coefficients[-1] = estimate + side * distance
        value, _ = _maximise(table, stratum_offsets, others, derivatives, scratch, step, held, coefficients, 1e-4)
        # With the other coefficients at their best, the profile's slope is the tested one's score.
        steepness = -side * derivatives.score[-1]
        previous = distance
        distance, too_near, too_far = next_distance(distance, maximum - value, steepness, too_near, too_far)
        if abs(distance - previous) < 1e-3 * distance:
            break
    return estimate + side * distance
