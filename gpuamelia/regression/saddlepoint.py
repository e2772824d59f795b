"""Pieces shared by the saddlepoint approximations: finding a root safely, and turning the saddlepoint into a tail."""

import math

import numpy as np

from gpuamelia.jit import jit
from gpuamelia.model.arrays import Floats

MAX_STEPS = 60  # Enough to halve a bracket down to rounding.
# At the mean, r*'s correction is 0 / 0, and the tail is near a half. A signed root smaller than this gets none.
SMALLEST_CORRECTED_ROOT = 1e-2


@jit(inner=True)
def newton_step(point: float, excess: float, slope: float, low: float, high: float) -> tuple[float, float, float]:
    """Return the next guess at the root of an increasing function, and the new bracket around that root.

    At `point` the function is `excess`, and has this slope. Far from a logistic curve's middle Newton's step is
    huge, so it is limited, and a step that leaves the bracket is replaced by halving.
    """
    if excess > 0:
        high = point
    else:
        low = point
    longest = 2 + abs(point)
    guess = point - max(-longest, min(longest, excess / max(slope, 1e-300)))
    # Limited steps can land exactly on the bracket's other end, and would then go back and forth for ever.
    if guess != point and not low < guess < high:
        guess = (low + high) / 2
    return guess, low, high


@jit(inner=True)
def has_converged(excess: float, variance: float) -> bool:
    """Return whether a tilted mean is as near its target as matters, given its excess over it and its variance."""
    return excess * excess <= 1e-10 * variance


@jit(inner=True)
def upper_tail(tilt: float, rate: float, variance: float, span: float, converged: bool) -> float:
    """Return P(T >= x), from the tilt t at which T's mean is x - span / 2.

    `rate` is t (x - span / 2) - K(t) for the cumulant generating function K, and `variance` is K''(t). `span` is the
    spacing of T's values, or 0. This is Barndorff-Nielsen's r* with Daniels's second continuity correction. If no such
    tilt was found, x is at an end of T's range, and Chernoff's bound stands in.
    """
    bound = math.exp(-max(rate, 0.0)) if tilt > 0 else 1.0
    if not converged or not variance > 0:
        return bound
    deviate = _signed_root(tilt, rate) + skewness_correction(tilt, rate, variance, span)
    return min(math.erfc(deviate / math.sqrt(2)) / 2, bound)


@jit(inner=True)
def _signed_root(tilt: float, rate: float) -> float:
    return math.copysign(math.sqrt(2 * max(rate, 0.0)), tilt)


def r_star_correction(root: Floats | float, standardised: Floats | float) -> Floats:
    """Return what Barndorff-Nielsen's r* adds to a signed root, given the tilt over its standard error."""
    return np.log(standardised / root) / root


_compiled_r_star_correction = jit(r_star_correction, inner=True)


@jit(inner=True)
def skewness_correction(tilt: float, rate: float, variance: float, span: float) -> float:
    """Return what r* adds to the signed root of twice the rate. The arguments are `upper_tail`'s."""
    root = _signed_root(tilt, rate)
    if abs(root) < SMALLEST_CORRECTED_ROOT:
        return 0.0
    standardised = (2 * math.sinh(tilt * span / 2) / span if span > 0 else tilt) * math.sqrt(variance)
    return _compiled_r_star_correction(root, standardised)
