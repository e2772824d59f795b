"""Runs populations of particles until the error is small enough: by tempering if it can, and else by hard levels."""

import math
from collections.abc import Callable

import numpy as np

from gpuamelia.engine.draws import WORD, words_for
from gpuamelia.engine.words_call import Runner, run_on_cpu
from gpuamelia.model.arrays import Floats
from gpuamelia.model.p_values import SMALLEST_P
from gpuamelia.refine import levels, tempering
from gpuamelia.refine.chain import Chain
from gpuamelia.refine.estimate import Estimate, from_log, sampling_error, wanted_variance
from gpuamelia.refine.gene_null import GeneNull
from gpuamelia.refine.population import ENOUGH_FAMILIES, Population, PopulationRun, systematic_parents
from gpuamelia.refine.tilting import Proposal

_BUDGET = 1.5e10  # rough nanoseconds, at a relative error of 0.2
_POPULATION_BYTES = 2**27
_LARGEST_POPULATION = 2**16
_SETTLING_STEPS = 6
_MOST_TRAPPED_RUNS = 4

# From a number of particles, that many draws x people with their log weights.
Start = Callable[[int], tuple[np.ndarray, Floats]]


class Splitting:
    """The estimate of one tail from populations of particles.

    Making one runs a first population, which tells what `finish` will cost. `start` and `row_limits` confine the null
    to some of its outcomes, and the estimate is then conditional on those. Below `lowest_log_p` the chance is of no
    interest, and a population stops.
    """

    def __init__(
        self,
        null: GeneNull,
        threshold: float,
        rng: np.random.Generator,
        rel_error: float,
        runner: Runner = run_on_cpu,
        *,
        start: Start | None = None,
        row_limits: Floats | None = None,
        lowest_log_p: float = math.log(SMALLEST_P),
    ) -> None:
        self._null = null
        self._threshold = threshold
        self._rng = rng
        self._rel_error = rel_error
        self._lowest_log_p = lowest_log_p
        self._chain = Chain(null, rng, row_limits, runner)
        self._start = start or self._draw_from_null
        self._starts_exactly = start is None and null.reweighting.is_constant
        self._tempering = True
        self._runs: list[PopulationRun] = []
        self._log_p = 0.0
        self._variance = math.inf
        self._families = 1.0
        self._add_run(self._fewest_particles)

    @property
    def cost_left(self) -> float:
        """The rough nanoseconds that `finish` will take."""
        return self._more_particles() * self._cost_each

    @property
    def trapped(self) -> bool:
        """Whether no population has reached the threshold."""
        return not any(run.shares.size for run in self._runs)

    def finish(self) -> Estimate:
        """Return the estimate, once enough populations have run."""
        while more := self._more_particles():
            self._add_run(more)
        return from_log(self._log_p, "splitting", self._variance, self._families)

    @property
    def _fewest_particles(self) -> float:
        """Enough to stock a gene's modes. Small genes get more, since they cost little and their modes are rough."""
        return min(max(2**18 / self._null.gene.size, 128), 512)

    @property
    def _steps(self) -> float:
        """About how many steps a population takes to reach the tail."""
        if self._tempering:
            return 1 + 2 * math.sqrt(max(-self._log_p, 0)) / tempering.STEP
        return 1 + self._log_p / math.log(levels.SURVIVING)

    @property
    def _cost_each(self) -> float:
        """The rough nanoseconds that one particle takes to reach the tail."""
        gene = self._null.gene
        return self._steps * (100 + (1 + 2 * len(gene.links.row) / gene.size) * self._chain.moves_a_step)

    def _more_particles(self) -> float:
        """Return how many particles the next population should have, or 0 if there are enough."""
        wanted = wanted_variance(self._log_p, self._rel_error)
        excess = self._variance / wanted
        if excess <= 1.1 or self._log_p <= self._lowest_log_p:
            return 0
        if self.trapped and len(self._runs) >= _MOST_TRAPPED_RUNS:
            return 0
        particles = sum(run.particles for run in self._runs)
        # A small population's measured variance is rough, so the usual variance of a step limits the next one's size.
        usual = self._steps * (1 if self._tempering else 3) / wanted
        needed = min(max(excess, 1.3) * particles, max(2 * usual, 3 * particles))
        affordable = _BUDGET * (0.2 / self._rel_error) ** 2 / self._cost_each
        return max(min(needed, affordable) - particles, 0)

    def _draw_from_null(self, count: int) -> tuple[np.ndarray, Floats]:
        batches = Proposal.for_null(self._null).draw(self._rng, count)
        states, log_weights = zip(*((batch.states, batch.log_weights) for batch in batches), strict=True)
        return np.concatenate(states), np.concatenate(log_weights)

    def _population(self, particles: float) -> Population:
        """Return about so many particles that follow the null, within the limits on memory."""
        bytes_each = self._null.gene.size * (1 if self._null.binary else 4)
        particles = min(particles, _LARGEST_POPULATION, _POPULATION_BYTES / bytes_each)
        states, log_weights = self._start(max(words_for(math.ceil(particles)), 4) * WORD)
        if self._starts_exactly:
            return Population(self._chain, states, 0)
        parents = systematic_parents(np.exp(log_weights - log_weights.max()), self._rng)
        return Population(self._chain, states[parents], _SETTLING_STEPS)

    def _add_run(self, particles: float) -> None:
        """Run another population, turning from tempering to hard levels for good if tempering fails."""
        run = None
        if self._tempering:
            run = tempering.temper(self._population(particles), self._threshold, self._lowest_log_p)
            if run is None:
                # Earlier populations may have missed what this one saw.
                self._tempering = False
                self._runs.clear()
        self._runs.append(run or levels.climb(self._population(particles), self._threshold, self._lowest_log_p))
        self._combine_runs()

    def _combine_runs(self) -> None:
        """Pool the families of all populations. A trapped population's families count as 0."""
        arrived = [run for run in self._runs if run.shares.size]
        if not arrived:
            self._log_p = min(run.log_p for run in self._runs)
            self._variance = math.inf
            return
        particles = sum(run.particles for run in self._runs)
        top = max(run.log_p for run in arrived)
        shares = np.concatenate([run.shares * run.particles * math.exp(run.log_p - top) for run in arrived])
        self._log_p = top + math.log(shares.sum() / particles)
        self._families, self._variance = sampling_error(shares, particles)
        if self._families < ENOUGH_FAMILIES:
            largest = max(arrived, key=lambda run: run.particles)
            by_stretches = largest.variance * largest.particles / particles
            self._families = ENOUGH_FAMILIES
            self._variance = max(by_stretches, min(self._variance, 0.5))
