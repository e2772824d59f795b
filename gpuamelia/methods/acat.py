"""ACAT-V (Liu et al. 2019): a Cauchy combination of the variants' own p-values."""

from dataclasses import replace

import numpy as np
from scipy.sparse import csr_array

from gpuamelia import ragged
from gpuamelia.methods import guard
from gpuamelia.methods.gene_data import GeneData
from gpuamelia.methods.scores import beta_weights, dose_matrix
from gpuamelia.model.arrays import Floats
from gpuamelia.model.p_values import SMALLEST_P
from gpuamelia.regression.single_variant import tail_probabilities

# Variants with at most this many copies are tested together, as a burden.
_POOLED_COPIES = 10


def acat_v(data: GeneData) -> dict[str, Floats]:
    """Return each set's `statistic`, `p` and `p_unguarded`."""
    sets = data.sets
    copies = sets.variants["copies"].sum(1)
    is_pooled = copies <= _POOLED_COPIES
    # A set's variants ascend by their copies, so its pooled ones come first. Each group gets one p.
    starts_group = ~is_pooled
    starts_group[sets.variant_offsets[:-1]] = True
    group_offsets = np.append(np.flatnonzero(starts_group), len(copies))
    set_of_group = sets.set_of_variant[starts_group]

    members = csr_array((np.ones(len(copies)), np.arange(len(copies)), group_offsets))
    upper, lower = tail_probabilities(data.null, members @ dose_matrix(data))
    ratio = guard.second_null(data.with_sets(replace(sets, variant_offsets=group_offsets))).ratio

    frequency = ragged.sums(group_offsets, copies / sets.variants["alleles"].sum(1)) / np.diff(group_offsets)
    weight = beta_weights(data, frequency) ** 2 * frequency * (1 - frequency)
    can_vary = np.minimum(upper, lower) < 1
    weight = np.maximum(weight, 1e-150) * can_vary
    total_weight = ragged.sums_by(set_of_group, weight, len(sets))
    weight /= np.maximum(total_weight, 1e-150)[set_of_group]

    # A p of 1 would be minus infinity on the Cauchy scale. Where the observed score is tied with others at the centre
    # of its null, it takes the middle of the p-values that they span.
    largest_p = 1 - np.maximum(upper + lower - 1, 1e-6) / 2
    twice_the_tail = 2 * np.minimum(upper, lower)

    def combined(p: Floats) -> Floats:
        return ragged.sums_by(set_of_group, weight / np.tan(np.pi * np.minimum(p, largest_p)), len(sets))

    statistic = combined(twice_the_tail)
    # The guard may raise a p to the middle of the range. Further on, it would count against the other variants.
    guarded = np.maximum(twice_the_tail, np.minimum(twice_the_tail * ratio, 0.5))

    def tail(value: Floats) -> Floats:
        """Return the Cauchy tail, or 1 for a set in which no score can vary, as in the permutation tests."""
        return np.where(total_weight > 0, np.maximum(np.arctan2(1, value) / np.pi, SMALLEST_P), 1)

    return {"statistic": statistic, "p": tail(combined(guarded)), "p_unguarded": tail(statistic)}
