"""Reads a bounded sample of the autosomal variants, in short windows that are spread over the genotype files.

The windows, their order and the point at which reading stops follow from the files and the people, and never from the
genes that are tested or the number of threads. Small files are read whole.
"""

import math
import sys
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass, field
from functools import partial
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpuamelia import ragged
from gpuamelia.contigs import ALL_NUMBERS_ARE_AUTOSOMES
from gpuamelia.errors import InputError
from gpuamelia.model.arrays import Floats, Ints
from gpuamelia.model.calls import CallFilters, Calls, Source, Span
from gpuamelia.model.codes import CODE_COUNT
from gpuamelia.options import FilterOptions
from gpuamelia.readers.genotypes.plink import PlinkSource
from gpuamelia.sets.block import CallBlock, PersonLists
from gpuamelia.sets.call_values import DOSE, SEX_NOT_GIVEN, kind_of
from gpuamelia.sets.ploidy import AUTOSOME
from gpuamelia.structure.genotypes import NO_CALL, CommonVariants, DosePacker

COMMON_MAF = 0.05
FEWEST_COMMON = 500  # With fewer, nothing is estimated.
FEW_CARRIERS = 10  # The carriers of a variant with no more than this are always listed.

# Files within both of these limits are read whole. A call of PLINK's counts as a tenth, as it is that much faster.
_CHEAP_CALLS = 130_000_000
_CHEAP_RECORDS = 65_000
_PLINK_COST = 0.1
# Of larger files, that much is read or else this share, up to so many records.
_SHARE = 0.1
_MOST_RECORDS = 2_000_000
_ENOUGH_COMMON = 8000
_ENOUGH_COMMON_CALLS = 2_500_000_000
_TRIAL_RECORDS = 8000  # These show whether it is worth reading on.

_MOST_MISSING = 0.1  # of a common variant's calls
_MOST_RARE_CARRIERS = 2000
_RARE_CARRIER_SHARE = 0.02
_NOT_AUTOSOMES = frozenset({"X", "Y", "Z", "W", "MT"})
_DOSE_OF_CODE = DOSE[kind_of(AUTOSOME, SEX_NOT_GIVEN, False, np.arange(CODE_COUNT)), 0]
_GOLDEN_RATIO = (math.sqrt(5) - 1) / 2
_CALLS_A_JOB = 1_000_000  # Short windows are handed out together, up to this size.

# Given a function, some items and how many may be under way at once, it yields each item's result in order.
MapInWorkers = Callable[[Callable[[Any], Any], Sequence[Any], int], Generator[Any, None, None]]


@dataclass(frozen=True)
class VariantSample:
    """What is kept of the variants that were read."""

    size: int  # the autosomal alleles that were read and passed FILTER
    common: CommonVariants
    rare: PersonLists  # the carriers of each rare variant
    call_rate: Floats  # of each person; NaN if `size` is 0
    quality: Floats  # each person's mean chance that a call is right; NaN where calls have no scores


class _SampleWindow(NamedTuple):
    turn: float  # from 0 to 1: windows are read in this order
    source: int
    span: Span
    records: float  # roughly


@dataclass
class _WindowCalls:
    """What is kept of one window's calls."""

    missing: Ints  # for each person
    quality_sum: Floats | float = 0.0
    size: int = 0
    scored: int = 0  # alleles whose calls have a quality
    contigs: set[str] = field(default_factory=set)
    common: list[tuple[tuple[str, int, str], NDArray[np.uint8], Ints]] = field(default_factory=list)
    rare_counts: list[Ints] = field(default_factory=list)
    rare_carriers: list[Ints] = field(default_factory=list)


def fewest_chromosomes(autosomes: int) -> int:
    """Return how many chromosomes the variants must cover to stand for the genome of a species."""
    return 5 if autosomes == ALL_NUMBERS_ARE_AUTOSOMES else min(max(autosomes // 3, 2), 7)


def read_sample(
    sources: Sequence[Source],
    columns: Sequence[Ints],
    filters: FilterOptions,
    *,
    wants_common: bool,
    threads: int = 1,
    in_workers: MapInWorkers | None = None,
) -> VariantSample:
    """Return the sample. `columns` has each person's sample in each source, or -1 in a file of Y alone.

    Without `wants_common`, only enough is read for the call rates. `in_workers` takes the place of the threads.
    """
    people = len(columns[0])
    windows, is_everything = _plan_windows(sources, [bool((samples >= 0).all()) for samples in columns])
    planned = sum(window.records for window in windows)
    packer = DosePacker(people)
    total = _WindowCalls(np.zeros(people, np.int64))
    records = 0.0

    def has_read_enough() -> bool:
        if len(packer) >= min(_ENOUGH_COMMON, _ENOUGH_COMMON_CALLS / people):
            return True
        if records < min(_TRIAL_RECORDS, planned / 2):
            return False
        # The 5 allows for chance, in a count that is still small.
        is_too_rare = (len(packer) + 5) * planned / records < FEWEST_COMMON
        is_too_narrow = len(total.contigs) < fewest_chromosomes(sources[0].autosomes) / 2
        return not wants_common or is_too_rare or is_too_narrow

    with closing(_read_windows(windows, sources, columns, filters, threads, in_workers)) as all_calls:
        for window, calls in zip(windows, all_calls, strict=True):
            for variant in calls.common if wants_common else ():
                packer.add(*variant)
            _add(total, calls)
            records += window.records
            if not is_everything and has_read_enough():
                break

    called = total.size - total.missing
    with np.errstate(invalid="ignore", divide="ignore"):
        call_rate = called / total.size
        quality = total.quality_sum / called
    return VariantSample(
        size=total.size,
        common=packer.finish(),
        rare=PersonLists(
            ragged.offsets(np.concatenate([np.zeros(0, np.int64), *total.rare_counts])),
            np.concatenate([np.zeros(0, np.int32), *total.rare_carriers]),
        ),
        call_rate=call_rate,
        quality=quality if total.scored == total.size else np.full(people, np.nan),
    )


def _add(total: _WindowCalls, calls: _WindowCalls) -> None:
    """Add a window's calls to the total, but for its common variants."""
    total.missing += calls.missing
    total.quality_sum += calls.quality_sum
    total.size += calls.size
    total.scored += calls.scored
    total.contigs |= calls.contigs
    total.rare_counts += calls.rare_counts
    total.rare_carriers += calls.rare_carriers


def _plan_windows(sources: Sequence[Source], is_usable: Sequence[bool]) -> tuple[list[_SampleWindow], bool]:
    """Return the windows that may be read, in order, and whether they are the whole of the files."""
    extents = {
        index: span
        for index, source in enumerate(sources)
        if is_usable[index]
        for span in source.spans(sys.maxsize)  # one, or none for a file with no records
    }
    records = {index: (span.stop - span.start) / _record_length(sources[index]) for index, span in extents.items()}
    cost = {index: count / _cheap_records(sources[index]) for index, count in records.items()}
    is_everything = sum(cost.values()) <= 1

    windows = []
    for index, extent in extents.items():
        share = 1.0
        if not is_everything:
            # Each file gets its part of what is cheap, so that a small one of common variants counts beside a huge one.
            share = min(max(min(_SHARE, _MOST_RECORDS / sum(records.values())), 1 / len(cost) / cost[index]), 1)
        size = _window_records(sources[index]) * (16 if is_everything else 1)
        slots = math.ceil(records[index] / size)
        count = math.ceil(slots * share)
        length = extent.stop - extent.start
        for number in range(count):
            slot = (2 * number + 1) * slots // (2 * count)
            span = Span(extent.start + length * slot // slots, extent.start + length * (slot + 1) // slots)
            # Steps of the golden ratio keep the windows that have been read evenly spread, wherever reading stops.
            turn = 0.0 if is_everything else (number + 1) * _GOLDEN_RATIO % 1
            windows.append(_SampleWindow(turn, index, span, records[index] / slots))
    return sorted(windows), is_everything


def _record_length(source: Source) -> float:
    """Return the mean length of a record, in the unit of the source's addresses."""
    return getattr(source, "addresses_per_record", 1)


def _cheap_records(source: Source) -> float:
    """Return how many of the source's records can be read at little cost."""
    cost = _PLINK_COST if isinstance(source, PlinkSource) else 1
    return min(_CHEAP_CALLS / (cost * len(source.samples)), _CHEAP_RECORDS)


def _window_records(source: Source) -> int:
    """Return a window's records: few, as neighbours are linked, but enough to be worth seeking."""
    samples = len(source.samples)
    if isinstance(source, PlinkSource):
        # Starting to read costs about as much as one listed call for each sample.
        return int(min(max(4 * samples / source.entries_per_record, 64), 1024))
    return max(32_768 // samples, 64)


def _read_windows(
    windows: list[_SampleWindow],
    sources: Sequence[Source],
    columns: Sequence[Ints],
    filters: FilterOptions,
    threads: int,
    in_workers: MapInWorkers | None,
) -> Generator[_WindowCalls, None, None]:
    """Yield each window's calls, in order."""
    most_calls = max((window.records * len(sources[window.source].samples) for window in windows), default=1)
    size = max(int(_CALLS_A_JOB / most_calls), 1)
    jobs = [windows[start : start + size] for start in range(0, len(windows), size)]
    # Reading PLINK's files holds Python's lock, and each thread would have to open them again.
    has_plink = any(isinstance(source, PlinkSource) for source in sources)
    in_order = in_workers or partial(_in_threads, threads=1 if has_plink else min(threads, len(jobs)))
    with closing(in_order(partial(_read_job, sources, columns, filters), jobs, 2 * threads)) as results:
        for calls in chain.from_iterable(results):
            if isinstance(calls, InputError):
                raise calls
            yield calls


def _in_threads(
    function: Callable[[Any], Any], items: Sequence[Any], ahead: int, threads: int
) -> Generator[Any, None, None]:
    if threads <= 1:
        yield from map(function, items)
        return
    with ThreadPoolExecutor(threads) as pool:
        for start in range(0, len(items), 2 * ahead):
            yield from pool.map(function, items[start : start + 2 * ahead])


def _read_job(
    sources: Sequence[Source], columns: Sequence[Ints], filters: FilterOptions, windows: list[_SampleWindow]
) -> list[_WindowCalls | InputError]:
    """Return each window's calls, up to any fault. That counts only if reading doesn't stop before its window."""
    results: list[_WindowCalls | InputError] = []
    try:
        for window in windows:
            results.append(_read_window(sources[window.source], window.span, columns[window.source], filters))
    except InputError as error:
        results.append(error)
    return results


def _read_window(source: Source, span: Span, columns: Ints, filters: FilterOptions) -> _WindowCalls:
    kept = _WindowCalls(np.zeros(len(columns), np.int64))
    blocks = source.read(
        span,
        columns,
        quality=filters.quality == "genotype",
        info=False,
        filters=CallFilters(filters.keep_filtered, filters.min_depth, filters.min_allele_balance),
    )
    for calls in blocks:
        alleles = np.flatnonzero(calls.sites.passed | filters.keep_filtered)
        if len(alleles) and calls.sites.contig not in _NOT_AUTOSOMES:
            _keep_block(kept, calls, alleles, filters)
    return kept


def _keep_block(kept: _WindowCalls, calls: Calls, alleles: Ints, filters: FilterOptions) -> None:
    """Add to `kept` a block's missing calls and qualities, its common variants' doses and its rare ones' carriers."""
    people = calls.people
    block = CallBlock(calls, alleles, np.full(len(alleles), AUTOSOME), None, filters)
    kept.size += len(alleles)
    kept.contigs.add(calls.sites.contig)
    kept.missing += np.bincount(block.missing.person, minlength=people)
    if block.quality is not None:
        kept.scored += len(alleles)
        rows = np.arange(len(alleles))
        kept.quality_sum += block.quality.add_rows(np.array([0, len(rows)]), rows, np.zeros((1, people)))[0]

    # A listed call that isn't missing is a carrier, but for the odd haploid call of REF.
    listed = np.diff(calls.offsets)[alleles]
    missing = np.diff(block.missing.offsets)
    could_be_common = (listed >= COMMON_MAF * (people - missing)) & (missing <= _MOST_MISSING * people)
    for row in np.flatnonzero(could_be_common).tolist():
        allele = alleles[row]
        entries = slice(calls.offsets[allele], calls.offsets[allele + 1])
        doses = np.zeros(people, np.uint8)
        doses[calls.person[entries]] = _DOSE_OF_CODE.take(calls.code[entries])
        doses[block.missing.person[block.missing.offsets[row] : block.missing.offsets[row + 1]]] = NO_CALL
        counts = np.array([np.count_nonzero(doses == dose) for dose in range(3)])
        if _is_common_and_sound(*counts.tolist()):
            site = calls.sites.contig, int(calls.sites.pos[allele]), calls.sites.alt[allele]
            kept.common.append((site, doses, counts))

    most_carriers = max(min(_RARE_CARRIER_SHARE * people, _MOST_RARE_CARRIERS), FEW_CARRIERS)
    rows = np.flatnonzero(listed - missing <= most_carriers)
    offsets, entries_of_rows = ragged.take(calls.offsets, alleles[rows])
    carries = _DOSE_OF_CODE.take(calls.code[entries_of_rows]) > 0
    row_of_carrier = rows[ragged.owners(offsets)[carries]]
    carrier = calls.person[entries_of_rows[carries]]
    if block.quality is not None:
        is_called = block.quality.at(row_of_carrier * people + carrier) > 0
        row_of_carrier = row_of_carrier[is_called]
        carrier = carrier[is_called]
    counts = np.bincount(row_of_carrier, minlength=len(alleles))
    is_rare = counts <= most_carriers
    kept.rare_counts.append(counts[is_rare & (counts > 0)])
    kept.rare_carriers.append(carrier[is_rare[row_of_carrier]])


def _is_common_and_sound(hom_ref: int, het: int, hom_alt: int) -> bool:
    """Return whether a variant is common, and hasn't the excess of heterozygotes that reads from a paralogue give."""
    called = hom_ref + het + hom_alt
    minor_copies = het + 2 * min(hom_ref, hom_alt)
    if minor_copies < COMMON_MAF * 2 * called:
        return False
    expected = minor_copies * (1 - minor_copies / (2 * called))
    # Under Hardy-Weinberg equilibrium, the ratio has a standard error of 1 / sqrt(called).
    return het / expected <= 1 + max(0.1, 4 / math.sqrt(called))
