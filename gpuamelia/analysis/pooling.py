"""One effect from those of several studies, or of several groups of one study, and a test of whether they differ.

A quantitative trait's effects are weighted by their inverse variances, and compared by Cochran's Q. Odds ratios are
pooled and compared through the likelihood of `carrier_model`, which comes to the same thing with many carriers.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc, gammaincc, ndtri, stdtr

from gpuamelia.analysis.carrier_model import CarrierModel, carrier_model
from gpuamelia.model.arrays import Floats, Ints
from gpuamelia.model.p_values import SMALLEST_P, Z_95

# A binomial count's deviance averages 1 + about 1 / (6 x its variance), but never over 1.39, which is one coin's.
_LARGEST_DEVIANCE_EXCESS = 0.39
# Student's t with this many degrees of freedom a carrier has a longer tail than the mean of one or two exponentials.
_FREEDOM_A_CARRIER = 3


class Pooled(NamedTuple):
    """An entry for each row. The last three are NaN with fewer than two studies, and the effects with none."""

    studies: Ints  # how many have an effect
    effect: Floats
    effect_low: Floats
    effect_high: Floats
    cochran_q: Floats
    i_squared: Floats  # from 0 to 1 (Higgins and Thompson 2002)
    p_heterogeneity: Floats


def pool(
    effect: Floats, low: Floats, high: Floats, case_carriers: Floats, control_carriers: Floats, *, binary: bool
) -> Pooled:
    """Return the common effect of each row, its 95% interval, and its heterogeneity.

    The arguments are the tables' columns of those names, each as studies x rows, with NaN where a study has no effect.
    A quantitative trait's carriers are all under `case_carriers`.
    """
    if binary:
        model = carrier_model(effect, low, high, case_carriers, control_carriers)
        known = model.carriers > 0
    else:
        known = np.isfinite(effect) & np.isfinite(low) & np.isfinite(high) & (high > low)
    studies = known.sum(0)
    several = studies > 1

    # A row with one study keeps that study's numbers.
    estimates = np.where(studies > 0, np.where(known, [effect, low, high], 0).sum(1), np.nan)
    cochran_q = np.full(len(studies), np.nan)
    if binary:
        joined = model.rows(several)
        estimates[:, several] = np.exp(joined.firth_fit())
        cochran_q[several] = _deviance_between_studies(joined)
    else:
        weight = np.divide(2 * Z_95, high - low, out=np.zeros(known.shape), where=known)[:, several] ** 2
        changes = np.where(known, effect, 0)[:, several]
        mean = (weight * changes).sum(0) / weight.sum(0)
        margin = Z_95 / np.sqrt(weight.sum(0))
        estimates[:, several] = mean, mean - margin, mean + margin
        cochran_q[several] = _q_for_long_tails(changes - mean, weight, np.where(known, case_carriers, 1)[:, several])

    freedom = np.maximum(studies - 1, 1)
    i_squared = 1 - freedom / np.maximum(cochran_q, freedom)
    p = np.maximum(chdtrc(freedom, cochran_q), SMALLEST_P)
    return Pooled(studies, estimates[0], estimates[1], estimates[2], cochran_q, i_squared, p)


def _q_for_long_tails(deviation: Floats, weight: Floats, carriers: Floats) -> Floats:
    """Return Cochran's Q, with each study's standardised deviation taken from a long-tailed law to the normal scale.

    The mean of a few carriers is hardly more normal than the trait. On a skewed trait, the plain Q is below 0.001 nine
    times too often. The tail is that of Student's t or of a mean of exponentials, whichever is longer. Both approach
    the normal tail with many carriers.
    """
    unexplained = 1 - weight / weight.sum(0)
    t = np.abs(deviation) * np.sqrt(weight / np.maximum(unexplained, SMALLEST_P))
    carriers = np.maximum(carriers, 1)
    student_tail = stdtr(_FREEDOM_A_CARRIER * carriers, -t)
    skewed_tail = gammaincc(carriers, carriers + t * np.sqrt(carriers)) / 2  # The skew may be to either side.
    z = ndtri(np.maximum(np.maximum(student_tail, skewed_tail), SMALLEST_P))
    return (unexplained * z**2).sum(0)


def _deviance_between_studies(model: CarrierModel) -> Floats:
    """Return the likelihood-ratio chi-square of an odds ratio for each study against one for all.

    It is divided by its approximate mean for each degree of freedom (Bartlett's correction), which exceeds 1 for small
    counts.
    """
    beta = model.beta_expecting(model.cases.sum(0))
    deviance = 2 * (model.saturated_log_likelihood() - model.log_likelihood(beta))
    excess = 1 / np.maximum(6 * model.variances(beta), 1 / _LARGEST_DEVIANCE_EXCESS)
    return np.maximum(deviance, 0) / (1 + excess.mean(0, where=model.carriers > 0))
