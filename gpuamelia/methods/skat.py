"""SKAT (Wu et al. 2011) and SKAT-O (Lee, Wu and Lin 2012), with the linear weighted kernel."""

import math
from functools import reduce
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import csr_array
from scipy.special import chdtrc, chdtri

from gpuamelia.engine.formula import Expr, maximum, sqrt
from gpuamelia.engine.program import Statistic
from gpuamelia.engine.reduction import BoundStatistic
from gpuamelia.methods.definition import PermutationTest
from gpuamelia.methods.gene_data import GeneData
from gpuamelia.methods.reselection import is_reselecting
from gpuamelia.methods.scores import (
    beta_weights,
    dose_matrix,
    dose_rows,
    mean_dose,
    observed_scores,
    only_sum,
    rough_variances,
    weighted_score,
)
from gpuamelia.model.arrays import Floats
from gpuamelia.model.p_values import SMALLEST_P
from gpuamelia.regression.covariance import score_covariances
from gpuamelia.regression.skat import RHO, skat_p, skato_moments, skato_p
from gpuamelia.regression.spectrum import ReducedCovariance


def _skat_terms(row: Any) -> tuple[Expr, ...]:
    score = weighted_score(row)
    return (score * score,)


def _skato_terms(row: Any) -> tuple[Expr, ...]:
    score = weighted_score(row)
    return score * score, score


def _skato_score(gene: Any, sum_of_squares: Expr, total: Expr) -> Expr:
    """Return a score that is at least 0 exactly when some rho's p is at most the observed smallest p.

    So no p is worked out in a permutation: each rho's chi-square is compared with its critical value. The comparison
    is of square roots, which are close to normal and so keep the rhos comparable away from 0 too.
    """
    margins = []
    for k in range(len(RHO)):
        chi_square = (
            getattr(gene, f"squares_factor_{k}") * sum_of_squares
            + getattr(gene, f"total_factor_{k}") * (total * total)
            + getattr(gene, f"offset_{k}")
        )
        margins.append(sqrt(maximum(chi_square, 0)) - getattr(gene, f"critical_root_{k}"))
    return reduce(maximum, margins)


SKAT = Statistic(_skat_terms, only_sum)
SKATO = Statistic(_skato_terms, _skato_score)


def skat(data: GeneData) -> PermutationTest:
    """Return SKAT: half the sum of the squared weighted scores, over the residual variance of a quantitative trait."""
    weight = _weights(data) / math.sqrt(2 * data.null.dispersion)
    scale = data.sets.per_set(weight**2 * data.cached(rough_variances))
    statistic = BoundStatistic(SKAT, scale, {"weight": weight})
    # Choosing variants by one group's frequency breaks the large-sample law.
    asymptotic = None if is_reselecting(data) else np.array([skat_p(*gene) for gene in data.cached(_gene_scores)])
    reported = data.sets.per_set(data.sets.selected * (weight * data.cached(observed_scores)) ** 2)
    return PermutationTest(data.cached(dose_rows), (statistic,), reported, asymptotic)


def skato(data: GeneData) -> PermutationTest:
    """Return SKAT-O: the smallest p, over RHO, of Q = (1 - rho) sum U^2 + rho (sum U)^2."""
    genes = data.cached(_gene_scores)
    weight = _weights(data)
    matched = _MatchedChiSquares.of([gene.covariance for gene in genes])
    rows = data.cached(dose_rows)
    # The permutations are compared with scores like their own, in which a missing call is a non-carrier.
    smallest_p = matched.smallest_p(data, weight * rows.carrier_sums["dose"].of(data.null.residual))
    critical_root = np.sqrt(chdtri(matched.freedom, smallest_p))

    by_rho = {
        "squares_factor": matched.squares_factor,
        "total_factor": matched.total_factor,
        "offset": matched.offset,
        "critical_root": critical_root,
    }
    constants = {f"{name}_{k}": values[k] for name, values in by_rho.items() for k in range(len(RHO))}
    statistic = BoundStatistic(SKATO, critical_root.max(0) + 1, {"weight": weight}, constants)
    asymptotic = np.array([skato_p(*gene) for gene in genes])
    reported = matched.smallest_p(data, weight * data.cached(observed_scores))
    return PermutationTest(rows, (statistic,), reported, asymptotic)


class _MatchedChiSquares(NamedTuple):
    """Each Q, stretched and shifted to have the moments of a chi-square. Every array is rho x sets.

    That chi-square is `squares_factor` x sum U^2 + `total_factor` x (sum U)^2 + `offset`.
    """

    freedom: Floats
    squares_factor: Floats
    total_factor: Floats
    offset: Floats

    @classmethod
    def of(cls, covariances: list[ReducedCovariance]) -> "_MatchedChiSquares":
        moments = np.array([skato_moments(covariance) for covariance in covariances])
        mean, sd, freedom = np.moveaxis(moments, 0, 2)
        stretch = np.sqrt(2 * freedom) / sd
        rho = np.asarray(RHO)[:, None]
        return cls(freedom, (1 - rho) * stretch, rho * stretch, freedom - mean * stretch)

    def smallest_p(self, data: GeneData, scores: Floats) -> Floats:
        """Return each set's smallest p over RHO, given each variant's weighted score."""
        sum_of_squares = data.sets.per_set(scores**2)
        total = data.sets.per_set(scores)
        chi_square = self.squares_factor * sum_of_squares + self.total_factor * total**2 + self.offset
        p = chdtrc(self.freedom, np.maximum(chi_square, 0))
        return np.maximum(p.min(0), SMALLEST_P)


def _weights(data: GeneData) -> Floats:
    """Return the density of --beta at each variant's minor-allele frequency, times the user's weight."""
    variants = data.sets.variants
    frequency = variants["copies"].sum(1) / variants["alleles"].sum(1)
    return beta_weights(data, frequency) * variants["weight"]


class _GeneScores(NamedTuple):
    scores: Floats
    covariance: ReducedCovariance


def _gene_scores(data: GeneData) -> list[_GeneScores]:
    """Return each set's weighted scores and their covariance, with a missing call at the variant's mean dose."""
    sets = data.sets
    weight = _weights(data)
    dosage = dose_matrix(data, weight)
    not_called = sets.uncertain_calls["person"].copy()
    missing = csr_array((np.ones(len(not_called)), not_called, sets.uncertain_offsets), dosage.shape)
    covariances = score_covariances(data.null, dosage, missing, weight * mean_dose(data), sets.variant_offsets)
    scores = weight * data.cached(observed_scores)
    bounds = pairwise(sets.variant_offsets)
    return [
        _GeneScores(scores[start:stop], covariance)
        for (start, stop), covariance in zip(bounds, covariances, strict=True)
    ]
