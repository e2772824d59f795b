"""What all of a trait's genes share. It is worked out once, so that a gene's cost doesn't grow with the cohort."""

from typing import NamedTuple

import numpy as np
from scipy.special import expit, logit, ndtri

from gpuamelia import ragged
from gpuamelia.caching import once_for_each
from gpuamelia.engine.scheme import PermutationScheme
from gpuamelia.model.arrays import Ints

_LARGEST_UNBINNED_COHORT = 4096
# People in a bin get its mean chance of being a case. That changes the variance of their number of cases by at most
# width ** 2 / 12 of itself, which is 0.03%.
_LOG_ODDS_BIN_WIDTH = 1 / 16
_RESIDUAL_BINS_BY_VALUE = 32
_RESIDUAL_BINS_PER_NORMAL_QUANTILE = 4


class Bins(NamedTuple):
    """Runs of people, in the cohort's sorted order, who share a stratum and are nearly alike."""

    starts: Ints  # each bin's first rank, with the number of people last
    stratum_offsets: Ints  # each stratum's first bin

    @property
    def sizes(self) -> Ints:
        return np.diff(self.starts)


class SortedCohort:
    """The people, ranked by stratum and then by their odds of being a case, or by their residual."""

    def __init__(self, scheme: PermutationScheme) -> None:
        strata = scheme.strata
        self.stratum_offsets = scheme.stratum_offsets
        sizes = np.diff(self.stratum_offsets)[strata]
        # With this factor, a centred total varies as much as it would among independent people.
        self.variance = np.maximum(scheme.variance, 1e-30) * sizes / np.maximum(sizes - 1, 1)
        self.stratum_variance = np.bincount(strata, self.variance)
        self.total_variance = float(self.stratum_variance.sum())
        # How much the variance of a stratum's labels grows with each case that it gains.
        third_moments = np.bincount(strata, self.variance * (1 - 2 * scheme.expected)) * scheme.binary
        self.variance_per_case = third_moments / np.maximum(self.stratum_variance, 1e-300)

        # The odds stay finite: a stratum of only cases or only controls is held by its number of cases.
        key = logit(np.clip(scheme.case_chance, 1e-15, 1 - 1e-15)) if scheme.binary else scheme.values
        order = np.lexsort((key, strata))
        self.rank = np.argsort(order)
        self.sorted_values = key[order]  # log odds, or residuals
        self.ties = self._runs(self.sorted_values)
        self.bins = self._odds_bins() if scheme.binary else self._residual_bins()
        self.bin_sizes = self.bins.sizes
        if scheme.binary:
            self.bin_expected_cases = ragged.sums(self.bins.starts, expit(self.sorted_values))
            self.bin_expected_controls = ragged.sums(self.bins.starts, expit(-self.sorted_values))
        else:
            self.bin_means = ragged.sums(self.bins.starts, self.sorted_values) / self.bin_sizes

    def _runs(self, *keys: np.ndarray) -> Bins:
        """Return the runs of ranks in which the stratum and all of the keys stay the same."""
        changes = np.flatnonzero(np.diff(keys).any(axis=0)) + 1
        starts = np.union1d(changes, self.stratum_offsets)
        return Bins(starts, np.searchsorted(starts, self.stratum_offsets))

    def _odds_bins(self) -> Bins:
        if len(self.rank) <= _LARGEST_UNBINNED_COHORT:
            return self.ties
        return self._runs(np.floor(self.sorted_values / _LOG_ODDS_BIN_WIDTH))

    def _residual_bins(self) -> Bins:
        """Return bins that are narrow in value, and that hold ever fewer people towards a stratum's ends."""
        stratum = ragged.owners(self.stratum_offsets)
        start = self.stratum_offsets[stratum]
        stop = self.stratum_offsets[stratum + 1]
        span = np.maximum(self.sorted_values[stop - 1] - self.sorted_values[start], 1e-300)
        by_value = (self.sorted_values - self.sorted_values[start]) / span * _RESIDUAL_BINS_BY_VALUE
        by_rank = ndtri((np.arange(len(stratum)) - start + 0.5) / (stop - start)) * _RESIDUAL_BINS_PER_NORMAL_QUANTILE
        return self._runs(np.floor(by_value), np.floor(by_rank))


@once_for_each
def sorted_cohort(scheme: PermutationScheme) -> SortedCohort:
    """Return the scheme's cohort, which is kept for as long as the scheme lives."""
    return SortedCohort(scheme)
