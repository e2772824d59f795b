"""Genotype files, and the records and calls that are read from them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from gpuamelia.contigs import Interval
from gpuamelia.model.arrays import Flags, Floats, Ints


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
