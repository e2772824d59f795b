"""A block of calls as the tests see it, and each variant's totals, carriers and missing calls for one trait."""

from typing import NamedTuple

import numpy as np

from gpuamelia import ragged
from gpuamelia.model.arrays import Flags, Floats, Ints
from gpuamelia.model.calls import Calls
from gpuamelia.model.codes import CODE_COUNT, HALF_ALT, HAPLOID_ALT, HET, HOM_ALT, HOM_REF, MISSING, phred_to_quality
from gpuamelia.options import FilterOptions
from gpuamelia.sets import call_loops
from gpuamelia.sets.call_values import (
    ALLELES,
    COPIES,
    DOSE,
    IS_MISSING,
    SEX_NOT_GIVEN,
    SEXES,
    STATUS,
    CallStatus,
    kind_of,
)
from gpuamelia.sets.ploidy import PAR, X, Y
from gpuamelia.sets.quality_matrix import QualityMatrix
from gpuamelia.sets.sample_index import SampleIndex
from gpuamelia.sets.variant_sets import CARRIER, UNCERTAIN_CALL, VARIANT

# What a call of each kind adds to its group's totals. The last three have a column for ALT and one for REF.
_TOTALS = np.column_stack([ALLELES > 0, ALLELES, COPIES, COPIES > 0, DOSE == 2]).astype(np.int64)
_CALLED = 0
_ALLELES = 1
_COPIES = 2
_CARRIERS = 4
_HOMOZYGOTES = 6
# Totals start as if everyone were 0/0. A listed call then adds its difference from that person's 0/0.
_HOM_REF_KIND = np.arange(len(_TOTALS)) // (2 * CODE_COUNT) * (2 * CODE_COUNT) + HOM_REF
_CHANGE_IN_TOTALS = _TOTALS - _TOTALS[_HOM_REF_KIND]


class PersonLists(NamedTuple):
    """Some people for each row: row k has `person[offsets[k]:offsets[k + 1]]`."""

    offsets: Ints
    person: Ints


class CallBlock:
    """Some alleles of a `Calls`, with the kind of each call settled. All traits share it.

    Its rows are those alleles, in order. People are numbered as in the cohort.
    """

    def __init__(
        self,
        calls: Calls,
        alleles: Ints,
        ploidy_regions: Ints,
        sex: Ints | None,
        filters: FilterOptions,
        absent: Flags | None = None,
    ) -> None:
        """`alleles` ascend, and `ploidy_regions` follows them. `absent` marks the females whom a file of Y lacks."""
        self.sites = calls.sites
        self.alleles = np.asarray(alleles, np.int64)
        self.ploidy_regions = np.asarray(ploidy_regions, np.int64)
        self.people = calls.people
        self._sex = np.full(self.people, SEX_NOT_GIVEN, np.uint8) if sex is None else sex.astype(np.uint8)
        self._is_autosomal = X not in self.ploidy_regions and Y not in self.ploidy_regions

        self.site_quality = np.ones(len(alleles))
        if filters.quality == "site":
            self.site_quality = np.nan_to_num(phred_to_quality(np.maximum(self.sites.qual[alleles], 0)), nan=1.0)
        self.quality: QualityMatrix | None = None
        if filters.quality == "genotype" and calls.quality is not None:
            has_all = len(alleles) == len(calls.quality)
            self.quality = QualityMatrix(calls.quality if has_all else calls.quality[self.alleles])

        self._copy_lists(calls)
        if absent is not None and absent.any():
            self._make_missing(absent)
        low_quality = self._find_low_quality(filters.min_quality)
        region = np.repeat(self.ploidy_regions.astype(np.uint16), np.diff(self._offsets))
        self._kind = kind_of(region, self._sex[self._person], low_quality, self._code).astype(np.uint16, copy=False)

        missing = np.flatnonzero(IS_MISSING[self._kind])
        self.missing = PersonLists(np.searchsorted(missing, self._offsets), self._person[missing])
        if self.quality is not None:
            self.quality.clear_cells(self._cells(self.missing))
            for ploidy_region in X, Y:
                if len(rows := np.flatnonzero(self.ploidy_regions == ploidy_region)):
                    self.quality.clear_people(rows, self.left_out(ploidy_region))

    def _copy_lists(self, calls: Calls) -> None:
        kept: slice | Ints = slice(None)
        self._offsets: Ints = np.asarray(calls.offsets, np.int64)
        if len(self.alleles) < len(calls.offsets) - 1:
            self._offsets, kept = ragged.take(self._offsets, self.alleles)
        self._person = calls.person[kept]
        self._code = calls.code[kept]
        self._phase = None if calls.phase is None else calls.phase[kept]

    def _cells(self, lists: PersonLists) -> Ints:
        """Return where these calls are in a flattened rows x people matrix."""
        return np.repeat(np.arange(len(self.alleles)) * self.people, np.diff(lists.offsets)) + lists.person

    def _list_calls(self, cells: Ints) -> Ints:
        """Make sure that these ascending cells are listed, even if they are 0/0, and return their indices."""
        listed = self._cells(PersonLists(self._offsets, self._person))
        before = np.searchsorted(listed, cells)
        is_new = np.append(listed, -1)[before] != cells
        if is_new.any():
            new_cells = cells[is_new]
            self._person = np.insert(self._person, before[is_new], new_cells % self.people)
            self._code = np.insert(self._code, before[is_new], HOM_REF)
            if self._phase is not None:
                self._phase = np.insert(self._phase, before[is_new], 0)
            self._offsets = self._offsets + np.searchsorted(new_cells, np.arange(len(self._offsets)) * self.people)
        return before + np.cumsum(is_new) - is_new

    def _make_missing(self, absent: Flags) -> None:
        # Outside the PARs, females are left out of Y anyway.
        row_starts = np.flatnonzero(self.ploidy_regions == PAR) * self.people
        self._list_calls((row_starts[:, None] + np.flatnonzero(absent)).ravel())
        self._code = np.where(absent[self._person], np.uint8(MISSING), self._code)

    def _find_low_quality(self, min_phred: float) -> Flags:
        """List the calls that are below --min-quality, and return which of the listed calls they are."""
        calls: Ints = np.zeros(0, np.int64)
        if self.quality is not None:
            # A call of quality 0, such as 0/0 with no reads, says nothing, whatever --min-quality is.
            limit = max(float(phred_to_quality(min_phred)) - 1e-15, 1e-300)
            if len(cells := self.quality.cells_below(limit)):
                calls = self._list_calls(cells)
        is_low = np.zeros(len(self._person), bool)
        is_low[calls] = True
        return is_low

    def _unlisted_kinds(self, rows: Ints) -> Ints:
        """Return rows x sexes: the kind of a call that isn't listed."""
        return kind_of(self.ploidy_regions[rows, None], np.arange(len(SEXES)), False, HOM_REF)

    def left_out(self, ploidy_region: int) -> Flags:
        """Return who isn't analysed in a ploidy region, whatever their call."""
        return (STATUS[kind_of(ploidy_region, np.arange(len(SEXES)), False, HOM_REF)] == CallStatus.LEFT_OUT)[self._sex]

    @property
    def call_statuses(self) -> Ints:
        """How many of the listed calls have each CallStatus."""
        by_kind = np.bincount(self._kind, minlength=len(STATUS))
        return np.bincount(STATUS, by_kind, len(CallStatus)).astype(np.int64)

    @property
    def call_census(self) -> Ints:
        """How many calls of the records with one ALT have only REF, have ALT, and are missing.

        In a record with several ALTs, the carriers of one can't be told from 0/0 at another.
        """
        has_one_alt = np.array(["," not in self.sites.alts[allele] for allele in self.alleles.tolist()])
        code = self._code[np.repeat(has_one_alt, np.diff(self._offsets))]
        by_code = np.bincount(code, minlength=CODE_COUNT)
        with_alt = by_code[[HET, HOM_ALT, HAPLOID_ALT, HALF_ALT]].sum()
        missing = by_code[MISSING]
        return np.array([has_one_alt.sum() * self.people - with_alt - missing, with_alt, missing])

    def alt_doses(self) -> Floats:
        """Return everyone's dose of ALT, as rows x people. It is NaN for a call that is missing or isn't analysed."""
        rows = np.arange(len(self.alleles))
        kinds = self._unlisted_kinds(rows)[:, self._sex]
        kinds[ragged.owners(self._offsets), self._person] = self._kind
        return np.where(STATUS[kinds] == CallStatus.CALLED, DOSE[kinds, 0], np.nan)

    def totals(self, rows: Ints, samples: SampleIndex) -> tuple[np.ndarray, Flags]:
        """Return a VARIANT for each row, and whether its minor allele is REF."""
        totals = np.zeros((len(rows), 3, _TOTALS.shape[1]), np.int64)
        call_loops.sum_by_group(rows, self._offsets, self._person, self._kind, samples.group, _CHANGE_IN_TOTALS, totals)
        totals = totals[:, :2] + self._people_by_sex(samples) @ _TOTALS[self._unlisted_kinds(rows)]
        minor_is_ref = totals[:, :, _COPIES].sum(1) > totals[:, :, _COPIES + 1].sum(1)

        variants = np.zeros(len(rows), VARIANT)
        variants["called"] = totals[:, :, _CALLED]
        variants["alleles"] = totals[:, :, _ALLELES]
        for name, column in ("copies", _COPIES), ("carriers", _CARRIERS), ("homozygotes", _HOMOZYGOTES):
            variants[name] = np.where(minor_is_ref[:, None], totals[:, :, column + 1], totals[:, :, column])
        variants["site_quality"] = self.site_quality[rows]

        sums = np.empty((len(rows), 2))
        call_loops.sum_over_people(rows, *self.missing, samples.index_in_null, samples.residual, samples.variance, sums)
        variants["missing_residual"] = sums[:, 0]
        variants["missing_variance"] = sums[:, 1]
        self._fill_quality_sums(variants, rows, samples)
        return variants, minor_is_ref

    def _people_by_sex(self, samples: SampleIndex) -> Ints:
        """Return how many controls and cases have each sex, as groups x sexes."""
        if self._is_autosomal:  # where sex changes nothing, and counting it would cost more than the calls
            return np.outer(samples.group_sizes, np.arange(len(SEXES)) == SEX_NOT_GIVEN)
        counts = np.bincount(samples.group * len(SEXES) + self._sex, minlength=3 * len(SEXES))
        return counts.reshape(3, len(SEXES))[:2]

    def _fill_quality_sums(self, variants: np.ndarray, rows: Ints, samples: SampleIndex) -> None:
        if self.quality is None:
            # Quality is 1 for the called and 0 for the missing, and everyone's residuals add up to 0.
            variants["quality_sum"] = variants["called"]
            variants["quality_squared_sum"] = variants["called"]
            variants["quality_residual"] = -variants["missing_residual"]
            variants["quality_variance"] = samples.total_variance - variants["missing_variance"]
            variants["quality_squared_variance"] = variants["quality_variance"]
        else:
            sums = self.quality.weighted_sums(rows, samples.quality_weights)
            variants["quality_sum"] = sums[:, :2]
            variants["quality_variance"] = sums[:, 2]
            variants["quality_residual"] = sums[:, 3]
            variants["quality_squared_sum"] = sums[:, 4:6]
            variants["quality_squared_variance"] = sums[:, 6]

    def carriers(
        self, rows: Ints, samples: SampleIndex, minor_is_ref: Flags, counts: Ints
    ) -> tuple[Ints, np.ndarray, Ints]:
        """Return where each row's carriers start, a CARRIER for each, and the phase of its minor allele, or else 0.

        `minor_is_ref` and `counts`, the numbers of carriers, must be what `totals` gave for these rows and samples.
        """
        offsets = ragged.offsets(counts)
        found = np.empty((offsets[-1], 3), np.int64)
        call_loops.find_carriers(
            rows,
            self._offsets,
            self._person,
            self._kind,
            samples.index_in_null,
            self._sex,
            self._unlisted_kinds(rows),
            minor_is_ref,
            COPIES,
            found,
        )
        person, kind, call = found.T
        minor = np.repeat(minor_is_ref.view(np.uint8), counts)

        carriers = np.zeros(len(person), CARRIER)
        carriers["person"] = person
        carriers["copies"] = COPIES[kind, minor]
        carriers["dose"] = DOSE[kind, minor]
        carriers["quality"] = 1
        if self.quality is not None:
            carriers["quality"] = self.quality.at(np.repeat(rows * self.people, counts) + person)
        if self._phase is None:
            return offsets, carriers, np.zeros(len(carriers), np.int8)
        alt_phase = np.append(self._phase, 0)[call]
        return offsets, carriers, np.where(minor, -alt_phase, alt_phase)

    def uncertain_calls(self, rows: Ints, samples: SampleIndex, *, only_missing: bool) -> tuple[Ints, np.ndarray]:
        """Return where each row's missing or less than certain calls start, and an UNCERTAIN_CALL for each."""
        if only_missing or self.quality is None:
            lists = self.missing
        else:
            cells = self.quality.cells_below(1)
            lists = PersonLists(
                np.searchsorted(cells, np.arange(len(self.alleles) + 1) * self.people), cells % self.people
            )
        offsets, chosen = ragged.take(lists.offsets, rows)
        person = lists.person[chosen]
        analysed = np.flatnonzero(samples.index_in_null[person] >= 0)

        calls = np.zeros(len(analysed), UNCERTAIN_CALL)
        calls["person"] = person[analysed]
        if self.quality is not None and not only_missing:
            calls["quality"] = self.quality.at(cells[chosen[analysed]])
        calls["missing"] = calls["quality"] == 0
        return np.searchsorted(analysed, offsets), calls
