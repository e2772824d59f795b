"""Step two: run the shared permutations on a backend."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from gpuamelia.analysis.plan import CountedReduction, Plan
from gpuamelia.engine.backend import Backend
from gpuamelia.engine.numpy_backend import TIE_TOLERANCE
from gpuamelia.engine.permutations import Permutations
from gpuamelia.model.arrays import Ints

# The omnibus test ranks a gene's scores, so it holds them all; beyond this it relies on Bonferroni's bound.
OMNIBUS_PERMS = 1_000_000


class Counts(NamedTuple):
    """Permutations at least as extreme as the observed labels."""

    reductions: list[Ints]  # for each job, genes x parts
    omnibus: Ints  # for each gene of gene_of_set, or empty
    fewest: Ints  # likewise: the count of its best test, among the omnibus's permutations


def gene_of_set(plan: Plan) -> Ints:
    names = np.array(plan.genes, object)
    return np.concatenate([[0], np.cumsum(names[1:] != names[:-1])])


def count(
    plans: Sequence[Plan], backend: Backend, permutations: Permutations, perms: int, omnibus: bool
) -> list[Counts]:
    """Return each plan's counts, from one pass over the permutations."""
    counted = [entry for plan in plans for entry in plan.reductions]
    packed = [entry.packed for entry in counted]
    hits = iter(backend.count(packed, [entry.thresholds for entry in counted], permutations, perms) if counted else [])
    counts = []
    for plan in plans:
        combined = fewest = np.zeros(0, np.int64)
        if omnibus:
            members = [entry for entry in plan.reductions if entry.in_omnibus]
            _, combined, fewest = _rank(plan, members, backend, permutations, min(perms, OMNIBUS_PERMS))
        counts.append(Counts([next(hits) for _ in plan.reductions], combined, fewest))
    return counts


def _rank(
    plan: Plan, reductions: list[CountedReduction], backend: Backend, permutations: Permutations, perms: int
) -> tuple[list[Ints], Ints, Ints]:
    """Each job's counts, and the omnibus test's, from the scores of a few genes at a time."""
    xp, gene = backend.xp, gene_of_set(plan)
    counts: list[Ints] = [np.zeros(job.packed.shape, np.int64) for job in reductions]
    combined, fewest = np.zeros(gene[-1] + 1, np.int64), np.full(gene[-1] + 1, perms)
    bytes_a_gene = 8 * perms * sum(job.packed.shape[1] for job in reductions) * np.bincount(gene).max()
    step = max(1, int(backend.score_bytes // max(bytes_a_gene, 1)))
    for start, stop in pairwise([*range(0, len(combined), step), len(combined)]):
        slices = [slice(*np.searchsorted(gene[job.sets], [start, stop])) for job in reductions]
        present = [
            (job, own, rows)
            for job, own, rows in zip(reductions, counts, slices, strict=True)
            if rows.start < rows.stop
        ]
        scores = backend.scores(
            [job.packed.slice(rows.start, rows.stop) for job, _, rows in present], permutations, perms
        )
        for (job, own, rows), values in zip(present, scores, strict=True):
            own[rows] = backend.to_host(xp.count_nonzero(values >= xp.asarray(job.thresholds[rows, :, None]), axis=2))
            np.minimum.at(fewest, gene[job.sets[rows]], own[rows].min(1))
        extreme = xp.zeros((stop - start, perms), bool)
        for (job, _, rows), values in zip(present, scores, strict=True):
            genes, masks = gene[job.sets[rows]], plan.masks[job.sets[rows]]
            found = _as_extreme(xp, values, job.observed[rows], job.reduction.scale[rows], fewest[genes])
            for mask in np.unique(masks):  # a gene comes once a mask, so no index repeats
                extreme[xp.asarray(genes[masks == mask] - start)] |= found[xp.asarray(np.flatnonzero(masks == mask))]
        combined[start:stop] = backend.to_host(xp.count_nonzero(extreme, axis=1))
    return counts, combined, fewest


def _as_extreme(xp: Any, scores: Any, observed: np.ndarray, scale: np.ndarray, fewest: Ints) -> Any:
    """Sets x permutations: whether some part's p, had these been the labels, is at most the gene's smallest.

    That is so for a score above the (fewest + 2)th largest of all the scores, the observed one included.
    """
    perms, ascending, sets = scores.shape[2], xp.sort(scores, axis=2), xp.arange(len(scores))

    def largest(rank: Ints) -> Any:
        found = ascending[sets, :, xp.asarray(np.maximum(perms - 1 - rank, 0))]
        return xp.where(xp.asarray(rank < perms)[:, None], found, -np.inf)

    bar = xp.minimum(xp.maximum(xp.asarray(observed), largest(fewest + 1)), largest(fewest))
    bar += TIE_TOLERANCE * xp.where(xp.isinf(bar), 0, xp.maximum(abs(bar), xp.asarray(scale)))
    return (scores > bar[:, :, None]).any(axis=1)
