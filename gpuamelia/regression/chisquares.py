"""The upper tail of a weighted sum of chi-squares, with the same relative error however small it is.

The tail is the integral of M(t) exp(-q t) / (2 pi i t) up a line between the pole at 0 and the first singularity of the
moment generating function M. Taken through the saddlepoint, the integrand has one peak, of about the answer's size, so
nothing cancels. Bent into a hyperbola, it dies away fast enough for the trapezoid rule with a few dozen points.
"""

import cmath
import math

import numpy as np

from gpuamelia.jit import jit
from gpuamelia.model.arrays import Floats

# The arms must lean between 45 degrees, where a normal's M starts to grow, and upright, where exp(-q t) stops falling.
LEAN = math.tan(math.pi / 8)
SPACING = 0.125  # The rule's error is about exp(-2 pi (pi / 8) / SPACING).


@jit
def log_tail(q: float, weights: Floats, freedom: Floats) -> float:
    """Return log P(sum_j weights[j] X_j > q), where X_j is a chi-square with `freedom[j]` degrees of freedom.

    Weights that aren't positive count as 0, and one must be positive.
    """
    largest = 0.0
    mean = 0.0
    for j in range(len(weights)):
        largest = max(largest, weights[j])
        mean += max(weights[j], 0.0) * freedom[j]
    if q <= 1e-40 * largest:
        return 0.0
    above_mean = q > mean
    # On this scale M(t) is the product of (1 - scaled[j] t)^(-freedom[j] / 2), and its first singularity is at t = 1.
    scaled = np.empty(len(weights))
    for j in range(len(weights)):
        scaled[j] = max(weights[j], 0.0) / largest
    q = min(q / (2 * largest), 1e12)
    saddle, width = _saddlepoint(q, scaled, freedom, above_mean)

    # The integrand is taken relative to its peak. M(saddle + s) / M(saddle) has M's form, with these weights.
    log_peak = -q * saddle
    for j in range(len(scaled)):
        log_peak -= freedom[j] * math.log1p(-scaled[j] * saddle) / 2
        scaled[j] /= 1 - scaled[j] * saddle
    # The two arms are mirror images, so the imaginary part along one is enough.
    area = width / saddle / 2
    for point in range(1, 400):
        growth = math.exp(point * SPACING)
        cosh = (growth + 1 / growth) / 2
        sinh = (growth - 1 / growth) / 2
        shift = width * complex(LEAN * (cosh - 1), sinh)
        direction = width * complex(LEAN * sinh, cosh)
        term = cmath.exp(-_log_product(scaled, freedom, shift) / 2 - q * shift) * direction / (saddle + shift)
        area += term.imag
        if abs(term.real) + abs(term.imag) < 1e-11 * abs(area):
            break
    area *= SPACING / math.pi
    # Below the mean, the path passes left of the pole and gives the tail minus 1.
    return log_peak + math.log(area) if above_mean else math.log1p(area * math.exp(log_peak))


@jit(inner=True)
def _saddlepoint(q: float, scaled: Floats, freedom: Floats, above_mean: bool) -> tuple[float, float]:
    """Return roughly where M(t) exp(-q t) / |t| is least along the real line, and the width of the peak across it."""
    total_freedom = 0.0
    for j in range(len(scaled)):
        total_freedom += freedom[j] * (scaled[j] > 0)
    low = 0.0 if above_mean else -(total_freedom / 2 + 1) / q
    high = 1.0 if above_mean else 0.0
    saddle = (low + high) / 2
    width = 1.0
    for _ in range(200):
        slope = -q - 1 / saddle
        curvature = 1 / (saddle * saddle)
        for j in range(len(scaled)):
            term = scaled[j] / (1 - scaled[j] * saddle)
            slope += freedom[j] * term / 2
            curvature += freedom[j] * term * term / 2
        width = 1 / math.sqrt(curvature)
        if abs(slope) * width < 0.05:
            break
        if slope > 0:
            high = saddle
        else:
            low = saddle
        saddle -= slope / curvature
        if not low < saddle < high:
            saddle = (low + high) / 2
    return saddle, width


@jit(inner=True)
def _log_product(scaled: Floats, freedom: Floats, t: complex) -> complex:
    """Return the sum of freedom[j] log(1 - scaled[j] t), for a t above the real line.

    One logarithm of a product replaces one for each weight. Each factor turns the product clockwise by under half a
    turn, so the whole turns that the logarithm would lose can be counted.
    """
    total = 0j
    product = 1 + 0j
    for j in range(len(scaled)):
        factor = complex(1 - scaled[j] * t.real, -scaled[j] * t.imag)
        if freedom[j] != 1:
            total += freedom[j] * _log(factor)
            continue
        was_below = product.imag < 0
        product *= factor
        if was_below and product.imag >= 0:
            total -= 2j * math.pi
        size = abs(product.real) + abs(product.imag)
        if not 1e-50 < size < 1e50:
            product *= 1 / size
            total += math.log(size)
    return total + _log(product)


@jit(inner=True)
def _log(z: complex) -> complex:
    """Return the logarithm of a number whose square can't overflow, which spares `cmath.log`'s slow care."""
    return complex(math.log(z.real * z.real + z.imag * z.imag) / 2, math.atan2(z.imag, z.real))
