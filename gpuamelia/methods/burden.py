"""Tests that add up the variants' scores: T1, T5, WE and VT (Price et al. 2010), and the single-variant test."""

import math
from typing import Any

import numpy as np

from gpuamelia.engine.formula import Expr, where
from gpuamelia.engine.program import Statistic
from gpuamelia.engine.reduction import BoundStatistic
from gpuamelia.methods.definition import PermutationTest, directions
from gpuamelia.methods.gene_data import GeneData
from gpuamelia.methods.scores import dose_rows, ends_allele_count, observed_scores, rough_variances, weighted_score
from gpuamelia.model.arrays import Floats


def _burden_terms(row: Any) -> tuple[Expr, ...]:
    return (weighted_score(row),)


def _directed_sum(gene: Any, total: Expr) -> Expr:
    return gene.direction * total


def _z_at_threshold(row: Any, total: Expr) -> Expr:
    return where(abs(row.z_factor) > 0, total * row.z_factor, -math.inf)


def _largest_z(gene: Any, total: Expr, largest: Expr) -> Expr:
    return largest


BURDEN = Statistic(_burden_terms, _directed_sum)
VARIABLE_THRESHOLD = Statistic(_burden_terms, _largest_z, running=_z_at_threshold)


def burden_tails(data: GeneData, weight: Floats, scale: Floats) -> tuple[BoundStatistic, ...]:
    """Return the statistics of a sum of scores, given a weight for each row and the sum's rough SD in each set."""
    return tuple(
        BoundStatistic(BURDEN, scale, {"weight": weight}, {"direction": np.full(len(data.sets), direction)})
        for direction in directions(data)
    )


def _sum_of_scores(data: GeneData, weight: Floats) -> PermutationTest:
    sets = data.sets
    scale = np.sqrt(sets.per_set(weight**2 * data.cached(rough_variances)))
    reported = sets.per_set(sets.selected * weight * data.cached(observed_scores))
    return PermutationTest(data.cached(dose_rows), burden_tails(data, weight, scale), reported)


def single_variant(data: GeneData) -> PermutationTest:
    """Return the test of U itself, for sets of one variant each."""
    return _sum_of_scores(data, np.ones(len(data.sets.variants)))


def fixed_threshold(data: GeneData) -> PermutationTest:
    """Return T1 or T5: the sum of U. The sets have already been cut to the test's frequency."""
    return _sum_of_scores(data, data.sets.variants["weight"])


def frequency_weighted(data: GeneData) -> PermutationTest:
    """Return WE: the sum of U / sqrt(f (1 - f)), where the frequency f has one copy of each allele added."""
    variants = data.sets.variants
    frequency = (variants["copies"].sum(1) + 1) / (variants["alleles"].sum(1) + 2)
    return _sum_of_scores(data, variants["weight"] / np.sqrt(frequency * (1 - frequency)))


def variable_threshold(data: GeneData) -> PermutationTest:
    """Return VT: the largest z, over every minor-allele count, of the variants with at most that count.

    A set's variants ascend by their count, so each threshold's sum is the running sum after one of them.
    """
    sets = data.sets
    weight = sets.variants["weight"]
    z_factor = _z_factors(data)
    scale = np.full(len(sets), math.sqrt(data.null.variance.mean()))
    tails = tuple(
        BoundStatistic(VARIABLE_THRESHOLD, scale, {"weight": weight, "z_factor": direction * z_factor})
        for direction in directions(data)
    )
    z = _running_sums(data, weight * data.cached(observed_scores)) * z_factor
    directed_z = np.where(z_factor > 0, np.max([direction * z for direction in directions(data)], axis=0), -np.inf)
    largest_z = np.maximum.reduceat(directed_z, sets.variant_offsets[:-1])
    return PermutationTest(data.cached(dose_rows), tails, largest_z)


def _z_factors(data: GeneData) -> Floats:
    """Return what turns the running sum after each variant into a z, or 0 for a variant that ends no threshold."""
    sets = data.sets
    squares = sets.variants["weight"] ** 2 * sets.per_variant(sets.carriers["dose"] ** 2)
    root = np.sqrt(_running_sums(data, squares))
    # A set whose weights are all 0 still needs one threshold, at which it scores 0.
    last = sets.variant_offsets[1:] - 1
    root[last[root[last] == 0]] = 1
    return np.divide(ends_allele_count(data), root, out=np.zeros(len(root)), where=root > 0)


def _running_sums(data: GeneData, values: Floats) -> Floats:
    """Return, for each variant, the sum of the values of its set up to and including it."""
    of_each_set = np.split(values, data.sets.variant_offsets[1:-1])
    return np.concatenate([np.cumsum(of_set) for of_set in of_each_set])
