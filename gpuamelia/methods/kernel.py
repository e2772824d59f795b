"""SKAT (Wu et al. 2011) and SKAT-O (Lee, Wu and Lin 2012), with the linear weighted kernel."""

import math
from functools import reduce
from itertools import pairwise
from typing import Any

import numpy as np
from scipy.sparse import csr_array
from scipy.special import chdtrc, chdtri

from gpuamelia.engine.formula import Expr, maximum, sqrt
from gpuamelia.engine.program import Statistic
from gpuamelia.engine.reduction import BoundStatistic
from gpuamelia.methods.definition import GeneData, PermutationTest
from gpuamelia.methods.scores import dose_rows, mean_dose, observed_u, only_sum, score, variance_of_u
from gpuamelia.model.arrays import Floats
from gpuamelia.regression.covariance import Covariance, score_covariances
from gpuamelia.regression.skat import RHO, skat_p, skato_moments, skato_p


def _skat_terms(row: Any) -> tuple[Expr, ...]:
    return (score(row) * score(row),)


def _skato_terms(row: Any) -> tuple[Expr, ...]:
    return score(row) * score(row), score(row)


def _skato_score(gene: Any, squares: Expr, total: Expr) -> Expr:
    """At least 0 exactly when some rho's p is at most the observed smallest p, so no p need be worked out.

    The square root of a chi-square is close to normal, which keeps the rhos comparable away from 0 too.
    """

    def beyond_observed(k: int) -> Expr:
        slope, total_slope, offset, bar = (getattr(gene, f"{name}_{k}") for name in ("slope", "total", "offset", "bar"))
        return sqrt(maximum(slope * squares + total_slope * (total * total) + offset, 0)) - bar

    return reduce(maximum, map(beyond_observed, range(len(RHO))))


SKAT = Statistic(_skat_terms, only_sum)
SKATO = Statistic(_skato_terms, _skato_score)


def _weights(context: GeneData) -> Floats:
    """The Beta(1, 25) density at the minor-allele frequency, times the user's weight."""
    variants = context.sets.variants
    return 25 * (1 - variants["copies"].sum(1) / variants["alleles"].sum(1)) ** 24 * variants["weight"]


def _genes(context: GeneData) -> list[tuple[Floats, Covariance]]:
    """Each set's weighted scores, and their covariance."""
    sets, weight = context.sets, _weights(context)
    shape = len(weight), len(context.null.people)
    doses = sets.carriers["dose"] * weight[sets.variant_of_carrier]
    dosage = csr_array((doses, sets.carriers["person"].copy(), sets.carrier_offsets), shape)
    missing = csr_array(
        (np.ones(len(sets.uncertain_calls)), sets.uncertain_calls["person"].copy(), sets.uncertain_offsets), shape
    )
    covariances = score_covariances(context.null, dosage, missing, weight * mean_dose(context), sets.variant_offsets)
    scores = weight * context.shared(observed_u)
    return list(zip((scores[start:stop] for start, stop in pairwise(sets.variant_offsets)), covariances, strict=True))


def skat(context: GeneData) -> PermutationTest:
    weight = _weights(context) / math.sqrt(2 if context.null.binary else 2 * context.null.variance[0])
    part = BoundStatistic(SKAT, context.sets.per_set(weight**2 * context.shared(variance_of_u)), {"weight": weight})
    # Choosing variants by one group's frequency breaks the large-sample law.
    lawful = context.filters.maf_from == "all"
    asymptotic = np.array([skat_p(*gene) for gene in context.shared(_genes)]) if lawful else None
    return PermutationTest(context.shared(dose_rows), part, p_asymptotic=asymptotic)


def skato(context: GeneData) -> PermutationTest:
    sets, weight, genes = context.sets, _weights(context), context.shared(_genes)
    moments, asymptotic = zip(*((skato_moments(gene[1]), skato_p(*gene)) for gene in genes), strict=True)
    mean, sd, freedom = np.moveaxis(np.array(moments), 0, 2)  # each rho x sets
    stretch, rho = np.sqrt(2 * freedom) / sd, np.asarray(RHO)[:, None]
    line = {"slope": (1 - rho) * stretch, "total": rho * stretch, "offset": freedom - mean * stretch}

    scores = weight * context.shared(observed_u)
    chi_square = line["slope"] * sets.per_set(scores**2) + line["total"] * sets.per_set(scores) ** 2 + line["offset"]
    smallest_p = np.maximum(chdtrc(freedom, np.maximum(chi_square, 0)).min(0), 1e-300)
    line["bar"] = np.sqrt(chdtri(freedom, smallest_p))
    gene = {f"{name}_{k}": values[k] for name, values in line.items() for k in range(len(RHO))}
    part = BoundStatistic(SKATO, line["bar"].max(0) + 1, {"weight": weight}, gene)
    return PermutationTest(context.shared(dose_rows), part, smallest_p, np.array(asymptotic))
