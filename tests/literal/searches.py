"""The weighted-sum rank test, RareCover, the replication-based test and ACAT-V, person by person."""

import math

import numpy as np
from scipy.stats import beta, cauchy, hypergeom, poisson, rankdata


def rank_sum(variants, affected):
    """Madsen and Browning 2009."""
    score = 0
    for variant in variants:
        q = (variant.g[~affected].sum() + 1) / (2 * (~affected).sum() + 2)
        score = score + variant.g / math.sqrt(affected.size * q * (1 - q))
    return rankdata(np.round(score, 11))[affected].sum()


def rarecover(variants, model, moved):
    """Bhatia et al. 2010. Of two equal candidates the rarer is taken, and then the earlier."""

    def chi_square(union):
        variance = model.variance[union].sum() * (1 - model.variance[union].sum() / model.variance.sum())
        return model.residual_of(moved)[union].sum() ** 2 / variance if variance > 1e-9 else 0

    variants = sorted(variants, key=lambda variant: variant.copies.sum())
    union = np.zeros(model.y.size, bool)
    while True:
        best = max((union | (variant.g > 0) for variant in variants), key=lambda larger: round(chi_square(larger), 9))
        if chi_square(best) <= chi_square(union) + 0.5 + 1e-9:
            return chi_square(union)
        union = best


def replication(variants, affected, chance):
    """Ionita-Laza et al. 2011, for the variants in excess among the affected."""
    total = 0.0
    for variant in variants:
        inside, outside = variant.g[affected].sum(), variant.g[~affected].sum()
        expected_inside, expected_outside = variant.g @ chance, variant.g @ (1 - chance)
        if inside > expected_inside + 1e-9:
            total -= math.log(poisson.sf(inside - 1, expected_inside) * poisson.cdf(outside, expected_outside))
    return total


def acat_v(doses, is_case, shape):
    """Liu et al. 2019, for variants x people of 0 and 1 in which nobody has two of the pooled variants."""
    is_pooled = doses.sum(1) <= 10
    groups = [doses[is_pooled], *doses[~is_pooled, None]]
    statistic = total_weight = 0
    for group in groups:
        carriers = group.any(0)
        null = hypergeom(is_case.size, is_case.sum(), carriers.sum())
        in_cases = is_case[carriers].sum()
        p = min(2 * null.cdf(in_cases), 2 * null.sf(in_cases - 1), 1 - null.pmf(in_cases) / 2)
        maf = group.mean() / 2
        weight = beta.pdf(maf, *shape) ** 2 * maf * (1 - maf)
        statistic += weight * cauchy.isf(p)
        total_weight += weight
    return cauchy.sf(statistic / total_weight)
