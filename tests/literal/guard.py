"""The call-rate guard, as docs/calibration.md states it."""

import math

from scipy.stats import norm


def slope(q, model):
    return (q @ model.residual) / (q @ model.variance)


def is_uneven(q, model):
    v = model.variance
    spread = v @ (q - q @ v / v.sum()) ** 2
    return spread > 1e-12 and abs(q @ model.residual) > 3 * math.sqrt(spread)


def larger_share(model):
    return max(model.y.mean(), 1 - model.y.mean()) if model.binary else 0.5


def quality_slope(variant, model):
    return slope(variant.q, model) if is_uneven(variant.q, model) else 0.0


def steepest_slope(variant, model):
    """For a model whose residuals all have the same variance."""
    by_quality, by_calls = quality_slope(variant, model), slope(1.0 * variant.called, model)
    uneven = is_uneven(1.0 * variant.called, model) or (larger_share(model) > 0.8 and abs(by_calls) > 0.03)
    within = min(0, by_quality) <= by_calls <= max(0, by_quality)
    return by_calls if uneven and not within else by_quality


def density_ratio(variants, model, slope_of=quality_slope):
    log_ratio = 0.0
    for variant in variants:
        d, carriers = slope_of(variant, model), variant.g > 0
        log_ratio += d * model.residual[carriers].sum() - d**2 * model.variance[carriers].sum() / 2
    return math.exp(log_ratio)


def tail_ratio(variants, model, slope_of):
    score = mean = spread = 0.0
    for variant in variants:
        d, carriers, share = slope_of(variant, model), variant.g > 0, model.y.mean()
        if model.binary:
            d = math.log((1 + d * (1 - share)) / (1 - d * share))
        score += d * model.residual[carriers].sum()
        mean += d**2 * model.variance[carriers].sum()
        spread += d**2 * model.variance[carriers].sum() * (1 - carriers.mean())
    return norm.sf(score, mean, math.sqrt(spread)) / norm.sf(score, 0, math.sqrt(spread)) if spread else 1.0


def factor(variants, model, two_sided=True):
    ratios = [1.0]
    for slope_of in quality_slope, steepest_slope:
        ratios.append(density_ratio(variants, model, slope_of))
        ratios.append(tail_ratio(variants, model, slope_of) * (larger_share(model) if two_sided else 1))
    return max(ratios)


def touches(variants, model):
    return any(quality_slope(variant, model) or steepest_slope(variant, model) for variant in variants)
