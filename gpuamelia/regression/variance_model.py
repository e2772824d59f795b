"""How a quantitative trait's residual variance depends on the strata and covariates.

The log variance is linear in each. It is fitted to the squared residuals, with the largest 1% cut down to the next,
so that an outlier can't pass for a group of high variance. Each part is used only if it passes a score test with the
squares' own variance in place of a normal's (Koenker's form of the Breusch-Pagan test), which skew doesn't mislead.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc

from gpuamelia.model.arrays import Floats, Ints
from gpuamelia.regression.basis import orthonormal

SIGNIFICANCE = 1e-3  # of each part's test
KEPT_SHARE = 0.99  # of the squared residuals, which are left as they are
SMALLEST_GROUP = 20  # people. Smaller strata share one variance.
LARGEST_EFFECT = 2 * np.log(4)  # on the log variance: nobody's SD is over 4 times, or under a quarter of, the median


class VarianceFit(NamedTuple):
    weight: Floats  # each person's inverse variance, with mean 1
    note: str  # a sentence for the summary


class _Terms(NamedTuple):
    """Terms of the model for the log variance, none of them an overall intercept."""

    fit: Callable[[Floats], Floats]  # gives the least-squares fitted values of a vector
    leverage: Floats  # of each person
    coefficients: int


def fit_variance(residual: Floats, basis: Floats, strata: Ints, covariates: Floats) -> VarianceFit | None:
    """Return the weights for least squares, or None if the trait has one variance as far as can be told.

    `residual` is from unweighted least squares on the strata and the orthonormal `basis` of the covariates.
    """
    left = 1 - 1 / np.bincount(strata)[strata] - np.einsum("ij,ij->i", basis, basis)
    # Someone who is fitted exactly, such as a stratum's only member, says nothing of the variance.
    usable = left > 1e-6
    if np.count_nonzero(usable) < 2 * SMALLEST_GROUP:
        return None
    # An outlier drags its stratum's mean, and so enlarges every residual there. One step of Huber's fit undoes that.
    limit = np.quantile(np.abs(residual), KEPT_SHARE, method="lower")
    clipped = np.clip(residual, -limit, limit)
    residual = residual - (np.bincount(strata, clipped) / np.bincount(strata))[strata] - basis @ (clipped @ basis)
    squares = residual[usable] ** 2 / left[usable]
    log_variance = np.zeros(len(squares))
    causes = []

    groups = _variance_groups(strata[usable])
    effect = _fit_terms(squares, _group_terms(groups))
    if effect is None:
        groups = np.zeros_like(groups)
    else:
        log_variance += effect
        causes.append("strata")
    if strata.any() or not usable.all():
        # Where the strata share one variance, a covariate's differences between them count too.
        basis, _ = orthonormal(covariates[usable], groups, np.ones(len(groups)))
    effect = _fit_terms(squares * np.exp(-log_variance), _covariate_terms(basis))
    if effect is not None:
        log_variance += effect
        causes.append("covariates")
    if not causes:
        return None

    weight = np.ones(len(residual))
    weight[usable] = np.exp(-_limited(log_variance))
    lightest, heaviest = np.quantile(weight, [0.01, 0.99])
    note = (
        f"The trait's variance differs with the {' and '.join(causes)}, by up to {np.sqrt(heaviest / lightest):.2f} "
        "times in SD, so people are weighted by its inverse."
    )
    return VarianceFit(weight / weight.mean(), note)


def _variance_groups(strata: Ints) -> Ints:
    """Return labels 0, 1, ... that keep the large strata and pool the small ones. Too few of those join the largest."""
    sizes = np.bincount(strata)
    small = sizes[strata] < SMALLEST_GROUP
    pooled = -1 if np.count_nonzero(small) >= SMALLEST_GROUP else sizes.argmax()
    return np.unique(np.where(small, pooled, strata), return_inverse=True)[1]


def _group_terms(groups: Ints) -> _Terms:
    sizes = np.bincount(groups)

    def fit(values: Floats) -> Floats:
        return (np.bincount(groups, values) / sizes)[groups] - values.mean()

    return _Terms(fit, 1 / sizes[groups] - 1 / len(groups), len(sizes) - 1)


def _covariate_terms(basis: Floats) -> _Terms:
    return _Terms(lambda values: basis @ (values @ basis), np.einsum("ij,ij->i", basis, basis), basis.shape[1])


def _fit_terms(squares: Floats, terms: _Terms) -> Floats | None:
    """Return the terms' effect on each person's log variance, or None if they don't pass the test."""
    if not terms.coefficients:
        return None
    excess = _excess(squares)
    step = terms.fit(excess)
    # Squares that are all alike have only rounding to explain.
    if not excess.var() > 1e-12 or chdtrc(terms.coefficients, step @ step / excess.var()) > SIGNIFICANCE:
        return None
    # Fisher's scoring, as for a gamma regression with a log link.
    effect = np.zeros(len(squares))
    for _ in range(15):
        longest = np.abs(step).max()
        if longest < 0.005:
            break
        effect += step * min(1, 2 / longest)
        excess = _excess(squares * np.exp(-_limited(effect)))
        step = terms.fit(excess)
    return _shrunk(_limited(effect), terms, float(excess.var()))


def _excess(squares: Floats) -> Floats:
    """Return each square over their mean, less 1, once the largest are cut down."""
    kept = np.minimum(squares, np.quantile(squares, KEPT_SHARE, method="lower"))
    return kept / kept.mean() - 1 if kept.any() else kept


def _limited(effect: Floats) -> Floats:
    return np.clip(effect - np.median(effect), -LARGEST_EFFECT, LARGEST_EFFECT)


def _shrunk(effect: Floats, terms: _Terms, noise: float) -> Floats:
    """Return each person's effect, pulled towards the mean by the share of it that is likely to be error.

    That is the empirical Bayes estimate. It would flatten the one stratum in hundreds that really differs, so an effect
    that rests on enough people moves by at most its standard error (the limited translation of Efron and Morris).
    """
    effect = effect - effect.mean()
    error_variance = noise * np.maximum(terms.leverage, 1e-12)
    true_variance = max(effect.var() - error_variance.mean(), 0)
    pull = effect * error_variance / (error_variance + true_variance)
    limit = np.where(terms.leverage <= 1 / SMALLEST_GROUP, np.sqrt(error_variance), np.inf)
    return effect - np.clip(pull, -limit, limit)
