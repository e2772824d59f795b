"""A check on least squares, whose small p-values hold only for normal residuals.

On a skewed trait, one extreme carrier makes p hundreds of times too small. The permutation form then gives it.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from gpuamelia.analysis.findings import Findings, add_note, copied
from gpuamelia.engine.numpy_backend import observed_scores, tie_thresholds
from gpuamelia.engine.packing import pack
from gpuamelia.engine.reduction import GeneReduction
from gpuamelia.methods.collapsing import Predictor, permutation_form
from gpuamelia.methods.definition import GeneData
from gpuamelia.model.arrays import Floats, Ints
from gpuamelia.refine.estimate import Estimate

_JARQUE_BERA = 20  # a normal trait passes this about once in 10,000
_SMALL_P = 1e-3
_TOLERATED = 1.5


class Doubt(NamedTuple):
    """The sets whose p needs the check, and their permutation form."""

    sets: Ints
    fold: GeneReduction
    thresholds: Floats


def _is_normal(residual: Floats) -> bool:
    z = residual / residual.std()
    return z.size * (np.mean(z**3) ** 2 / 6 + (np.mean(z**4) - 3) ** 2 / 24) < _JARQUE_BERA


def doubt(context: GeneData, predictor: Predictor, findings: Findings) -> Doubt | None:
    sets, null = np.flatnonzero(findings["p"] < _SMALL_P), context.null
    if null.binary or not context.inference.refine or not len(sets) or _is_normal(null.residual):
        return None
    definition = permutation_form(predictor, context.with_sets(context.sets.take(sets)))
    fold = GeneReduction(definition.rows, (definition.part,))
    return Doubt(sets, fold, tie_thresholds(fold, observed_scores(pack(fold, singles=False), null.residual)))


def overrule(findings: Findings, sets: Ints, estimates: Sequence[Estimate]) -> Findings:
    """Quote the permutation p wherever it shows the other to be too small."""
    findings = copied(findings)
    for place, estimate in zip(sets, estimates, strict=True):
        if estimate.low > _TOLERATED * findings["p"][place]:
            findings["p_asymptotic"][place] = findings["p_unguarded"][place]
            findings["p"][place] = findings["p_unguarded"][place] = estimate.p
            findings["p_low"][place], findings["p_high"][place] = estimate.low, estimate.high
            findings["method"][place], findings["perms"][place] = estimate.method, estimate.perms or np.nan
            add_note(findings, np.array([place]), "the residuals aren't normal, so p is by permutation")
    return findings
