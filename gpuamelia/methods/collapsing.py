"""The predictors of ARIEL and the collapsing test (Asimit et al. 2012), and their permutation forms."""

from collections.abc import Callable

import numpy as np

from gpuamelia.engine.reduction import BoundStatistic, Rows
from gpuamelia.methods.definition import GeneData, PermutationTest
from gpuamelia.methods.scores import BURDEN
from gpuamelia.model.arrays import Floats

# What each of VariantSets.carriers adds to its person's predictor.
Predictor = Callable[[GeneData], Floats]


def ariel_shares(context: GeneData) -> Floats:
    sets = context.sets
    quality = sets.carriers["quality"] * sets.variants["site_quality"][sets.variant_of_carrier]
    return _share(quality, sets.carriers["gene_quality_sum"])


def collapsing_shares(context: GeneData) -> Floats:
    return _share(carried_counts(context), context.sets.carriers["gene_called"])


def carried_counts(context: GeneData) -> Floats:
    return np.ones(len(context.sets.carriers))


def _share(part: Floats, whole: Floats) -> Floats:
    # The whole can be less than the part only for a variant that --maf-from leaves out of the observed set.
    return np.divide(part, np.maximum(part, whole), out=np.zeros(len(part)), where=part > 0)


def permutation_form(predictor: Predictor, context: GeneData) -> PermutationTest:
    """The sum of predictor x residual."""
    sets, shares = context.sets, predictor(context)
    tally = context.tally(shares)
    rows = Rows(sets.variant_offsets, {"dose": tally}, {"centre": tally.of(context.expected)})
    scale = np.sqrt(sets.per_set(context.tally(shares**2).of(context.null.variance)))
    part = BoundStatistic(BURDEN, scale, {"weight": np.ones(len(sets.variants))}, context.sides)
    return PermutationTest(rows, part, sets.per_set(sets.selected * tally.of(context.null.residual)))
