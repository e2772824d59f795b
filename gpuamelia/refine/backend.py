"""Backends, which solve batches of tail problems."""

from collections.abc import Sequence
from typing import Protocol

from gpuamelia.engine.backend import in_threads
from gpuamelia.engine.scheme import PermutationScheme
from gpuamelia.refine.driver import solve_one
from gpuamelia.refine.estimate import Estimate
from gpuamelia.refine.problem import TailProblem


class Refiner(Protocol):
    """Anything that solves tail problems."""

    def solve(self, problems: Sequence[TailProblem], scheme: PermutationScheme) -> list[Estimate]:
        """Return an estimate for each problem. It depends on that problem and the scheme, and on nothing else."""
        ...


class CpuRefiner(Refiner):
    """Solves each problem on one thread.

    Work that all of a trait's genes share is kept for as long as the scheme object lives, so pass the same one again.
    """

    def __init__(self, threads: int = 1) -> None:
        self.threads = threads

    def solve(self, problems: Sequence[TailProblem], scheme: PermutationScheme) -> list[Estimate]:
        """Return an estimate for each problem."""
        return in_threads(lambda problem: solve_one(problem, scheme), problems, self.threads)
