"""Conditional logistic regression on a gene's burden, for strata too small to be given intercepts.

With T the cases' total burden and K its cumulant generating function, the conditional log likelihood is b T - K(b).
It has Firth's penalty, log K''(b) / 2, which for matched pairs adds a half to each kind of discordant pair.

The covariates stay at their null fit. Refitting them would leave a share k of the burden's information, so the log
likelihood is divided by k, and beta is b / k. That is exact without covariates, and to second order with them.
"""

import math

import numpy as np
from scipy import sparse

from gpuamelia import ragged
from gpuamelia.jit import jit
from gpuamelia.model.arrays import Floats
from gpuamelia.model.null_model import NullModel
from gpuamelia.model.p_values import Z_95
from gpuamelia.regression.carriers import GroupedCarriers, group_carriers
from gpuamelia.regression.case_counts import CaseStrata, case_strata
from gpuamelia.regression.case_sums import CaseSum, case_sum, cumulants
from gpuamelia.regression.logistic import GeneFit
from gpuamelia.regression.newton import next_distance
from gpuamelia.regression.saddlepoint import MAX_STEPS, newton_step

DIFFERENCE = 1e-3  # The penalty's derivatives are central differences over this distance.


def fit_conditional(null: NullModel, predictors: sparse.csr_array, information_share: Floats) -> Floats:
    """Return genes x the fields of GeneFit, for predictors given as genes x people.

    `information_share` is k, which is above 0.
    """
    carriers = group_carriers(null, predictors)
    offsets = carriers.carrier_offsets
    # With a typical carrier at 1, limits on the steps suit every gene.
    scale = ragged.sums(offsets, np.abs(carriers.dose)) / np.diff(offsets)
    carriers = carriers._replace(dose=carriers.dose / np.repeat(scale, np.diff(offsets)))
    observed = ragged.sums(offsets, carriers.dose * null.outcome[carriers.person])
    found = np.ones((len(scale), len(GeneFit._fields)))  # The last, `penalised`, stays 1.
    _fit_genes(case_strata(null), carriers, observed, information_share, found)
    found[:, :4] /= (scale * information_share)[:, None]  # beta, its standard error and its limits
    return found


@jit
def _fit_genes(strata: CaseStrata, carriers: GroupedCarriers, observed: Floats, share: Floats, found: Floats) -> None:
    """Fill in each gene's b, its standard error, its limits and the chi-square."""
    for gene in range(len(observed)):
        terms = case_sum(strata, carriers, gene)
        estimate = 0.0
        low = -np.inf
        high = np.inf
        value, slope, curvature, information = _penalised(strata, terms, observed[gene], share[gene], estimate)
        null_value = value
        for _ in range(MAX_STEPS):
            if abs(slope) < 1e-6 * curvature:
                break
            estimate, low, high = newton_step(estimate, -slope, curvature, low, high)
            value, slope, curvature, information = _penalised(strata, terms, observed[gene], share[gene], estimate)
        error = 1 / math.sqrt(information)
        found[gene, 0] = estimate
        found[gene, 1] = error
        for column, side in (2, -1.0), (3, 1.0):
            found[gene, column] = _limit(strata, terms, observed[gene], share[gene], estimate, value, side * error)
        found[gene, 4] = 2 * (value - null_value)


@jit(inner=True)
def _penalised(
    strata: CaseStrata, terms: CaseSum, observed: float, share: float, b: float
) -> tuple[float, float, float, float]:
    """Return the penalised log likelihood at b, its slope, its downward curvature, and the plain information."""
    below = math.log(cumulants(strata, terms, b - DIFFERENCE).variance) / 2
    above = math.log(cumulants(strata, terms, b + DIFFERENCE).variance) / 2
    here = cumulants(strata, terms, b)
    penalty = math.log(here.variance) / 2
    information = here.variance / share
    value = (b * observed - here.value) / share + penalty
    slope = (observed - here.mean) / share + (above - below) / (2 * DIFFERENCE)
    curvature = information - (above - 2 * penalty + below) / DIFFERENCE**2
    return value, slope, max(curvature, information / 4), information


@jit(inner=True)
def _limit(
    strata: CaseStrata, terms: CaseSum, observed: float, share: float, estimate: float, maximum: float, error: float
) -> float:
    """Return the 95% limit of b on the side of the estimate that the sign of its standard `error` gives."""
    side = math.copysign(1.0, error)
    distance = Z_95 * abs(error)
    too_near = 0.0
    too_far = np.inf
    for _ in range(MAX_STEPS):
        value, slope, _, _ = _penalised(strata, terms, observed, share, estimate + side * distance)
        previous = distance
        distance, too_near, too_far = next_distance(distance, maximum - value, -side * slope, too_near, too_far)
        if abs(distance - previous) < 1e-3 * distance:
            break
    return estimate + side * distance
