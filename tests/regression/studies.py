"""Small made-up studies, and slow dense fits that share no code with the package."""

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

from gpuamelia.model import Trait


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
