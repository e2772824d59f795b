"""From decoded records to `Calls`: one entry for each allele that can be tested, one contig a block."""

import math
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import groupby
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpuamelia.contigs import LAST_POSITION
from gpuamelia.errors import InputError
from gpuamelia.model.arrays import Floats, Ints
from gpuamelia.model.calls import Calls, Sites

BLOCK_CALLS = 1 << 20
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


def block_rows(people: int) -> int:
    return min(max(BLOCK_CALLS // max(people, 1), 1), BLOCK_ROWS)


def checked_columns(columns: Ints, samples: int) -> NDArray[np.int64]:
    """The kernels don't check their indices."""
    columns = np.array(columns, np.int64)
    if columns.ndim != 1 or not np.all((columns >= 0) & (columns < samples)):
        raise ValueError(f"columns must be a list of numbers from 0 to {samples - 1}")
    return columns


def to_calls(
    name: str, records: Records, address: Ints, codes: NDArray[np.uint8], quality: Floats | None
) -> Iterator[Calls]:
    """`codes` and `quality` have a row for every entry of every ALT column. Those not tested are squeezed out."""
    pos, qual = positions(name, records.chrom, records.pos), np.array([_site_score(text) for text in records.qual])
    passed = np.array([value in PASSING for value in records.filter])
    first = row = 0
    for chrom, run in groupby(records.chrom):
        stop = first + len(list(run))
        alts = records.alts[first:stop]
        alt = ",".join(alts).split(",")
        rows, row = slice(row, row + len(alt)), row + len(alt)
        record, allele = np.arange(first, stop), np.ones(len(alt), np.int64)
        if len(alt) > len(alts):
            counts = np.array([column.count(",") + 1 for column in alts])
            record = record.repeat(counts)
            allele = np.arange(1, len(alt) + 1) - (counts.cumsum() - counts).repeat(counts)
        if "" in alt:
            empty = record[alt.index("")]
            raise InputError(f"{name}, {chrom}:{pos[empty]}: ALT has an empty allele. Correct or remove the record.")
        if not UNTESTED.isdisjoint(alt):
            kept = [place for place, text in enumerate(alt) if text not in UNTESTED]
            record, allele, alt = record[kept], allele[kept], [alt[place] for place in kept]
            for table in (codes,) if quality is None else (codes, quality):
                _squeeze(table[rows], kept)
            rows = slice(rows.start, rows.start + len(kept))
        if alt:
            places = record.tolist()
            ids, refs, columns = (
                [texts[place] for place in places] for texts in (records.id, records.ref, records.alts)
            )
            info = None if records.info is None else [records.info[place] for place in places]
            sites = Sites(
                chrom, pos[record], ids, refs, alt, columns, allele, qual[record], passed[record], info, address[record]
            )
            yield Calls(sites, codes[rows], None if quality is None else quality[rows])
        first = stop


def _squeeze(table: NDArray[np.generic], kept: list[int]) -> None:
    for row, source in enumerate(kept):
        if row != source:
            table[row] = table[source]


def positions(name: str, chroms: Sequence[str], column: Sequence[str] | Sequence[int]) -> Ints:
    with suppress(ValueError, OverflowError):
        pos = np.array(column, np.int64)
        if "" not in chroms and np.all((pos >= 0) & (pos <= LAST_POSITION)):
            return pos
    if len(column) == 1:
        raise InputError(f"{name}, {chroms[0]:.40}:{column[0]!s:.40}: this isn't a position. Correct the record.")
    return np.concatenate([positions(name, chroms[at : at + 1], column[at : at + 1]) for at in range(len(column))])


def _site_score(qual: str | float) -> float:
    try:
        return math.nan if qual == "." else float(qual)
    except ValueError:
        return UNREADABLE_QUAL
