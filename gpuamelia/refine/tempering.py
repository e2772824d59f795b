"""Leads a population to the tail by favouring high scores more and more: annealed importance sampling (Neal 2001).

At each step the null is reweighted by a higher power of the score, capped at the threshold. The chain can then move
every particle upward, so a step gains about half a standard deviation of the score, however far out it is. That takes
about sqrt(-log p) steps where hard levels take -log p, and each step needs fewer particles.

It relies on the population's following the power smoothly. Sometimes a small rise in the power makes a far higher score
the likeliest, as when a second variant suddenly turns over. Particles then run ahead of what their weights foretold,
and the estimate would be too small. The attempt is given up when that is seen.
"""

import math

import numpy as np

from gpuamelia.model.arrays import Floats
from gpuamelia.refine.chain import Attraction
from gpuamelia.refine.population import Population, PopulationRun

STEP = 0.5  # in standard deviations of the height
_ARRIVED = 0.3  # the share of the weight that must reach the threshold
_LARGEST_POWER = 1e10  # which tells apart any two scores that aren't tied
# Signs that the population isn't following the power.
_LARGEST_DRIFT = 0.5  # of the mean height over the last few steps, in standard deviations
_RUNAWAY_SD = 6  # one particle is ahead by this many standard deviations ...
_RUNAWAY_LOG_FACTOR = 10  # ... and by this much in power x height
_STALLED_POWER = 5  # past this power ...
_STALLED_SD = 0.5  # ... power x height varies less than this


def temper(population: Population, threshold: float, lowest_log_p: float) -> PopulationRun | None:
    """Return what the population finds, or None if it can't be trusted. It stops early below `lowest_log_p`."""
    attraction = None
    drift = 0.0
    while population.weights @ (population.scores >= threshold) < _ARRIVED:
        if math.isinf(threshold):
            return None
        attraction = attraction or _first_attraction(population.scores, threshold)
        heights = attraction.heights(population.scores)
        mean, sd = _mean_and_sd(heights, population.weights)
        # This is about the log chance, under the null, of a score as high as the population's.
        if population.log_p - attraction.power * mean < lowest_log_p:
            return population.result()
        if attraction.power > _LARGEST_POWER or (
            attraction.power > _STALLED_POWER and attraction.power * sd < _STALLED_SD
        ):
            return None

        # The second limit is for a population that is mostly tied, whose spread says nothing of what lies above.
        rise = min(STEP / max(sd, 1e-300), 0.3 * (1 + attraction.power))
        attraction = attraction._replace(power=attraction.power + rise)
        population.reweight(np.exp(rise * (heights - mean)))
        population.log_p += rise * mean
        foretold, sd = _mean_and_sd(heights, population.weights)
        population.resample()
        population.move(attraction)

        ahead = attraction.heights(population.scores) - foretold
        drift = drift / 2 + population.weights @ ahead * rise / STEP
        runaway = ahead.max() > max(_RUNAWAY_SD * sd, _RUNAWAY_LOG_FACTOR / attraction.power)
        if drift > _LARGEST_DRIFT or runaway:
            return None
    # The height is 0 from the threshold on, so there the reweighted null is the null itself.
    population.reweight(population.scores >= threshold)
    return population.result()


def _first_attraction(scores: Floats, threshold: float) -> Attraction:
    """Return an attraction of no power that starts at the median score, with its origin a typical excess below."""
    ordered = np.sort(np.minimum(scores, threshold))
    floor = ordered[len(ordered) // 2]
    above = ordered[ordered > floor]
    excess = (above.mean() if len(above) else threshold) - floor
    return Attraction(0.0, float(floor - excess), float(floor), float(threshold))


def _mean_and_sd(values: Floats, weights: Floats) -> tuple[float, float]:
    mean = float(weights @ values)
    return mean, math.sqrt(weights @ (values - mean) ** 2)
