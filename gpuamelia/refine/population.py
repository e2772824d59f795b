"""A weighted population of particles, each an outcome for the gene's people: a sequential Monte Carlo sampler.

The population is led from the null to the tail through a series of laws (Del Moral, Doucet and Jasra 2006). Each step
reweights it, replaces light particles by copies of heavy ones, and moves the copies apart. The product of the steps'
mean weights estimates the tail's chance. Particles that descend from one first particle are a *family*. Families are
nearly independent, so the spread of their shares gives the estimate's error (Chan and Lai 2013).
"""

import math
from typing import NamedTuple

import numpy as np

from gpuamelia import ragged
from gpuamelia.model.arrays import Floats, Ints
from gpuamelia.refine.chain import Attraction, Chain
from gpuamelia.refine.estimate import sampling_error
from gpuamelia.refine.moves import as_words, copy_cases, copy_residuals

ENOUGH_FAMILIES = 8  # for their spread to measure an error
_SPREAD_EVENLY = 0.2  # the share of particles that is divided equally among the modes
NO_ATTRACTION = Attraction()


class PopulationRun(NamedTuple):
    """What one population found."""

    particles: int
    log_p: float  # if it was trapped below the threshold, the chance of getting that far
    shares: Floats  # of the estimate, by family; empty if it was trapped
    variance: float  # of log_p, summed over stretches of steps that are each short enough to keep enough families


class Population:
    """Particles with their scores and modes. `weights` add up to 1, and `log_p` is the log of the estimate so far.

    A particle's *mode* is the row that leads its score, with that row's direction.
    """

    def __init__(self, chain: Chain, states: np.ndarray, settling_steps: int) -> None:
        """`states` is particles x people. If they only roughly follow the null, the chain first takes some steps."""
        self.chain = chain
        self.size = len(states)
        self._words = as_words(states, chain.null.binary)
        self._no_bounds = np.full(self.size, -np.inf)
        self.scores, self.modes = chain.advance(self._words, 0, NO_ATTRACTION, self._no_bounds)
        for _ in range(settling_steps):
            self.move()
        self.weights = np.full(self.size, 1 / self.size)
        self.log_p = 0.0
        self._family = np.arange(self.size)
        self._recent_family = np.arange(self.size)  # counted from the start of the present stretch
        self._earlier_variance = 0.0

    def reweight(self, factors: np.ndarray) -> None:
        """Multiply each particle's weight by its factor."""
        weights = self.weights * factors
        self.log_p += math.log(weights.sum())
        self.weights = weights / weights.sum()

    def resample(self) -> None:
        """Replace light particles by copies of heavy ones."""
        families, variance = self._recent_error()
        if families < ENOUGH_FAMILIES:
            self._earlier_variance += math.log1p(variance)
            self._recent_family = np.arange(self.size)
        favour = self._favour()
        parent = systematic_parents(self.weights * favour, self.chain.rng)
        replaced = np.flatnonzero(parent != np.arange(self.size))
        copy = copy_cases if self.chain.null.binary else copy_residuals
        copy(self._words, parent[replaced], replaced)
        self._family = self._family[parent]
        self._recent_family = self._recent_family[parent]
        self.scores = self.scores[parent]
        weights = 1 / favour[parent]
        self.weights = weights / weights.sum()

    def move(self, attraction: Attraction = NO_ATTRACTION, bounds: Floats | None = None) -> None:
        """Take one step of the chain."""
        bounds = self._no_bounds if bounds is None else bounds
        self.scores, self.modes = self.chain.advance(self._words, self.chain.moves_a_step, attraction, bounds)

    def result(self) -> PopulationRun:
        """Return the estimate of the chance of everything that the population has been through."""
        variance = self._earlier_variance + self._recent_error()[1]
        return PopulationRun(self.size, self.log_p, ragged.sums_by(self._family, self.weights, self.size), variance)

    def _recent_error(self) -> tuple[float, float]:
        """Return the effective number of families in the present stretch of steps, and its relative variance."""
        return sampling_error(ragged.sums_by(self._recent_family, self.weights, self.size), self.size)

    def _favour(self) -> Floats:
        """Return how many times its fair number of copies each particle gets, at weights that many times lower.

        Rare modes are favoured, as one that is far behind at 1e-10 can be all that counts at 1e-40.
        """
        of_mode = np.bincount(self.modes, self.weights)
        present = of_mode > 1e-100
        extra = np.divide(_SPREAD_EVENLY / present.sum(), of_mode, out=np.zeros(len(of_mode)), where=present)
        return 1 - _SPREAD_EVENLY + extra[self.modes]


def systematic_parents(weights: Floats, rng: np.random.Generator) -> Ints:
    """Return the particle that each is to be a copy of, by systematic resampling. One with children stays itself."""
    due = np.cumsum(weights)
    born = np.floor(due / due[-1] * len(due) + rng.random() * (1 - 1e-9))
    children = np.diff(born, prepend=0).astype(np.int64)
    parent = np.arange(len(weights))
    parent[children == 0] = np.repeat(parent, np.maximum(children - 1, 0))
    return parent
