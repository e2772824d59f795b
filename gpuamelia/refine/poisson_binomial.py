"""The Poisson binomial law, of the number of cases among independent people, accurate however far out in its tails.

People come in groups that share their chance of being a case. The law is found from its characteristic function (Hong
2013), which is accurate only near the mean. Multiplying everyone's odds by one factor moves the mean to where it is
wanted, and multiplies the chance of k cases by that factor to the power k, which is easily undone.

`regression.case_counts` needs the same law for every variant of a scan, so it has a quicker approximation.
"""

import cmath
import math

import numpy as np

from gpuamelia.jit import jit
from gpuamelia.model.arrays import Floats, Ints

LARGEST_LOG_ODDS = 200.0
LARGEST_SHIFT = 300.0  # of the log odds
BISECTIONS = 22  # which find a shift to within 1e-4
_RELIABLE = 1e-5  # the smallest chance, relative to the largest, to take from a Fourier transform


@jit(inner=True, fastmath={"reassoc"})
def mean_cases(odds: Floats, sizes: Ints, shift: float) -> float:
    """Return the expected number of cases once `shift` is added to the log odds."""
    factor = math.exp(shift)
    total = 0.0
    for group in range(len(odds)):
        total += sizes[group] * (odds[group] * factor / (1 + odds[group] * factor))
    return total


@jit(inner=True)
def shift_odds(odds: Floats, sizes: Ints, shift: float, chances: Floats) -> float:
    """Fill in each group's chance after the shift, and return the log of the product of everyone's 1 + odds."""
    factor = math.exp(shift)
    log_total = 0.0
    for group in range(len(odds)):
        shifted = odds[group] * factor
        chances[group] = shifted / (1 + shifted)
        log_total += sizes[group] * math.log1p(shifted)
    return log_total


@jit(inner=True)
def fourier_series(chances: Floats, sizes: Ints) -> tuple[int, int, np.ndarray]:
    """Return (fewest, period, terms), which describe the numbers of cases from `fewest` to `fewest + period - 1`.

    The chance of k cases is the real part of the sum of terms[f] * exp(-2 pi i f k / period). Numbers outside the
    range, and the terms that are left out, come to less than 1e-15.
    """
    people = 0
    mean = variance = 0.0
    for group in range(len(chances)):
        people += sizes[group]
        mean += sizes[group] * chances[group]
        variance += sizes[group] * chances[group] * (1 - chances[group])
    # An odd period has no frequency at which a person with even odds makes the function 0.
    period = min(2 * int(8 * math.sqrt(variance) + 16), people + 1) | 1
    fewest = max(min(int(mean) - period // 2, people + 1 - period), 0)
    terms = np.empty(period // 2 + 1, np.complex128)
    for frequency in range(len(terms)):
        angle = 2 * math.pi * frequency / period
        fall = 2 * math.sin(angle / 2) ** 2  # 1 - cos(angle), without its rounding error
        if variance * fall > 38:
            return fewest, period, terms[:frequency]
        rise = math.sin(angle)
        product = complex((2 if frequency else 1) / period)
        exponent = 0j
        for group in range(len(chances)):
            chance = chances[group]
            if sizes[group] == 1:
                product *= complex(1 - chance * fall, chance * rise)
            elif sizes[group]:
                log_length = math.log1p(-2 * chance * (1 - chance) * fall) / 2
                exponent += sizes[group] * complex(log_length, math.atan2(chance * rise, 1 - chance * fall))
        terms[frequency] = product * cmath.exp(exponent)
    return fewest, period, terms


@jit(inner=True)
def _fill_log_ways(odds: Floats, sizes: Ints, most: int, log_ways: Floats) -> None:
    """Fill in one set's part of `log_ways`, from `most` cases down, shifting the odds whenever accuracy runs out."""
    people = 0
    for size in sizes:
        people += size
    fewest_wanted = max(most - len(log_ways) + 1, 0)
    chances = np.empty(len(odds))
    target = min(most, people)
    while target >= fewest_wanted:
        low = -LARGEST_SHIFT
        high = LARGEST_SHIFT
        for _ in range(BISECTIONS):
            shift = (low + high) / 2
            if mean_cases(odds, sizes, shift) < min(max(target, 0.3), people - 0.3):
                low = shift
            else:
                high = shift
        log_total = shift_odds(odds, sizes, shift, chances)
        fewest, period, terms = fourier_series(chances, sizes)
        largest = 0.0
        while target >= max(fewest, fewest_wanted):
            turn = cmath.exp(-2j * math.pi * (target % period) / period)
            chance = 0j
            for frequency in range(len(terms) - 1, -1, -1):
                chance = chance * turn + terms[frequency]
            if largest and chance.real < _RELIABLE * largest:
                break
            largest = max(largest, chance.real)
            log_ways[most - target] = math.log(chance.real) + log_total - shift * target
            target -= 1


@jit
def _fill_each_set(offsets: Ints, odds: Floats, sizes: Ints, most: Ints, out_offsets: Ints, out: Floats) -> None:
    for index in range(len(most)):
        start = offsets[index]
        stop = offsets[index + 1]
        of_set = out[out_offsets[index] : out_offsets[index + 1]]
        _fill_log_ways(odds[start:stop], sizes[start:stop], most[index], of_set)


def log_ways(offsets: Ints, odds: Floats, sizes: Ints, most: Ints, out_offsets: Ints) -> Floats:
    """Return, for each set of groups, the log weight of its having `most` cases, one fewer, and so on.

    The weight of a number of cases is the sum, over the ways to choose them, of the product of their odds. A number
    that can't occur gets -inf. `offsets` divides the groups into sets, and `out_offsets` divides the result.
    """
    found = np.full(out_offsets[-1], -np.inf)
    _fill_each_set(offsets, odds, sizes, most, out_offsets, found)
    return found
