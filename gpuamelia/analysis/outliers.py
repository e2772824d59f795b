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
from gpuamelia.methods.gene_data import GeneData
from gpuamelia.methods.registry import AssociationTest
from gpuamelia.model.arrays import Floats, Ints
from gpuamelia.refine.estimate import Estimate

_JARQUE_BERA = 20  # a normal trait passes this about once in 10,000
_SMALL_P = 1e-3
_TOLERATED = 1.5


class Doubt(NamedTuple):
    """The sets whose p needs the check, and their permutation form."""

    sets: Ints
    reduction: GeneReduction
    thresholds: Floats


def _is_normal(residual: Floats) -> bool:
    z = residual / residual.std()
    return z.size * (np.mean(z**3) ** 2 / 6 + (np.mean(z**4) - 3) ** 2 / 24) < _JARQUE_BERA


def doubt(data: GeneData, form: AssociationTest, findings: Findings) -> Doubt | None:
    sets, null = np.flatnonzero(findings["p"] < _SMALL_P), data.null
    if null.binary or not data.inference.refine or not len(sets) or _is_normal(null.residual):
        return None
    assert form.define
    definition = form.define(data.with_sets(data.sets.take(sets)))
    reduction = GeneReduction(definition.rows, definition.tails)
    return Doubt(
        sets, reduction, tie_thresholds(reduction, observed_scores(pack(reduction, singles=False), null.residual))
    )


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
