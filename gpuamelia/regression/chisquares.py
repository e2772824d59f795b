"""The upper tail of a weighted sum of chi-squares, with the same relative error however small it is.

The tail is the integral of M(t) exp(-q t) / (2 pi i t) up a line between the pole at 0 and the first singularity of the
moment generating function M. Taken through the saddlepoint, the integrand has one peak, of about the answer's size, so
nothing cancels. Bent into a hyperbola, it dies away fast enough for the trapezoid rule with a few dozen points.
"""

import math
import sys

from gpuamelia.jit import jit
from gpuamelia.model.arrays import Floats

SMALLEST_P = sys.float_info.min  # what stands for a p too small to write

# The arms must lean between 45 degrees, where a normal's M starts to grow, and upright, where exp(-q t) stops falling.
LEAN = math.tan(math.pi / 8)
SPACING = 0.125  # the rule's error is about exp(-2 pi (pi / 8) / SPACING)


@jit
def log_tail(q: float, weights: Floats, freedom: Floats) -> float:
    """log P(sum_j weights[j] X_j > q), where X_j is a chi-square with `freedom[j]` degrees of freedom.

    Weights that aren't positive are passed over, and one must be.
    """
    largest = mean = total = 0.0
    for j in range(len(weights)):
        if weights[j] > 0:
            largest = max(largest, weights[j])
            mean += weights[j] * freedom[j]
            total += freedom[j]
    if q <= 1e-40 * largest:
        return 0.0
    # From here on the largest weight is 1/2, which puts the first singularity at t = 1.
    upper, q = q > mean, min(q / (2 * largest), 1e12)
    # Below the mean, the path passes left of the pole and gives the tail minus 1.
    low, high = (0.0, 1.0) if upper else (-(total / 2 + 1) / q, 0.0)
    saddle, width = (low + high) / 2, 1.0
    for _ in range(200):
        slope, curvature = -q - 1 / saddle, 1 / (saddle * saddle)
        for j in range(len(weights)):
            if weights[j] > 0:
                term = weights[j] / (largest - weights[j] * saddle)
                slope += freedom[j] * term / 2
                curvature += freedom[j] * term * term / 2
        width = 1 / math.sqrt(curvature)
        if abs(slope) * width < 0.05:
            break
        low, high = (low, saddle) if slope > 0 else (saddle, high)
        saddle -= slope / curvature
        if not low < saddle < high:
            saddle = (low + high) / 2

    peak = -q * saddle
    for j in range(len(weights)):
        if weights[j] > 0:
            peak -= freedom[j] * math.log1p(-weights[j] / largest * saddle) / 2
    area = width / saddle / 2
    for point in range(1, 400):
        grown = math.exp(point * SPACING)
        cosh, sinh = (grown + 1 / grown) / 2, (grown - 1 / grown) / 2
        right, up = width * LEAN * (cosh - 1), width * sinh
        # One logarithm of a product replaces one for each weight. Each factor turns it clockwise by under half a turn.
        real, imaginary, size, angle = 1.0, 0.0, 0.0, 0.0
        for j in range(len(weights)):
            if weights[j] > 0:
                term = weights[j] / (largest - weights[j] * saddle)
                a, b = 1 - term * right, -term * up
                if freedom[j] != 1:
                    size += freedom[j] * math.log(a * a + b * b) / 2
                    angle += freedom[j] * math.atan2(b, a)
                    continue
                below = imaginary < 0
                real, imaginary = real * a - imaginary * b, real * b + imaginary * a
                if below and imaginary >= 0:
                    angle -= 2 * math.pi
                length = abs(real) + abs(imaginary)
                if not 1e-50 < length < 1e50:
                    real, imaginary, size = real / length, imaginary / length, size + math.log(length)
        size += math.log(real * real + imaginary * imaginary) / 2
        angle += math.atan2(imaginary, real)
        # The imaginary part of M(t) exp(-q t) / t times the path's slope.
        across = saddle + right
        height = math.exp(-size / 2 - q * right) * width / (across * across + up * up)
        a, b = LEAN * sinh * across + cosh * up, cosh * across - LEAN * sinh * up
        phase = -angle / 2 - q * up
        area += height * (a * math.sin(phase) + b * math.cos(phase))
        if height * (abs(a) + abs(b)) < 1e-11 * abs(area):
            break
    area *= SPACING / math.pi
    return peak + math.log(area) if upper else math.log1p(area * math.exp(peak))
