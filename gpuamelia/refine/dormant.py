"""Rows that add nothing to a score until their first carrier sum is far out, as a common variant under --maf-from.

A population has no slope to climb towards such a *dormant* row, so it would miss the outcomes in which one wakes. The
tail is therefore cut into parts: the outcomes in which no row wakes, and for each row those in which it is the first
that does. Waking is a linear event, so tilting gives its chance, and a population that starts with the row awake.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import logsumexp

from gpuamelia import ragged
from gpuamelia.engine.numpy_ops import row_terms
from gpuamelia.engine.words_call import Runner, run_on_cpu
from gpuamelia.model.arrays import Floats
from gpuamelia.model.p_values import SMALLEST_P
from gpuamelia.refine.estimate import Estimate
from gpuamelia.refine.gene_null import GeneNull
from gpuamelia.refine.gene_people import GenePeople
from gpuamelia.refine.splitting import Splitting
from gpuamelia.refine.tilting import MeanWeight, Proposal, first_draws, total_weight

_FOUND_BY_CHANCE = 2.0  # standard deviations; a population soon meets a row that wakes nearer than this
_NEGLIGIBLE = 0.02  # of the parts so far


class Waking(NamedTuple):
    """A row wakes when sign x its first carrier sum is at least `bound`."""

    distance: float  # from the mean, in standard deviations
    row: int
    sign: int
    bound: float
    observed: bool  # whether the study's own labels wake it


def wakings(gene: GenePeople) -> list[Waking]:
    """Return the ways in which dormant rows can wake, likeliest first. Most statistics have none."""
    program, arrays = gene.packed
    terms = program.terms
    if not gene.scheme.binary or any(terms.steps[output].operation != "where" for output in terms.outputs):
        return []
    first, *others = gene.reduction.rows.carrier_sums.values()
    means = first.of(gene.expected)
    sds = np.sqrt(first._replace(weight=first.weight**2).of(gene.variance))
    observed = first.of(gene.observed)

    # Try every whole value of each row's first sum. The others are kept off their means, where terms can be 0 too.
    offsets = ragged.offsets(first.of(np.ones(gene.size)).astype(np.int64) + 1)
    row = ragged.owners(offsets)
    counts = (np.arange(len(row)) - offsets[row]).astype(np.float64)
    awake = np.zeros(len(row), bool)
    for share in 0.31, 0.87:
        sums = [counts, *(carriers.of(share * gene.expected)[row] for carriers in others)]
        for term in row_terms(program, arrays.table, sums, arrays.row_constants[row].T):
            awake |= term != 0

    found = []
    for dormant in np.flatnonzero(~awake[offsets[:-1] + means.astype(np.int64)]).tolist():
        for sign in -1, 1:
            beyond = sign * counts[(row == dormant) & awake & (sign * counts > sign * means[dormant])]
            if len(beyond):
                bound = beyond.min() - 0.5
                distance = (bound - sign * means[dormant]) / sds[dormant]
                found.append(Waking(distance, dormant, sign, bound, sign * observed[dormant] >= bound))
    return sorted(waking for waking in found if waking.distance > _FOUND_BY_CHANCE)


def tail_by_parts(
    null: GeneNull,
    ways: list[Waking],
    threshold: float,
    rng: np.random.Generator,
    rel_error: float,
    runner: Runner = run_on_cpu,
) -> Estimate:
    """Return P(statistic >= threshold), as the sum of its parts."""
    found: list[Estimate] = []
    for awake, asleep in _parts(ways):
        found.append(_Part(null, awake, asleep, runner).tail(threshold, rng, rel_error, _NEGLIGIBLE * _total(found).p))
    total = _total(found)
    return total if total.p > SMALLEST_P else Splitting(null, threshold, rng, rel_error, runner).finish()


def _parts(ways: list[Waking]) -> list[tuple[list[Waking], list[Waking]]]:
    """Return (awake, asleep) for parts that cover every outcome once.

    The study's own part comes first. It can't be empty, and once its chance is known most others are seen to be
    negligible. Its rows are woken one by one, and the outcomes that are left out on the way make the other parts.
    """
    observed = [way for way in ways if way.observed]
    others = [way for way in ways if not way.observed]
    parts = []
    for count in range(len(observed), -1, -1):
        awake = observed[:count]
        asleep = observed[count : count + 1]
        rest = observed[count + 1 :] + others
        parts.append((awake, asleep + rest))
        parts += [([*awake, way], asleep + rest[:index]) for index, way in enumerate(rest)]
    return parts


def _total(parts: Sequence[Estimate]) -> Estimate:
    """Return the sum of the parts' chances, and of their intervals' ends."""
    sums = sum((np.array([part.p, part.low, part.high]) for part in parts), np.zeros(3))
    p, low, high = np.clip(sums, SMALLEST_P, 1).tolist()
    return Estimate(p, low, high, 0, "splitting")


class _Part:
    """The outcomes in which some rows are awake and some others are not."""

    def __init__(self, null: GeneNull, awake: list[Waking], asleep: list[Waking], runner: Runner) -> None:
        self._null = null
        self._runner = runner
        self._awake = awake
        self._first_sums = next(iter(null.gene.reduction.rows.carrier_sums.values()))
        self._limits = np.tile([-np.inf, np.inf], (null.gene.rows, 1))
        for way in asleep:
            self._limits[way.row, int(way.sign > 0)] = way.sign * way.bound
        for way in awake:
            self._limits[way.row, int(way.sign < 0)] = way.sign * way.bound

    def tail(self, threshold: float, rng: np.random.Generator, rel_error: float, negligible: float) -> Estimate:
        """Return the chance of being in this part and reaching the threshold, or 0 if that is negligible."""
        null = self._null
        nothing = Estimate(0, 0, 0, 0, "splitting")
        weights = np.array([way.sign * self._row_weights(way.row) for way in self._awake]).reshape(-1, null.gene.size)
        proposal = Proposal(null, weights, np.array([way.bound for way in self._awake]))
        draws = 4 * first_draws(null)
        if self._awake and null.reweighting.is_constant and proposal.log_bound < math.log(negligible):
            return nothing
        limited = np.flatnonzero(np.isfinite(self._limits).any(axis=1))
        limited_weights = np.array([self._row_weights(row) for row in limited.tolist()])

        def draw(count: int) -> tuple[np.ndarray, Floats]:
            states = []
            log_weights = []
            for batch in proposal.draw(rng, count):
                sums = batch.values @ limited_weights.T
                inside = ((sums >= self._limits[limited, 0]) & (sums <= self._limits[limited, 1])).all(axis=1)
                states.append(batch.states)
                log_weights.append(np.where(inside, batch.log_weights, -np.inf))
            return np.concatenate(states), np.concatenate(log_weights)

        states, log_weights = draw(draws)
        inside = np.isfinite(log_weights)
        weight = MeanWeight()
        weight.add(log_weights[inside], draws)
        log_chance = weight.log_mean - total_weight(null, rng, draws).log_mean
        if log_chance < math.log(negligible):
            return nothing

        def start(count: int) -> tuple[np.ndarray, Floats]:
            chosen = rng.choice(draws, count, p=np.exp(log_weights - logsumexp(log_weights)))
            return states[chosen], np.zeros(count)

        lowest = math.log(negligible) - log_chance
        splitting = Splitting(
            null, threshold, rng, rel_error, self._runner, start=start, row_limits=self._limits, lowest_log_p=lowest
        )
        given = splitting.finish()
        if splitting.trapped or math.log(given.p) <= lowest:
            return nothing
        margin = 2 * math.sqrt(weight.variance)
        low = math.exp(-math.hypot(math.log(given.p / given.low), margin))
        high = math.exp(math.hypot(math.log(given.high / given.p), margin))
        p = given.p * math.exp(log_chance)
        return Estimate(p, p * low, p * high, 0, "splitting")

    def _row_weights(self, row: int) -> Floats:
        """Return each person's weight in a row's first carrier sum."""
        carriers = self._first_sums.take(np.array([row]))
        return ragged.sums_by(carriers.person, carriers.weight, self._null.gene.size)
