"""Missing or poor calls that go with the trait among people like a variant's carriers, more than among everyone.

A study of several cohorts or ancestries may have patchy controls in just one of them, and rare variants are often
private to one. The call-rate guard's slope over everyone is then far below the one that those carriers meet.

So the slope is found again, with each person weighted by w: their chance of being a carrier, as a regression on the
strata and covariates predicts it, over the mean chance. With r the residual and v its variance, the slope is

    -(sum of w r) / (V - sum of w v),

where the sums are over the missing calls, and V is everyone's sum of v. With w = 1 that is the slope over everyone.
For the calls' quality q, the slope is the sum over everyone of w q r, over that of w q v.
"""

import numpy as np
from scipy.sparse import csr_array

from gpuamelia.jit import jit
from gpuamelia.model.arrays import Floats, Ints
from gpuamelia.readers.genotypes.simd import prefetch
from gpuamelia.sets.block import PersonLists
from gpuamelia.sets.quality_matrix import QualityMatrix
from gpuamelia.sets.sample_index import SampleIndex
from gpuamelia.sets.variant_sets import VariantSets

# The weighted slope is noisier than the plain one, so it counts only where they differ by this many standard errors.
_STANDARD_ERRORS = 3
_CALLS_AHEAD = 16


def slope_excess(sets: VariantSets, missing: PersonLists, rows: Ints, samples: SampleIndex) -> Floats:
    """Return each variant's weighted slope less its plain one, or 0 where they don't plainly differ.

    `rows` has each variant's row of `missing`. People are numbered as in the cohort.
    """
    null = samples.null
    if null.coefficients == 1 or not len(missing.person):
        return np.zeros(len(rows))
    carriers = PersonLists(sets.carrier_offsets, samples.index_in_null[sets.carriers["person"]])
    residual_change, variance_change, noise = _changes_in_sums(
        rows,
        missing,
        carriers,
        samples.index_in_null,
        samples.residual,
        samples.variance,
        null.strata.astype(np.int64, copy=False),
        null.stratum_variance,
        np.ascontiguousarray(null.basis),
    )
    differs = residual_change**2 > _STANDARD_ERRORS**2 * noise + 1e-16 * samples.total_variance

    def slope(residual_sum: Floats, variance_sum: Floats) -> Floats:
        return -residual_sum / np.maximum(samples.total_variance - variance_sum, 0.01 * samples.total_variance + 1e-300)

    residual_sum = sets.variants["missing_residual"]
    variance_sum = sets.variants["missing_variance"]
    weighted = slope(residual_sum + residual_change, variance_sum + variance_change)
    return np.where(differs, weighted - slope(residual_sum, variance_sum), 0)


def quality_slope_excess(sets: VariantSets, quality: QualityMatrix, rows: Ints, samples: SampleIndex) -> Floats:
    """Return the same for the slope of the calls' quality. All but the largest strata keep a weight of 1."""
    null = samples.null
    if null.coefficients == 1 or not samples.total_variance:
        return np.zeros(len(rows))
    person = samples.index_in_null[sets.carriers["person"]]
    carriers = csr_array((np.ones(len(person)), person, sets.carrier_offsets), (len(rows), len(null.people)))
    mean_chance = np.maximum(carriers @ null.variance / samples.total_variance, 1e-100)[:, None]
    strata = samples.large_strata
    stratum_variance = null.stratum_variance[strata]
    in_stratum = np.zeros((len(rows), len(strata)))
    for column, stratum in enumerate(strata):
        in_stratum[:, column] = sets.per_variant(null.variance[person] * (null.strata[person] == stratum))

    # w - 1 is a sum of the design's columns. These are its coefficients, and the columns' sums of v x their square.
    coefficients = np.hstack([in_stratum / stratum_variance / mean_chance - 1, null.loadings(carriers) / mean_chance])
    squares = np.append(stratum_variance, np.ones(null.basis.shape[1]))
    by_residual, by_variance = samples.design_weights

    def change_in_sum(weight_sets: Floats) -> Floats:
        sums = np.hstack([quality.weighted_sums(rows, weights)[:, :4] for weights in weight_sets])
        return (coefficients * sums[:, : len(squares)]).sum(1)

    change = change_in_sum(by_residual)
    variants = sets.variants
    mean_quality = variants["quality_variance"] / samples.total_variance
    quality_spread = variants["quality_squared_variance"] / samples.total_variance - mean_quality**2
    noise = np.maximum(quality_spread, 1e-12) * (coefficients**2 * squares).sum(1)
    differs = change**2 > _STANDARD_ERRORS**2 * noise + 1e-16 * samples.total_variance
    if not differs.any():
        return np.zeros(len(rows))
    residual_sum = variants["quality_residual"]
    variance_sum = np.maximum(variants["quality_variance"], 1e-100)
    weighted = (residual_sum + change) / np.maximum(variance_sum + change_in_sum(by_variance), 0.01 * variance_sum)
    return np.where(differs, weighted - residual_sum / variance_sum, 0)


@jit
def _changes_in_sums(
    rows: Ints,
    missing: PersonLists,
    carriers: PersonLists,
    index_in_null: Ints,
    residual: Floats,
    variance: Floats,
    strata: Ints,
    stratum_variance: Floats,
    basis: Floats,
) -> Floats:
    """Return 3 x variants: the sums, over the missing calls, of (w - 1) r, of (w - 1) v and of (w - 1)^2 v."""
    sums = np.zeros((3, len(rows)))
    total_variance = stratum_variance.sum()
    # The regression of being a carrier on the strata, and on the basis, which is orthonormal and orthogonal to them.
    intercepts = np.zeros(len(stratum_variance))
    coefficients = np.zeros(basis.shape[1])
    uncalled = np.empty(len(index_in_null), np.int64)
    for variant in range(len(rows)):
        its_carriers = carriers.person[carriers.offsets[variant] : carriers.offsets[variant + 1]]
        mean_chance = 0.0
        for person in its_carriers:
            if variance[person] > 0:
                mean_chance += variance[person] / total_variance
                intercepts[strata[person]] += variance[person] / stratum_variance[strata[person]]
                for column in range(len(coefficients)):
                    coefficients[column] += variance[person] * basis[person, column]
        if mean_chance == 0:
            continue

        start = missing.offsets[rows[variant]]
        count = missing.offsets[rows[variant] + 1] - start
        for call in range(count):
            uncalled[call] = index_in_null[missing.person[start + call]]
        for call in range(count):
            # In a biobank, waiting for each person's numbers to come from memory would take most of the time.
            later = uncalled[min(call + _CALLS_AHEAD, count - 1)]
            prefetch(strata, later)
            prefetch(residual, later)
            prefetch(variance, later)
            prefetch(basis, later * len(coefficients))
            prefetch(basis, (later + 1) * len(coefficients) - 1)
            person = uncalled[call]
            if person < 0:
                continue
            chance = intercepts[strata[person]]
            for column in range(len(coefficients)):
                chance += coefficients[column] * basis[person, column]
            change = chance / mean_chance - 1
            sums[0, variant] += change * residual[person]
            sums[1, variant] += change * variance[person]
            sums[2, variant] += change * change * variance[person]

        for column in range(len(coefficients)):
            coefficients[column] = 0.0
        for person in its_carriers:
            intercepts[strata[person]] = 0.0
    return sums
