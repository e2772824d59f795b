"""PLINK 1 and PLINK 2 filesets, whose calls pgenlib reads. A variant's address is its number.

A .pgen stores a rare variant as the list of its calls that aren't 0/0, and that list is read as it is. Any other
variant, and every variant of a .bed, is read in full and then made into such a list.
"""

import os
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any, NamedTuple
from uuid import uuid4

import numpy as np
import pgenlib

from gpuamelia import ragged
from gpuamelia.contigs import HUMAN_AUTOSOMES, Interval
from gpuamelia.errors import InputError
from gpuamelia.model.arrays import Ints
from gpuamelia.model.calls import NO_CALL_FILTERS, CallFilters, Calls, Span
from gpuamelia.model.codes import MISSING
from gpuamelia.readers.genotypes import blocks, locate
from gpuamelia.readers.genotypes.blocks import CallLists, Records, checked_columns, lists_to_calls
from gpuamelia.readers.genotypes.plink_tables import VariantTable, read_samples

BFILE = (".bed", ".bim", ".fam")
PFILE = (".pgen", ".pvar", ".psam")
_SAMPLED_VARIANTS = 200  # from which `entries_per_record` is guessed


class PlinkSource:
    """A fileset, as a `Source`."""

    has_call_quality = False
    format_keys: frozenset[str] = frozenset()
    autosomes = HUMAN_AUTOSOMES

    def __init__(self, prefix: Path, suffixes: tuple[str, str, str]) -> None:
        self.name = str(prefix)
        stem = self.name
        if prefix.suffix in suffixes and not Path(stem + suffixes[0]).exists():
            stem = stem.removesuffix(prefix.suffix)
        self.files: tuple[Path, ...] = tuple(Path(stem + suffix).absolute() for suffix in suffixes)
        calls, variants, samples = self.files
        calls.stat()  # so that a wrong prefix is reported as this file's absence
        if not variants.exists() and Path(f"{variants}.zst").exists():
            raise InputError(f"{variants}.zst is compressed. Run: plink2 --zst-decompress {variants}.zst {variants}")
        self.samples, self.sex = read_samples(samples)
        self.variants = VariantTable(variants)
        if not self.variants.count:
            raise InputError(f"{variants} lists no variants.")
        self.header = self.variants.header
        self.has_site_quality = self.variants.has_qual
        # Copies of a source in one worker are equal, and so share an open file.
        self.identity = uuid4()

        # The last variant shows at once whether the file is cut short.
        last = self.variants.count - 1
        list(self.read(Span(last, last + 1), np.arange(1), quality=False, info=False))

    def __hash__(self) -> int:
        return hash(self.identity)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, PlinkSource) and self.identity == other.identity

    @cached_property
    def entries_per_record(self) -> float:
        """A rough mean of the calls that aren't 0/0 in a record, from records spread through the file."""
        reader = _open_calls(self, os.getpid(), threading.get_ident())
        numbers = np.unique(np.linspace(0, self.variants.count - 1, _SAMPLED_VARIANTS).astype(int)).tolist()
        by_genotype = np.zeros((len(numbers), 4), np.uint32)  # 0/0, 0/1, 1/1 and missing
        for number, counts in zip(numbers, by_genotype, strict=True):
            with self._reporting_damage(f"variant {number + 1:,}"):
                reader.count(number, counts)
        return max(float(by_genotype[:, 1:].sum(1).mean()), 1.0)

    def spans(self, records: int, intervals: Sequence[Interval] | None = None) -> list[Span]:
        wanted = [Span(0, self.variants.count)]
        if intervals is not None:
            wanted = self.variants.touching(locate.WantedIntervals(intervals, self.autosomes))
        return locate.cut(locate.joined(wanted), max(records, 1))

    def probe(self, interval: Interval) -> list[Span]:
        return self.spans(self.variants.count, [interval])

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
        """Yield the span's records in file order. PLINK's calls have no quality, and no fields for `filters`."""
        selection = _SampleSelection(checked_columns(columns, len(self.samples)), len(self.samples))
        span = Span(span.start, min(span.stop, self.variants.count))
        if span.start >= span.stop:
            return
        reader = _AlleleReader(_open_calls(self, os.getpid(), threading.get_ident()), len(self.samples), phase)
        for first_number, records in self.variants.read(span, blocks.BLOCK_ROWS, info):
            start = 0
            while start < len(records.alts):
                with self._reporting_damage(f"{records.chrom[start]}:{records.pos[start]}"):
                    count, alleles = reader.read_block(first_number + start, records.alts[start:])
                addresses = first_number + start + np.arange(count)
                part = _slice_records(records, start, start + count)
                lists = selection.lists(alleles)
                yield from lists_to_calls(self.name, part, addresses, lists, None, self.autosomes, negative_ok=True)
                start += count

    @contextmanager
    def _reporting_damage(self, where: str) -> Iterator[None]:
        try:
            yield
        except RuntimeError:
            raise InputError(
                f"{self.files[0]} is cut short or damaged at or after {where}. Copy or write it again."
            ) from None


def _slice_records(records: Records, start: int, stop: int) -> Records:
    columns: list[Any] = [None if column is None else column[start:stop] for column in records]
    return Records(*columns)


class _AlleleCalls(NamedTuple):
    """The calls of one ALT allele that aren't 0/0, as pgenlib gives them."""

    sample: Ints
    copies: Ints  # -9 for a missing call
    phase: Ints | None  # as in `Calls`; None if the file has none, or it isn't wanted


class _AlleleReader:
    """Reads the alleles of an open file as lists of calls."""

    def __init__(self, file: Any, samples: int, phase: bool) -> None:
        self._file = file
        self._everyone = np.empty(samples, np.int8)
        self._reads_phase = phase and file.hardcall_phase_present()

    def read_block(self, first_number: int, alt_columns: list[str]) -> tuple[int, list[_AlleleCalls]]:
        """Read as many of these variants as fill a block. Return how many that is, and the calls of each allele."""
        alleles = []
        listed = 0
        for count, alts in enumerate(alt_columns, 1):
            for allele in range(1, alts.count(",") + 2):
                alleles.append(self._read_allele(first_number + count - 1, allele))
                listed += len(alleles[-1].sample)
            if listed >= blocks.BLOCK_CALLS:
                break
        return count, alleles

    def _read_allele(self, number: int, allele: int) -> _AlleleCalls:
        if self._file.has_sparse(number, allele):
            sample, copies = self._file.read_sparse8(number, allele)
        else:
            self._file.read(number, self._everyone, allele)
            sample = (self._everyone != 0).nonzero()[0]
            copies = self._everyone[sample]
        return _AlleleCalls(sample, copies, self._phase(number, allele, sample, copies) if self._reads_phase else None)

    def _phase(self, number: int, allele: int, sample: Ints, copies: Ints) -> Ints:
        haplotypes = np.empty(2 * len(self._everyone), np.int32)
        is_phased = np.empty(len(self._everyone), bool)
        self._file.read_alleles_and_phasepresent(number, haplotypes, is_phased)
        # A .pgen has no phase sets: a whole chromosome is phased as one.
        return np.where(haplotypes[2 * sample] == allele, 1, -1) * (is_phased[sample] & (copies == 1))


class _SampleSelection:
    """Renumbers a file's samples as the people who were asked for. A sample may be nobody, or several people."""

    def __init__(self, columns: Ints, samples: int) -> None:
        self._people = len(columns)
        # Each sample has one of its people here, or -1. Any others, who are rare, are listed apart.
        self._person = np.full(samples, -1, np.int32)
        self._person[columns] = np.arange(len(columns))
        self._others: Ints = np.zeros(0, np.int64)
        if np.count_nonzero(self._person >= 0) < len(columns):
            others = np.flatnonzero(self._person[columns] != np.arange(len(columns)))
            self._others = others[np.argsort(columns[others])]
            self._other_offsets = ragged.offsets(np.bincount(columns[others], minlength=samples))

    def lists(self, alleles: list[_AlleleCalls]) -> CallLists:
        """Return the alleles' calls, with those of each allele in the order of the people."""
        sample = np.concatenate([allele.sample for allele in alleles], dtype=np.int64)
        # Each call is packed into one number, so that one sort orders them all. From the high bits down it holds the
        # row, the person (32 bits), the phase plus 1 (2 bits) and the code (2 bits).
        calls = np.repeat(np.arange(len(alleles)) << 36, [len(allele.sample) for allele in alleles])
        # As an unsigned byte, -9 is large.
        calls |= np.minimum(np.concatenate([allele.copies for allele in alleles]).view(np.uint8), MISSING)
        phases = [allele.phase for allele in alleles if allele.phase is not None]
        if phases:
            calls |= (np.concatenate(phases) + 1) << 2

        # The -1 of a sample that is nobody makes its number negative, and so it is sorted before the first row.
        packed = calls | self._person.take(sample).astype(np.int64) << 4
        if len(self._others):
            call_offsets, others = ragged.take(self._other_offsets, sample)
            packed = np.concatenate([packed, np.repeat(calls, np.diff(call_offsets)) | self._others[others] << 4])
        packed.sort()
        offsets = np.searchsorted(packed, np.arange(len(alleles) + 1) << 36)
        packed = packed[offsets[0] :]
        return CallLists(
            people=self._people,
            offsets=offsets - offsets[0],
            person=(packed >> 4).astype(np.int32),
            code=packed.astype(np.uint8) & 3,
            phase=(packed >> 2 & 3) - 1 if phases else None,
        )


@lru_cache(maxsize=2)
def _open_calls(source: PlinkSource, _process: int, _thread: int) -> Any:
    """Return pgenlib's reader. Opening takes time in proportion to the whole file, so it is kept for later spans."""
    calls, variants, samples = source.files
    try:
        return pgenlib.PgenReader(
            os.fsencode(calls),
            len(source.samples),
            source.variants.count,
            allele_idx_offsets=source.variants.allele_offsets(),
        )
    except RuntimeError as error:
        cause = error.args[0].decode(errors="replace") if isinstance(error.args[0], bytes) else error.args[0]
        raise InputError(
            f"{calls} is cut short, or doesn't go with the {source.variants.count:,} variants of {variants.name} and "
            f"the {len(source.samples):,} samples of {samples.name}. PLINK says: {cause.strip()}"
        ) from None
