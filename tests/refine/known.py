"""Genes whose far tails are known exactly, by formulas that share no code with the package.

Carriers are heterozygous and carry one variant each, so an outcome is each variant's number of cases. Singletons are
interchangeable, and count as one more axis.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import gammaln

from tests.refine.studies import (
    Question,
    as_observed,
    gene_for,
    null_for,
    plain_scheme,
    random_gene,
    random_null,
    spectrum,
)


class Design(NamedTuple):
    test: str
    cases: int
    controls: int
    carriers: tuple[int, ...]  # ascending, each above 1
    singletons: int = 0
    alternative: str = "greater"


def log_choose(n, k):
    return gammaln(n + 1) - gammaln(k + 1) - gammaln(n - k + 1)


def _kbat(design, c, a):
    pairs = [n * (n - 1) / 2 for n in (design.cases, design.controls)]
    unlike = a * (design.cases - a), (c - a) * (design.controls - c + a)
    between = pairs[0] * pairs[1] / sum(pairs) * (unlike[0] / pairs[0] - unlike[1] / pairs[1]) ** 2
    return between, sum(d - d * d / m for d, m in zip(unlike, pairs, strict=True))


def _scores(design, singles, counts):
    people = design.cases + design.controls
    share = design.cases / people

    def terms(term):
        of_singles = singles * term(1, 1) + (design.singletons - singles) * term(1, 0)
        return [of_singles, *(term(c, a) for c, a in zip(design.carriers, counts, strict=True))]

    def sided(value):
        return {"greater": value, "less": -value}[design.alternative]

    if design.test == "kbat":
        return sum(terms(lambda c, a: _kbat(design, c, a)[0])) / sum(terms(lambda c, a: _kbat(design, c, a)[1]))
    if design.test == "skat":
        return sum(terms(lambda c, a: (25 * (1 - c / 2 / people) ** 24 * (a - c * share)) ** 2 / 2))
    if design.test == "calpha":
        return sum(terms(lambda c, a: (a - c * share) ** 2 - c * share * (1 - share)))
    if design.test == "t5":
        return sided(sum(terms(lambda c, a: a - c * share)))
    if design.test == "we":
        frequency = {c: (c + 1) / (2 * people + 2) for c in (1, *design.carriers)}
        return sided(sum(terms(lambda c, a: (a - c * share) / np.sqrt(frequency[c] * (1 - frequency[c])))))
    assert design.test == "vt"
    assert len(set(design.carriers)) == len(design.carriers)
    best, total, size = -np.inf, 0, 0
    for c, u in zip((design.singletons, *design.carriers), terms(lambda c, a: a - c * share), strict=True):
        total, size = total + u, size + c
        best = np.maximum(best, sided(total / np.sqrt(size))) if size else best
    return best


def questions(design, targets):
    """For each target, the question whose exact p-value is the first at or above it, and that p-value."""
    people, sizes = design.cases + design.controls, (design.singletons, *design.carriers)
    axes = np.ix_(*(np.arange(size + 1) for size in sizes))
    log_chance = sum(map(log_choose, sizes, axes)) - log_choose(people, design.cases)
    chance = np.exp(log_chance + log_choose(people - sum(sizes), design.cases - sum(axes))).ravel()
    scores = _scores(design, axes[0], axes[1:]).ravel()[chance > 0]
    order = np.argsort(-scores)
    scores, tail = scores[order], np.cumsum(chance[chance > 0][order])

    variant = np.repeat(np.arange(design.singletons + len(design.carriers)), (1,) * design.singletons + design.carriers)
    doses = np.zeros((variant[-1] + 1, people), int)
    doses[variant, np.arange(len(variant))] = 1
    null = null_for(np.arange(people) < design.cases)
    reduction = gene_for(design.test, doses, null, alternative=design.alternative)
    for target in targets:
        threshold = scores[np.searchsorted(tail, target)] * (1 - 1e-9)
        yield Question(reduction, threshold, plain_scheme(null)), tail[np.count_nonzero(scores >= threshold) - 1]


DESIGNS = [
    # Balanced groups: every variant can go either way.
    Design("kbat", 1000, 1000, (3, 10, 25, 40), 12),
    Design("kbat", 1000, 1000, (30, 80, 90)),
    Design("kbat", 900, 1100, (12, 14, 16, 18, 20)),
    Design("skat", 1000, 1000, (15, 50, 150), 10),
    Design("calpha", 950, 1050, (40, 45, 50, 55)),
    # One dominant variant.
    Design("kbat", 1000, 1000, (2, 3, 5, 190), 20),
    Design("kbat", 200, 1800, (12, 30, 150)),
    # Unequal groups, where different variants lead at different depths.
    Design("kbat", 200, 1800, (20, 60, 90), 8),
    Design("kbat", 1800, 200, (5, 35, 70), 20),
    Design("kbat", 40, 1960, (6, 25, 100), 15),
    Design("skat", 40, 1960, (12, 30, 170), 10),
    Design("skat", 200, 1800, (25, 70, 190), 5),
    Design("skat", 400, 19600, (20, 45, 1200)),
    Design("calpha", 100, 1900, (8, 40, 44, 48)),
    # Heavy ties, and protective effects.
    Design("t5", 1000, 1000, (60,), 140),
    Design("t5", 40, 1960, (10, 20), 30),
    Design("t5", 700, 1300, (100, 180), 60, "less"),
    Design("kbat", 300, 1700, (2, 2, 2), 120),
    Design("we", 500, 1500, (4, 20, 120), 40),
    Design("vt", 1000, 1000, (5, 30, 120), 50),
    Design("vt", 100, 1900, (3, 15, 150), 25),
]


def burden_tail(null, dose, threshold, sign=1):
    """P(sign x sum of dose x residual >= threshold) for a case-control null, by adding one person at a time."""
    law = np.ones(1)
    for stratum in np.unique(null.strata):
        members = np.flatnonzero(null.strata == stratum)
        cases = int(null.outcome[members].sum())
        joint = np.zeros((cases + 1, dose[members].sum() + 1))  # cases so far x their copies
        joint[0, 0] = 1
        for chance, copies in sorted(zip(null.fitted[members], dose[members], strict=True), key=lambda pair: pair[1]):
            used = joint if copies else joint[:, :1]
            as_case = chance * used[:-1, : used.shape[1] - copies]
            used *= 1 - chance
            used[1:, copies:] += as_case
        law = np.convolve(law, joint[-1] / joint[-1].sum())
    return law[sign * (np.arange(len(law)) - dose @ null.fitted) >= threshold].sum()


def graded_tail(grades, carriers, threshold, sign=1):
    """P(sign x sum of the carriers' residuals >= threshold) for small whole numbers, a grade at a time."""
    counts = np.bincount(grades)
    log_ways = np.full((carriers + 1, carriers * (len(counts) - 1) + 1), -np.inf)  # carriers so far x their sum
    log_ways[0, 0] = 0
    for grade, count in enumerate(counts):
        before, log_ways = log_ways, log_ways.copy()
        for k in range(1, min(count, carriers) + 1):
            shifted = before[:-k, : before.shape[1] - k * grade] + log_choose(count, k)
            log_ways[k:, k * grade :] = np.logaddexp(log_ways[k:, k * grade :], shifted)
    law = np.exp(log_ways[-1] - log_choose(len(grades), carriers))
    return law[sign * (np.arange(len(law)) - carriers * grades.mean()) >= threshold].sum()


def _side(effect):
    return "greater" if effect > 0 else "less"


def confounded_burden(rng, *, people=2000, copies=150, effect=1.5, **null_options):
    """A burden question with shared carriers and homozygotes, and its exact p-value."""
    null = random_null(rng, people, **null_options)
    doses, _ = random_gene(rng, null, spectrum(rng, 20, copies), effect)
    question = as_observed(gene_for("t5", doses, null, alternative=_side(effect)), null)
    return question, burden_tail(null, doses.sum(0), question.threshold, np.sign(effect))


def graded_burden(rng, *, people=2000, copies=40, effect=0.4):
    """A question about a skewed quantitative trait, and its exact p-value."""
    grades = rng.negative_binomial(4, 0.5, people)
    null = null_for(grades)
    doses, _ = random_gene(rng, null, spectrum(rng, 8, copies), effect)
    question = as_observed(gene_for("cmc", doses, null, alternative=_side(effect)), null)
    return question, graded_tail(grades, np.count_nonzero(doses.sum(0)), question.threshold, np.sign(effect))
