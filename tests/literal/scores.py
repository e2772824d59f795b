"""The tests that Ladouceur et al. 2012 compare, and ARIEL's predictor, for one labelling at a time."""

import math
from collections import defaultdict

import numpy as np
from scipy.stats import chi2


def doses(variant):
    """Weighted genotypes, with a missing one at the variant's mean."""
    return variant.weight * np.where(variant.called, variant.g, variant.g[variant.called].mean())


def score(variant, model, moved):
    return doses(variant) @ model.residual_of(moved)


def burden(variants, model, moved):
    return sum(score(variant, model, moved) for variant in variants)


def weighted_sum(variants, model, moved):
    total = 0.0
    for variant in variants:
        f = (variant.copies.sum() + 1) / (variant.ploidy.sum() + 2)
        total += score(variant, model, moved) / math.sqrt(f * (1 - f))
    return total


def threshold_scores(variants, model, moved):
    found = []
    for threshold in {variant.copies.sum() for variant in variants}:
        below = [variant for variant in variants if variant.copies.sum() <= threshold]
        spread = sum(((variant.weight * variant.g) ** 2).sum() for variant in below)
        if spread:
            found.append(burden(below, model, moved) / math.sqrt(spread))
    return found


def beta_weight(variant):
    return 25 * (1 - variant.maf) ** 24


def skat(variants, model, moved):
    total = sum((beta_weight(variant) * score(variant, model, moved)) ** 2 for variant in variants) / 2
    return total if model.binary else total / model.variance[0]


def skato_references(variants, model):
    """For each rho: its kernel, and the mean, variance and degrees of freedom of its quadratic form."""
    z = np.array([beta_weight(variant) * doses(variant) for variant in variants])
    x, v = model.design, np.diag(model.variance)
    covariance = z @ (v - v @ x @ np.linalg.solve(x.T @ v @ x, x.T @ v)) @ z.T
    for rho in (0, 0.01, 0.04, 0.09, 0.25, 0.5, 1):
        kernel = (1 - rho) * np.eye(len(variants)) + rho
        values = np.linalg.eigvals(kernel @ covariance).real
        yield kernel, values.sum(), 2 * (values**2).sum(), (values**2).sum() ** 2 / (values**4).sum()


def skato(variants, model, moved, references):
    u = np.array([beta_weight(variant) * score(variant, model, moved) for variant in variants])
    return min(
        chi2.sf((u @ kernel @ u - mean) / math.sqrt(variance) * math.sqrt(2 * df) + df, df)
        for kernel, mean, variance, df in references
    )


def calpha(variants, model, moved):
    total = 0.0
    for variant in variants:
        copies, share = variant.g.sum(), model.y[variant.called].mean()
        shift = variant.g @ (model.fitted - model.y.mean())
        total += variant.weight**2 * ((variant.g @ moved - copies * share - shift) ** 2 - copies * share * (1 - share))
    return total


def cmc(variants, model, moved):
    return sum(r for i, r in enumerate(model.residual_of(moved)) if any(variant.g[i] for variant in variants))


def multi_site_genotypes(variants):
    """The people of each genotype but the empty one."""
    people = defaultdict(list)
    for person, genotype in enumerate(zip(*(variant.g for variant in variants), strict=True)):
        if any(genotype):
            people[genotype].append(person)
    return list(people.values())


def hypergeometric_cdf(at_most, everyone, marked, drawn):
    ways = sum(math.comb(marked, k) * math.comb(everyone - marked, drawn - k) for k in range(at_most + 1))
    return ways / math.comb(everyone, drawn)


def kbac(genotypes, model, moved, group):
    """The one-sided statistic for an excess in the cases (group 1) or in the controls (group 0)."""
    total, everyone, size = 0.0, model.y.size, int((model.y == group).sum())
    for people in genotypes:
        inside = int((moved[people] == group).sum())
        share = np.mean(model.fitted[people] if group else 1 - model.fitted[people])
        expected = share * len(people)
        weight = hypergeometric_cdf(inside, everyone, round(share * everyone), len(people))
        excess = inside / size - (len(people) - inside) / (everyone - size)
        total += weight * (excess - (expected / size - (len(people) - expected) / (everyone - size)))
    return total


def wod(genotypes, model, moved):
    total = 0.0
    for people in genotypes:
        mean = moved[people].mean() / math.sqrt(model.variance[0])
        total += abs(mean) * len(people) * mean**2 / 2
    return total


def shares(variant, variants, *, weighted):
    """What one variant adds to each person's predictor, whose denominators are those of `variants`."""
    part, *parts = (one.q * one.site if weighted else 1.0 * one.called for one in (variant, *variants))
    return (variant.g > 0) * part / np.maximum(np.maximum(sum(parts), part), 1e-300)


def predictor(variants, people, *, weighted):
    """Each person's share of the gene's variants, as ARIEL (weighted) and the collapsing test see it."""
    w = np.zeros(people)
    for i in range(people):
        q = [variant.q[i] * variant.site if weighted else float(variant.called[i]) for variant in variants]
        carried = sum(q_ij for q_ij, variant in zip(q, variants, strict=True) if variant.g[i] > 0)
        w[i] = carried / sum(q) if carried else 0
    return w


def plain_count(variants):
    return np.sum([variant.g > 0 for variant in variants], axis=0).astype(float)
