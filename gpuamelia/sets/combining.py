"""--pool and --model recessive. Each replaces some of a set's variants by one combined variant.

The tests then take a combined variant as they take any other. Nothing here looks at who is a case, so the same
variants are combined in every permutation.
"""

import numpy as np

from gpuamelia import ragged
from gpuamelia.errors import OptionError
from gpuamelia.model.arrays import Flags, Floats, Ints
from gpuamelia.options import FilterOptions
from gpuamelia.sets.filters import FrequencyRule
from gpuamelia.sets.sample_index import SampleIndex
from gpuamelia.sets.variant_sets import COMBINED_NAME, UNCERTAIN_CALL, VARIANT, VariantSets

_COUNTED_AFRESH = ("copies", "carriers", "homozygotes")


def refuse_conflicts(filters: FilterOptions, *, literal_null: bool = False, has_weights: bool = False) -> None:
    """Raise if variants are to be combined, and another option needs them one by one."""
    is_recessive = filters.model == "recessive"
    if not (filters.pool or is_recessive):
        return
    if filters.pool and is_recessive:
        conflict = "--pool, since it already counts a whole set as one variant"
    elif FrequencyRule(filters).depends_on_labels:
        conflict = "--maf-from, which chooses among the single variants again in every permutation"
    elif literal_null:
        conflict = "--null literal, which moves each single variant's missing calls"
    elif has_weights:
        conflict = "--weights, since variants with different weights would be counted as one"
    else:
        return
    option = "--model recessive" if is_recessive else "--pool"
    raise OptionError(f"{option} can't be used with {conflict}. Leave out one of them.")


def pool_rarest(sets: VariantSets, most_copies: int, group: Ints) -> VariantSets:
    """Return the sets, with each one's variants of at most so many copies combined. A person has their largest dose.

    `group` is 0 for each control and 1 for each case, as the carriers' `person` numbers them.
    """
    is_pooled = sets.variants["copies"].sum(1) <= most_copies
    is_pooled &= (sets.per_set(is_pooled) > 1)[sets.set_of_variant]
    if not is_pooled.any():
        return sets
    pooled_sets, sizes = np.unique(sets.set_of_variant[is_pooled], return_counts=True)
    members = sets.regroup(ragged.offsets(sizes), np.flatnonzero(is_pooled))
    carriers = _one_carrier_a_person(members)
    for field in "dose", "copies":
        carriers[field] = _largest_per_person(members, members.carriers[field])
    pools = _combined(members, carriers, np.ones(len(carriers), bool), group)

    both = VariantSets.concatenate([sets, pools])
    variants = np.concatenate([np.flatnonzero(~is_pooled), len(sets.variants) + np.arange(len(pools))])
    set_of_variant = np.concatenate([sets.set_of_variant[~is_pooled], pooled_sets])
    order = np.lexsort((both.variants["copies"].sum(1)[variants], set_of_variant))
    result = both.regroup(ragged.offsets(np.bincount(set_of_variant)), variants[order])
    _rescale_gene_sums(result, np.diff(sets.variant_offsets))
    return result


def two_copy_carriers(sets: VariantSets, phase: Ints, contig: Ints, samples: SampleIndex) -> tuple[Ints, VariantSets]:
    """Return the indices of the sets in which someone has two minor alleles, and a variant for each that they carry.

    `phase` follows the carriers, as in `Calls.phase`, and `contig` has a number for each variant's contig. A person
    whose alleles are all phased onto one haplotype has a whole copy of the gene left, and doesn't count. A haploid
    carrier has none left, and does.
    """
    on_one_haplotype = _largest_per_person(sets, abs(phase)) > 0
    for value in phase, contig[sets.variant_of_carrier]:
        on_one_haplotype &= _largest_per_person(sets, value) == -_largest_per_person(sets, -value)
    counts = (sets.per_person(sets.carriers["dose"]) >= 2) & ~on_one_haplotype

    carriers = _one_carrier_a_person(sets)
    carriers["dose"] = 2
    carriers["copies"] = np.minimum(sets.per_person(sets.carriers["copies"]), 2)
    combined = _combined(sets, carriers, counts, samples.group)
    is_compound = counts & (_largest_per_person(sets, sets.carriers["dose"]) == 1)
    _allow_for_two_calls(
        combined.variants, sets.over_people(is_compound) / np.maximum(sets.over_people(counts), 1), samples
    )
    _rescale_gene_sums(combined, np.diff(sets.variant_offsets))
    with_carriers = np.flatnonzero(np.diff(combined.carrier_offsets))
    return with_carriers, combined.take(with_carriers)


def _allow_for_two_calls(variants: np.ndarray, compound_share: Floats, samples: SampleIndex) -> None:
    """Lower these VARIANTs' totals of calls and quality: a compound heterozygote is lost with either of two calls.

    For that share of the carriers, a rate c becomes c x c. A sum of residuals measures how the rate changes with the
    trait, so it is multiplied by the derivative, 2c.
    """

    def lowered(total: Floats, whole: Floats | float) -> Floats:
        share = compound_share if total.ndim == 1 else compound_share[:, None]
        return total * (1 - share + share * total / np.maximum(whole, 1e-300))

    def steepened(residual_sum: Floats, variance_sum: Floats) -> Floats:
        return residual_sum * (1 - compound_share + compound_share * 2 * variance_sum / max(variance, 1e-300))

    variance = samples.total_variance
    called_variance = variance - variants["missing_variance"]
    variants["missing_residual"] = steepened(variants["missing_residual"], called_variance)
    variants["quality_residual"] = steepened(variants["quality_residual"], variants["quality_variance"])
    for field in "slope_excess", "quality_slope_excess":
        variants[field] *= 1 + compound_share
    variants["missing_variance"] = variance - lowered(called_variance, variance)
    for field in "quality_variance", "quality_squared_variance":
        variants[field] = lowered(variants[field], variance)
    for field in "called", "quality_sum", "quality_squared_sum":
        variants[field] = lowered(variants[field], samples.group_sizes.astype(float))
    variants["called"] = np.maximum(variants["called"], variants["carriers"])


def _largest_per_person(sets: VariantSets, of_carrier: Ints) -> Ints:
    largest = np.full(len(sets.people.person), np.iinfo(np.int64).min)
    np.maximum.at(largest, sets.people.of_carrier, of_carrier.astype(np.int64))
    return largest


def _one_carrier_a_person(sets: VariantSets) -> np.ndarray:
    """Return a CARRIER for each of `sets.people`, with the mean quality of their calls. Its dose is yet to be set."""
    _, first_call, calls = np.unique(sets.people.of_carrier, return_index=True, return_counts=True)
    carriers = sets.carriers.take(first_call)
    carriers["quality"] = sets.per_person(sets.carriers["quality"]) / calls
    return carriers


def _combined(sets: VariantSets, carriers: np.ndarray, is_kept: Flags, group: Ints) -> VariantSets:
    """Return a set of one variant for each set. `carriers` and `is_kept` follow `sets.people`.

    No one is missing at a combined variant. But its carriers may have been lost with the members' calls, and the
    call-rate guard must see that. So its totals of calls and quality are the members' means, weighted by their copies.
    """
    copies = sets.variants["copies"].sum(1)

    def mean(of_variant: Floats) -> Floats:
        return sets.per_set(copies * of_variant) / sets.per_set(copies)

    variants = np.zeros(len(sets), VARIANT)
    for field in VARIANT.names or ():
        if field not in (*_COUNTED_AFRESH, "name"):
            variants[field] = np.apply_along_axis(mean, 0, sets.variants[field])
    variants["name"] = COMBINED_NAME
    # Like a test's own cut-off, such as t1's, the set's applies to the commonest member.
    for field in "maf", "cutoff":
        variants[field] = np.maximum.reduceat(sets.variants[field], sets.variant_offsets[:-1])

    carriers = carriers[is_kept]
    offsets = ragged.offsets(is_kept)[sets.people.offsets]
    set_and_group = 2 * ragged.owners(offsets) + group[carriers["person"]]
    for field, values in zip(_COUNTED_AFRESH, (carriers["copies"], None, carriers["dose"] == 2), strict=True):
        variants[field] = np.bincount(set_and_group, values, 2 * len(sets)).reshape(-1, 2)
    variants["called"] = np.maximum(variants["called"], variants["carriers"])
    variants["alleles"] = np.maximum(variants["alleles"], variants["copies"])
    no_calls = np.zeros(len(sets) + 1, np.int64), np.zeros(0, UNCERTAIN_CALL)
    return VariantSets(np.arange(len(sets) + 1), variants, offsets, carriers, *no_calls)


def _rescale_gene_sums(sets: VariantSets, old_sizes: Ints) -> None:
    """Make each carrier's sums over their set those of the new number of variants, at the same call rate."""
    shrinkage = (np.diff(sets.variant_offsets) / old_sizes)[sets.set_of_variant[sets.variant_of_carrier]]
    sets.carriers["gene_called"] *= shrinkage
    sets.carriers["gene_quality_sum"] *= shrinkage
