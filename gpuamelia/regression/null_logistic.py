"""Logistic regression of a binary trait on its covariates, with an intercept for each stratum."""

from bisect import bisect_left
from typing import NoReturn

import numpy as np
from scipy.special import expit

from gpuamelia.errors import InputError
from gpuamelia.model.arrays import Floats, Ints
from gpuamelia.regression.basis import centred, orthonormal

MAX_STEPS = 26
# A chance of exactly 0 or 1 would mark an outlier as a member of a stratum that tells nothing.
LEAST_CHANCE = 1e-15


def fit_chances(outcome: Floats, basis: Floats, strata: Ints) -> Floats | None:
    """Return each person's fitted chance of being a case, or None if the likelihood has no maximum.

    Every stratum must have both cases and controls. Newton's method needs no column for an intercept: with the
    covariates centred in each stratum under the current variances, the two parts of a step are independent.
    """
    # The likelihood curves most at 0, so steps from there fall short. From the strata's own odds they can run away.
    log_odds = np.zeros(len(outcome))
    longest = np.inf
    for _ in range(MAX_STEPS):
        chance = expit(log_odds)
        residual = outcome - chance
        variance = np.maximum(chance * (1 - chance), LEAST_CHANCE)
        step = _covariate_step(basis, strata, residual, variance)
        step += (np.bincount(strata, residual) / np.bincount(strata, variance))[strata]
        log_odds += step
        longest = np.abs(step).max()
        if not longest > 1e-7:
            break
    # Under separation each step moves somebody's log odds by about 1, however many came before.
    if not longest < 1e-3:
        return None
    return np.clip(expit(log_odds), LEAST_CHANCE, 1 - LEAST_CHANCE)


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
        return fit_chances(outcome, basis, strata) is None

    candidates = range(covariates.shape[1] - 1)
    culprit = bisect_left(candidates, True, key=lambda last: separates(covariates[:, : last + 1]))
    company = "" if separates(covariates[:, [culprit]]) else ", with those before it,"
    raise InputError(
        f"{trait_name}: the covariate {covariate_names[culprit]}{company} "
        "separates some cases from every control, or the reverse, so the model has no fit. "
        "If it is a batch or group, give it to --strata instead; otherwise leave it out of --covar."
    )
