"""What a trait's permutations move, and what they keep."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gpuamelia import ragged
from gpuamelia.model.arrays import Floats, Ints
from gpuamelia.model.null_model import NullModel

# A combination of covariates is dropped if the draws can move it by less than this share of its variance.
_IMMOVABLE = 1e-9


@dataclass(frozen=True, eq=False)
class PermutationScheme:
    """The law of a trait's permutations. Every array has a row for each of the null model's people.

    Values move only within a stratum. In a *plain draw*, a quantitative trait's values are shuffled with every order
    equally likely. A binary trait keeps each stratum's number of cases, and a set of cases is as likely as the product
    of their odds.

    With covariates, a draw must also keep each covariate's total over the labels, nearly. The observed residuals are
    orthogonal to the covariates, because the covariates were fitted to them. If the permuted ones were not, a gene
    whose carriers are tied to a covariate would vary more in the permutations than it can in the study. totals.py says
    how that is done.
    """

    binary: bool
    values: Floats  # what moves: 1 for a case and 0 for a control, or residuals brought to a common variance
    strata: Ints  # each person's stratum, numbered from 0
    case_chance: Floats  # a binary trait's fitted chance of being a case, which gives the odds; otherwise zeros
    expected: Floats  # the mean of the value that a person draws
    scale: Floats  # a person's label is this times the value that they draw; ones unless their variances differ
    covariates: Floats  # people x columns, perhaps none: those that the labels must stay orthogonal to

    @classmethod
    def of(cls, null: NullModel) -> "PermutationScheme":
        """Return the scheme that permutes a trait under its null model."""
        ones = np.ones(len(null.people))
        if null.binary:
            return cls(True, null.outcome, null.strata, null.fitted, null.expected, ones, null.basis)
        scale = ones
        covariates = null.basis
        if np.ptp(null.variance) > 0:
            scale = np.sqrt(null.variance / null.variance.mean())
            # Once values are rescaled as they move, a shuffle no longer keeps the labels' plain total.
            covariates = np.column_stack([covariates, ones])
        values = null.residual / scale
        stratum_mean = _stratum_means(null.strata, values, ones)
        return cls(False, values, null.strata, np.zeros(len(values)), stratum_mean, scale, covariates)

    def __len__(self) -> int:
        """Return the number of people."""
        return len(self.values)

    @property
    def observed(self) -> Floats:
        """The study's own labels, in the form in which a permutation gives them to a statistic."""
        return self.values * self.scale

    @cached_property
    def is_rescaled(self) -> bool:
        """Whether a label differs from the value drawn."""
        return bool(np.any(self.scale != 1))

    @cached_property
    def people_by_stratum(self) -> Ints:
        """Everyone, stratum after stratum, and in ascending order within a stratum."""
        return np.argsort(self.strata, kind="stable")

    @cached_property
    def stratum_offsets(self) -> Ints:
        """Where each stratum starts in `people_by_stratum`, with the number of people last."""
        return ragged.offsets(np.bincount(self.strata))

    @cached_property
    def stratum_cases(self) -> Ints:
        """The number of cases in each stratum, for a binary trait."""
        return np.bincount(self.strata, self.values).astype(np.int64)

    @cached_property
    def variance(self) -> Floats:
        """The variance of the value that each person gets in a plain draw."""
        if self.binary:
            return self.expected * (1 - self.expected)
        return _stratum_means(self.strata, (self.values - self.expected) ** 2, np.ones(len(self)))

    @cached_property
    def basis(self) -> Floats:
        """Z, people x k, for k of 0 or more. A draw keeps the covariates' totals if T = Z'(drawn - values) is 0.

        Its columns are centred within strata, with `variance` as weights. T has about unit covariance in plain draws.
        """
        if not self.covariates.shape[1]:
            return np.empty((len(self), 0))
        columns = self.covariates * self.scale[:, None]
        lengths = np.sqrt(self.variance @ columns**2)
        columns /= np.where(lengths > 0, lengths, 1)
        for column in columns.T:
            column -= _stratum_means(self.strata, column, self.variance)
        columns[self.variance == 0] = 0
        # Among m people with a fixed total, a centred column's sum has m / (m - 1) times its independent variance.
        sizes = np.diff(self.stratum_offsets)[self.strata]
        weight = self.variance * sizes / np.maximum(sizes - 1, 1)
        variances, directions = np.linalg.eigh(columns.T @ (columns * weight[:, None]))
        movable = variances > _IMMOVABLE
        return columns @ (directions[:, movable] / np.sqrt(variances[movable]))

    @cached_property
    def radius(self) -> float:
        """The length of T at which a draw counts as keeping the totals. totals.py derives it."""
        # A quantitative trait's swaps are as coarse as those of a binary one with variance 1/4.
        information = self.variance.sum() if self.binary else np.count_nonzero(self.variance) / 4
        return 0.6 * self.basis.shape[1] / float(np.sqrt(information)) if information else 0.0

    @property
    def slack(self) -> float:
        """About the variance that the draws leave in each of T's k coordinates, out of the 1 of a plain draw."""
        return self.radius**2 / max(self.basis.shape[1], 1)


def _stratum_means(strata: Ints, values: Floats, weight: Floats) -> Floats:
    """Return, for each person, the weighted mean of their stratum's values, or 0 if it has no weight."""
    total_weight = np.bincount(strata, weight)
    return (np.bincount(strata, values * weight) / np.where(total_weight > 0, total_weight, 1))[strata]
