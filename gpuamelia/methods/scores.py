"""Each variant's score, U = sum of dose x residual, which the burden tests and SKAT are built on."""

from typing import Any

import numpy as np
from scipy.sparse import csr_array
from scipy.special import betaln, xlog1py, xlogy

from gpuamelia.engine.formula import Expr
from gpuamelia.engine.reduction import Rows
from gpuamelia.methods.gene_data import GeneData
from gpuamelia.model.arrays import Flags, Floats


def weighted_score(row: Any) -> Expr:
    """Return a row's weight times its score in one permutation.

    `row.dose` is the sum of dose x label over the row's carriers, and `row.centre` is what the null expects of it.
    """
    return row.weight * (row.dose - row.centre)


def only_sum(gene: Any, total: Expr) -> Expr:
    """Return the sum of the rows' terms as the gene's statistic."""
    return total


def dose_rows(data: GeneData) -> Rows:
    """Return a row for each variant, with the `dose` and `centre` of `weighted_score`.

    Permutations take a missing call as a non-carrier, which is the guard's first null.
    """
    variants = data.sets.variants
    dose = data.weighted_carriers(data.sets.carriers["dose"])
    centre = data.expected_sums(dose)
    # The variable-threshold test looks at its sum after the last singleton, so the others may be added in any order.
    ordered = (variants["copies"].sum(1) > 1) | ends_allele_count(data)
    return Rows(data.sets.variant_offsets, {"dose": dose}, {"centre": centre}, ordered=ordered)


def ends_allele_count(data: GeneData) -> Flags:
    """Return whether each variant is the last of its set with its minor-allele count. Sets ascend by that count."""
    counts = data.sets.variants["copies"].sum(1)
    is_last = np.append(np.diff(counts) != 0, True)
    is_last[data.sets.variant_offsets[1:] - 1] = True
    return is_last


def mean_dose(data: GeneData) -> Floats:
    """Return each variant's mean dose among the people who are called."""
    sets = data.sets
    return sets.per_variant(sets.carriers["dose"]) / sets.variants["called"].sum(1)


def observed_scores(data: GeneData) -> Floats:
    """Return each variant's U as the papers define it, with a missing call at the variant's mean dose."""
    dose = data.cached(dose_rows).carrier_sums["dose"]
    return dose.of(data.null.residual) + mean_dose(data) * data.sets.variants["missing_residual"]


def dose_matrix(data: GeneData, weight: Floats | None = None) -> csr_array:
    """Return variants x people of doses, times any weight of each variant. A missing call has no entry."""
    sets = data.sets
    doses = sets.carriers["dose"].astype(np.float64)
    if weight is not None:
        doses *= weight[sets.variant_of_carrier]
    shape = len(sets.variants), len(data.null.people)
    return csr_array((doses, sets.carriers["person"].copy(), sets.carrier_offsets), shape)


def beta_weights(data: GeneData, frequency: Floats) -> Floats:
    """Return the density of --beta at each minor-allele frequency."""
    a, b = data.inference.beta
    return np.exp(xlogy(a - 1, frequency) + xlog1py(b - 1, -frequency) - betaln(a, b))


def rough_variances(data: GeneData) -> Floats:
    """Return the variance of each variant's U without allowing for the covariates, which is enough for a scale."""
    squared_doses = data.weighted_carriers(data.sets.carriers["dose"] ** 2)
    return squared_doses.of(data.null.variance)
