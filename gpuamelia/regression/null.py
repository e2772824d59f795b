"""Fitting a trait on its covariates and strata alone."""

from bisect import bisect_left
from dataclasses import replace

import numpy as np

from gpuamelia.errors import InputError
from gpuamelia.model.arrays import Flags, Floats, Ints
from gpuamelia.model.null_model import NullModel
from gpuamelia.model.people import Trait
from gpuamelia.regression.basis import REDUNDANT, centred, orthonormal, reweighted
from gpuamelia.regression.null_logistic import fit_chances, needs_conditioning, refuse_separation, separated_people
from gpuamelia.regression.score_strata import score_strata
from gpuamelia.regression.variance_model import fit_variance

# Covariates may predict this share of the cases, and of the controls, perfectly. More suggests a mistake.
MOST_SEPARATED = 0.05


def fit_null(trait: Trait, *, drop_redundant: bool = False) -> NullModel:
    """Return the trait's logistic regression, or least-squares fit, on the strata and covariates.

    A covariate that is constant, or a combination of earlier ones, is an error unless `drop_redundant` is set.
    One that only the strata make redundant is always dropped.
    """
    outcome = np.asarray(trait.values, np.float64)
    _, strata = np.unique(trait.strata, return_inverse=True)
    basis, redundant = orthonormal(trait.covariates, strata, np.ones(len(outcome)))
    if redundant and not drop_redundant:
        _refuse_redundant(trait)
    stratum_mean = (np.bincount(strata, outcome) / np.bincount(strata))[strata]
    if not trait.binary:
        return _with_permutable_residuals(trait, _fit_quantitative(trait, outcome, strata, basis, stratum_mean))
    if np.array_equal(outcome, stratum_mean) and not drop_redundant:
        raise InputError(f"{trait.name}: no stratum has both cases and controls. Use broader --strata.")
    return _fit_binary(trait, outcome, strata, basis, stratum_mean)


def _fit_binary(trait: Trait, outcome: Floats, strata: Ints, basis: Floats, case_share: Floats) -> NullModel:
    """Return the logistic null. A stratum of only cases or only controls is fitted exactly, and informs nothing."""
    conditional = needs_conditioning(case_share, strata)
    fitted = case_share.copy()
    expected = case_share.copy()
    mixed = (case_share > 0) & (case_share < 1)
    if not mixed.all():
        basis, _ = orthonormal(trait.covariates, strata, mixed.astype(np.float64))
    if basis.size:
        _, mixed_strata = np.unique(strata[mixed], return_inverse=True)
        chances = fit_chances(outcome[mixed], basis[mixed], mixed_strata, conditional)
        if chances is None:
            separated = np.zeros(len(outcome), bool)
            separated[mixed] = separated_people(outcome[mixed], basis[mixed], mixed_strata)
            if _are_few(separated, outcome):
                return _fit_without(trait, strata, separated)
            refuse_separation(trait.name, trait.covariate_names, outcome[mixed], trait.covariates[mixed], mixed_strata)
        fitted[mixed] = chances.fitted
        expected[mixed] = chances.expected
    variance = expected * (1 - expected)
    basis = reweighted(basis, strata, variance)
    conditional_mean = expected if conditional else None
    return NullModel(True, trait.people, outcome, fitted, variance, basis, strata, conditional_mean=conditional_mean)


def _are_few(separated: Flags, outcome: Floats) -> bool:
    """Return whether some people are separated, but only a small share of the cases and of the controls."""
    return bool(separated.any()) and all(separated[outcome == label].mean() <= MOST_SEPARATED for label in (0, 1))


def _fit_without(trait: Trait, strata: Ints, separated: Flags) -> NullModel:
    """Return the limit that the fit approaches when the covariates predict a few people perfectly.

    That happens with a small batch of controls, or a rare variant given as a covariate. Those people are then fitted
    exactly, as they are in a stratum of their own for each outcome.
    """
    apart = np.where(separated, -1 - trait.values.astype(np.int64), strata)
    null = fit_null(replace(trait, strata=apart), drop_redundant=True)
    return replace(null, separated=null.separated + int(separated.sum()))


def _with_permutable_residuals(trait: Trait, null: NullModel) -> NullModel:
    """Return the least-squares null, or one with strata in place of its covariates. score_strata.py says why."""
    strata = score_strata(null)
    if strata is None:
        return null
    stratified = replace(trait, strata=strata, covariates=trait.covariates[:, :0], covariate_names=())
    return replace(fit_null(stratified), score_strata=True)


def _fit_quantitative(trait: Trait, outcome: Floats, strata: Ints, basis: Floats, stratum_mean: Floats) -> NullModel:
    """Return the least-squares null, which is weighted if the residuals' variance differs between people.

    With weights w and dispersion s^2, a person's residual is (y - fitted) w, and its variance is s^2 w.
    """
    people = len(outcome)
    rank = int(strata.max()) + 1 + basis.shape[1]
    if people - rank < 2:
        raise InputError(
            f"{trait.name}: {people:,} people are too few for {rank:,} covariates and strata. Use fewer of them."
        )
    fitted = stratum_mean + basis @ ((outcome - stratum_mean) @ basis)
    squares = float(np.sum((outcome - fitted) ** 2))
    if squares <= REDUNDANT**2 * people * np.var(outcome) or np.ptp(outcome) == 0:
        raise InputError(f"{trait.name}: nothing is left to test, as {_what_explains(trait)}.")

    variance_fit = fit_variance(outcome - fitted, basis, strata, trait.covariates)
    weight, note = variance_fit or (np.ones(people), "")
    if variance_fit:
        basis = reweighted(basis, strata, weight)
        within = centred(outcome, strata, weight)
        fitted = outcome - within + basis @ ((weight * within) @ basis)
        squares = float(weight @ (outcome - fitted) ** 2)
    dispersion = squares / (people - rank)
    basis = basis / np.sqrt(dispersion)
    return NullModel(False, trait.people, outcome, fitted, dispersion * weight, basis, strata, weight, note)


def _refuse_redundant(trait: Trait) -> None:
    """Raise an error that names the first covariate that would be redundant even without strata, if there is one."""
    people = len(trait.values)
    _, redundant = orthonormal(trait.covariates, np.zeros(people, np.intp), np.ones(people))
    if redundant:
        constant = np.ptp(trait.covariates[:, redundant[0]]) == 0
        fault = "has one value" if constant else "is a combination of the covariates before it"
        raise InputError(
            f"{trait.name}: among the {people:,} people analysed, the covariate "
            f"{trait.covariate_names[redundant[0]]} {fault}. Leave it out of --covar."
        )


def _what_explains(trait: Trait) -> str:
    """Return the end of a sentence that says what fits a quantitative trait exactly, and what to do about it."""

    def explained_by_first(count: int) -> bool:
        columns = np.column_stack([trait.covariates[:, :count], trait.values])
        _, redundant = orthonormal(columns, trait.strata, np.ones(len(columns)))
        return count in redundant

    count = bisect_left(range(len(trait.covariate_names)), True, key=explained_by_first)
    if count == 0:
        return "it has one value" + (" in each stratum. Use broader --strata" if trait.strata.any() else "")
    return f"the covariate {trait.covariate_names[count - 1]} completes an exact fit. Leave it out of --covar"
