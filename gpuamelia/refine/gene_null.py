"""A problem's null, as it bears on one gene's people."""

from typing import NamedTuple

import numpy as np

from gpuamelia.engine.reduction import GeneReduction
from gpuamelia.engine.scheme import PermutationScheme
from gpuamelia.model.arrays import Floats
from gpuamelia.refine.case_law import CaseLaw
from gpuamelia.refine.covariates import covariate_factor
from gpuamelia.refine.gene_people import GenePeople
from gpuamelia.refine.problem import Tilt
from gpuamelia.refine.residual_law import ResidualLaw


class Reweighting(NamedTuple):
    """The factor exp(slopes @ values - |loadings @ values - centre|^2 / 2)."""

    slopes: Floats
    loadings: Floats  # directions x people
    centre: Floats

    @property
    def is_constant(self) -> bool:
        return not len(self.centre) and not self.slopes.any()

    def log_factor(self, values: Floats) -> Floats:
        """Return the log of the factor for each row of draws x people."""
        return values @ self.slopes - ((values @ self.loadings.T - self.centre) ** 2).sum(axis=1) / 2


class GeneNull:
    """The null is `law` times `reweighting`, scaled to add up to 1.

    The reweighting keeps the covariates' totals. It also holds a quantitative trait's tilt, whereas a case-control
    trait's tilt is just a change to the law's odds.
    """

    def __init__(self, reduction: GeneReduction, scheme: PermutationScheme, tilt: Tilt | None = None) -> None:
        self.binary = scheme.binary
        gene = GenePeople(reduction, scheme)
        self.gene = gene
        no_slopes = np.zeros(gene.size)
        self.covariates, slopes = covariate_factor(gene)
        if tilt is not None:
            slopes += gene.spread_over_people(*tilt) * gene.scale
        self.law = CaseLaw(gene, slopes) if scheme.binary else ResidualLaw(gene)
        self.reweighting = Reweighting(no_slopes if scheme.binary else slopes, *self.covariates.standardised())
