"""Regression of a trait on each gene's burden of rare variants, for many genes at once."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.special import erfc, stdtr

from gpuamelia.model.arrays import Floats, Ints
from gpuamelia.model.null_model import NullModel
from gpuamelia.regression.chisquares import SMALLEST_P
from gpuamelia.regression.logistic import fit_logistic
from gpuamelia.regression.null import refuse_small_strata
from gpuamelia.regression.projection import EXPLAINED, batches, projection


@dataclass(frozen=True)
class Fits:
    """An entry for each gene. The numbers are NaN where its predictor is empty or explained by the null's design."""

    beta: Floats
    se: Floats
    statistic: Floats  # the likelihood-ratio chi-square, or F for least squares
    p: Floats
    method: list[str]  # "ml", "firth" or "ols"


def fit_burden(null: NullModel, start: Ints, person: Ints, weight: Floats) -> Fits:
    """Add each gene's predictor to the null model in turn, and test it.

    Gene g's predictor is `weight[start[g]:start[g + 1]]` at the distinct places `person[start[g]:start[g + 1]]` of the
    null's arrays, and 0 elsewhere.
    """
    if null.binary:
        refuse_small_strata(null.variance, null.strata)
    design, genes = projection(null), len(start) - 1
    found = np.full((4, genes), np.nan)
    for first, stop in batches(start + design.rank * np.arange(genes + 1)):
        entries = slice(start[first], start[stop])
        w, where = np.asarray(weight[entries], np.float64), person[entries]
        rows = where, (start[first : stop + 1] - start[first]).astype(np.int32)
        shape = stop - first, len(null.variance)
        predictors = sparse.csr_array((w, *rows), shape)
        squares = sparse.csr_array((w * w, *rows), shape) @ null.variance
        left = squares - (design.loadings(predictors) ** 2).sum(axis=1)
        usable = np.flatnonzero(left > EXPLAINED * squares)
        if not len(usable):
            continue
        if null.binary:
            found[:, first + usable] = fit_logistic(null, predictors[usable], 1 - left[usable] / squares[usable])
        else:
            found[:3, first + usable] = _least_squares(null, (predictors @ null.residual)[usable], left[usable])

    beta, se, statistic, firth = found
    statistic = np.maximum(statistic, 0)
    if null.binary:
        p, method = erfc(np.sqrt(statistic / 2)), ["firth" if flag else "ml" for flag in firth == 1]
    else:
        p, method = 2 * stdtr(len(null.variance) - design.rank - 1, -np.sqrt(statistic)), ["ols"] * genes
    return Fits(beta, se, statistic, np.maximum(p, SMALLEST_P), method)


def _least_squares(null: NullModel, score: Floats, score_variance: Floats) -> tuple[Floats, Floats, Floats]:
    """Beta, its standard error and F."""
    variance, freedom = null.variance[0], len(null.variance) - projection(null).rank
    beta = score * variance / score_variance
    # The residual sum of squares with the gene, in units of the null's variance. An exact fit leaves only rounding.
    residual = np.maximum(freedom - score**2 / score_variance, freedom * np.finfo(np.float64).eps)
    se = variance * np.sqrt(residual / (freedom - 1) / score_variance)
    return beta, se, (beta / se) ** 2
