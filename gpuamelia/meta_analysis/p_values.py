"""One p from the studies' p-values for the same gene, mask and test. Arrays are studies x rows.

No weight here depends on which people are the cases, beyond how many of them there are.
"""

import numpy as np
from scipy.special import betainc, expit, gammaincc, gammainccinv, ndtr, ndtri

from gpuamelia.analysis.carrier_model import CarrierModel, increasing_root
from gpuamelia.model.arrays import Floats
from gpuamelia.model.p_values import SMALLEST_P
from gpuamelia.regression.saddlepoint import SMALLEST_CORRECTED_ROOT, r_star_correction

# A one-sided p of 1 means that no permutation fell short. Taken as exact, it would outweigh any other study.
_LARGEST_TAIL = 1 - 1e-4
# These find a count to within 0.01 SD among 100,000 carriers. Each costs an incomplete beta function, which is slow.
_HALVINGS = 16


def lancaster(p: Floats, weight: Floats) -> tuple[Floats, Floats]:
    """Return the statistic and p of Lancaster's (1961) method, for tests with no direction. NaN is no p.

    Each p becomes a chi-square, and the chi-squares are added. They have two degrees of freedom a study on average, as
    in Fisher's method, but shared out by weight, so a study with hardly a carrier neither helps nor dilutes the rest.
    A p of 1 adds nothing, where in a sum of z it would cancel any signal.
    """
    has_p = ~np.isnan(p)
    studies = has_p.sum(0)
    weight = np.where(has_p, weight, 0)
    shape = studies * weight / weight.sum(0)
    halved = np.where(has_p, gammainccinv(shape, p), 0).sum(0)
    return 2 * halved, np.maximum(gammaincc(studies, halved), SMALLEST_P)


def weighted_z(p: Floats, direction: Floats, weight: Floats, alternative: str) -> tuple[Floats, Floats]:
    """Return the weighted sum of the studies' signed z (Stouffer's method), as a z, and its p. NaN is no p."""
    has_p = ~np.isnan(p)
    z = np.where(has_p, -direction * ndtri(_one_tail(p, alternative)), 0)
    weight = np.where(has_p, weight, 0)
    total = (weight * z).sum(0) / np.sqrt((weight**2).sum(0))
    return _z_and_p(total, -total, alternative)


def weighted_z_of_counts(p: Floats, direction: Floats, model: CarrierModel, alternative: str) -> tuple[Floats, Floats]:
    """Return what `weighted_z` does, for cases and controls. A study with no p has no carriers in the model.

    A gene with few carriers has few possible p-values, each of which counts all of its ties against it. A sum of normal
    z pays that price again in every study: five studies whose three carriers are all cases would give 0.01, where the
    15 carriers together give 6e-5. So each p becomes the number of case carriers that would have given it, and those
    are added and compared with a sum of binomials, as SPAtest's SPAmeta does with genotype counts. With many
    carriers this is the sum of z, weighted by the square root of each study's information.
    """
    tail = _one_tail(p, alternative)
    cases = np.zeros(p.shape)
    up = (model.carriers > 0) & (direction > 0)
    cases[up] = _cases_behind(tail[up], CarrierModel(*(values[up] for values in model)))
    down = (model.carriers > 0) & (direction < 0)
    controls = _cases_behind(tail[down], CarrierModel(*(values[down] for values in model)).mirrored())
    cases[down] = model.carriers[down] - controls
    implied = model._replace(cases=cases)
    return _z_and_p(_upper_z(implied), _upper_z(implied.mirrored()), alternative)


def _one_tail(p: Floats, alternative: str) -> Floats:
    """Return the chance of a result as extreme in the direction that was seen, or that was asked for."""
    return p / 2 if alternative == "two-sided" else np.minimum(p, _LARGEST_TAIL)


def _z_and_p(upper_z: Floats, lower_z: Floats, alternative: str) -> tuple[Floats, Floats]:
    """Return the signed z and the p, given the normal deviate of each tail. Large deviates are significant."""
    if alternative == "greater":
        return upper_z, np.maximum(ndtr(-upper_z), SMALLEST_P)
    if alternative == "less":
        return -lower_z, np.maximum(ndtr(-lower_z), SMALLEST_P)
    size = np.maximum(np.maximum(upper_z, lower_z), 0)
    return np.where(upper_z >= lower_z, size, -size), np.maximum(2 * ndtr(-size), SMALLEST_P)


def _cases_behind(tail: Floats, model: CarrierModel) -> Floats:
    """Return the number of case carriers that each upper tail stands for. The arrays here have one dimension.

    Let P(X >= x) be the tail. A test of the plain count has x cases. One that breaks the count's ties, as by weighting
    variants, has between x - 1 and x. Where the observed number is in that range or close to it, the nearest number in
    the range is taken. Where it is far away, the test has seen something other than the count, and the middle is taken:
    the nearer end would lose half a case in every study.
    """

    def at_least(cases: Floats, of: CarrierModel) -> Floats:
        # The incomplete beta function extends the binomial's tail between the whole numbers.
        return betainc(
            np.maximum(cases, SMALLEST_P), np.maximum(of.carriers - cases + 1, SMALLEST_P), expit(of.null_logit)
        )

    differs = (tail < at_least(model.cases + 1, model)) | (tail > at_least(model.cases, model))
    others = CarrierModel(*(values[differs] for values in model))
    x = increasing_root(lambda cases: tail[differs] - at_least(cases, others), 0, others.carriers + 1, _HALVINGS)
    middle = x - 0.5
    to_observed = others.cases - middle
    # The shift to the nearer end fades as the observed number goes from 1 to 1.5 cases from the middle.
    shift = np.sign(to_observed) * np.interp(np.abs(to_observed), [1, 1.5], [0.5, 0])
    cases = model.cases.copy()
    cases[differs] = np.clip(middle + shift, 0, others.carriers)
    return cases


def _upper_z(model: CarrierModel) -> Floats:
    """Return the normal deviate of the chance of at least so many cases over all the studies.

    This is Barndorff-Nielsen's r*, with Daniels's second continuity correction.
    """
    target = model.cases.sum(0) - 0.5
    is_certain = target <= 0
    tilt = model.beta_expecting(np.where(is_certain, model.carriers.sum(0) / 2, target))
    tilted = model._replace(cases=model.expected_cases(tilt))
    root = np.sign(tilt) * np.sqrt(2 * np.maximum(tilted.log_likelihood(tilt) - tilted.log_likelihood(0.0), 0))
    standardised = 2 * np.sinh(tilt / 2) * np.sqrt(model.variances(tilt).sum(0))
    away = np.abs(root) > SMALLEST_CORRECTED_ROOT
    root[away] += r_star_correction(root[away], standardised[away])
    return np.where(is_certain, -np.inf, root)
