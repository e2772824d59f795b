"""The nouns that the layers hand to each other."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from gpuamelia.contigs import Interval

Floats = NDArray[np.float64]
Ints = NDArray[np.integer]
Flags = NDArray[np.bool_]

# A call, seen from one ALT allele. "REF" stands for any other allele of the record.
HOM_REF, HET, HOM_ALT, MISSING, HAPLOID_REF, HAPLOID_ALT, HALF_REF, HALF_ALT = range(8)
UNKNOWN_SEX, MALE, FEMALE = range(3)


def phred_to_quality(phred: Floats | float) -> Floats:
    """The chance that a call of this Phred score is right."""
    return 1 - 10.0 ** (np.asarray(phred, np.float64) / -10)


@dataclass(frozen=True)
class Sites:
    """Consecutive records of one contig, with an entry for each ALT allele that can be tested."""

    chrom: str  # as the file spells it
    pos: Ints
    id: list[str]  # the record's ID column
    ref: list[str]
    alt: list[str]
    alts: list[str]  # the record's whole ALT column
    allele: Ints  # this allele's number in the record, from 1
    qual: Floats  # NaN for "."
    passed: Flags  # FILTER is PASS or "."
    info: list[str] | None  # only when asked for
    address: Ints  # where the record is, in the source's own measure; never decreases


@dataclass(frozen=True)
class Calls:
    """A dense block of alleles x people. The receiver may edit its arrays, and the next block may reuse them."""

    sites: Sites
    codes: NDArray[np.uint8]
    quality: Floats | None  # each call's q, 1 if it has no score, arbitrary if it is missing; None for all 1


class Span(NamedTuple):
    """The records of a source whose address is in [start, stop)."""

    start: int
    stop: int


class Source(Protocol):
    """One genotype file, ready for random access. It pickles small and holds no open handle."""

    name: str  # what the user typed, for messages
    files: tuple[Path, ...]  # what is read
    samples: tuple[str, ...]
    header: tuple[str, ...]  # the "##" lines
    has_call_quality: bool
    has_site_quality: bool

    def spans(self, records: int, intervals: Sequence[Interval] | None = None) -> list[Span]:
        """Ascending, disjoint spans of about so many records, covering at least the intervals (None: everything)."""

    def probe(self, interval: Interval) -> list[Span]:
        """Spans that hold the interval's records if the file is sorted, found without reading it through."""

    def read(self, span: Span, columns: Ints, *, quality: bool, info: bool) -> Iterator[Calls]:
        """The span's records in file order. Person i of each block is sample `columns[i]` of the file."""


@dataclass(frozen=True)
class Trait:
    """One outcome, for the people who have it and every covariate."""

    name: str
    binary: bool
    people: Ints  # ascending places in Cohort.samples
    values: Floats  # 1 for a case and 0 for a control, or the measurement
    covariates: Floats  # people x columns, text expanded to indicators; no intercept
    covariate_names: tuple[str, ...]
    strata: Ints  # 0, 1, ...; all 0 without --strata
    coding: str = ""  # how the column was understood, for the summary
    left_out: dict[str, list[str]] = field(default_factory=dict)  # reason -> IDs, for all who aren't in `people`


@dataclass(frozen=True)
class Cohort:
    """The people analysed for at least one trait, in the canonical order: sorted by ID."""

    samples: tuple[str, ...]  # as the genotype files name them
    sex: Ints | None  # None without a sex column
    traits: tuple[Trait, ...]


@dataclass(frozen=True)
class Null:
    """A trait under the covariates alone. Every array follows `people`."""

    binary: bool
    people: Ints  # ascending places in Cohort.samples
    outcome: Floats
    fitted: Floats  # exactly 0 or 1 in a stratum that has only controls or only cases
    variance: Floats  # of each residual
    design: Floats  # people x columns of full rank, spanning the intercept, strata and covariates
    strata: Ints

    @property
    def residual(self) -> Floats:
        return self.outcome - self.fitted


@dataclass(frozen=True)
class Membership:
    """An entry for each pair of an allele and a set that holds it, ascending by allele."""

    allele: Ints  # place in the Sites
    name: list[str]
    in_mask: Flags  # masks x entries
    consequence: list[str]  # "" where there is none
    weight: Floats  # 1 without --weights; NaN where the allele has none
    frequency: Floats | None  # the ALT allele's, from --frequency; NaN where it has none
    listed: Ints  # place in Catalog.listed(), or -1


class Catalog(Protocol):
    """Says which sets an allele belongs to. It is pickled once for each worker."""

    masks: tuple[str, ...]
    needs_info: bool
    notes: tuple[str, ...]  # how the input was understood, for the summary

    def assign(self, sites: Sites) -> Membership:
        """The memberships of these alleles, within --region and --gene."""

    def intervals(self) -> list[Interval] | None:
        """Where members can lie; None for anywhere."""

    def declared(self) -> list[str]:
        """The sets known before any genotype is read. Each gets rows in the results."""

    def extent(self, name: str) -> tuple[Interval, ...]:
        """The set's first and last position on each of its contigs; empty if that isn't known."""

    def listed(self) -> Sequence[tuple[str, str]]:
        """Each (set, variant) that a group file names, as written there."""
