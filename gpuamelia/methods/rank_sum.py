"""The weighted-sum test of Madsen and Browning 2009."""

from typing import Any

from gpuamelia.methods.gene_arrays import GeneArrays

# Genetic scores are compared as whole numbers up to this, so that the order of a sum's terms can't split a tie.
_SCORE_STEPS = 2**32


def rank_sum(gene: GeneArrays, labels: Any) -> Any:
    """Return the cases' sum of ranks by genetic score, in each permutation.

    A person's score is the sum of their doses, each over sqrt(q (1 - q)), where q is the allele's frequency in that
    permutation's controls with one copy of each allele added. The lower tail swaps the cases and the controls.
    """
    xp = gene.xp
    affected_count = gene.cases if gene.direction > 0 else gene.people - gene.cases
    affected = gene.sum_by_genotype(labels if gene.direction > 0 else 1 - labels)
    sizes = xp.bincount(gene.genotype).astype(xp.float64)

    unaffected_copies = gene.genotype_doses @ (sizes[:, None] - affected)
    frequency = (unaffected_copies + 1) / (2 * (gene.people - affected_count) + 2)
    scores = gene.genotype_doses.T @ (1 / xp.sqrt(frequency * (1 - frequency)))

    # Non-carriers score 0, so they share the lowest ranks.
    non_carriers = gene.people - len(gene.person)
    ranks = non_carriers + _mid_ranks(xp, scores, sizes)
    affected_non_carriers = affected_count - affected.sum(0)
    return (affected * ranks).sum(0) + affected_non_carriers * (non_carriers + 1) / 2


def _mid_ranks(xp: Any, scores: Any, sizes: Any) -> Any:
    """Return each genotype's mean rank among the carriers, given genotypes x permutations of scores."""
    genotypes, permutations = scores.shape
    # One sort serves all the permutations, once each has its own range of keys.
    steps = xp.rint(scores / scores.max(0) * _SCORE_STEPS).astype(xp.int64)
    keys = (steps + xp.arange(permutations) * (2 * _SCORE_STEPS)).T.ravel()
    order = xp.argsort(keys)
    ascending = keys[order]
    people_before = xp.concatenate([xp.zeros(1), xp.cumsum(sizes[order % genotypes])])
    below = people_before[xp.searchsorted(ascending, keys, side="left")]
    at_most = people_before[xp.searchsorted(ascending, keys, side="right")]
    ranks = ((below + at_most + 1) / 2).reshape(permutations, genotypes).T
    return ranks - xp.arange(permutations) * sizes.sum()
