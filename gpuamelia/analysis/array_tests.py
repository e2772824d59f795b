"""Scores and counts for the tests that are written as array code."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from gpuamelia.engine.backend import Backend
from gpuamelia.engine.permutations import Permutations
from gpuamelia.errors import OptionError
from gpuamelia.methods.definition import directions
from gpuamelia.methods.gene_arrays import GeneArrays, gene_arrays
from gpuamelia.methods.gene_data import GeneData
from gpuamelia.methods.registry import find_test
from gpuamelia.model.arrays import Floats, Ints

# The labels that a statistic is given at once. On a CPU, its temporary arrays should stay in the cache.
_LABELS_ON_CPU = 2**18
_LABELS_ON_GPU = 2**25
# Tighter than the engine's, since a sum of ranks is large beside its steps.
_TIE_TOLERANCE = 1e-12


class CountedArrayTest(NamedTuple):
    """One test's genes, ready for the permutations."""

    name: str
    genes: list[GeneArrays]
    directions: tuple[float, ...]
    observed: Floats  # Genes x tails.
    thresholds: Floats  # Genes x tails: the score from which a permutation counts.


def prepare(name: str, data: GeneData, observed_labels: Floats) -> CountedArrayTest:
    """Return the test with its observed scores."""
    genes = data.cached(gene_arrays)
    tails = directions(data) if find_test(name).signed else (1.0,)
    # A few turns of the labels show the size of the scores, and so of their rounding errors, even if the observed is 0.
    turns = range(0, len(observed_labels), -(-len(observed_labels) // 8))
    labels = np.column_stack([np.roll(observed_labels, turn) for turn in turns])
    scores = np.array([[_scores(name, gene.on(np, direction), labels) for direction in tails] for gene in genes])
    observed = scores[:, :, 0]
    size = np.where(np.isfinite(scores), abs(scores), 0).max(2)
    return CountedArrayTest(name, genes, tails, observed, observed - _TIE_TOLERANCE * size)


def count(tests: Sequence[CountedArrayTest], backend: Backend, permutations: Permutations, perms: int) -> list[Ints]:
    """Return, for each test, genes x tails: how many permutations score at least as high as the observed labels."""
    xp = backend.xp
    counts: list[Ints] = [np.zeros(test.observed.shape, np.int64) for test in tests]
    labels_at_once = _LABELS_ON_GPU if backend.gpu else _LABELS_ON_CPU
    for labels in backend.label_batches(permutations, perms) if tests else ():
        for test, hits in zip(tests, counts, strict=True):
            for (index, tail), threshold in np.ndenumerate(test.thresholds):
                gene = test.genes[index].on(xp, test.directions[tail])
                step = max(labels_at_once // len(gene.person), 32)
                for start in range(0, labels.shape[1], step):
                    scores = _scores(test.name, gene, labels[:, start : start + step])
                    hits[index, tail] += int(xp.count_nonzero(scores >= threshold))
    return counts


def _scores(name: str, gene: GeneArrays, labels: Any) -> Any:
    """Return the test's score in each column of people x permutations of labels."""
    statistic = find_test(name).array_statistic
    assert statistic is not None
    scores = statistic(gene, labels[gene.person])
    if scores.shape != labels.shape[1:]:
        raise OptionError(
            f"The test {name} gave an array of the shape {scores.shape}. Give a score for each permutation."
        )
    if gene.xp.isnan(scores).any():
        raise OptionError(f"The test {name} gave NaN. Give a number, such as 0, where a gene has nothing to test.")
    return scores
