"""Logistic regression of a binary trait on its covariates, with an intercept for each stratum or conditional on it.

Both fits are by Newton's method, on each person's log odds: the coefficients themselves are never needed. `outcome`
is 1 for a case and 0 for a control, and `basis` is the covariates as orthonormal columns, from `basis.py`.
"""

from bisect import bisect_left
from collections.abc import Callable
from functools import partial
from typing import NamedTuple, NoReturn

import numpy as np
from scipy.special import expit

from gpuamelia import ragged
from gpuamelia.errors import InputError
from gpuamelia.model.arrays import Flags, Floats, Ints
from gpuamelia.regression.basis import centred, orthonormal
from gpuamelia.regression.case_counts import conditional_means, variance_correction

MAX_STEPS = 26
# Steps in the log odds. The fit stops below the first. A person who still moves by the second at the end is separated.
CONVERGED_STEP = 1e-7
DIVERGING_STEP = 1e-3
# Fitted chances stay this far from 0 and 1, which are kept to mean that a stratum has only controls or only cases.
LEAST_CHANCE = 1e-15
# The fit is conditional if intercepts would inflate a chi-square by more than this factor.
HARMLESS_INFLATION = 1.01
# A few strata are allowed more, so that a small study with two or three centres keeps its intercepts.
FEW_STRATA = 10
HARMLESS_INFLATION_OF_FEW = 1.1


class Chances(NamedTuple):
    """Each person's probability of being a case."""

    fitted: Floats  # These have the right odds, and add up to each stratum's cases.
    expected: Floats  # After a conditional fit, the chances given that total. Otherwise the same as `fitted`.


def needs_conditioning(case_share: Floats, strata: Ints) -> bool:
    """Return whether the strata are too small for intercepts, given the share of cases in each person's stratum.

    An intercept for every m people inflates a chi-square by about m / (m - 1), which doubles it for matched pairs.
    """
    information = np.bincount(strata, case_share * (1 - case_share))
    is_informative = information > 0
    sizes = np.bincount(strata)[is_informative]
    if len(sizes) < 2:
        return False
    inflation = np.average(sizes / (sizes - 1), weights=information[is_informative])
    return bool(inflation > (HARMLESS_INFLATION_OF_FEW if len(sizes) <= FEW_STRATA else HARMLESS_INFLATION))


def fit_chances(outcome: Floats, basis: Floats, strata: Ints, conditional: bool) -> Chances | None:
    """Return each person's chances of being a case, or None if the likelihood has no maximum.

    Every stratum must have both cases and controls.
    """
    return (_fit_conditional if conditional else _fit_with_intercepts)(outcome, basis, strata)


def _fit_with_intercepts(outcome: Floats, basis: Floats, strata: Ints) -> Chances | None:
    """Return the chances from a fit with an intercept for each stratum, or None if it has no maximum."""
    log_odds, is_diverging = _iterate(partial(_step_with_intercepts, outcome, basis, strata), len(outcome))
    if is_diverging.any():
        return None
    fitted = np.clip(expit(log_odds), LEAST_CHANCE, 1 - LEAST_CHANCE)
    return Chances(fitted, fitted)


def _step_with_intercepts(outcome: Floats, basis: Floats, strata: Ints, log_odds: Floats) -> Floats:
    """Return how far Newton's step moves each person's log odds.

    It needs no column for an intercept: with the covariates centred in each stratum under the current variances, the
    two parts of a step are independent.
    """
    chance = expit(log_odds)
    residual = outcome - chance
    variance = _variance(chance)
    intercept_step = np.bincount(strata, residual) / np.bincount(strata, variance)
    return _covariate_step(basis, strata, residual, variance) + intercept_step[strata]


def separated_people(outcome: Floats, basis: Floats, strata: Ints) -> Flags:
    """Return who the covariates predict perfectly. The conditional likelihood is separated by the same people."""
    _, is_diverging = _iterate(partial(_step_with_intercepts, outcome, basis, strata), len(outcome))
    return is_diverging


def _fit_conditional(outcome: Floats, basis: Floats, strata: Ints) -> Chances | None:
    """Return the chances from conditional logistic regression, or None if its likelihood has no maximum.

    The gradient is exact. The curvature is approximate, which only slows the steps.
    """
    order = np.argsort(strata, kind="stable")
    position = np.argsort(order)
    offsets = ragged.offsets(np.bincount(strata))
    cases = np.bincount(strata, outcome).astype(np.int64)

    def chances_at(log_odds: Floats) -> Chances:
        fitted, expected = conditional_means(log_odds[order], offsets, cases, LEAST_CHANCE)
        return Chances(fitted[position], np.clip(expected[position], LEAST_CHANCE, 1 - LEAST_CHANCE))

    def step_from(log_odds: Floats) -> Floats:
        expected = chances_at(log_odds).expected
        variance = _variance(expected)
        return _covariate_step(basis, strata, outcome - expected, variance * variance_correction(variance, strata))

    log_odds, is_diverging = _iterate(step_from, len(outcome))
    return None if is_diverging.any() else chances_at(log_odds)


def _variance(chance: Floats) -> Floats:
    return np.maximum(chance * (1 - chance), LEAST_CHANCE)


def _iterate(step_from: Callable[[Floats], Floats], people: int) -> tuple[Floats, Flags]:
    """Return the log odds at which the steps die away, and the people for whom they don't."""
    # The likelihood curves most at even odds, so a step from there never overshoots, as one from a rare trait's can.
    log_odds = np.zeros(people)
    for _ in range(MAX_STEPS):
        step = step_from(log_odds)
        log_odds += step
        longest = np.abs(step).max()
        if longest <= CONVERGED_STEP or np.isnan(longest):
            break
    # Under separation each step moves some people's log odds by about 1 or more, however many came before.
    return log_odds, (np.abs(step) >= DIVERGING_STEP) | np.isnan(step)


def _covariate_step(basis: Floats, strata: Ints, residual: Floats, variance: Floats) -> Floats:
    """Return how far Newton's step in the covariates moves each person's log odds; NaN if there is no step."""
    within = centred(basis, strata, variance)
    information = within.T @ (within * variance[:, None])
    try:
        return within @ np.linalg.solve(information, residual @ within)
    except np.linalg.LinAlgError:
        return np.full(len(residual), np.nan)


def refuse_separation(
    trait_name: str, covariate_names: tuple[str, ...], outcome: Floats, covariates: Floats, strata: Ints
) -> NoReturn:
    """Raise an error that names the first covariate with which the likelihood has no maximum."""

    def separates(columns: Floats) -> bool:
        basis, _ = orthonormal(columns, strata, np.ones(len(outcome)))
        return bool(separated_people(outcome, basis, strata).any())

    # All the covariates together separate, so the last is to blame if no shorter run of them does.
    candidates = range(covariates.shape[1] - 1)
    culprit = bisect_left(candidates, True, key=lambda last: separates(covariates[:, : last + 1]))
    others = "" if separates(covariates[:, [culprit]]) else ", with those before it,"
    raise InputError(
        f"{trait_name}: the covariate {covariate_names[culprit]}{others} "
        "separates some cases from every control, or the reverse, so the model has no fit. "
        "If it is a batch or group, give it to --strata instead; otherwise leave it out of --covar."
    )
