"""Regression of a trait on each gene's burden of rare variants, for many genes at once."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.special import erfc, stdtr, stdtrit

from gpuamelia.model.arrays import Floats, Ints
from gpuamelia.model.null_model import NullModel
from gpuamelia.model.p_values import SMALLEST_P
from gpuamelia.regression.batching import batches
from gpuamelia.regression.conditional import fit_conditional
from gpuamelia.regression.logistic import GeneFit, fit_logistic
from gpuamelia.regression.projection import project


@dataclass(frozen=True)
class Fits:
    """An entry for each gene. The numbers are NaN where its predictor is empty, or explained by the null model."""

    beta: Floats
    se: Floats
    # Beta's 95% interval: from the profile of a penalised likelihood, and otherwise Wald's or Student's.
    low: Floats
    high: Floats
    statistic: Floats  # the likelihood-ratio chi-square, or F for least squares
    p: Floats
    method: list[str]  # "ml", "firth", "conditional" or "ols"


def fit_burden(null: NullModel, offsets: Ints, person: Ints, burden: Floats) -> Fits:
    """Return the fit and test of each gene's burden, added to the null model on its own.

    Gene g has the entries `offsets[g]:offsets[g + 1]` of `person` and `burden`. Its people are distinct indices into
    the null's arrays, and everyone else has a burden of 0.
    """
    genes = len(offsets) - 1
    predictors = sparse.csr_array((np.asarray(burden, np.float64), person, offsets), (genes, len(null.people)))
    # A fit also keeps some numbers for each of its coefficients, which count towards a batch's size.
    coefficients = null.basis.shape[1] + 1 if null.conditional or not null.binary else null.coefficients
    found = np.full((genes, len(GeneFit._fields)), np.nan)
    for first, stop in batches(offsets + coefficients * np.arange(genes + 1)):
        found[first:stop] = _fit_batch(null, predictors[first:stop])

    beta, se, low, high, statistic, penalised = found.T.copy()
    statistic = np.maximum(statistic, 0)
    if null.binary:
        p = erfc(np.sqrt(statistic / 2))
        method = ["conditional" if null.conditional else "firth" if flag == 1 else "ml" for flag in penalised]
    else:
        p = 2 * stdtr(len(null.people) - null.coefficients - 1, -np.sqrt(statistic))
        method = ["ols"] * genes
    return Fits(beta, se, low, high, statistic, np.maximum(p, SMALLEST_P), method)


def _fit_batch(null: NullModel, predictors: sparse.csr_array) -> Floats:
    """Return genes x the fields of GeneFit."""
    found = np.full((predictors.shape[0], len(GeneFit._fields)), np.nan)
    projection = project(null, predictors)
    usable = np.flatnonzero(projection.informative)
    if not len(usable):
        return found
    adjusted = projection.adjusted[usable]
    if null.conditional:
        found[usable] = fit_conditional(null, predictors[usable], adjusted / projection.within_strata[usable])
    elif null.binary:
        found[usable] = fit_logistic(null, predictors[usable], 1 - adjusted / projection.total[usable])
    else:
        found[usable] = _least_squares(null, (predictors @ null.residual)[usable], adjusted)
    return found


def _least_squares(null: NullModel, score: Floats, score_variance: Floats) -> Floats:
    """Return genes x the fields of GeneFit, with F for the chi-square. The scores are all that least squares needs."""
    freedom = len(null.people) - null.coefficients
    beta = score * null.dispersion / score_variance
    # The residual sum of squares with the gene, in units of the dispersion. An exact fit leaves only rounding.
    squares = np.maximum(freedom - score**2 / score_variance, freedom * np.finfo(np.float64).eps)
    se = null.dispersion * np.sqrt(squares / (freedom - 1) / score_variance)
    margin = stdtrit(freedom - 1, 0.975) * se
    return np.column_stack([beta, se, beta - margin, beta + margin, (beta / se) ** 2, np.zeros(len(beta))])
