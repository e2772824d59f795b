"""Keeps the covariates' totals in a gene's null, as the shared permutations do.

Let z be a person's row of the covariates' basis. The total of z x (value - expected value) over everyone is 0 in the
study, because the covariates were fitted, and the permutations keep it there. So if the gene's people supply t of it,
everyone else must supply -t. That is a sum over many people, so its density is close to the normal one:

    exp(-t' S^-1 t / 2), where S = I - (the covariance of t).

The gene's null is its plain law times this factor. The pool also takes whatever cases or residuals the gene's people
leave, at the pool's mean z, so a person's z is measured from that mean.

Where cases are few, each one that the gene takes also shrinks S, by about the same share in every direction. That
raises the density by half of that share for each direction. In a direction that has nothing to do with the gene, this
rise cancels the fall from t' S^-1 t on average, which is why such a direction can be left out.
"""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from gpuamelia import ragged
from gpuamelia.model.arrays import Floats, Ints
from gpuamelia.refine.gene_people import GenePeople

# S is singular when only the gene's people have a covariate, as when it is the dose of one of the gene's variants.
_SMALLEST_VARIANCE = 0.005
# A direction of the covariates is left out if it is below all three of these.
_SHARE_OF_ONE_ROW = 0.004  # the share of a row's variance that it explains, which is the relative change in log p
_SHARE_OF_ALL_ROWS = 0.05  # those shares, added up over the rows
_OBSERVED_LOG_FACTOR = 0.1  # t^2 / 2 for the observed rows, since variances understate the tails of rare cases


class CovariateFactor(NamedTuple):
    """The factor, in the few directions that can move the gene's p-value. Usually there are none."""

    rows: Floats  # people x directions: z, less the pool's mean
    covariance: Floats  # S
    expected: Floats  # each person's expected value

    def standardised(self) -> tuple[Floats, Floats]:
        """Return (loadings, centre), for which the factor is exp(-|loadings @ values - centre|^2 / 2)."""
        variances, directions = np.linalg.eigh(self.covariance)
        loadings = (self.rows @ (directions / np.sqrt(np.maximum(variances, _SMALLEST_VARIANCE)))).T
        return loadings, loadings @ self.expected

    def of_groups(self, group: Ints, variance: Floats) -> "CovariateFactor":
        """Return the factor as a function of each group's total value. The spread of z within a group joins S."""
        means = _sums_by_group(group, variance[:, None] * self.rows) / np.bincount(group, variance)[:, None]
        spread = self.rows - means[group]
        covariance = self.covariance + (spread.T * variance) @ spread
        expected = ragged.sums_by(group, self.expected, len(means))
        return CovariateFactor(means, covariance, expected)


def covariate_factor(gene: GenePeople) -> tuple[CovariateFactor, Floats]:
    """Return the factor for a gene's people, and the rise in its log for each of them who is a case."""
    basis = gene.scheme.basis[gene.people]
    if basis.shape[1]:
        basis = basis @ _directions_that_matter(gene, basis)
    weighted = gene.variance[:, None] * basis
    stratum_variance = gene.cohort.stratum_variance[gene.cohort_strata]
    pool_variance = stratum_variance - np.bincount(gene.stratum, gene.variance)
    per_pool_variance = 1 / np.where(pool_variance > 1e-9 * stratum_variance, pool_variance, np.inf)
    # A stratum's mean is 0, so the pool's total is the opposite of the gene's.
    pool_totals = -_sums_by_group(gene.stratum, weighted)
    pool_means = pool_totals * per_pool_variance[:, None]
    identity = np.eye(basis.shape[1])
    of_pools = identity - weighted.T @ basis - pool_totals.T @ pool_means
    covariance = of_pools + identity * gene.scheme.slack

    # A direction in which the pools hardly vary has nothing to shrink.
    variances = np.maximum(np.linalg.eigvalsh(of_pools), 0)
    directions = np.sum(variances / np.maximum(variances + gene.scheme.slack, _SMALLEST_VARIANCE))
    all_pools = max(gene.cohort.total_variance - gene.variance.sum(), 1)
    shrinkage = gene.cohort.variance_per_case[gene.cohort_strata][gene.stratum] / all_pools
    return CovariateFactor(basis - pool_means[gene.stratum], covariance, gene.expected), directions * shrinkage / 2


def _directions_that_matter(gene: GenePeople, basis: Floats) -> Floats:
    """Return covariates x directions, as orthonormal columns."""
    links = gene.links
    doses = csr_array((links.weight.sum(axis=1), links.row, links.offsets), (gene.size, gene.rows)).T
    row_sd = np.sqrt(np.maximum(doses**2 @ gene.variance, 1e-300))
    covariances = doses @ (gene.variance[:, None] * basis)
    correlations = covariances / row_sd[:, None]
    share_of_all_rows, directions = np.linalg.eigh(correlations.T @ correlations)
    burden = covariances.sum(axis=0) / np.linalg.norm(row_sd)
    share_of_one_row = ((np.vstack([correlations, burden]) @ directions) ** 2).max(axis=0)
    observed = doses @ (gene.observed - gene.expected) / row_sd @ correlations @ directions
    matters = share_of_one_row > _SHARE_OF_ONE_ROW
    matters |= share_of_all_rows > _SHARE_OF_ALL_ROWS
    matters |= observed**2 / 2 > _OBSERVED_LOG_FACTOR
    return directions[:, matters]


def _sums_by_group(group: Ints, rows: Floats) -> Floats:
    groups = int(group.max()) + 1
    sums = np.empty((groups, rows.shape[1]))
    for column in range(rows.shape[1]):
        sums[:, column] = ragged.sums_by(group, rows[:, column], groups)
    return sums
