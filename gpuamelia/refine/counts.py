"""The distribution of the number of cases among independent people, accurate however far out in its tails."""

import numpy as np
from scipy.special import expit, gammaln, log_expit

from gpuamelia.model.arrays import Floats

_RELIABLE = 1e-7  # the smallest chance to take from a Fourier transform whose errors are near 1e-15


def log_chances(log_odds: Floats, fewest: int, most: int) -> Floats:
    """log P(fewest cases), ..., log P(most cases); -inf for a number that can't occur."""
    people, cases = len(log_odds), np.arange(fewest, most + 1)
    wanted = (cases >= 0) & (cases <= people)
    found = np.full(len(cases), -np.inf)
    if not people or np.ptp(log_odds) == 0:
        k, each = cases[wanted], log_odds[0] if people else 0.0
        ways = gammaln(people + 1) - gammaln(k + 1) - gammaln(people - k + 1)
        found[wanted] = ways + k * log_expit(each) + (people - k) * log_expit(-each)
        return found
    # Scaling everyone's odds moves the bulk of the distribution to where it is wanted, and is easily undone.
    tilt, no_case = 0.0, log_expit(-log_odds).sum()
    while wanted.any():
        target = cases[wanted][-1]
        tilt = _tilt_to(log_odds, np.clip(target, 0.3, people - 0.3), tilt)
        chances = _near_mean(expit(log_odds + tilt), cases)
        good = wanted & ((chances > _RELIABLE) | (cases == target))
        found[good] = np.log(chances[good]) - tilt * cases[good] + no_case - log_expit(-log_odds - tilt).sum()
        wanted &= ~good
    return found


def _tilt_to(log_odds: Floats, mean: float, tilt: float) -> float:
    """What to add to the log odds to expect about so many cases."""
    low, high = -np.inf, np.inf
    while True:
        chance = expit(log_odds + tilt)
        excess, variance = chance.sum() - mean, chance @ (1 - chance)
        if abs(excess) < 0.1 + 0.5 * variance**0.5:
            return tilt
        low, high = (low, tilt) if excess > 0 else (tilt, high)
        step = tilt - excess / max(variance, abs(excess) / 2)
        tilt = step if low < step < high else (low + high) / 2


def _near_mean(chance: Floats, cases: np.ndarray) -> Floats:
    """The chances of these numbers of cases, from the few terms of the characteristic function that matter."""
    mean, variance = chance.sum(), chance @ (1 - chance)
    period = 2 * int(8 * variance**0.5 + 12)
    turns = np.exp(-2j * np.pi * np.arange(period // 2 + 1) / period) - 1
    turns = turns[variance * turns.real > -38]
    spectrum = np.ones(len(turns), complex)
    for first in range(0, len(chance), 1024):
        spectrum *= (1 + turns[:, None] * chance[first : first + 1024]).prod(1)
    return np.where(abs(cases - mean) < period / 2, np.fft.irfft(spectrum, period)[cases % period], 0)
