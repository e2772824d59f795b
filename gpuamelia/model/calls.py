"""Genotype files, and the records and calls that are read from them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from gpuamelia.contigs import HUMAN_AUTOSOMES, Interval, canonical
from gpuamelia.model.arrays import Flags, Floats, Ints
from gpuamelia.model.codes import HOM_REF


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
    address: Ints  # where the record is in its file, in the unit of `Span`; it never decreases
    autosomes: int = HUMAN_AUTOSOMES  # of the species
    # How many alleles among these records were passed over as faulty, by reason. A block may hold only these.
    skipped: dict[str, int] = field(default_factory=dict)

    @property
    def contig(self) -> str:
        """The canonical spelling of `chrom`."""
        return canonical(self.chrom, self.autosomes)

    def allele_name(self, index: int) -> str:
        """Return CHROM:POS:REF:ALT, or only the position for genotypes that came as an array, with no alleles."""
        if not self.alt[index]:
            return str(self.pos[index])
        return f"{self.chrom}:{self.pos[index]}:{self.ref[index]}:{self.alt[index]}"


@dataclass(frozen=True)
class Calls:
    """The calls of some alleles, held sparsely: a person who isn't listed for an allele is 0/0.

    Allele k's listed calls are `person[offsets[k]:offsets[k + 1]]`, and the same part of `code`. The reader may reuse
    the arrays for its next block, and the receiver may overwrite `quality`.
    """

    sites: Sites
    people: int
    offsets: Ints
    person: NDArray[np.int32]  # ascending within each allele
    code: NDArray[np.uint8]  # from `model.codes`, and never HOM_REF
    # Alleles x people: each call's chance of being right. It is 1 for a call with no score, and arbitrary for a missing
    # one. None stands for all 1.
    quality: Floats | None
    # Only when asked for, a number for each listed call: 0 unless it is a phased heterozygote, +k if ALT is on the
    # first haplotype of phase set k, and -k if it is on the second.
    phase: Ints | None = None

    @classmethod
    def from_dense(cls, sites: Sites, codes: NDArray[np.uint8], quality: Floats | None = None) -> "Calls":
        """Return the calls of an alleles x people matrix of codes."""
        people = codes.shape[1]
        listed = np.flatnonzero(codes != HOM_REF)
        row_starts = np.arange(len(codes) + 1) * people
        offsets = np.searchsorted(listed, row_starts)
        person = listed - np.repeat(row_starts[:-1], np.diff(offsets))
        return cls(sites, people, offsets, person.astype(np.int32), codes.take(listed), quality)

    def dense_codes(self) -> NDArray[np.uint8]:
        """Return a new alleles x people matrix of codes."""
        codes = np.full((len(self.offsets) - 1, self.people), HOM_REF, np.uint8)
        allele = np.repeat(np.arange(len(codes)), np.diff(self.offsets))
        codes[allele, self.person] = self.code
        return codes


class Span(NamedTuple):
    """The records of a source whose address is in [start, stop)."""

    start: int
    stop: int


class CallFilters(NamedTuple):
    """The filters that need a call's FORMAT fields, and so are applied by the reader."""

    keep_filtered: bool = False  # keep the calls that failed FORMAT/FT
    min_depth: int = 0
    min_allele_balance: float = 0.0


NO_CALL_FILTERS = CallFilters()


class Source(Protocol):
    """One genotype file, ready for random access. It pickles small and holds no open handle."""

    name: str  # what the user typed, for messages
    files: tuple[Path, ...]  # what is read
    samples: tuple[str, ...]
    header: tuple[str, ...]  # the "##" lines
    has_call_quality: bool
    has_site_quality: bool
    format_keys: frozenset[str]  # those seen in a sample of the records
    autosomes: int  # of the species

    def spans(self, records: int, intervals: Sequence[Interval] | None = None) -> list[Span]:
        """Return ascending, disjoint spans of about so many records, which cover the intervals, or else everything."""

    def probe(self, interval: Interval) -> list[Span]:
        """Return spans that hold the interval's records if the file is sorted, without reading it through."""

    def read(
        self,
        span: Span,
        columns: Ints,
        *,
        quality: bool,
        info: bool,
        filters: CallFilters = NO_CALL_FILTERS,
        phase: bool = False,
    ) -> Iterator[Calls]:
        """Yield the span's records in file order. Person i of each block is sample `columns[i]` of the file."""
