"""What a study's row of results says about its carriers, for joining studies of cases and controls.

With few carriers an odds ratio and its interval can't be averaged. Firth's fit adds half a case and half a control to
the carriers, so one carrier who is a control gives an odds ratio of 33 where 1% of the people are cases. Averaging adds
those halves again for each study. So each study is taken back to counts: a of its n carriers are cases, and

    a ~ Binomial(n, expit(null_logit + beta))

`null_logit` is what makes this model's estimate of beta the study's own, so it carries the study's covariates. Both
counts are scaled by what makes the model's interval as wide as the study's. Without covariates the scale is close to 1.

Arrays are studies x rows.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.special import expit, log_expit, xlogy

from gpuamelia.model.arrays import Floats
from gpuamelia.model.p_values import Z_95
from gpuamelia.regression.logistic import FEW_CARRIERS

_LARGEST_BETA = 40.0


class CarrierModel(NamedTuple):
    """A study that says nothing about a row has 0 carriers there."""

    cases: Floats
    carriers: Floats
    null_logit: Floats

    def rows(self, chosen: np.ndarray) -> "CarrierModel":
        """Return the model of the chosen rows."""
        return CarrierModel(*(values[:, chosen] for values in self))

    def mirrored(self) -> "CarrierModel":
        """Return the model with cases and controls swapped."""
        return CarrierModel(self.carriers - self.cases, self.carriers, -self.null_logit)

    def expected_cases(self, beta: Floats | float) -> Floats:
        """Return how many of each study's carriers are expected to be cases at this log odds ratio."""
        return self.carriers * expit(self.null_logit + beta)

    def variances(self, beta: Floats | float) -> Floats:
        """Return the variance of each study's number of cases, which is also its information on beta."""
        return self.expected_cases(beta) * expit(-self.null_logit - beta)

    def log_likelihood(self, beta: Floats | float) -> Floats:
        """Return each row's log likelihood, summed over the studies."""
        logit = self.null_logit + beta
        return (self.carriers * log_expit(logit) - (self.carriers - self.cases) * logit).sum(0)

    def saturated_log_likelihood(self) -> Floats:
        """Return each row's log likelihood when every study has its own beta."""
        controls = self.carriers - self.cases
        return (xlogy(self.cases, self.cases) + xlogy(controls, controls) - xlogy(self.carriers, self.carriers)).sum(0)

    def beta_expecting(self, cases: Floats) -> Floats:
        """Return the beta at which each row's studies expect so many cases in all."""
        return increasing_root(lambda beta: self.expected_cases(beta).sum(0) - cases, -_LARGEST_BETA, _LARGEST_BETA)

    def firth_fit(self) -> tuple[Floats, Floats, Floats]:
        """Return each row's common beta and the ends of its 95% profile interval, with Firth's penalty applied once."""

        def falling_slope(beta: Floats) -> Floats:
            share = expit(self.null_logit + beta)
            variances = self.variances(beta)
            penalty_slope = (variances * (0.5 - share)).sum(0) / variances.sum(0)
            return (self.carriers * share - self.cases).sum(0) - penalty_slope

        def penalised(beta: Floats) -> Floats:
            return self.log_likelihood(beta) + np.log(self.variances(beta).sum(0)) / 2

        beta = increasing_root(falling_slope, -_LARGEST_BETA, _LARGEST_BETA)
        at_the_ends = penalised(beta) - Z_95**2 / 2
        low = increasing_root(lambda trial: penalised(trial) - at_the_ends, -_LARGEST_BETA, beta)
        high = increasing_root(lambda trial: at_the_ends - penalised(trial), beta, _LARGEST_BETA)
        return beta, low, high


def carrier_model(odds_ratio: Floats, low: Floats, high: Floats, cases: Floats, controls: Floats) -> CarrierModel:
    """Return the model behind these odds ratios and 95% intervals. `cases` and `controls` count carriers."""
    with np.errstate(divide="ignore", invalid="ignore"):
        beta = np.log(odds_ratio)
        width = np.log(high) - np.log(low)
    known = np.isfinite(beta) & np.isfinite(width) & (width > 0) & (cases + controls > 0)
    cases = cases[known].astype(np.float64)
    controls = controls[known].astype(np.float64)

    is_firth = np.minimum(cases, controls) < FEW_CARRIERS
    model_width = np.empty(len(cases))
    model_width[is_firth] = _profile_widths(cases[is_firth], controls[is_firth])
    model_width[~is_firth] = 2 * Z_95 * np.sqrt(1 / cases[~is_firth] + 1 / controls[~is_firth])
    scale = (model_width / width[known]) ** 2
    added = np.where(is_firth, 0.5, 0)

    model = CarrierModel(*np.zeros((3, *beta.shape)))
    model.cases[known] = scale * cases
    model.carriers[known] = scale * (cases + controls)
    model.null_logit[known] = np.log((scale * cases + added) / (scale * controls + added)) - beta[known]
    return model


def _profile_widths(cases: Floats, controls: Floats) -> Floats:
    """Return the width of Firth's interval for each pair of counts alone. Few of the pairs differ."""
    pairs, index = np.unique(cases + 1j * controls, return_inverse=True)
    alone = CarrierModel(pairs.real[None], (pairs.real + pairs.imag)[None], np.zeros((1, len(pairs))))
    _, low, high = alone.firth_fit()
    return (high - low)[index]


def increasing_root(
    function: Callable[[Floats], Floats], low: Floats | float, high: Floats | float, halvings: int = 32
) -> Floats:
    """Return where each entry of an increasing function crosses 0, or the nearer end if it doesn't, by bisection."""
    step = np.subtract(high, low) / 2
    point = low + step
    for _ in range(halvings):
        step = step / 2
        point = np.where(function(point) > 0, point - step, point + step)
    return point
