"""Likelihood-ratio tests of sparse predictors in a logistic model, with Firth's penalty where carriers are few.

Without covariates, a stratum's non-carriers are alike and make one row. With covariates, the first fit takes the
non-carriers' log likelihood as quadratic about the null fit. That costs nothing per non-carrier, and stands if their
log odds hardly moved. Otherwise it is the start for a fit to everyone, which then needs a step or two.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import sparse
from scipy.special import expit, logit

from gpuamelia.model.arrays import Floats, Ints
from gpuamelia.model.null_model import NullModel
from gpuamelia.regression.basis import orthonormal
from gpuamelia.regression.newton import ADJUSTED, CASES, FIRTH, HELD, OFFSET, PEOPLE, PLAIN, Climber
from gpuamelia.regression.projection import once_per_null, projection

FEW_CARRIERS = 20
SEPARATED = 1e3  # a standard error, in a typical carrier's log odds, that only separation gives
# The quadratic stands where this bounds its relative error. The error itself is some ten times smaller.
QUADRATIC_ERROR = 1e-4


@dataclass(frozen=True)
class Baseline:
    """A fit with no gene, as a row for each person whose stratum has cases and controls, sorted by stratum."""

    row_of: Ints  # for each of the null's people; -1 for none
    stratum: Ints
    bounds: Ints  # of the strata
    x: Floats  # the covariates with unit variance, then zeros in the gene's place
    rows: Floats

    @property
    def strata(self) -> int:
        return len(self.bounds) - 1

    @cached_property
    def information(self) -> Floats:
        weighted = np.vstack([self.x, self.rows[PEOPLE]]) * _variance(self.rows[OFFSET])
        gram = np.tril(self.x @ weighted.T)
        return np.ascontiguousarray(np.vstack([np.add.reduceat(weighted, self.bounds[:-1], axis=1).T, gram]))

    @cached_property
    def log_likelihood(self) -> float:
        return float(np.sum(self.rows[CASES] * self.rows[OFFSET] - np.logaddexp(0, self.rows[OFFSET])))

    @cached_property
    def reach(self) -> float:
        """The most that anyone's log odds move when the covariates' coefficients move a distance of 1."""
        return float(np.sqrt((self.x**2).sum(axis=0).max()))

    @cached_property
    def totals(self) -> Floats:
        """One row for each stratum, which is all that there is to know without covariates."""
        totals = np.add.reduceat(self.rows, self.bounds[:-1], axis=1)
        totals[OFFSET] = self.rows[OFFSET, self.bounds[:-1]]
        return totals

    @cached_property
    def penalised(self) -> "Baseline":
        """The same people at Firth's fit, where every penalised fit with covariates starts."""
        covariates, rows = self.x[:-1], self.rows.copy()
        theta = np.zeros(self.strata + len(covariates))
        Climber(covariates, rows, self.strata).climb(self.bounds, FIRTH, theta)
        rows[OFFSET] += theta[self.stratum] + theta[self.strata :] @ covariates
        variance = _variance(rows[OFFSET])
        basis, _ = orthonormal(covariates.T, self.stratum, variance)
        leverage = variance * (1 / np.bincount(self.stratum, variance)[self.stratum] + (basis**2).sum(axis=1))
        rows[ADJUSTED] += leverage * (0.5 - expit(rows[OFFSET]))
        return replace(self, rows=rows)


def _variance(log_odds: Floats) -> Floats:
    return expit(log_odds) * expit(-log_odds)


@once_per_null
def _baseline(null: NullModel) -> Baseline:
    people = np.flatnonzero(null.variance > 0)
    people = people[np.argsort(null.strata[people], kind="stable")]
    row_of = np.full(len(null.variance), -1)
    row_of[people] = np.arange(len(people))
    _, stratum, sizes = np.unique(null.strata[people], return_inverse=True, return_counts=True)
    variance, outcome = null.variance[people], null.outcome[people]
    covariates = projection(null).covariates[people].T / variance * np.sqrt(variance.sum())
    x = np.ascontiguousarray(np.vstack([covariates, np.zeros(len(people))]))
    rows = np.array([logit(null.fitted[people]), np.ones(len(people)), outcome, outcome])
    return Baseline(row_of, stratum, np.concatenate([[0], np.cumsum(sizes)]), x, rows)


def fit_logistic(null: NullModel, predictors: sparse.csr_array, explained: Floats) -> Floats:
    """Rows of beta, its standard error, the chi-square, and 1 for Firth's fit or else 0, with a column for each gene.

    `explained` is the share of each predictor's sum of squares that the null's design accounts for, and is below 1.
    """
    baseline, genes = _baseline(null), predictors.shape[0]
    gene, row = np.repeat(np.arange(genes), np.diff(predictors.indptr)), baseline.row_of[predictors.indices]
    kept = np.flatnonzero((row >= 0) & (predictors.data != 0))
    run = gene[kept] * baseline.strata + baseline.stratum[row[kept]]
    if baseline.strata > 1:
        kept = kept[np.argsort(run, kind="stable")]
    gene, row, w = gene[kept], row[kept], predictors.data[kept]
    bounds = np.concatenate([[0], np.cumsum(np.bincount(run, minlength=genes * baseline.strata))])

    first, carriers = bounds[: -1 : baseline.strata], np.diff(bounds[:: baseline.strata])
    cases = np.add.reduceat(baseline.rows[CASES][row], first)
    few = np.minimum(cases, carriers - cases) < FEW_CARRIERS
    # With a typical carrier at 1, the limits on Newton's steps mean the same for every gene.
    scale = np.add.reduceat(np.abs(w), first) / carriers
    w = w / scale[gene]

    fitter = (
        _Pooled(baseline, row, w, bounds) if len(baseline.x) == 1 else _Adjusted(baseline, row, w, bounds, explained)
    )
    found = np.empty((genes, 4))
    for place, penalised in enumerate(few.tolist()):
        found[place] = fit = fitter.fit(place, penalised)
        if not penalised and not fit[1] < SEPARATED:
            found[place] = fitter.fit(place, True)
    found[:, :2] /= scale[:, None]
    return found.T


Fit = tuple[float, float, float, bool]


def _compare(climber: Climber, bounds: Ints, penalised: bool, theta: Floats, null_value: float, warm: bool) -> Fit:
    """Fit with and without the gene. `theta` holds a start for each, or for only the second unless `warm`."""
    if penalised:
        null_value, _ = climber.climb(bounds, HELD, theta[1])
        if not warm:
            theta[0] = theta[1]
    value, error = climber.climb(bounds, FIRTH if penalised else PLAIN, theta[0])
    return theta[0, -1], error, 2 * (value - null_value), penalised


class _Pooled:
    """Genes without covariates: the carriers, and after those of each stratum one row for its other people."""

    def __init__(self, baseline: Baseline, row: Ints, w: Floats, bounds: Ints) -> None:
        self.baseline = baseline
        runs, sizes = len(bounds) - 1, np.diff(bounds)
        self.bounds = bounds + np.arange(runs + 1)
        rows = baseline.rows.take(np.insert(row, bounds[1:], 0), axis=1)
        others = np.tile(baseline.totals, runs // baseline.strata)
        others[PEOPLE] -= sizes
        others[CASES] -= np.diff(np.concatenate([[0], np.cumsum(baseline.rows[CASES][row])])[bounds])
        rows[:, self.bounds[1:] - 1] = others
        self.climber = Climber(np.insert(w, bounds[1:], 0)[None], rows, baseline.strata)

    def fit(self, gene: int, penalised: bool) -> Fit:
        strata = self.baseline.strata
        bounds = self.bounds[gene * strata : (gene + 1) * strata + 1]
        theta = np.zeros((2, strata + 1))
        return _compare(self.climber, bounds, penalised, theta, self.baseline.log_likelihood, warm=False)


class _Adjusted:
    """Genes with covariates."""

    def __init__(self, baseline: Baseline, row: Ints, w: Floats, bounds: Ints, explained: Floats) -> None:
        self.baseline, self.row, self.w, self.bounds, self.explained = baseline, row, w, bounds, explained
        self.carriers_x = baseline.x.take(row, axis=1)
        self.carriers_x[-1] = w
        self.climbers: dict[tuple[bool, bool], Climber] = {}

    @cached_property
    def everyones_x(self) -> Floats:
        return self.baseline.x.copy()

    def climber(self, penalised: bool, everyone: bool) -> Climber:
        if (penalised, everyone) not in self.climbers:
            start = self.baseline.penalised if penalised else self.baseline
            self.climbers[penalised, everyone] = (
                Climber(self.everyones_x, start.rows, start.strata)
                if everyone
                else Climber(self.carriers_x, start.rows.take(self.row, axis=1), start.strata, start.information)
            )
        return self.climbers[penalised, everyone]

    def fit(self, gene: int, penalised: bool) -> Fit:
        baseline, strata = self.baseline, self.baseline.strata
        bounds = self.bounds[gene * strata : (gene + 1) * strata + 1]
        theta = np.zeros((2, strata + len(baseline.x)))
        fit = _compare(self.climber(penalised, everyone=False), bounds, penalised, theta, 0.0, warm=False)

        moved = np.abs(theta).max(axis=0)
        drift = moved[:strata].max() + baseline.reach * np.sqrt(moved[strata:-1] @ moved[strata:-1])
        warm = bool(drift < 2 and np.isfinite(fit[2]))
        if warm and drift * (self.explained[gene] + drift) < QUADRATIC_ERROR:
            return fit
        if not warm:
            theta[:] = 0
        carriers, w = slice(bounds[0], bounds[-1]), self.everyones_x[-1]
        w[:] = 0
        w[self.row[carriers]] = self.w[carriers]
        climber = self.climber(penalised, everyone=True)
        return _compare(climber, baseline.bounds, penalised, theta, baseline.log_likelihood, warm)
