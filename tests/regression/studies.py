"""Small made-up studies, and slow dense fits that share no code with the package."""

from pathlib import Path

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.optimize import minimize
from scipy.special import expit

from gpuamelia.model.people import Trait


def make_trait(values, covariates=None, strata=None, binary=True):
    people = len(values)
    covariates = np.empty((people, 0)) if covariates is None else np.asarray(covariates, float)
    names = tuple(f"x{column}" for column in range(covariates.shape[1]))
    strata = np.zeros(people, int) if strata is None else strata
    return Trait("status", binary, np.arange(people), np.asarray(values, float), covariates, names, strata)


def random_trait(rng, people, covariates=0, strata=1, share=0.5, binary=True):
    x, stratum = rng.normal(size=(people, covariates)), rng.permutation(people) % strata
    signal = x[:, :2].sum(axis=1) * 0.5 + 0.3 * (stratum % 2)
    if binary:
        return make_trait(rng.random(people) < expit(np.log(share / (1 - share)) + signal), x, stratum)
    return make_trait(signal + 3 * rng.normal(size=people), x, stratum, binary=False)


def matched_trait(rng, strata, sizes, covariates=0):
    """Strata of these sizes in turn, in which the third of the people with the highest liability are cases."""
    size = np.resize(sizes, strata)
    stratum = rng.permutation(np.repeat(np.arange(strata), size))
    x = rng.normal(size=(len(stratum), covariates))
    liability = pd.Series(0.7 * x.sum(axis=1) + rng.gumbel(size=len(stratum)))
    return make_trait(liability.groupby(stratum).rank(ascending=False) <= np.maximum(size[stratum] // 3, 1), x, stratum)


def random_burden(rng, trait, carriers, effect=0.0):
    odds = np.exp(effect * trait.values)
    w = np.zeros(len(odds))
    w[rng.choice(len(w), carriers, replace=False, p=odds / odds.sum())] = rng.choice([1, 1, 1, 2, 3], carriers)
    return w * rng.uniform(0.7, 1, len(w)) / 30


def packed(burdens):
    gene, person = np.nonzero(burdens)
    start = np.searchsorted(gene, np.arange(len(burdens) + 1))
    return start, person.astype(np.int32), np.asarray(burdens)[gene, person]


def dense_design(trait):
    return np.column_stack([trait.strata[:, None] == np.unique(trait.strata), trait.covariates]).astype(float)


def literal_firth(y, design):
    """Beta, standard error and chi-square of the last column, by a general-purpose optimiser."""
    scale = np.abs(design[:, -1]).max()
    design = np.column_stack([design[:, :-1], design[:, -1] / scale])

    def information(theta):
        chance = expit(design[:, : len(theta)] @ theta)
        return design.T * (chance * (1 - chance)) @ design

    def loss(theta):
        log_odds = design[:, : len(theta)] @ theta
        return np.sum(np.logaddexp(0, log_odds) - y * log_odds) - np.linalg.slogdet(information(theta))[1] / 2

    held = minimize(loss, np.zeros(design.shape[1] - 1), jac="3-point", tol=1e-7)
    free = minimize(loss, np.append(held.x, 0), jac="3-point", tol=1e-7)
    error = np.sqrt(np.linalg.inv(information(free.x))[-1, -1])
    return free.x[-1] / scale, error / scale, 2 * (held.fun - free.fun)


def literal_firth_profile(y, design, slope):
    """The greatest penalised log likelihood with the last column's coefficient held at `slope`."""
    others = np.zeros(design.shape[1] - 1)
    for _ in range(200):
        chance = expit(design @ np.append(others, slope))
        weighted = design.T * (chance * (1 - chance))
        information = weighted @ design
        leverage = np.sum(design.T * np.linalg.solve(information, weighted), axis=0)
        step = np.linalg.solve(information[:-1, :-1], (y - chance + leverage * (0.5 - chance)) @ design[:, :-1])
        if np.abs(step).max() < 1e-6:
            return np.log(np.where(y, chance, 1 - chance)).sum() + np.linalg.slogdet(information)[1] / 2
        others += step / max(1, np.abs(step).max())
    raise AssertionError("no convergence")


def random_genotypes(rng, people, variants, missing=0.0):
    """Variants x people of doses, mostly rare, with some linkage, and NaN for a missing call."""
    frequency = np.exp(rng.uniform(np.log(0.5 / people), np.log(0.04), (variants, 1)))
    doses = (rng.random((2, variants, people)) < frequency).sum(axis=0).astype(float)
    doses[1::7] = np.maximum(doses[1::7], doses[:-1:7])
    doses[np.arange(variants), rng.integers(people, size=variants)] = 1
    doses[(rng.random(doses.shape) < missing) & (doses == 0)] = np.nan
    return doses


def weighted_and_imputed(doses):
    mean = np.nanmean(doses, axis=1, keepdims=True)
    return np.where(np.isnan(doses), mean, doses) * 25 * (1 - mean / 2) ** 24


def skat_inputs(doses):
    """The dosage, missing and fill that `score_covariances` takes."""
    full, uncertain_calls = weighted_and_imputed(doses), np.isnan(doses)
    return (
        sparse.csr_array(full * ~uncertain_calls),
        sparse.csr_array(uncertain_calls),
        (full * uncertain_calls).max(axis=1),
    )


def from_r(name):
    return pd.read_csv(Path(__file__).parent / "from_r" / f"{name}.tsv", sep="\t")


def trait_from_r(people, model, name="status"):
    covariates = people[["age", "pc"]] if model in ("covariates", "both") else None
    strata = people["site"].to_numpy() if model in ("strata", "both") else None
    return make_trait(people[name], covariates, strata, binary=name == "status")
