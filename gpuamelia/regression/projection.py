"""How much of a score's variance the strata and covariates take, for sparse rows of doses.

With V the null's variances and X its design, the scores G r have covariance G V G' - G V X (X' V X)^-1 X' V G'. The
strata and `NullModel.basis` are orthogonal under V, so the second term splits into S S' + C C', where S and C are the
rows' *loadings* on the strata and on the covariates. Neither needs more than the people who have a dose.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy import sparse

from gpuamelia.caching import once_for_each
from gpuamelia.model.arrays import Flags, Floats, Ints
from gpuamelia.model.null_model import NullModel
from gpuamelia.regression.basis import reweighted
from gpuamelia.regression.case_counts import variance_correction

# A row that keeps less than this share of its variance has only rounding left.
EXPLAINED = 1e-10


class Projection(NamedTuple):
    """Rows of doses, set against a null model."""

    total: Floats  # each row's score variance if nothing had been fitted
    stratum_loadings: sparse.csr_array  # rows x strata
    covariate_loadings: Floats  # rows x covariates
    within_strata: Floats  # the variance that the strata leave
    adjusted: Floats  # the variance that the strata and covariates leave

    @property
    def informative(self) -> Flags:
        """Whether each row has anything left to test."""
        return self.adjusted > EXPLAINED * self.total


def project(null: NullModel, doses: sparse.csr_array) -> Projection:
    """Return the loadings and score variances of rows x people of doses."""
    null = for_scores(null)
    # A stratum without variance gets a divisor of 1, which leaves its loadings 0.
    deviations = np.sqrt(np.where(null.stratum_variance > 0, null.stratum_variance, 1))
    weighted = doses.data * null.variance[doses.indices]
    total = _row_sums(doses.indptr, weighted * doses.data)

    if len(deviations) == 1:
        # Without strata, no entry's label need be looked up.
        stratum_loadings = sparse.csr_array(_row_sums(doses.indptr, weighted)[:, None] / deviations)
    else:
        stratum = null.strata[doses.indices]
        shape = (doses.shape[0], len(deviations))
        stratum_loadings = sparse.csr_array((weighted / deviations[stratum], stratum, doses.indptr.copy()), shape)
        stratum_loadings.sum_duplicates()
    within_strata = total - _row_sums(stratum_loadings.indptr, stratum_loadings.data**2)

    covariate_loadings = null.loadings(doses)
    adjusted = within_strata - np.sum(covariate_loadings**2, axis=1)
    return Projection(total, stratum_loadings, covariate_loadings, within_strata, adjusted)


def _row_sums(offsets: Ints, values: Floats) -> Floats:
    """Return what `ragged.sums` does, several times faster for the long rows of a biobank's missing calls."""
    filled = np.diff(offsets) > 0
    sums = np.zeros(len(filled))
    sums[filled] = np.add.reduceat(values, offsets[:-1][filled])
    return sums


def explained_shares(null: NullModel, doses: sparse.csr_array, *, by_strata: bool = True) -> Floats:
    """Return the share of each row's score variance that the strata and covariates explain; 0 if it has no variance.

    With `by_strata` false, it is the covariates' share of what the strata leave.
    """
    projection = project(null, doses)
    whole = projection.total if by_strata else projection.within_strata
    varies = whole > EXPLAINED * projection.total
    left = np.divide(projection.adjusted, whole, out=np.ones(len(whole)), where=varies)
    return np.clip(1 - left, 0, 1)


def for_scores(null: NullModel) -> NullModel:
    """Return the null, with the variances and basis that give scores their covariance by the formula above.

    Those are its own, unless it conditions on small strata.
    """
    return _corrected(null) if null.conditional else null


@once_for_each
def _corrected(null: NullModel) -> NullModel:
    variance = null.variance * variance_correction(null.variance, null.strata)
    return replace(null, variance=variance, basis=reweighted(null.basis, null.strata, variance))
