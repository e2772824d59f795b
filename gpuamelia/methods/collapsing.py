"""The predictors of ARIEL and the collapsing test (Asimit et al. 2012), and their permutation forms.

A person's predictor is the share of a gene's variants that they carry. Each function here returns what every entry of
`sets.carriers` adds to its person's predictor.
"""

from collections.abc import Callable

import numpy as np

from gpuamelia.engine.reduction import Rows
from gpuamelia.methods.burden import burden_tails
from gpuamelia.methods.definition import PermutationTest
from gpuamelia.methods.gene_data import GeneData
from gpuamelia.model.arrays import Floats

Predictor = Callable[[GeneData], Floats]


def ariel_shares(data: GeneData) -> Floats:
    """Return each call's quality, over the sum of its person's qualities at all of the gene's variants."""
    sets = data.sets
    quality = sets.carriers["quality"] * sets.variants["site_quality"][sets.variant_of_carrier]
    return _share(quality, sets.carriers["gene_quality_sum"])


def collapsing_shares(data: GeneData) -> Floats:
    """Return 1 over the number of the gene's variants at which each carrier is called."""
    return _share(carried_counts(data), data.sets.carriers["gene_called"])


def carried_counts(data: GeneData) -> Floats:
    """Return 1 for each carrier, which makes the predictor the plain count of the variants that a person carries."""
    return np.ones(len(data.sets.carriers))


def _share(part: Floats, whole: Floats) -> Floats:
    # The whole can be less than the part only for a variant that --maf-from leaves out of the observed set.
    return np.divide(part, np.maximum(part, whole), out=np.zeros(len(part)), where=part > 0)


def ariel_by_permutation(data: GeneData) -> PermutationTest:
    """Return ARIEL's permutation form."""
    return _permutation_form(data, ariel_shares(data))


def collapsing_by_permutation(data: GeneData) -> PermutationTest:
    """Return the collapsing test's permutation form."""
    return _permutation_form(data, collapsing_shares(data))


def count_by_permutation(data: GeneData) -> PermutationTest:
    """Return the test of the plain count of variants carried, which the guard turns to where calls are uneven."""
    return _permutation_form(data, carried_counts(data))


def _permutation_form(data: GeneData, shares: Floats) -> PermutationTest:
    """Return the test of the sum of predictor x residual."""
    sets = data.sets
    carriers = data.weighted_carriers(shares)
    rows = Rows(sets.variant_offsets, {"dose": carriers}, {"centre": data.expected_sums(carriers)})
    variances = data.weighted_carriers(shares**2).of(data.null.variance)
    tails = burden_tails(data, np.ones(len(sets.variants)), np.sqrt(sets.per_set(variances)))
    reported = sets.per_set(sets.selected * carriers.of(data.null.residual))
    return PermutationTest(rows, tails, reported)
