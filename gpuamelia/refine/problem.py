"""The question that refinement answers."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from gpuamelia.engine.reduction import GeneReduction
from gpuamelia.model.arrays import Flags, Floats, Ints


class Tilt(NamedTuple):
    """A change to the null: each outcome's chance is multiplied by exp(sum of slope x value) over these people.

    For a case-control trait, a slope is a change in that person's log odds of being a case. People who aren't in the
    gene are ignored.
    """

    people: Ints  # distinct, and numbered as in the reduction
    slopes: Floats


@dataclass(frozen=True, eq=False)
class TailProblem:
    """A request for P(statistic >= threshold) under the null. It holds no array of the cohort's size."""

    reduction: GeneReduction  # of one gene and one statistic
    threshold: float
    hits: int  # how many of the shared permutations reached the threshold
    perms: int  # how many there were; 0 if none was drawn from this problem's null
    seed: int
    rel_error: float = 0.2  # the relative standard error to aim for
    tilt: Tilt | None = None


def needs_refining(hits: Ints | int, perms: Ints | int) -> Flags:
    """Return whether so few of the shared permutations reached a statistic that its p should be worked out again."""
    hits = np.asarray(hits)
    return (hits < 10) | ((hits < 100) & ((hits + 1) / (perms + 1) < 1e-3))
