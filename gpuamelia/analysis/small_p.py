"""Step three: choose the p-values that the shared permutations can't give precisely enough."""

from hashlib import blake2b
from typing import NamedTuple

import numpy as np

from gpuamelia.analysis.count import Counts
from gpuamelia.analysis.plan import Plan
from gpuamelia.methods.registry import find_test
from gpuamelia.options import InferenceOptions
from gpuamelia.refine.problem import TailProblem, needs_refining
from gpuamelia.sets.grouping import gene_of


class SmallP(NamedTuple):
    """One tail of one test in one gene, under one of the guard's nulls."""

    test: str
    gene: int  # Among the genes of the test's reduction.
    tail: int  # Among the test's tails.
    second_null: bool


def small_p_values(plan: Plan, counts: Counts, inference: InferenceOptions) -> list[SmallP]:
    """Return what is to be refined, in a fixed order."""
    small = []
    for name, test in plan.pending.items():
        if find_test(name).array_statistic:
            continue  # Refinement updates a statistic one row at a time, which array code can't do.
        hits = counts[test.counts_index][:, test.tails]
        # Even --no-refine needs the second null of a tail that no permutation reached. The guard's ratio is for the
        # tail's own chance, and times the coarse p it would turn the strongest signals into a p of 1.
        is_small = needs_refining(hits, inference.perms) if inference.refine else hits == 0
        for gene, tail in np.argwhere(is_small).tolist():
            if inference.refine:
                small.append(SmallP(name, gene, tail, second_null=False))
            if gene in test.second_null.tilts:
                small.append(SmallP(name, gene, tail, second_null=True))
    return small


def tail_problem(plan: Plan, counts: Counts, inference: InferenceOptions, small: SmallP) -> TailProblem:
    """Return what refinement needs to know of one p-value."""
    test = plan.pending[small.test]
    counted = plan.reductions[test.counts_index]
    column = test.tails[small.tail]
    gene_name = gene_of(plan.genes[test.sets[small.gene]])
    # The shared permutations are of the first null, so they say nothing of the second.
    hits = 0 if small.second_null else int(counts[test.counts_index][small.gene, column])
    return TailProblem(
        reduction=counted.reduction.only(column).take(np.array([small.gene])),
        threshold=float(counted.thresholds[small.gene, column]),
        hits=hits,
        perms=0 if small.second_null else inference.perms,
        seed=_seed(inference.seed, small.test, gene_name),
        rel_error=inference.rel_error,
        tilt=test.second_null.tilts[small.gene] if small.second_null else None,
    )


def _seed(seed: int, test: str, gene: str) -> int:
    """Return a seed made from the gene's name, so that it doesn't depend on which other genes are tested."""
    return int.from_bytes(blake2b(f"{seed} {test} {gene}".encode(), digest_size=7).digest())
