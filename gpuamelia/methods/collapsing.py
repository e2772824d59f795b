"""The predictors of ARIEL and the collapsing test (Asimit et al. 2012), and their permutation forms."""

from collections.abc import Callable

import numpy as np

from gpuamelia.engine.fold import Part, Rows
from gpuamelia.methods.definition import Context, Definition
from gpuamelia.methods.scores import BURDEN
from gpuamelia.model import Floats

# What each of VariantSets.carriers adds to its person's predictor.
Predictor = Callable[[Context], Floats]


def ariel_shares(context: Context) -> Floats:
    sets = context.sets
    quality = sets.carriers["quality"] * sets.variants["site_quality"][sets.variant_of_carrier]
    return _share(quality, sets.carriers["coverage"])


def collapsing_shares(context: Context) -> Floats:
    return _share(carried_counts(context), context.sets.carriers["called"])


def carried_counts(context: Context) -> Floats:
    return np.ones(len(context.sets.carriers))


def _share(part: Floats, whole: Floats) -> Floats:
    # The whole can be less than the part only for a variant that --maf-from leaves out of the observed set.
    return np.divide(part, np.maximum(part, whole), out=np.zeros(len(part)), where=part > 0)


def permutation_form(predictor: Predictor, context: Context) -> Definition:
    """The sum of predictor x residual."""
    sets, shares = context.sets, predictor(context)
    tally = context.tally(shares)
    rows = Rows(sets.first_variant, {"dose": tally}, {"centre": tally.of(context.expected)})
    scale = np.sqrt(sets.per_set(context.tally(shares**2).of(context.null.variance)))
    part = Part(BURDEN, scale, {"weight": np.ones(len(sets.variants))}, context.sides)
    return Definition(rows, part, sets.per_set(sets.selected * tally.of(context.null.residual)))
