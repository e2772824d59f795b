"""The exact test for more heterozygotes than Hardy-Weinberg equilibrium gives, which is a sign of bad calls."""

import numpy as np
from scipy.special import gammaln

from gpuamelia import ragged
from gpuamelia.model.arrays import Floats, Ints


def excess_heterozygosity_p(people: Ints, heterozygotes: Ints, homozygotes: Ints) -> Floats:
    """Return, for each variant, the chance of at least so many heterozygotes, given its copies of each allele.

    `people` counts the diploid calls, and `homozygotes` those of either one allele. If n people's 2n alleles, m of
    them the rarer, are paired at random, then j homozygotes for the rarer and so h = m - 2j heterozygotes have the
    chance

        n! / (j! h! (n - j - h)!) x 2^h / C(2n, m).

    More heterozygotes means fewer homozygotes, so p is the sum from j = 0 up to the number observed.
    """
    observed = np.minimum(homozygotes, people - heterozygotes - homozygotes)
    offsets = ragged.offsets(observed + 1)
    variant = ragged.owners(offsets)
    n = people[variant]
    m = (heterozygotes + 2 * observed)[variant]
    j = np.arange(offsets[-1]) - offsets[variant]
    h = m - 2 * j
    log_ways = _log_factorial(n) - _log_factorial(j) - _log_factorial(h) - _log_factorial(n - j - h) + h * np.log(2)
    log_all_ways = _log_factorial(2 * n) - _log_factorial(m) - _log_factorial(2 * n - m)
    # With fewer than two heterozygotes the sum has every term. Rounding must not leave it below 1.
    return np.where(heterozygotes < 2, 1, np.minimum(ragged.sums(offsets, np.exp(log_ways - log_all_ways)), 1))


def _log_factorial(count: Ints) -> Floats:
    return gammaln(count + 1)
