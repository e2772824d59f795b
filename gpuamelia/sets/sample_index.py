"""Finds the people of a null model among those of the whole cohort."""

import math
from functools import cached_property

import numpy as np

from gpuamelia.model.arrays import Floats, Ints
from gpuamelia.model.null_model import NullModel

CONTROL, CASE, NOT_ANALYSED = range(3)
# Each of these strata costs a sum over every call's quality.
_MOST_LARGE_STRATA = 12


class SampleIndex:
    """A null model, as it is looked up by a person's number in the cohort.

    With a quantitative trait, everyone analysed is a CONTROL.
    """

    def __init__(self, null: NullModel, cohort_size: int) -> None:
        self.null = null
        # These follow the cohort.
        self.index_in_null = np.full(cohort_size, -1, np.int32)
        self.index_in_null[null.people] = np.arange(len(null.people))
        self.group = np.full(cohort_size, NOT_ANALYSED, np.uint8)
        self.group[null.people] = null.outcome if null.binary else CONTROL
        # These follow the null.
        self.outcome = null.outcome
        self.residual = np.ascontiguousarray(null.residual)
        self.variance = np.ascontiguousarray(null.variance)

        self.group_sizes = np.bincount(self.group, minlength=2)[:2]
        self.total_variance = float(self.variance.sum())

    @cached_property
    def quality_weights(self) -> Floats:
        """Four rows that follow the cohort: being a control, being a case, the variance and the residual."""
        weights = np.zeros((4, len(self.group)))
        weights[0] = self.group == CONTROL
        weights[1] = self.group == CASE
        analysed = self.group != NOT_ANALYSED
        weights[2, analysed] = self.variance
        weights[3, analysed] = self.residual
        return weights

    @cached_property
    def large_strata(self) -> Ints:
        """The strata with the most variance, or none if there is only one."""
        variance = self.null.stratum_variance
        largest = np.argsort(-variance, kind="stable")[: _MOST_LARGE_STRATA if len(variance) > 1 else 0]
        return largest[variance[largest] > 0]

    @cached_property
    def design_weights(self) -> Floats:
        """Each large stratum's indicator and then each covariate: first times the residual, and then the variance.

        The shape is 2 x sets x 4 x the cohort, as qualities are summed with four rows at a time. Zeros fill a last set.
        """
        design = np.vstack([self.null.strata == self.large_strata[:, None], self.null.basis.T])
        weights = np.zeros((2, 4 * math.ceil(len(design) / 4), len(self.group)))
        for rows, factor in zip(weights, (self.residual, self.variance), strict=True):
            rows[: len(design), self.null.people] = design * factor
        return weights.reshape(2, -1, 4, len(self.group))
