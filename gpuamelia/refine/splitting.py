"""Multilevel splitting: runs populations of particles until the relative error is small enough."""

import math

import numpy as np
from scipy.special import stdtrit

from gpuamelia.engine.permutations import WORD
from gpuamelia.refine import levels
from gpuamelia.refine.chain import Chain
from gpuamelia.refine.estimate import SMALLEST_P, Estimate
from gpuamelia.refine.labels import Labels
from gpuamelia.refine.residuals import Residuals

_FIRST_PARTICLES = 512
_PARTICLE_BYTES = 2**26  # of one population
_VARIANCE = 3.0  # the usual variance of log p, times particles, for each unit of -log p
_BUDGET = 2e10  # rough nanoseconds, at a relative error of 0.2
_LOG_FULL_ACCURACY = math.log(1e-50)


def _wanted_variance(log_p: float, rel_error: float) -> float:
    """Past 1e-50 it is the relative error of log p that stays the same."""
    return (rel_error * max(1, log_p / _LOG_FULL_ACCURACY)) ** 2


def _usual_particles(log_p: float, rel_error: float) -> float:
    return _VARIANCE * -log_p / _wanted_variance(log_p, rel_error)


def _cost_each(null: Labels | Residuals, log_p: float) -> float:
    gene = null.gene
    move = (1 if isinstance(null, Labels) else 3) + len(gene.links.row) / gene.size
    return (1 + log_p / math.log(levels.SURVIVING)) * (100 + move * levels.moves_a_level(gene.size))


def least_cost(null: Labels | Residuals, log_p: float, rel_error: float) -> float:
    return 2e6 + _cost_each(null, log_p) * max(_FIRST_PARTICLES, _usual_particles(log_p, rel_error))


class Splitting:
    def __init__(self, null: Labels | Residuals, threshold: float, rng: np.random.Generator, rel_error: float) -> None:
        self._chain, self._threshold, self._rel_error = Chain(null, rng), threshold, rel_error
        self._runs: list[levels.Run] = []
        self._largest = min(2**16, _PARTICLE_BYTES / null.bytes_each)
        self.particles, self.log_p, self.variance, self.families = 0, 0.0, math.inf, 1.0

    def add_run(self, particles: float = _FIRST_PARTICLES) -> None:
        """The first particles' families are nearly independent, so their spread gives the error."""
        words = math.ceil(max(min(particles, self._largest), 4 * WORD) / WORD)
        self._runs.append(levels.climb(self._chain, self._threshold, words))
        self.particles += words * WORD
        arrived = [run for run in self._runs if run.shares.size]
        if not arrived:
            self.log_p = max(run.log_p for run in self._runs)
            return
        top = max(run.log_p for run in arrived)
        parts = np.concatenate([run.shares * run.particles * math.exp(run.log_p - top) for run in arrived])
        self.log_p, self.families = top + math.log(parts.sum() / self.particles), parts.sum() ** 2 / (parts @ parts)
        self.variance = max(1 - self.families / self.particles, 0) / max(self.families - 1, 0.1)

    def finish(self) -> Estimate:
        while self._more() > 0:
            self.add_run(self._more())
        margin = stdtrit(self.families, 0.975) * math.sqrt(self.variance)
        logs = np.clip(self.log_p + np.array([0, -margin, margin]), -1000, 0)
        p, low, high = np.maximum(np.exp(logs), SMALLEST_P).tolist()
        if self.log_p <= math.log(SMALLEST_P):
            p = low = high = SMALLEST_P
        return Estimate(p, low, high, 0, "splitting")

    def _more(self) -> float:
        """How many particles the next run should have."""
        if not self._runs:
            return _FIRST_PARTICLES
        excess = self.variance / _wanted_variance(self.log_p, self._rel_error)
        if (excess <= 1.2 and self.families >= 8) or self.log_p <= math.log(SMALLEST_P):
            return 0
        # While few families are left, their spread says little.
        usual = _usual_particles(self.log_p, self._rel_error)
        total = max(usual, 2 * self.particles) if self.families < 8 else max(excess, 1.3) * self.particles
        affordable = _BUDGET * (0.2 / self._rel_error) ** 2 / _cost_each(self._chain.null, self.log_p)
        return min(total, affordable) - self.particles
