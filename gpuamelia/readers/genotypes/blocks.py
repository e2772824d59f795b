"""Turns decoded records into `Calls`, with one entry for each allele that can be tested, and one contig a block."""

import math
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import groupby
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpuamelia import ragged
from gpuamelia.contigs import HUMAN_AUTOSOMES, LAST_POSITION
from gpuamelia.errors import InputError
from gpuamelia.model.arrays import Floats, Ints
from gpuamelia.model.calls import Calls, Sites

BLOCK_CALLS = 1 << 20  # about the most that a block lists
# A cell of the quality matrix takes less memory than a listed call does on its way to a set. From 32 MiB on, malloc
# would give each piece's matrix fresh pages, which are slow to touch.
_CELLS_PER_LISTED_CALL = 3
BLOCK_ROWS = 1 << 14
UNTESTED = frozenset({"*", "<*>", "<NON_REF>", "."})
PASSING = frozenset({"PASS", "."})
UNREADABLE_QUAL = -math.inf  # only a run that uses QUAL may fail on it, and the reader can't know which do


class Records(NamedTuple):
    """The fixed columns of consecutive records. Numbers may still be text."""

    chrom: Sequence[str]
    pos: Sequence[str] | Sequence[int]
    id: list[str]
    ref: list[str]
    alts: list[str]
    qual: Sequence[str] | Sequence[float]
    filter: Sequence[str]
    info: list[str] | None = None


class CallLists(NamedTuple):
    """The calls that aren't 0/0, as in `Calls`, but with a list for every entry of every record's ALT column."""

    people: int
    offsets: Ints
    person: NDArray[np.int32]
    code: NDArray[np.uint8]
    phase: Ints | None = None


def block_rows(people: int) -> int:
    """Return how many alleles a block holds if it has a matrix of quality."""
    return min(max(_CELLS_PER_LISTED_CALL * BLOCK_CALLS // max(people, 1), 1), BLOCK_ROWS)


def checked_columns(columns: Ints, samples: int) -> NDArray[np.int64]:
    """Return a copy of the sample numbers that is safe for compiled loops, which don't check their indices."""
    columns = np.array(columns, np.int64)
    if columns.ndim != 1 or not np.all((columns >= 0) & (columns < samples)):
        raise ValueError(f"columns must be a list of numbers from 0 to {samples - 1}")
    return columns


def lists_to_calls(
    name: str,
    records: Records,
    address: Ints,
    lists: CallLists,
    quality: Floats | None,
    autosomes: int = HUMAN_AUTOSOMES,
    *,
    negative_ok: bool = False,
) -> Iterator[Calls]:
    """Yield each contig's calls. `quality` has a row for each of the lists.

    With `negative_ok`, a negative position isn't an error: it is PLINK's mark for a variant to leave out.
    """
    pos = positions(name, records.chrom, records.pos, negative_ok=negative_ok)
    for sites, rows in _sites_by_contig(records, pos, address, autosomes):
        if len(rows) == len(lists.offsets) - 1:
            yield Calls(sites, lists.people, lists.offsets, lists.person, lists.code, quality, lists.phase)
            continue
        offsets, kept = ragged.take(lists.offsets, rows)
        kept_quality = None if quality is None else _take_rows(quality, rows)
        phase = None if lists.phase is None else lists.phase[kept]
        yield Calls(sites, lists.people, offsets, lists.person[kept], lists.code[kept], kept_quality, phase)


def _take_rows(matrix: np.ndarray, rows: Ints) -> np.ndarray:
    """Return these ascending rows, with no copy if they are consecutive."""
    if len(rows) and rows[-1] - rows[0] == len(rows) - 1:
        return matrix[rows[0] : rows[-1] + 1]
    return matrix[rows]


def _sites_by_contig(records: Records, pos: Ints, address: Ints, autosomes: int) -> Iterator[tuple[Sites, Ints]]:
    """Yield each contig's testable alleles, and their numbers among all the entries of the ALT columns."""
    qual = np.array([_site_score(text) for text in records.qual])
    passed = np.array([value in PASSING for value in records.filter])

    all_alts = ",".join(records.alts).split(",")
    alt_offsets: Ints = np.arange(len(all_alts) + 1)
    if len(all_alts) > len(records.alts):
        alt_offsets = ragged.offsets(np.array([column.count(",") + 1 for column in records.alts]))
    record_of_alt = ragged.owners(alt_offsets)
    is_tested = np.ones(len(all_alts), bool)
    if not UNTESTED.isdisjoint(all_alts):
        is_tested = np.array([alt not in UNTESTED for alt in all_alts])
    faults = {"negative position": is_tested & (pos[record_of_alt] < 0)}
    is_tested &= pos[record_of_alt] >= 0
    if "" in all_alts:
        faults["empty ALT"] = is_tested & [not alt for alt in all_alts]
        is_tested &= ~faults["empty ALT"]

    stop = 0
    for chrom, run in groupby(records.chrom):
        start = stop
        stop = start + len(list(run))
        rows = np.arange(alt_offsets[start], alt_offsets[stop])
        skipped = {fault: int(has_it[rows].sum()) for fault, has_it in faults.items() if has_it[rows].any()}
        rows = rows[is_tested[rows]]
        if not len(rows) and not skipped:
            continue
        record = record_of_alt[rows]
        sites = Sites(
            chrom=chrom,
            pos=pos[record],
            id=_take_texts(records.id, record),
            ref=_take_texts(records.ref, record),
            alt=_take_texts(all_alts, rows),
            alts=_take_texts(records.alts, record),
            allele=rows - alt_offsets[record] + 1,
            qual=qual[record],
            passed=passed[record],
            info=None if records.info is None else _take_texts(records.info, record),
            address=address[record],
            autosomes=autosomes,
            skipped=skipped,
        )
        yield sites, rows


def _take_texts(texts: list[str], indices: Ints) -> list[str]:
    return [texts[index] for index in indices.tolist()]


def positions(
    name: str, chroms: Sequence[str], column: Sequence[str] | Sequence[int], *, negative_ok: bool = False
) -> Ints:
    """Return the POS column as numbers, or refuse the first record that has no valid CHROM and POS."""
    with suppress(ValueError, OverflowError):
        pos = np.array(column, np.int64)
        if "" not in chroms and np.all(((pos >= 0) | negative_ok) & (pos <= LAST_POSITION)):
            return pos
    if len(column) == 1:
        raise InputError(f"{name}, {chroms[0]:.40}:{column[0]!s:.40}: this isn't a position. Correct the record.")
    # Some record is at fault. Trying each alone finds it.
    return np.concatenate(
        [positions(name, chroms[k : k + 1], column[k : k + 1], negative_ok=negative_ok) for k in range(len(column))]
    )


def _site_score(qual: str | float) -> float:
    try:
        return math.nan if qual == "." else float(qual)
    except ValueError:
        return UNREADABLE_QUAL
