"""Splitting on a GPU gives the CPU's estimates, to the last bit."""

import threading
from functools import partial

import numpy as np
import pytest

from gpuamelia.engine.cuda_backend import CudaBackend
from gpuamelia.engine.cuda_warps import WarpLauncher
from gpuamelia.engine.scheme import PermutationScheme
from gpuamelia.engine.words_call import WordsCall, run_on_cpu
from gpuamelia.refine.backend import solve_on_gpu
from gpuamelia.refine.chain import Attraction, Chain
from gpuamelia.refine.driver import solve_one
from gpuamelia.refine.gene_null import GeneNull
from gpuamelia.refine.lockstep import in_lockstep
from gpuamelia.refine.population import Population
from gpuamelia.refine.problem import TailProblem, Tilt
from tests.engine.host_gpu import compile_with_nvrtc, host_gpu
from tests.refine.studies import as_observed, gene_for, random_gene, random_null, spectrum

# Between them, these have homozygotes, a running maximum, a table to look up, and every kind of move.
CHAINS = [("amelia", True), ("vt", True), ("kbac", True), ("skat", False)]


def some_steps(test, binary, seed, runner):
    """Return a population's particles, scores and modes after free, attracted and bounded steps."""
    rng = np.random.default_rng(seed)
    null = random_null(rng, 120, binary=binary, covariates=2, strata=2)
    doses, quality = random_gene(rng, null, spectrum(rng, 10, 60))
    tilt = Tilt(np.arange(40), rng.normal(0, 0.2, 40))
    gene_null = GeneNull(gene_for(test, doses, null, quality), PermutationScheme.of(null), tilt)
    assert len(gene_null.reweighting.centre)
    row_limits = np.tile([-np.inf, 12], (gene_null.gene.rows, 1)) if seed else None
    states, _ = gene_null.law.tilted(np.zeros(gene_null.gene.size)).draw(rng, 96)
    population = Population(Chain(gene_null, rng, row_limits, runner), states, 1)
    at_first = population.scores
    low, middle, high = np.quantile(at_first, [0, 0.5, 1])
    population.move(Attraction(3.0, 2 * low - middle, middle, high))
    population.move(bounds=np.minimum(population.scores, middle) - 1e-9 * abs(middle))
    assert np.mean(population.scores != at_first) > 0.5
    return population._words, population.scores, population.modes


@pytest.mark.parametrize(("test", "binary"), CHAINS)
def test_the_chain_makes_the_cpus_moves(gpu, test, binary):
    # With no room for scratch arrays, one warp takes all of a population's words in turn.
    for seed, scratch_bytes in enumerate([2**30, 0]):
        launcher = WarpLauncher(gpu, scratch_bytes)
        on_gpu = some_steps(test, binary, seed, lambda call, launcher=launcher: launcher.run([call]))
        np.testing.assert_equal(on_gpu, some_steps(test, binary, seed, run_on_cpu))


@pytest.mark.parametrize(("test", "binary"), CHAINS)
def test_the_chain_compiles_for_a_gpu(test, binary, monkeypatch):
    kernels = set()
    monkeypatch.setattr("gpuamelia.engine.gpu.Kernel.__call__", lambda kernel, *_: kernels.add(kernel))
    launcher = WarpLauncher(host_gpu(), 0)
    some_steps(test, binary, 0, lambda call: launcher.run([call]) or run_on_cpu(call))
    (kernel,) = kernels
    compile_with_nvrtc(kernel)


def test_many_problems_share_each_launch_and_get_their_own_estimates(gpu, monkeypatch):
    problems = []
    for seed, (test, binary) in enumerate([("amelia", True), ("skat", False), ("t5", True), ("amelia", True)]):
        rng = np.random.default_rng(seed)
        null = random_null(rng, 400, binary=binary)
        doses, quality = random_gene(rng, null, spectrum(rng, 14, 50), 1.5 if binary else 0.25)
        question = as_observed(gene_for(test, doses, null, quality), null)
        problems.append((TailProblem(question.reduction, question.threshold, 0, 1000, seed, 0.5), question.scheme))
    expected = [solve_one(*problem) for problem in problems]
    assert [estimate.method == "splitting" for estimate in expected] == [True, True, False, True]

    calls_at_once, run = [], WarpLauncher.run
    monkeypatch.setattr(WarpLauncher, "run", lambda self, calls: calls_at_once.append(len(calls)) or run(self, calls))
    assert solve_on_gpu(problems, CudaBackend(gpu)) == expected
    assert calls_at_once[0] == 3


@pytest.mark.parametrize("error", [MemoryError, KeyboardInterrupt, ZeroDivisionError])
def test_a_failure_in_a_launch_or_a_problem_ends_every_thread(error):
    threads = []

    def solve(divisor, runner):
        threads.append(threading.current_thread())
        while 1 / divisor:
            runner(WordsCall(None, str, (), 1, (), ()))

    def fail(calls):
        raise error

    with pytest.raises(error):
        in_lockstep([partial(solve, 1), partial(solve, error is not ZeroDivisionError)], fail)
    for thread in threads:
        thread.join(30)
    assert [thread.is_alive() for thread in threads] == [False, False]
