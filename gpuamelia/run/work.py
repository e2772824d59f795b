"""The steps that take a piece from its records to its findings. Any process can run any of them.

A piece is read and its tests are planned. The permutations are counted for any number of pieces at once. Each small p
is then refined as a problem of its own, and last the piece's findings are put together.
"""

import pickle
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from itertools import islice
from queue import SimpleQueue
from time import perf_counter
from typing import NamedTuple

import numpy as np

from gpuamelia.analysis.count import Counts
from gpuamelia.analysis.findings import joined
from gpuamelia.analysis.plan import Plan
from gpuamelia.engine.backend import Backend, in_threads
from gpuamelia.engine.scheme import PermutationScheme
from gpuamelia.refine.backend import solve_on_gpu
from gpuamelia.refine.driver import Solver
from gpuamelia.refine.estimate import Estimate
from gpuamelia.refine.problem import TailProblem
from gpuamelia.run.leave_one_out import gene_of_set
from gpuamelia.run.piece_result import PieceResult, Table
from gpuamelia.run.pieces import Piece
from gpuamelia.run.reading import read
from gpuamelia.run.study import Study
from gpuamelia.run.workspace import Workspace

READING = "reading"
PLANNING = "statistics and regressions"
COUNTING = "permutations"
REFINING = "refinement"
STEPS = READING, PLANNING, COUNTING, REFINING


@dataclass
class PlannedTests:
    """The tests of one trait on one batch of a piece's sets."""

    trait: int
    plan: Plan
    counts: Counts | None = None
    problems: list[TailProblem] = field(default_factory=list)


class Refinement(NamedTuple):
    """A small p to refine, with what picks its null model."""

    trait: int
    ploidy_region: int
    problem: TailProblem

    def scheme(self, study: Study) -> PermutationScheme:
        return study.every_analysis[self.trait].permutations[self.ploidy_region].scheme


@dataclass
class PendingPiece:
    """A piece that has been read, on its way through the other steps."""

    piece: Piece
    tests: list[PlannedTests] = field(default_factory=list)
    plan_bytes: int = 0
    findings: Table | None = None  # once they are known, `tests` is emptied
    seconds: dict[str, float] = field(default_factory=lambda: dict.fromkeys(STEPS, 0.0))

    def refinements(self) -> list[Refinement]:
        """Return the piece's small p-values, in the order in which `conclude` takes their estimates."""
        return [
            Refinement(tests.trait, tests.plan.ploidy_region, problem)
            for tests in self.tests
            for problem in tests.problems
        ]

    @contextmanager
    def timing(self, step: str) -> Iterator[None]:
        """Add the time that the `with` block takes to this step's."""
        start = perf_counter()
        yield
        self.seconds[step] += perf_counter() - start


def read_and_plan(workspace: Workspace, piece: Piece) -> tuple[PieceResult, PendingPiece]:
    """Return the piece's result, which lacks only its findings, and the plans that will give those."""
    study = workspace.study
    pending = PendingPiece(piece)
    with pending.timing(READING), workspace.reading() as readable:
        batches_by_trait, result = read(readable, piece)
    with pending.timing(PLANNING):
        for trait, batches in enumerate(batches_by_trait):
            pending.tests += [PlannedTests(trait, study.every_analysis[trait].plan(batch)) for batch in batches]
    pending.plan_bytes = _array_bytes(pending.tests)
    return result, pending


def count(workspace: Workspace, batch: list[PendingPiece], backends: Sequence[Backend]) -> list[PendingPiece]:
    """Return the pieces with their counts. Each backend goes through a trait's draws once for all of them."""
    start = perf_counter()
    by_trait = defaultdict(list)
    for pending in batch:
        for tests in pending.tests:
            by_trait[tests.trait].append(tests)
    # Backends take whole traits if there are enough to go round, and otherwise share each trait's plans.
    shares = 1 if len(by_trait) >= len(backends) else len(backends)
    groups = [group[share::shares] for group in by_trait.values() for share in range(min(shares, len(group)))]
    _count_groups(workspace.study, groups, backends)
    seconds = (perf_counter() - start) * sum(backend.threads for backend in backends)
    for pending in batch:
        pending.seconds[COUNTING] += seconds / len(batch)
    return batch


def _count_groups(study: Study, groups: list[list[PlannedTests]], backends: Sequence[Backend]) -> None:
    """Set the counts of each group's tests, which share a trait. Each backend takes one group at a time."""
    idle: SimpleQueue[Backend] = SimpleQueue()
    for backend in backends:
        idle.put(backend)

    def count_group(group: list[PlannedTests]) -> None:
        backend = idle.get()
        try:
            found = study.every_analysis[group[0].trait].count([tests.plan for tests in group], backend)
        finally:
            idle.put(backend)
        for tests, counts in zip(group, found, strict=True):
            tests.counts = counts

    in_threads(count_group, groups, len(backends))


def find_problems(workspace: Workspace, pending: PendingPiece) -> PendingPiece:
    """Return a counted piece with the p-values that need refining, or with its findings if none does."""
    with pending.timing(REFINING):
        for tests in pending.tests:
            assert tests.counts is not None
            plan = tests.plan
            if pending.piece.left_out:
                # A problem's seed comes from its gene's name. With the gene's own, p is as --exclude-variants gives it.
                plan = replace(plan, genes=[gene_of_set(name) for name in plan.genes])
            tests.problems = workspace.study.every_analysis[tests.trait].tail_problems(plan, tests.counts)
    if not pending.refinements():
        conclude(workspace.study, pending, [])
    return pending


def refine(workspace: Workspace, refinement: Refinement, has_gpu: bool) -> tuple[Estimate | None, float]:
    """Return the refined p and the seconds that it took. It is None if it is left for `refine_on_gpu`."""
    start = perf_counter()
    solver = Solver(refinement.problem, refinement.scheme(workspace.study))
    estimate = solver.without_splitting()
    if estimate is None and not (has_gpu and solver.suits_gpu):
        estimate = solver.by_splitting()
    return estimate, perf_counter() - start


def refine_on_gpu(
    workspace: Workspace, refinements: Sequence[Refinement], card: Backend
) -> tuple[list[Estimate], float]:
    """Return the refined p-values, and the seconds that they took together."""
    start = perf_counter()
    problems = [(refinement.problem, refinement.scheme(workspace.study)) for refinement in refinements]
    return solve_on_gpu(problems, card), perf_counter() - start


def conclude(study: Study, pending: PendingPiece, estimates: Sequence[Estimate]) -> None:
    """Set the piece's findings, from an estimate for each of its `refinements`."""
    remaining = iter(estimates)
    parts = []
    with pending.timing(PLANNING):
        for tests in pending.tests:
            assert tests.counts is not None
            refined = list(islice(remaining, len(tests.problems)))
            for test, findings in study.every_analysis[tests.trait].conclude(tests.plan, tests.counts, refined).items():
                size = len(findings["p"])
                labels = {
                    "trait": np.full(size, tests.trait),
                    "ploidy_region": np.full(size, tests.plan.ploidy_region),
                    "test": np.full(size, test, object),
                }
                parts.append(findings | labels)
    pending.findings = joined(parts) if parts else {}
    pending.tests = []


def read_and_count(
    workspace: Workspace, pieces: Sequence[Piece], batch_bytes: int, threads: int
) -> list[tuple[PieceResult, PendingPiece]]:
    """Take pieces as far as `find_problems` in one process, counting whenever their plans reach `batch_bytes`."""
    workspace.backend.threads = threads
    done = []
    batch: list[PendingPiece] = []
    for piece in pieces:
        result, pending = read_and_plan(workspace, piece)
        done.append((result, pending))
        batch.append(pending)
        if piece is pieces[-1] or sum(member.plan_bytes for member in batch) >= batch_bytes:
            for counted in count(workspace, batch, [workspace.backend]):
                find_problems(workspace, counted)
            batch = []
    return done


def _array_bytes(value: object) -> int:
    """Return the size of all the arrays inside an object. Pickle finds them, and hands them over without a copy."""
    buffers: list[pickle.PickleBuffer] = []
    rest = pickle.dumps(value, pickle.HIGHEST_PROTOCOL, buffer_callback=buffers.append)
    return len(rest) + sum(buffer.raw().nbytes for buffer in buffers)
