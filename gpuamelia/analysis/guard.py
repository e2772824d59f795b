"""The call-rate guard.

Where one group has more missing or poor calls, a VCF can't say whether carriers were lost with them. Each test assumes
one answer, so `p` is made to survive the other too.
"""

import numpy as np
from scipy.special import log_ndtr

from gpuamelia.analysis.findings import Findings, add_note
from gpuamelia.methods.gene_data import GeneData
from gpuamelia.model.arrays import Floats, Ints
from gpuamelia.sets.block import UNEVEN_STANDARD_ERRORS

# Among a few cases, even no missing call at all isn't 3 standard errors from the controls' rate.
_SMALL_GROUP, _LARGE_GAP = 0.2, 0.03


def _balance(data: GeneData) -> float:
    """The smaller group's share of the people."""
    return min(data.case_share, 1 - data.case_share) if data.null.binary else 0.5


def _slopes(data: GeneData) -> tuple[Floats, Floats]:
    """How each variant's chance of showing a carrier may grow with the residual; 0 where its calls are even.

    The first goes by quality. A group's better calls can hide its lower call rate there, as when one batch was filtered
    on GQ and the other wasn't, so the second goes by call rate wherever that is steeper or runs the other way.
    """
    variants, variance = data.sets.variants, data.null.variance
    counted = data.sets.selected & (data.inference.null == "held")
    rate = variants["called"].sum(1) / len(variance)
    by_quality, by_calls = variants["unevenness"], -variants["missing_residual"] / (rate * variance.sum())
    uneven = by_calls**2 * rate * variance.sum() > UNEVEN_STANDARD_ERRORS**2 * (1 - rate)
    uneven &= data.filters.quality == "genotype"
    uneven |= (abs(by_calls) > _LARGE_GAP) & (_balance(data) < _SMALL_GROUP)
    steeper = uneven & (by_calls**2 > by_calls * by_quality)
    return by_quality * counted, np.where(steeper, by_calls, by_quality) * counted


def uneven_sets(data: GeneData) -> Ints:
    return np.flatnonzero(data.sets.per_set(np.any(data.cached(_slopes), axis=0)))


def _log_odds(data: GeneData, slope: Floats) -> Floats:
    """The log of the cases' mean quality over the controls', which the slope approximates."""
    if not data.null.binary:
        return slope
    cases, controls = (np.maximum(1 + slope * (label - data.case_share), 0.01) for label in (1, 0))
    return np.log(cases / controls)


def likelihood_ratio(data: GeneData) -> Floats:
    """How much likelier each set's carriers are if they were lost with the calls, or 1 if they are no likelier.

    It is the ratio of the densities or, if larger, of the tails. A p is a tail, and the densities' ratio falls short
    once the loss moves the score by about a standard error, most of all where only some carriers were lost.
    """
    sets, carriers = data.sets, data.weighted_carriers(np.ones(len(data.sets.carriers)))
    residual, variance = carriers.of(data.null.residual), carriers.of(data.null.variance)
    given_total = variance * np.maximum(1 - variance / data.null.variance.sum(), 0)
    # A two-sided p already holds both tails where the groups are equal, and little more than one where they aren't.
    tails = 1 / (1 - _balance(data)) if data.inference.alternative == "two-sided" else 1
    log_ratios = [np.zeros(len(sets))]
    for slope in data.cached(_slopes):
        log_ratios.append(sets.per_set(slope * residual - slope**2 * variance / 2))
        tilt = _log_odds(data, slope)
        sd = np.sqrt(np.maximum(sets.per_set(tilt**2 * given_total), 1e-200))
        z, shift = sets.per_set(tilt * residual) / sd, sets.per_set(tilt**2 * variance) / sd
        log_ratios.append(log_ndtr(shift - z) - log_ndtr(-z) - np.log(tails))
    return np.exp(np.minimum(np.max(log_ratios, axis=0), 700))


def multiply(findings: Findings, factor: Floats) -> None:
    for name in "p", "p_low", "p_high":
        findings[name] = np.minimum(findings[name] * factor, 1)


def take_weaker(findings: Findings, sets: Ints, check: Findings, effect: str) -> None:
    """Keep the larger p of a test and its check, or 1 if their effects have opposite signs."""
    opposed = findings[effect][sets] * check[effect] < 0
    weaker = check["p"] > findings["p"][sets]
    for name in "p", "p_low", "p_high", "perms", "method":
        findings[name][sets[weaker]] = check[name][weaker]
    for name in "p", "p_low", "p_high":
        findings[name][sets[opposed & ~np.isnan(findings[name][sets])]] = 1


def note_changes(findings: Findings) -> None:
    changed = findings["p"] > 2 * findings["p_unguarded"]
    add_note(findings, changed, "uneven call rate or quality: the guard more than doubled p")
