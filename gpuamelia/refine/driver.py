"""Chooses how to solve a problem. Costs are rough nanoseconds from sizes, not timings, so the choice is repeatable."""

import math

import numpy as np

from gpuamelia.engine.draws import WORD, words_for
from gpuamelia.engine.numba_backend import NumbaBackend
from gpuamelia.engine.packing import pack
from gpuamelia.engine.permutations import Permutations
from gpuamelia.engine.scheme import PermutationScheme
from gpuamelia.engine.words_call import Runner, run_on_cpu
from gpuamelia.refine.dormant import tail_by_parts, wakings
from gpuamelia.refine.estimate import Estimate, from_counts
from gpuamelia.refine.exact import enumeration
from gpuamelia.refine.gene_null import GeneNull
from gpuamelia.refine.linear import linear_form
from gpuamelia.refine.problem import TailProblem
from gpuamelia.refine.splitting import Splitting
from gpuamelia.refine.tilting import tail_by_tilting

# Each of these is for a relative error of 0.2.
_USUAL_ESTIMATE = 5e6  # the cost of tilting or splitting for a small gene
_SPLITTING_COST_PER_ENTRY = 5e3  # for a p near the reach of permutations
_PERMUTATION_BUDGET = 3e9
_EXACT_PREMIUM = 4  # an exact answer is worth this many times the cost of an estimate
# Past so many (row, person) entries, one population would take minutes. Only --null literal comes near this.
_MOST_ENTRIES_TO_SPLIT = 3_000_000
# A particle's moves come one after another, and a GPU makes each more slowly than a core does. It gains only by moving
# many particles at once, and a gene with more people than this has few particles and long steps.
_MOST_PEOPLE_FOR_A_GPU = 1024


def solve_one(problem: TailProblem, scheme: PermutationScheme, runner: Runner = run_on_cpu) -> Estimate:
    """Return the estimate for one problem, by the method that should cost least. `runner` moves any particles."""
    solver = Solver(problem, scheme)
    return solver.without_splitting() or solver.by_splitting(runner)


class Solver:
    """One problem, with its null. Try `without_splitting` first."""

    def __init__(self, problem: TailProblem, scheme: PermutationScheme) -> None:
        self._problem = problem
        self._scheme = scheme
        self._rng = np.random.default_rng(problem.seed)
        self._null = GeneNull(problem.reduction, scheme, problem.tilt)
        self._linear = linear_form(self._null.gene)
        self._outcomes = enumeration(self._null, self._linear)

    @property
    def suits_gpu(self) -> bool:
        """Whether the gene's populations are large enough to gain from a GPU."""
        return self._null.gene.size <= _MOST_PEOPLE_FOR_A_GPU

    def without_splitting(self) -> Estimate | None:
        """Return the estimate by enumeration, more permutations or tilting, or None if splitting should cost less."""
        problem = self._problem
        effort = (0.2 / problem.rel_error) ** 2
        # The cohort's permutations know nothing of a tilt.
        can_permute = problem.tilt is None
        cost_by_permutation = _cost_by_permutation(problem, self._scheme)

        if self._outcomes.cost <= _EXACT_PREMIUM * _USUAL_ESTIMATE * max(effort, 1):
            return self._outcomes.p_value(problem.threshold)
        if can_permute and cost_by_permutation <= _USUAL_ESTIMATE * effort:
            return _more_permutations(problem, self._scheme, self._rng)
        if self._linear is not None:
            estimate = tail_by_tilting(self._null, self._linear, problem.threshold, self._rng, problem.rel_error)
            if estimate:
                return estimate
        entries = _entries(problem)
        cheaper_to_permute = cost_by_permutation <= _SPLITTING_COST_PER_ENTRY * entries * effort
        if can_permute and (cheaper_to_permute or entries > _MOST_ENTRIES_TO_SPLIT):
            return _more_permutations(problem, self._scheme, self._rng)
        return None

    def by_splitting(self, runner: Runner = run_on_cpu) -> Estimate:
        """Return the estimate by splitting, unless a first population shows that enumeration costs little more."""
        threshold = self._problem.threshold
        rel_error = self._problem.rel_error
        if ways := wakings(self._null.gene):
            return tail_by_parts(self._null, ways, threshold, self._rng, rel_error, runner)
        splitting = Splitting(self._null, threshold, self._rng, rel_error, runner)
        if self._outcomes.cost <= _EXACT_PREMIUM * splitting.cost_left:
            return self._outcomes.p_value(threshold)
        return splitting.finish()


def _hits_wanted(problem: TailProblem) -> int:
    """Return the number of hits at which a count has the wanted relative error."""
    return math.ceil(problem.rel_error**-2)


def _entries(problem: TailProblem) -> int:
    """Return the number of (row, person) entries in the gene, which the cost of scoring it follows."""
    return sum(len(carriers.person) for carriers in problem.reduction.rows.carrier_sums.values())


def _cost_of_a_permutation(problem: TailProblem, scheme: PermutationScheme) -> float:
    drawing = (0.7 if scheme.binary else 5) * len(scheme)
    return drawing + 0.3 * _entries(problem) + int(problem.reduction.rows.offsets[-1])


def _cost_by_permutation(problem: TailProblem, scheme: PermutationScheme) -> float:
    """Return the cost of permuting until there are enough hits; infinite if too few hits so far foretell it."""
    missing = _hits_wanted(problem) - problem.hits
    if missing <= 0:
        return 0
    if problem.hits < 3:  # then p may be far smaller than it looks
        return math.inf
    setting_up = 1000 * len(scheme)
    return setting_up + missing * problem.perms / problem.hits * _cost_of_a_permutation(problem, scheme)


def _more_permutations(problem: TailProblem, scheme: PermutationScheme, rng: np.random.Generator) -> Estimate:
    """Return the estimate from permuting the whole cohort until there are enough hits, or the budget is spent."""
    hits = problem.hits
    perms = problem.perms
    wanted = _hits_wanted(problem)
    most = perms + int(_PERMUTATION_BUDGET * (0.2 / problem.rel_error) ** 2 / _cost_of_a_permutation(problem, scheme))
    backend = NumbaBackend()
    backend.kept_bytes = 0
    thresholds = np.full((1, 1), problem.threshold)
    packed = pack(problem.reduction, shortcuts=scheme.binary)
    permutations = Permutations(scheme, int(rng.integers(2**62)))
    while hits < wanted and perms < most:
        likely_needed = (wanted - hits) * perms // (hits + 1)
        more = WORD * words_for(min(max(1024, min(perms, likely_needed)), most - perms))
        hits += int(backend.count([packed], [thresholds], permutations, more, first=perms - problem.perms)[0][0, 0])
        perms += more
    p, low, high = map(float, from_counts(hits, perms))
    return Estimate(p, low, high, perms, "permutation")
