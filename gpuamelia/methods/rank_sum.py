"""The weighted-sum test of Madsen and Browning 2009."""

from typing import Any

from gpuamelia.methods.gene_arrays import GeneArrays

# Genetic scores are compared as whole numbers up to this, so that the order of a sum's terms can't split a tie.
_SCORE_STEPS = 2**32
_INDEX_BITS = 30


def rank_sum(gene: GeneArrays, labels: Any) -> Any:
    """Return the cases' sum of ranks by genetic score, in each permutation.

    A person's score is the sum of their doses, each over sqrt(q (1 - q)), where q is the allele's frequency in that
    permutation's controls with one copy of each allele added. The lower tail swaps the cases and the controls.
    """
    xp = gene.xp
    affected_count = gene.cases if gene.direction > 0 else gene.people - gene.cases
    affected = gene.sum_by_genotype(labels if gene.direction > 0 else 1 - labels)
    sizes = xp.bincount(gene.genotype).astype(xp.float64)

    unaffected_copies = gene.by_variant.times(sizes[:, None] - affected)
    frequency = (unaffected_copies + 1) / (2 * (gene.people - affected_count) + 2)
    scores = gene.by_genotype.times(1 / xp.sqrt(frequency * (1 - frequency)))
    order, ranks = _mid_ranks(xp, scores.T.copy(), sizes)
    among_carriers = (affected[order, xp.arange(len(order))[:, None]] * ranks).sum(1)

    # Non-carriers score 0, so they share the lowest ranks.
    non_carriers = gene.people - len(gene.person)
    affected_carriers = affected.sum(0)
    among_non_carriers = (affected_count - affected_carriers) * (non_carriers + 1) / 2
    return among_carriers + affected_carriers * non_carriers + among_non_carriers


def _mid_ranks(xp: Any, scores: Any, sizes: Any) -> tuple[Any, Any]:
    """Return the genotypes in order of score, and their mean ranks among carriers, as permutations x genotypes."""
    # Sorting numbers that end in the genotype's index is several times faster than argsort.
    steps = xp.rint(scores * (_SCORE_STEPS / scores.max(1, keepdims=True))).astype(xp.int64)
    keys = xp.sort(steps << _INDEX_BITS | xp.arange(len(sizes)), axis=1)
    order = keys & (2**_INDEX_BITS - 1)
    ascending = keys >> _INDEX_BITS

    # The permutations are taken end to end, and each starts a new run of tied scores.
    starts_run = xp.ones(scores.shape, bool)
    starts_run[:, 1:] = ascending[:, 1:] != ascending[:, :-1]
    people_before = xp.concatenate([xp.zeros(1), xp.cumsum(sizes[order])])
    bounds = xp.concatenate([people_before[:-1][starts_run.ravel()], people_before[-1:]])
    of_run = (bounds[:-1] + bounds[1:] + 1) / 2
    ranks = of_run[xp.cumsum(starts_run) - 1].reshape(scores.shape)
    return order, ranks - xp.arange(len(scores))[:, None] * sizes.sum()
