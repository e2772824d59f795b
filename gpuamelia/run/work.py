"""A unit of work in its three steps. With a GPU, only the middle one runs beside the card."""

from collections.abc import Iterator
from contextlib import contextmanager
from time import perf_counter
from typing import NamedTuple

import numpy as np

from gpuamelia.analysis.count import Counts
from gpuamelia.analysis.findings import joined
from gpuamelia.analysis.plan import Plan
from gpuamelia.engine.backend import Backend
from gpuamelia.run.piece_result import PieceResult
from gpuamelia.run.pieces import Piece
from gpuamelia.run.reading import read
from gpuamelia.run.study import Study

STAGES = ("reading", "statistics and regressions", "permutations", "refinement")


class Prepared(NamedTuple):
    plans: list[tuple[int, Plan]]  # each with its trait's place
    outcome: PieceResult


@contextmanager
def _timed(outcome: PieceResult, stage: str) -> Iterator[None]:
    start = perf_counter()
    yield
    outcome.effort["seconds"][STAGES.index(stage)] += perf_counter() - start


def prepare(study: Study, task: Piece) -> Prepared:
    start = perf_counter()
    batches, outcome = read(study, task)
    outcome.effort["seconds"] = np.array([perf_counter() - start, 0, 0, 0])
    with _timed(outcome, "statistics and regressions"):
        plans = [(trait, study.analyses[trait].plan(batch)) for trait, own in enumerate(batches) for batch in own]
    return Prepared(plans, outcome)


def count(study: Study, prepared: Prepared, backend: Backend) -> list[Counts]:
    with _timed(prepared.outcome, "permutations"):
        return [study.analyses[trait].count(plan, backend) for trait, plan in prepared.plans]


def finish(study: Study, prepared: Prepared, counts: list[Counts], threads: int) -> PieceResult:
    parts = []
    with _timed(prepared.outcome, "refinement"):
        for (trait, plan), own in zip(prepared.plans, counts, strict=True):
            for test, findings in study.analyses[trait].conclude(plan, own, threads).items():
                size = len(findings["p"])
                parts.append(findings | {"trait": np.full(size, trait), "test": np.full(size, test, object)})
    prepared.outcome.results = joined(parts) if parts else {}
    return prepared.outcome


def work(study: Study, task: Piece, backend: Backend) -> PieceResult:
    prepared = prepare(study, task)
    return finish(study, prepared, count(study, prepared, backend), backend.threads)
