"""Tests built on each variant's score U = sum of dose x residual: burden, VT (Price et al. 2010) and C-alpha."""

import math
from typing import Any

import numpy as np

from gpuamelia.engine.formula import Expr, where
from gpuamelia.engine.program import Statistic
from gpuamelia.engine.reduction import BoundStatistic, Rows
from gpuamelia.methods.definition import GeneData, PermutationTest, sided
from gpuamelia.model.arrays import Flags, Floats


def score(row: Any) -> Expr:
    return row.weight * (row.dose - row.centre)


def _burden_terms(row: Any) -> tuple[Expr, ...]:
    return (score(row),)


def _threshold_z(row: Any, total: Expr) -> Expr:
    return where(row.per_size > 0, sided(row, total * row.per_size), -math.inf)


def _peak(gene: Any, total: Expr, peak: Expr) -> Expr:
    return peak


def _calpha_terms(row: Any) -> tuple[Expr, ...]:
    excess = row.dose - row.expected
    return (row.weight * (excess * excess - row.variance),)


def only_sum(gene: Any, total: Expr) -> Expr:
    return total


BURDEN = Statistic(_burden_terms, sided)
VARIABLE_THRESHOLD = Statistic(_burden_terms, _peak, _threshold_z)
CALPHA = Statistic(_calpha_terms, only_sum)


def mean_dose(context: GeneData) -> Floats:
    return context.sets.per_variant(context.sets.carriers["dose"]) / context.sets.variants["called"].sum(1)


def _last_of_count(context: GeneData) -> Flags:
    """The variants after which a set's number of copies goes up, or the set ends."""
    last = np.append(np.diff(context.sets.variants["copies"].sum(1)) != 0, True)
    last[context.sets.variant_offsets[1:] - 1] = True
    return last


def dose_rows(context: GeneData) -> Rows:
    variants, dose = context.sets.variants, context.tally(context.sets.carriers["dose"])
    # A missing call takes the mean dose, and its share of the score is held as observed.
    centre = dose.of(context.expected) - mean_dose(context) * variants["missing_residual"]
    ordered = (variants["copies"].sum(1) > 1) | _last_of_count(context)
    return Rows(context.sets.variant_offsets, {"dose": dose}, {"centre": centre}, ordered=ordered)


def observed_u(context: GeneData) -> Floats:
    dose = context.shared(dose_rows).carrier_sums["dose"]
    return dose.of(context.null.residual) + mean_dose(context) * context.sets.variants["missing_residual"]


def variance_of_u(context: GeneData) -> Floats:
    """Roughly: enough for a score's scale."""
    return context.tally(context.sets.carriers["dose"] ** 2).of(context.null.variance)


def _burden(context: GeneData, weight: Floats) -> PermutationTest:
    sets = context.sets
    scale = np.sqrt(sets.per_set(weight**2 * context.shared(variance_of_u)))
    part = BoundStatistic(BURDEN, scale, {"weight": weight}, context.sides)
    return PermutationTest(
        context.shared(dose_rows), part, sets.per_set(sets.selected * weight * context.shared(observed_u))
    )


def one_variant(context: GeneData) -> PermutationTest:
    return _burden(context, np.ones(len(context.sets.variants)))


def plain_burden(context: GeneData) -> PermutationTest:
    return _burden(context, context.sets.variants["weight"])


def weighted_burden(context: GeneData) -> PermutationTest:
    variants = context.sets.variants
    frequency = (variants["copies"].sum(1) + 1) / (variants["alleles"].sum(1) + 2)
    return _burden(context, variants["weight"] / np.sqrt(frequency * (1 - frequency)))


def variable_threshold(context: GeneData) -> PermutationTest:
    sets, weight = context.sets, context.sets.variants["weight"]
    squares = weight**2 * sets.per_variant(sets.carriers["dose"] ** 2)
    size = np.sqrt(np.concatenate([np.cumsum(part) for part in np.split(squares, sets.variant_offsets[1:-1])]))
    last = sets.variant_offsets[1:] - 1
    size[last[size[last] == 0]] = 1  # so that a set whose weights are all 0 scores 0
    per_size = np.divide(_last_of_count(context), size, out=np.zeros(len(size)), where=size > 0)
    row = {"weight": weight, "per_size": per_size} | {k: v[sets.set_of_variant] for k, v in context.sides.items()}
    scale = np.full(len(sets), math.sqrt(context.null.variance.mean()))
    return PermutationTest(context.shared(dose_rows), BoundStatistic(VARIABLE_THRESHOLD, scale, row))


def calpha(context: GeneData) -> PermutationTest:
    """Neale et al. 2011."""
    sets, rows = context.sets, context.shared(dose_rows)
    called, copies = sets.variants["called"], sets.per_variant(sets.carriers["dose"])
    share = called[:, 1] / called.sum(1)
    row = {
        "weight": sets.variants["weight"] ** 2,
        "expected": copies * share + rows.carrier_sums["dose"].of(context.tilt),
        "variance": copies * share * (1 - share),
    }
    return PermutationTest(rows, BoundStatistic(CALPHA, sets.per_set(row["weight"] * row["variance"]), row))
