"""A dense block of calls, seen through one trait: each variant's totals, carriers and gaps."""

from functools import cached_property

import numpy as np

from gpuamelia import ragged
from gpuamelia.model.arrays import Flags, Floats, Ints
from gpuamelia.model.calls import Calls
from gpuamelia.model.codes import HAPLOID_ALT, MISSING, phred_to_quality
from gpuamelia.model.null_model import NullModel
from gpuamelia.model.people import MALE, UNKNOWN_SEX
from gpuamelia.options import FilterOptions
from gpuamelia.sets import call_loops
from gpuamelia.sets.ploidy import X, Y
from gpuamelia.sets.variant_sets import CARRIER, UNCERTAIN_CALL, VARIANT

UNEVEN_STANDARD_ERRORS = 3
_OUTSIDE = 2  # the group of someone who isn't in a null


class SampleIndex:
    """A null, spread over the whole cohort."""

    def __init__(self, null: NullModel, cohort_size: int) -> None:
        self.place = np.full(cohort_size, -1, np.int32)
        self.place[null.people] = np.arange(len(null.people))
        self.group = np.full(cohort_size, _OUTSIDE, np.uint8)
        self.group[null.people] = null.outcome if null.binary else 0
        self.sizes = np.bincount(self.group, minlength=2)[:2]
        self.columns = np.zeros((4, cohort_size))
        self.columns[:2] = self.group == 0, self.group == 1
        self.columns[2:, null.people] = null.residual, null.variance


class Block:
    """Some alleles of a block of calls, with the rules for missing calls applied."""

    def __init__(
        self, calls: Calls, rows: Ints, ploidy_regions: Ints, sex: Ints | None, filters: FilterOptions
    ) -> None:
        self.sites, self.codes = calls.sites, calls.codes
        self.quality: Floats = np.empty((0, 0))  # empty when every call's is 1
        if filters.quality == "genotype" and calls.quality is not None:
            self.quality = calls.quality
        self._by_site = filters.quality == "site"
        # A call of quality 0, such as 0/0 with no reads, says nothing, whatever --min-quality is.
        least = max(float(phred_to_quality(filters.min_quality)) - 1e-15, 1e-300)
        male = np.zeros(self.codes.shape[1], bool) if sex is None else sex == MALE
        if sex is not None:
            for ploidy_region, left_out in (X, sex == UNKNOWN_SEX), (Y, ~male):
                if (ploidy_regions == ploidy_region).any():
                    self.codes[np.ix_(rows[ploidy_regions == ploidy_region], left_out)] = MISSING
        call_loops.settle(self.codes, self.quality, rows, ploidy_regions, male, least)
        other = np.flatnonzero(self.codes != 0)
        self._others = np.searchsorted(other, np.arange(len(self.codes) + 1) * self.codes.shape[1]), other

    @cached_property
    def site_quality(self) -> Floats:
        if not self._by_site:
            return np.ones(len(self.codes))
        return np.nan_to_num(phred_to_quality(np.maximum(self.sites.qual, 0)), nan=1.0)

    def totals(self, rows: Ints, roster: SampleIndex) -> tuple[np.ndarray, Flags]:
        """A VARIANT for each row, and whether REF is the allele that it counts."""
        residual, variance = roster.columns[2:]
        counts, missing = np.zeros((len(rows), 3, HAPLOID_ALT + 1), np.int64), np.empty((len(rows), 2))
        call_loops.add_up(self.codes, rows, *self._others, roster.group, residual, variance, counts, missing)
        _, het, hom, no_call, haploid_ref, haploid_alt = np.moveaxis(counts[:, :2], 2, 0)
        missing_r, missing_v = missing.T
        variants = np.zeros(len(rows), VARIANT)
        variants["called"] = called = roster.sizes - no_call
        variants["alleles"] = alleles = 2 * called - haploid_ref - haploid_alt
        copies = het + 2 * hom + haploid_alt
        flipped = 2 * copies.sum(1) > alleles.sum(1)
        variants["copies"] = np.where(flipped[:, None], alleles - copies, copies)
        variants["carriers"] = np.where(flipped[:, None], called - hom - haploid_alt, het + hom + haploid_alt)
        variants["missing_residual"] = missing_r
        variants["site_quality"] = self.site_quality[rows]
        if self.quality.size:
            sums = np.empty((len(rows), 7))
            call_loops.add_up_quality(self.quality, rows, roster.columns, sums)
            variants["quality_sum"], variants["quality_squared_sum"] = sums[:, :2], sums[:, 2:4]
            q_r, q_v, q_squared_v = sums[:, 4:].T
        else:
            variants["quality_sum"] = variants["quality_squared_sum"] = called
            q_r = -missing_r
            q_v = q_squared_v = variance.sum() - missing_v
        # The floor keeps rounding from making calls of one quality look uneven.
        spread = np.maximum(q_squared_v - q_v**2 / max(variance.sum(), 1e-300), 1e-12 * variance.sum())
        uneven = (q_r**2 > UNEVEN_STANDARD_ERRORS**2 * spread) & (q_v > 1e-12 * variance.sum())
        variants["unevenness"][uneven] = q_r[uneven] / q_v[uneven]
        return variants, flipped

    def carriers(self, rows: Ints, roster: SampleIndex, flipped: Flags, total: int) -> tuple[Ints, np.ndarray]:
        """Where each row's carriers start, and a CARRIER for each."""
        carriers = np.zeros(total, CARRIER)
        first = call_loops.list_carriers(self.codes, self.quality, rows, *self._others, roster.group, flipped, carriers)
        return first, carriers

    def uncertain_calls(self, rows: Ints, roster: SampleIndex, uncertain_too: bool) -> tuple[Ints, np.ndarray]:
        """Where each row's gaps start, and a GAP for each."""
        codes, width = self.codes.ravel(), self.codes.shape[1]
        if uncertain_too and self.quality.size:
            row, person = np.nonzero(self.quality[rows] < 1)
            calls = rows[row] * width + person
        else:
            first, places = ragged.take(self._others[0], rows)
            calls = self._others[1][places]
            missing = codes[calls] == MISSING
            row, calls = ragged.owners(first)[missing], calls[missing]
            person = calls - rows[row] * width
        uncertain_calls = np.zeros(len(calls), UNCERTAIN_CALL)
        uncertain_calls["person"], uncertain_calls["missing"] = person, codes[calls] == MISSING
        if self.quality.size:
            uncertain_calls["quality"] = self.quality.ravel()[calls]
        analysed = roster.group[person] != _OUTSIDE
        return ragged.offsets(np.bincount(row[analysed], minlength=len(rows))), uncertain_calls.compress(analysed)

    def add_losses(self, rows: Ints, lost: Floats) -> None:
        call_loops.add_losses(self.codes, self.quality, rows, *self._others, self.site_quality[rows], lost)
