"""Chooses how to sharpen a small p-value. Costs are rough nanoseconds, worked out from sizes and never measured."""

import math

import numpy as np

from gpuamelia.engine.reduction import GeneReduction
from gpuamelia.engine.scheme import PermutationScheme
from gpuamelia.model.null_model import NullModel
from gpuamelia.refine.dormant import woken_rows
from gpuamelia.refine.estimate import Estimate, from_counts
from gpuamelia.refine.exact import Enumeration
from gpuamelia.refine.gene import Gene
from gpuamelia.refine.labels import Labels
from gpuamelia.refine.problem import TailProblem, needs_refining
from gpuamelia.refine.resampling import count_more
from gpuamelia.refine.residuals import Residuals
from gpuamelia.refine.splitting import Splitting, usual_cost

_EXACT_PREMIUM = 4  # an exact answer is worth this many times the cost of an estimate
_PERMUTATION_BUDGET = 2e9  # at a relative error of 0.2
_FOUND_BY_CHANCE = 1e-3  # a population soon meets an event as common as this


__all__ = ["needs_refining", "null_of", "refine", "solve_one"]


def solve_one(problem: TailProblem, scheme: PermutationScheme) -> Estimate:
    """Return the estimate for one problem."""
    if problem.tilt is not None:
        raise NotImplementedError("a tilted null can't be refined")
    options = {name: getattr(problem, name) for name in ("hits", "perms", "seed", "rel_error", "only_permutations")}
    return refine(problem.reduction, problem.threshold, scheme, **options)


def _scheme(null: NullModel | PermutationScheme) -> PermutationScheme:
    return PermutationScheme.of(null) if isinstance(null, NullModel) else null


def null_of(fold: GeneReduction, null: NullModel | PermutationScheme) -> Labels | Residuals:
    """The null, as it bears on the people of a fold of one gene."""
    return (Labels if null.binary else Residuals)(Gene(fold, _scheme(null)))


def refine(
    fold: GeneReduction,
    threshold: float,
    null: NullModel | PermutationScheme,
    *,
    hits: int,
    perms: int,
    seed: int,
    rel_error: float = 0.2,
    only_permutations: bool = False,
) -> Estimate:
    """P(score >= threshold) for a fold of one gene and one part, of which `hits` in `perms` have been seen."""
    own, rng, guess = null_of(fold, null), np.random.default_rng(seed), (hits + 1) / (perms + 1)
    wanted, each = math.ceil(rel_error**-2), own.draw_cost + 0.3 * len(own.gene.links.row) + own.gene.rows

    def permute() -> Estimate:
        most = perms + int(_PERMUTATION_BUDGET * (0.2 / rel_error) ** 2 / each)
        counts = count_more(own, threshold, rng, hits=hits, perms=perms, wanted=wanted, most=most)
        p, low, high = map(float, from_counts(*counts))
        return Estimate(p, low, high, counts[1], "permutation")

    if only_permutations:
        return permute()
    # With hardly any hits, p may be far smaller than it looks.
    by_permutation = max(wanted - hits, 0) * each / guess if hits >= min(3, wanted) else math.inf
    by_splitting, outcomes = usual_cost(own, math.log(guess), rel_error), Enumeration(own)
    if outcomes.cost <= _EXACT_PREMIUM * by_splitting:
        return outcomes.p_value(threshold)
    if by_permutation <= by_splitting:
        return permute()
    splitting = Splitting(own, threshold, rng, rel_error, guess)
    if outcomes.cost <= _EXACT_PREMIUM * splitting.cost_left:
        return outcomes.p_value(threshold)
    estimate = splitting.finish()
    # A score that owes something to a row which splitting can't be trusted to find is given that row's own rarity.
    woken = woken_rows(fold, _scheme(null)) if null.binary else ()
    chances = [refine(*row, null, hits=0, perms=perms, seed=seed, rel_error=rel_error) for row in woken]
    rarest = min(chances, default=estimate)
    if rarest.p < _FOUND_BY_CHANCE and (estimate.p < rarest.p or estimate.high == 1):
        return estimate._replace(p=rarest.p, low=min(estimate.low, rarest.low), high=rarest.high)
    return estimate
