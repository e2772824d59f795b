"""KBAT and AMELIA (Asimit et al. 2012, equations 5 to 8)."""

import itertools

import numpy as np


def group_by_pairs(g, q):
    """The number of pairs, their total weight, their mean score and their sum of squares about it."""
    i, j = np.array(list(itertools.combinations(range(g.size), 2))).T
    score, weight = 4 - 2 * np.abs(g[i] - g[j]), q[i] * q[j]
    mean = np.average(score, weights=weight)
    return score.size, weight.sum(), mean, np.sum(weight * (score - mean) ** 2)


def group_by_totals(s1, s2, people, total, squares):
    """The same, from the sums of q over heterozygotes and homozygotes, and of q and q squared over everyone."""
    s0 = max(total - s1 - s2, 0)
    weight = (total**2 - squares) / 2
    pairs = {2: s0 * s1 + s1 * s2, 0: s0 * s2}
    pairs[4] = weight - pairs[2] - pairs[0]
    mean = sum(score * share for score, share in pairs.items()) / weight
    within = sum(share * (score - mean) ** 2 for score, share in pairs.items())
    return people * (people - 1) / 2, weight, mean, within


def held_groups(variant, q, y, shares, evenly):
    """Cases and controls, with each carrier a case to the extent of `shares`.

    The totals are each group's as observed or, if `evenly`, as if everyone were called with the mean quality.
    """
    groups = []
    for group, share in (1, shares), (0, 1 - shares):
        called = q[variant.called] if evenly else q[variant.called & (y == group)]
        people = (y == group).sum() if evenly else called.size
        carriers = q @ (share * (variant.g == 1)), q @ (share * (variant.g == 2))
        groups.append(group_by_totals(*carriers, people, people * called.mean(), people * (called**2).mean()))
    return groups


def gap(groups):
    return groups[0][2] - groups[1][2]


def sums_of_squares(variant, q, model, moved, evenly):
    if evenly:
        groups = held_groups(variant, q, model.y, moved, evenly)
    else:
        members = [variant.called & (moved == group) for group in (1, 0)]
        if min(member.sum() for member in members) < 2:
            return 0.0, 0.0
        groups = [group_by_pairs(variant.g[member], q[member]) for member in members]
    flat = np.full(model.y.size, model.y.mean())
    shift = gap(held_groups(variant, q, model.y, model.fitted, evenly))
    shift -= gap(held_groups(variant, q, model.y, flat, evenly))
    pairs, weight, mean, within = np.array(groups).T
    mean[0] -= shift
    return pairs @ (mean - np.average(mean, weights=weight)) ** 2, within.sum()


def matching(variants, model, moved, *, weighted, evenly):
    between = within = 0.0
    for variant in variants:
        ssb, ssw = sums_of_squares(variant, variant.q if weighted else 1.0 * variant.called, model, moved, evenly)
        between += ssb * (variant.site if weighted else 1)
        within += ssw * (variant.site if weighted else 1)
    if between < 1e-18:
        return 0.0
    return between / within if within > 1e-12 else np.inf
