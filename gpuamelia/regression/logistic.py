"""Likelihood-ratio tests of sparse predictors in a logistic model, with Firth's penalty where carriers are few.

Without covariates, a stratum's non-carriers are alike and make one row. With covariates, the first fit takes the
non-carriers' log likelihood as quadratic about the null fit. That costs nothing per non-carrier, and stands if their
log odds hardly moved. Otherwise it is the start for a fit to everyone, which then needs a step or two.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.special import expit, logit

from gpuamelia import ragged
from gpuamelia.caching import once_for_each
from gpuamelia.model.arrays import Floats, Ints
from gpuamelia.model.null_model import NullModel
from gpuamelia.model.p_values import Z_95
from gpuamelia.regression.basis import reweighted
from gpuamelia.regression.likelihood import Derivatives, LogisticTable
from gpuamelia.regression.newton import FIRTH, FIRTH_HELD, PLAIN, NewtonSolver

FEW_CARRIERS = 20  # With fewer among the cases or among the controls, the fit is Firth's.
SEPARATED = 1e3  # a standard error, in a typical carrier's log odds, that only separation gives
# The quadratic stands where these bound its relative error. The error itself is some ten times smaller.
QUADRATIC_ERROR = 1e-4
# A pass over this many people costs far more than a gene's other work, and the bound may then be ten times as large.
MANY_PEOPLE = 50_000
INTERVAL_ERROR = 0.03
LARGE_DRIFT = 2  # in log odds. Past it, the quadratic's answer isn't even a good start.


class GeneFit(NamedTuple):
    """One gene's regression."""

    beta: float
    se: float
    low: float  # of beta's 95% interval
    high: float
    chi_square: float
    penalised: bool


def fit_logistic(null: NullModel, predictors: sparse.csr_array, explained: Floats) -> Floats:
    """Return genes x the fields of GeneFit, for predictors given as genes x people.

    `explained` is the share of each predictor's variance that the strata and covariates account for, and is below 1.
    """
    baseline = _baseline(null)
    carriers = _sorted_carriers(baseline, predictors)
    fitter = _AdjustedFitter(baseline, carriers, explained) if null.basis.size else _PooledFitter(baseline, carriers)

    gene_offsets = carriers.offsets[:: baseline.strata]
    cases = ragged.sums(gene_offsets, baseline.table.cases[carriers.row])
    controls = np.diff(gene_offsets) - cases
    fits = []
    has_few = np.minimum(cases, controls) < FEW_CARRIERS
    for gene, few in enumerate(has_few.tolist()):
        fit = fitter.fit(gene, penalised=few)
        if not few and not fit.se < SEPARATED:
            fit = fitter.fit(gene, penalised=True)
        fits.append(fit)
    found = np.array(fits)
    found[:, :4] /= carriers.scale[:, None]  # beta, its standard error and its limits
    return found


@dataclass(frozen=True)
class _Baseline:
    """A fit with no gene. Its table has the people whose stratum has both cases and controls."""

    # The columns are the covariates, with unit variance, and then zeros in the gene's place.
    table: LogisticTable
    # The cases for which the plain score is 0 at this fit. At Firth's fit they include each person's share of the
    # penalty.
    balanced_cases: Floats
    row_of_person: Ints  # -1 for someone who has no row
    stratum: Ints  # of each row
    stratum_offsets: Ints

    @property
    def strata(self) -> int:
        return len(self.stratum_offsets) - 1

    def solver(self, table: LogisticTable) -> NewtonSolver:
        """Return a solver for all the rows of this table, which has the baseline's people."""
        solver = NewtonSolver(table, self.strata)
        solver.select(self.stratum_offsets)
        return solver

    @cached_property
    def derivatives(self) -> Derivatives:
        _, derivatives = self.solver(self.table).derivatives_at_zero(self.balanced_cases)
        derivatives.score[:] = 0  # Only rounding is left of it.
        return derivatives

    @cached_property
    def log_likelihood(self) -> float:
        return float(np.sum(self.table.cases * self.table.offset - np.logaddexp(0, self.table.offset)))

    @cached_property
    def largest_norm(self) -> float:
        """The most that anyone's log odds move when the covariates' slopes move a distance of 1."""
        return float(np.sqrt(np.einsum("ji,ji->i", self.table.columns, self.table.columns).max()))

    @cached_property
    def stratum_cases(self) -> Floats:
        return ragged.sums(self.stratum_offsets, self.table.cases)

    @cached_property
    def penalised(self) -> "_Baseline":
        """The same people at Firth's fit, where every penalised fit with covariates starts."""
        covariates = self.table.columns[:-1]
        coefficients = np.zeros(self.strata + len(covariates))
        self.solver(self.table._replace(columns=covariates)).maximise(FIRTH, coefficients)
        log_odds = self.table.offset + coefficients[self.stratum] + coefficients[self.strata :] @ covariates

        chance = expit(log_odds)
        variance = chance * expit(-log_odds)
        basis = reweighted(covariates.T, self.stratum, variance)
        stratum_variance = np.bincount(self.stratum, variance)[self.stratum]
        leverage = variance * (1 / stratum_variance + np.einsum("ij,ij->i", basis, basis))
        balanced_cases = self.table.cases + leverage * (0.5 - chance)
        return replace(self, table=self.table._replace(offset=log_odds), balanced_cases=balanced_cases)


@once_for_each
def _baseline(null: NullModel) -> _Baseline:
    """Return the null's fit as a table for Newton's method."""
    people = np.flatnonzero(null.variance > 0)
    people = people[np.argsort(null.strata[people], kind="stable")]
    row_of_person = np.full(len(null.variance), -1)
    row_of_person[people] = np.arange(len(people))
    _, stratum, sizes = np.unique(null.strata[people], return_inverse=True, return_counts=True)

    columns = np.zeros((null.basis.shape[1] + 1, len(people)))
    np.multiply(null.basis[people].T, np.sqrt(null.variance.sum()), out=columns[:-1])
    table = LogisticTable(columns, logit(null.fitted[people]), np.ones(len(people)), null.outcome[people])
    return _Baseline(table, table.cases, row_of_person, stratum, ragged.offsets(sizes))


class _Carriers(NamedTuple):
    """The people whose predictor isn't 0, sorted by gene and then by stratum."""

    row: Ints  # in the baseline's table
    predictor: Floats  # divided by its gene's scale
    offsets: Ints  # where each stratum of each gene starts
    scale: Floats  # each gene's mean predictor. With that as the unit, limits on Newton's steps suit every gene.


def _sorted_carriers(baseline: _Baseline, predictors: sparse.csr_array) -> _Carriers:
    """Return the carriers of genes x people of predictors, less those who have no row in the baseline."""
    genes = predictors.shape[0]
    row = baseline.row_of_person[predictors.indices]
    kept = np.flatnonzero((row >= 0) & (predictors.data != 0))
    gene = ragged.owners(predictors.indptr)[kept]
    group = gene * baseline.strata + baseline.stratum[row[kept]]
    if baseline.strata > 1:
        kept = kept[np.argsort(group, kind="stable")]
    predictor = predictors.data[kept]
    scale = np.bincount(gene, np.abs(predictor)) / np.bincount(gene)
    offsets = ragged.offsets(np.bincount(group, minlength=genes * baseline.strata))
    return _Carriers(row[kept], predictor / scale[gene], offsets, scale)


class _Maxima(NamedTuple):
    """A gene's fits with and without its predictor, by one solver."""

    solver: NewtonSolver
    coefficients: Floats  # two rows: with the gene, and (for Firth's fit only) with its slope held at 0
    value: float
    se: float
    chi_square: float

    @property
    def beta(self) -> float:
        return float(self.coefficients[0, -1])

    def profile_limits(self) -> Floats:
        """Return the coefficients at each end of the penalised 95% interval, as two rows."""
        ends = self.coefficients[[0, 0]]
        for end, side in zip(ends, (-1, 1), strict=True):
            end[-1] = self.solver.profile_limit(end, self.value, side * Z_95 * self.se)
        return ends

    def wald_fit(self) -> GeneFit:
        """Return the plain fit, with Wald's interval."""
        margin = Z_95 * self.se
        return GeneFit(self.beta, self.se, self.beta - margin, self.beta + margin, self.chi_square, False)

    def firth_fit(self, ends: Floats) -> GeneFit:
        """Return the penalised fit, with the interval from `profile_limits`."""
        return GeneFit(self.beta, self.se, ends[0, -1], ends[1, -1], self.chi_square, True)


def _maxima(solver: NewtonSolver, penalised: bool, start: Floats, plain_null_value: float) -> _Maxima:
    """Return the fits with and without the gene, from the coefficients in `start`.

    As in R's logistf, Firth's fit without the gene keeps the penalty of the model with it.
    """
    coefficients = start.copy()
    null_value = plain_null_value
    if penalised:
        null_value, _ = solver.maximise(FIRTH_HELD, coefficients[1])
        if not start.any():
            coefficients[0] = coefficients[1]
    value, se = solver.maximise(FIRTH if penalised else PLAIN, coefficients[0])
    return _Maxima(solver, coefficients, value, se, 2 * (value - null_value))


class _PooledFitter:
    """Fits genes without covariates. Each stratum has a row for each carrier, and then one for all its other people."""

    def __init__(self, baseline: _Baseline, carriers: _Carriers) -> None:
        genes = len(carriers.scale)
        ends = carriers.offsets[1:]
        carrier_cases = baseline.table.cases[carriers.row]
        other_people = np.tile(np.diff(baseline.stratum_offsets), genes) - np.diff(carriers.offsets)
        other_cases = np.tile(baseline.stratum_cases, genes) - ragged.sums(carriers.offsets, carrier_cases)
        other_log_odds = np.tile(baseline.table.offset[baseline.stratum_offsets[:-1]], genes)
        table = LogisticTable(
            columns=np.insert(carriers.predictor, ends, 0)[None],
            offset=np.insert(baseline.table.offset[carriers.row], ends, other_log_odds),
            people=np.insert(np.ones(len(carriers.row)), ends, other_people),
            cases=np.insert(carrier_cases, ends, other_cases),
        )
        self._baseline = baseline
        self._offsets = carriers.offsets + np.arange(len(carriers.offsets))
        self._solver = NewtonSolver(table, baseline.strata)

    def fit(self, gene: int, penalised: bool) -> GeneFit:
        strata = self._baseline.strata
        self._solver.select(self._offsets[gene * strata : (gene + 1) * strata + 1])
        maxima = _maxima(self._solver, penalised, np.zeros((2, strata + 1)), self._baseline.log_likelihood)
        return maxima.firth_fit(maxima.profile_limits()) if penalised else maxima.wald_fit()


class _AdjustedFitter:
    """Fits genes with covariates: to the carriers and a quadratic first, and to everyone where that isn't enough."""

    def __init__(self, baseline: _Baseline, carriers: _Carriers, explained: Floats) -> None:
        self._baseline = baseline
        self._carriers = carriers
        self._explained = explained
        # Each of these is made when it is first needed, for the plain fits and for Firth's.
        self._carrier_solvers: dict[bool, tuple[NewtonSolver, Floats]] = {}
        self._full_solvers: dict[bool, NewtonSolver] = {}

    def fit(self, gene: int, penalised: bool) -> GeneFit:
        baseline = self._baseline
        offsets = self._carriers.offsets[gene * baseline.strata : (gene + 1) * baseline.strata + 1]
        zeros = np.zeros((2, baseline.strata + len(baseline.table.columns)))
        quick = _maxima(self._carrier_solver(offsets, penalised), penalised, zeros, 0.0)
        error = self._error_bound(gene, quick.coefficients) if np.isfinite(quick.chi_square) else np.inf

        def fit_everyone() -> _Maxima:
            start = quick.coefficients if np.isfinite(error) else zeros
            return _maxima(self._full_solver(offsets, penalised), penalised, start, baseline.log_likelihood)

        allowed = QUADRATIC_ERROR * (10 if len(baseline.stratum) >= MANY_PEOPLE else 1)
        best = quick if error < allowed else fit_everyone()
        if not penalised:
            return best.wald_fit()
        if error < INTERVAL_ERROR:
            ends = quick.profile_limits()
            if self._error_bound(gene, ends) < INTERVAL_ERROR:
                return best.firth_fit(ends)
        full = fit_everyone() if best is quick else best
        return best.firth_fit(full.profile_limits())

    def _error_bound(self, gene: int, coefficients: Floats) -> float:
        """Return a bound on the quadratic's relative error at these rows of coefficients.

        If no non-carrier's log odds drift by more than d, their information is off by at most a share d, and they hold
        about the `explained` share of the predictor's variance.
        """
        strata = self._baseline.strata
        moved = np.abs(coefficients).max(axis=0)
        slopes = moved[strata:-1]
        drift = float(moved[:strata].max() + self._baseline.largest_norm * np.sqrt(slopes @ slopes))
        return drift * (self._explained[gene] + drift) if drift < LARGE_DRIFT else np.inf

    def _start(self, penalised: bool) -> _Baseline:
        return self._baseline.penalised if penalised else self._baseline

    def _carrier_solver(self, offsets: Ints, penalised: bool) -> NewtonSolver:
        """Return a solver for the carriers between these offsets, with a quadratic for everyone else."""
        start = self._start(penalised)
        if penalised not in self._carrier_solvers:
            table = LogisticTable(*(array.take(self._carriers.row, axis=-1) for array in start.table))
            table.columns[-1] = self._carriers.predictor
            balanced_cases = start.balanced_cases[self._carriers.row]
            self._carrier_solvers[penalised] = (NewtonSolver(table, start.strata), balanced_cases)
        solver, balanced_cases = self._carrier_solvers[penalised]
        solver.select(offsets)
        solver.approximate_others(start.derivatives, balanced_cases)
        return solver

    def _full_solver(self, offsets: Ints, penalised: bool) -> NewtonSolver:
        """Return a solver for everyone, with the predictor of the carriers between these offsets."""
        if penalised not in self._full_solvers:
            table = self._start(penalised).table._replace(columns=self._all_columns)
            self._full_solvers[penalised] = self._baseline.solver(table)
        carriers = slice(offsets[0], offsets[-1])
        self._all_columns[-1] = 0
        self._all_columns[-1, self._carriers.row[carriers]] = self._carriers.predictor[carriers]
        return self._full_solvers[penalised]

    @cached_property
    def _all_columns(self) -> Floats:
        """A copy to write each gene's predictor into, as other threads share the baseline."""
        return self._baseline.table.columns.copy()
