"""The call-rate guard, as docs/methods.md states it."""

import math

import numpy as np
from scipy.stats import norm


def slope(q, model):
    d = (q @ model.residual) / (q @ model.variance)
    if not model.binary:
        return d
    share = model.y.mean()
    return math.log((1 + d * (1 - share)) / (1 - d * share))


def is_uneven(q, model):
    v = model.variance
    spread = v @ (q - q @ v / v.sum()) ** 2
    return spread > 1e-12 and abs(q @ model.residual) > 3 * math.sqrt(spread)


def has_uneven_calls(variants, model):
    return any(is_uneven(variant.q, model) or is_uneven(1.0 * variant.called, model) for variant in variants)


def times_counted(variant, variants, model):
    carried = np.sum([other.g > 0 for other in variants], axis=0)
    carriers = variant.g > 0
    everyone = np.average(carried, weights=model.variance)
    linked = carried[carriers].mean() - everyone - 2 * math.sqrt(max(everyone, 0.25) / carriers.sum())
    return max(linked, 1 - np.average(carriers, weights=model.variance))


def tail_ratio(slopes, model):
    """For a slope for each person."""
    v = model.variance
    sd = math.sqrt(v @ (slopes - np.average(slopes, weights=v)) ** 2)
    total = slopes @ model.residual
    return norm.sf(total, sd**2, sd) / norm.sf(total, 0, sd) if sd > 1e-9 else 1.0


def ratio(variants, model):
    ratios = [1.0]
    for seen in (lambda variant: 1.0 * variant.called), (lambda variant: variant.q):
        slopes = sum(
            (variant.g > 0) * slope(seen(variant), model) / times_counted(variant, variants, model)
            for variant in variants
        )
        ratios.append(tail_ratio(slopes, model))
    return max(ratios)
