"""The trait under the covariates and strata alone."""

import warnings
from bisect import bisect_left

import numpy as np
from scipy.special import expit

from gpuamelia.errors import InputError
from gpuamelia.model.arrays import Flags, Floats, Ints
from gpuamelia.model.null_model import NullModel
from gpuamelia.model.people import Trait
from gpuamelia.regression.basis import REDUNDANT, orthonormal

MAX_CELLS = 40_000_000  # people x strata, as the design holds each stratum's indicator
# Strata are small when more than FEW_STRATA have both cases and controls, and average fewer than SMALL_STRATUM people.
FEW_STRATA, SMALL_STRATUM = 10, 10


def fit_null(trait: Trait, *, drop_redundant: bool = False) -> NullModel:
    """Logistic regression or least squares on the strata and covariates.

    A covariate that is constant, or a combination of earlier ones, is an error unless `drop_redundant` is set.
    One that only the strata make redundant is always dropped.
    """
    outcome = np.asarray(trait.values, np.float64)
    strata = np.unique(trait.strata, return_inverse=True)[1]
    count = int(strata.max()) + 1
    if count * len(outcome) > MAX_CELLS:
        raise InputError(
            f"{trait.name}: there are {count:,} strata, and the limit for {len(outcome):,} people is "
            f"{MAX_CELLS // len(outcome):,}. Use broader --strata."
        )
    if not drop_redundant:
        _refuse_redundant(trait)
    everyone = np.ones(len(outcome))
    covariates, _ = orthonormal(trait.covariates, strata, everyone)
    fitted = (np.bincount(strata, outcome) / np.bincount(strata))[strata]
    if trait.binary:
        mixed = (fitted > 0) & (fitted < 1)
        if not mixed.any() and not drop_redundant:
            raise InputError(f"{trait.name}: no stratum has both cases and controls. Use broader --strata.")
        if mixed.any() and covariates.size:
            refuse_small_strata(fitted * (1 - fitted), strata, "leave out --covar")
            fitted[mixed] = _fit_logistic(trait, strata, mixed)
        variance = fitted * (1 - fitted)
    else:
        fitted += covariates @ (covariates.T @ (outcome - fitted))
        variance = everyone * _residual_variance(trait, fitted, count + covariates.shape[1])
    return NullModel(trait.binary, trait.people, outcome, fitted, variance, _design(strata, covariates), strata)


def small_strata_inflation(variance: Floats, strata: Ints) -> float:
    """How much more a binary trait's scores vary than the model says, if the strata are small; otherwise 1.

    Fitting an intercept to m people leaves (m - 1) / m of their variance: half of it, for matched pairs.
    """
    total, sizes = np.bincount(strata, variance), np.bincount(strata)
    total, sizes = total[total > 0], sizes[total > 0]
    if len(sizes) <= FEW_STRATA or sizes.mean() >= SMALL_STRATUM:
        return 1.0
    return float(np.average(sizes / (sizes - 1), weights=total))


def refuse_small_strata(
    variance: Floats, strata: Ints, remedy: str = "leave ariel and collapsing out of --tests"
) -> None:
    """Stop a logistic regression that would give false discoveries. Takes a binary null's variances and strata."""
    if small_strata_inflation(variance, strata) > 1:
        raise InputError(
            f"The strata average fewer than {SMALL_STRATUM} people, and logistic regression overstates every effect "
            f"in such small sets. Use broader --strata, or {remedy}."
        )


def _design(strata: Ints, basis: Floats) -> Floats:
    people, count = len(strata), strata.max() + 1
    design = np.zeros((people, count + basis.shape[1]))
    design[np.arange(people), strata] = 1
    design[:, count:] = basis * np.sqrt(people)
    return design


def _refuse_redundant(trait: Trait) -> None:
    people = len(trait.values)
    _, redundant = orthonormal(trait.covariates, np.zeros(people, np.intp), np.ones(people))
    if redundant:
        constant = np.ptp(trait.covariates[:, redundant[0]]) == 0
        fault = "has one value" if constant else "is a combination of the covariates before it"
        raise InputError(
            f"{trait.name}: among the {people:,} people analysed, the covariate "
            f"{trait.covariate_names[redundant[0]]} {fault}. Leave it out of --covar."
        )


def _residual_variance(trait: Trait, fitted: Floats, rank: int) -> float:
    people = len(fitted)
    if people - rank < 2:
        raise InputError(
            f"{trait.name}: {people:,} people are too few for {rank:,} covariates and strata. Use fewer of them."
        )
    squares = float(np.sum((trait.values - fitted) ** 2))
    if squares <= REDUNDANT**2 * people * np.var(trait.values) or np.ptp(trait.values) == 0:
        columns = np.column_stack([trait.covariates, trait.values])
        raise InputError(f"{trait.name}: nothing is left to test, as {_what_explains(trait, columns)}.")
    return squares / (people - rank)


def _what_explains(trait: Trait, columns: Floats) -> str:
    def explained(count: int) -> bool:
        chosen = columns[:, [*range(count), -1]]
        return count in orthonormal(chosen, trait.strata, np.ones(len(chosen)))[1]

    count = bisect_left(range(len(trait.covariate_names)), True, key=explained)
    if count == 0:
        return "it has one value" + (" in each stratum. Use broader --strata" if trait.strata.any() else "")
    return f"the covariate {trait.covariate_names[count - 1]} completes an exact fit. Leave it out of --covar"


def _fit_logistic(trait: Trait, strata: Ints, mixed: Flags) -> Floats:
    """The fitted values of the people whose stratum has both cases and controls."""
    outcome, covariates = trait.values[mixed].astype(np.float64), trait.covariates[mixed]
    strata = np.unique(strata[mixed], return_inverse=True)[1]
    fitted = _maximum_likelihood(outcome, covariates, strata)
    if fitted is not None:
        return fitted

    def separates(last: int) -> bool:
        return _maximum_likelihood(outcome, covariates[:, : last + 1], strata) is None

    last = bisect_left(range(covariates.shape[1] - 1), True, key=separates)
    alone = _maximum_likelihood(outcome, covariates[:, [last]], strata) is None
    raise InputError(
        f"{trait.name}: the covariate {trait.covariate_names[last]}{'' if alone else ', with those before it,'} "
        "separates some cases from every control, or the reverse, so the model has no fit. "
        "If it is a batch or group, give it to --strata instead; otherwise leave it out of --covar."
    )


def _maximum_likelihood(outcome: Floats, covariates: Floats, strata: Ints) -> Floats | None:
    """Fitted probabilities, or None if the likelihood has no maximum."""
    from statsmodels.discrete.discrete_model import Logit

    design = _design(strata, orthonormal(covariates, strata, np.ones(len(outcome)))[0])
    # The likelihood curves most at 0, so steps from there fall short. From the strata's own odds they can run away.
    start = np.zeros(design.shape[1])
    model = Logit(outcome, design, check_rank=False, hasconst=True)
    with warnings.catch_warnings(action="ignore"):
        try:
            found = model.fit(start, maxiter=25, disp=False, skip_hessian=True).params
            step = np.linalg.solve(model.hessian(found), -model.score(found))
        except np.linalg.LinAlgError:
            return None
    # Under separation each Newton step moves somebody's log odds by about 1, however many came before.
    if not np.abs(design @ step).max() < 1e-3:
        return None
    # Exactly 0 or 1 would mark an outlier as a member of a stratum that tells nothing.
    return np.clip(expit(design @ (found + step)), 1e-15, 1 - 1e-15)
