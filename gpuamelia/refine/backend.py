"""Solves batches of tail problems. An estimate depends on its problem and scheme alone, and never on the device.

Work that all of a trait's genes share is kept for as long as the scheme object lives, so pass the same one again.
"""

from collections.abc import Sequence
from functools import partial

from gpuamelia.engine.backend import Backend, in_threads
from gpuamelia.engine.cuda_warps import WarpLauncher
from gpuamelia.engine.scheme import PermutationScheme
from gpuamelia.refine.driver import solve_one
from gpuamelia.refine.estimate import Estimate
from gpuamelia.refine.lockstep import in_lockstep
from gpuamelia.refine.problem import TailProblem


def solve_on_cpu(problems: Sequence[TailProblem], scheme: PermutationScheme, threads: int = 1) -> list[Estimate]:
    """Return an estimate for each problem, solving each on one thread."""
    return in_threads(lambda problem: solve_one(problem, scheme), problems, threads)


def solve_on_gpu(problems: Sequence[tuple[TailProblem, PermutationScheme]], backend: Backend) -> list[Estimate]:
    """Return an estimate for each problem. One launch moves the particles of all their populations by a step.

    Between steps the host reweights and resamples each population, with the code that it uses without a GPU.
    """

    def solve() -> list[Estimate]:
        assert backend.gpu is not None
        launcher = WarpLauncher(backend.gpu, scratch_bytes=backend.batch_bytes)
        return in_lockstep([partial(solve_one, problem, scheme) for problem, scheme in problems], launcher.run)

    return backend.run(solve)
