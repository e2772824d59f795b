"""Importance sampling, by tilting each person's law so that the event of interest is typical (Siegmund 1976).

To reach weights @ values >= bound, the null is tilted by exp(multiplier x weights @ values). The multiplier that makes
Chernoff's bound on the chance smallest also puts the tilted mean on the boundary, and then no draw's weight is above
that bound. The covariates' factor exp(-|u|^2 / 2) is at most exp(m @ u + |m|^2 / 2) for any m, so it is handled in the
same way, with one more multiplier for each direction.

The largest of several linear pieces reaches a threshold when any one does. Each piece gets a tilt, and a draw that
several pieces reach is shared equally among them (Owen, Maximov and Chertkov 2019).
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.special import logsumexp, softmax

from gpuamelia.model.arrays import Floats
from gpuamelia.model.p_values import SMALLEST_P
from gpuamelia.refine.estimate import Estimate, from_log, sampling_error, wanted_variance
from gpuamelia.refine.gene_null import GeneNull
from gpuamelia.refine.linear import LinearStatistic

_VALUES_AT_A_TIME = 2**20
_FIRST_VALUES = 2**19  # the first round draws about so many values, within the next two limits
_FEWEST_DRAWS = 256
_MOST_FIRST_DRAWS = 2048
_MOST_ROUNDS = 40  # times the first round's draws, at a relative error of 0.2
_LARGEST_VARIANCE = 0.05  # with fewer effective draws than this implies, the error itself can't be measured
_LARGEST_MULTIPLIER = 1e4


class WeightedDraws(NamedTuple):
    """Draws x people, with weights that turn them into draws from the law times its reweighting."""

    states: np.ndarray
    values: Floats
    log_weights: Floats


class Proposal:
    """The tilt of a gene's null that suits the event weights @ values >= bounds, in every one of its rows."""

    def __init__(self, null: GeneNull, weights: Floats, bounds: Floats, near: "Proposal | None" = None) -> None:
        """`near` is the proposal for a similar event, from which the search starts."""
        self._null = null
        slopes, loadings, centre = null.reweighting
        # In standard deviations, so that one tolerance suits every direction.
        directions = np.vstack([weights, loadings])
        is_covariate = np.arange(len(directions)) >= len(bounds)
        sd = np.sqrt(directions**2 @ null.gene.variance + is_covariate)
        sd[sd == 0] = 1
        directions /= sd[:, None]
        targets = np.append(bounds, centre) / sd
        curvature = is_covariate / sd**2

        def log_bound(multipliers: Floats) -> tuple[float, Floats]:
            tilted = null.law.tilted(slopes + multipliers @ directions)
            value = tilted.log_mean_factor - multipliers @ targets + curvature @ multipliers**2 / 2
            return value, directions @ tilted.means - targets + curvature * multipliers

        self._multipliers: Floats = np.zeros(len(directions)) if near is None else near._multipliers
        self.log_bound = 0.0  # on the event's weight; only meaningful if there is an event
        if len(directions):
            # Importing this takes a tenth of a second, which the processes that only read and count shouldn't pay.
            from scipy.optimize import minimize

            limits = [(-_LARGEST_MULTIPLIER if free else 0, _LARGEST_MULTIPLIER) for free in is_covariate]
            options = {"gtol": 0.02, "maxfun": 60}
            best = minimize(log_bound, self._multipliers, jac=True, method="L-BFGS-B", bounds=limits, options=options)
            self._multipliers = best.x
            self.log_bound = float(best.fun)
        self._slopes = slopes + self._multipliers @ directions

    @classmethod
    def for_null(cls, null: GeneNull) -> "Proposal":
        """Return the proposal for the null itself."""
        return cls(null, np.empty((0, null.gene.size)), np.empty(0))

    def draw(self, rng: np.random.Generator, count: int) -> Iterator[WeightedDraws]:
        """Yield this many draws, in batches of a bounded size."""
        null = self._null
        tilted = null.law.tilted(self._slopes)
        batch = max(_VALUES_AT_A_TIME // null.gene.size, 1)
        for done in range(0, count, batch):
            states, log_weights = tilted.draw(rng, min(batch, count - done))
            values = null.law.values_of(states)
            yield WeightedDraws(states, values, log_weights + null.reweighting.log_factor(values))


class MeanWeight:
    """The mean of the weights of independent draws, and its error."""

    def __init__(self) -> None:
        self._log_weights = np.empty(0)  # of the draws that counted
        self.draws = 0
        self.log_mean = -math.inf
        self.effective = 0.0
        self.variance = math.inf

    def add(self, log_weights: Floats, draws: int) -> None:
        """Count this many more draws, of which those that aren't listed have no weight."""
        self._log_weights = np.append(self._log_weights, log_weights)
        self.draws += draws
        if len(self._log_weights):
            self.log_mean = float(logsumexp(self._log_weights)) - math.log(self.draws)
            self.effective, variance = sampling_error(softmax(self._log_weights), self.draws)
            # Even if all draws agree, outcomes that would come up a few times in as many more may not.
            self.variance = variance + (1.5 / self.draws) ** 2


def first_draws(null: GeneNull) -> int:
    """Return how many draws to start with. Small genes get more, as they cost next to nothing."""
    return min(max(_FIRST_VALUES // null.gene.size, _FEWEST_DRAWS), _MOST_FIRST_DRAWS)


def total_weight(null: GeneNull, rng: np.random.Generator, draws: int) -> MeanWeight:
    """Return the mean of the null's reweighting, by which the weight of an event is divided to give its chance."""
    total = MeanWeight()
    if null.reweighting.is_constant:
        total.add(np.zeros(draws), draws)
        return total
    for batch in Proposal.for_null(null).draw(rng, draws):
        total.add(batch.log_weights, len(batch.log_weights))
    return total


def tail_by_tilting(
    null: GeneNull, statistic: LinearStatistic, threshold: float, rng: np.random.Generator, rel_error: float
) -> Estimate | None:
    """Return P(statistic >= threshold), or None if the weights are too uneven to give it at a fair cost."""
    proposals: list[Proposal] = []
    for weights, intercept in zip(*statistic, strict=True):
        near = proposals[-1] if proposals and proposals[-1].log_bound > 2 * math.log(SMALLEST_P) else None
        proposals.append(Proposal(null, weights[None], np.array([threshold - intercept]), near))
    shares = softmax([proposal.log_bound for proposal in proposals])

    event = MeanWeight()
    draws = first_draws(null)
    most = draws * _MOST_ROUNDS * max(0.2 / rel_error, 1) ** 2
    while draws <= most:
        more = draws - event.draws
        log_weights = [np.empty(0)]
        for piece, count in enumerate(rng.multinomial(more, shares)):
            for batch in proposals[piece].draw(rng, count) if count else ():
                reached = statistic.pieces(batch.values) >= threshold
                counted = reached[:, piece]
                log_weights.append(batch.log_weights[counted] - np.log(shares[piece] * reached[counted].sum(axis=1)))
        event.add(np.concatenate(log_weights), more)
        total = total_weight(null, rng, draws)
        log_p = event.log_mean - total.log_mean
        variance = event.variance + total.variance
        excess = variance / min(wanted_variance(max(log_p, math.log(SMALLEST_P)), rel_error), _LARGEST_VARIANCE)
        if excess <= 1:
            return from_log(min(log_p, 0), "tilting", variance, min(event.effective, total.effective))
        draws = math.ceil(draws * min(1.3 * excess, 6))
    return None
