"""Genome-wide coordinates, which let one sorted array serve every contig.

A coordinate is the contig's index times STRIDE, plus the position.
"""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from gpuamelia import ragged
from gpuamelia.contigs import LAST_POSITION, Interval, canonical, rank
from gpuamelia.intervals import merge_by_group
from gpuamelia.model.arrays import Ints

STRIDE = 2 * LAST_POSITION  # leaves a hole between contigs, so that their ranges never merge


def factorize(values: Sequence[str]) -> tuple[list[str], Ints]:
    """Return the distinct values in sorted order, and each value's index among them."""
    distinct = sorted(set(values))
    index_of = {value: index for index, value in enumerate(distinct)}
    return distinct, np.fromiter(map(index_of.__getitem__, values), np.int64, len(values))


def factorize_contigs(chroms: Sequence[str], autosomes: int) -> tuple[list[str], Ints]:
    """Return the canonical contigs in their usual order, and each entry's index among them."""
    spellings, spelling = factorize(chroms)
    contig_of_spelling = [canonical(chrom, autosomes) for chrom in spellings]
    contigs = sorted(set(contig_of_spelling), key=lambda contig: rank(contig, autosomes))
    index_of = {contig: index for index, contig in enumerate(contigs)}
    return contigs, np.array([index_of[contig] for contig in contig_of_spelling], np.int64)[spelling]


def expand_ranges(start: Ints, stop: Ints) -> tuple[Ints, Ints]:
    """Lay range(start[i], stop[i]) end to end for every i. Return each element's i, and the elements."""
    offsets = ragged.offsets(stop - start)
    which = ragged.owners(offsets)
    return which, np.arange(len(which)) + (start - offsets[:-1])[which]


def as_intervals(contigs: Sequence[str], start: Ints, end: Ints) -> list[Interval]:
    """Return inclusive ranges of coordinates as intervals on named contigs."""
    names = [contigs[index] for index in (start // STRIDE).tolist()]
    return list(map(Interval, names, (start % STRIDE).tolist(), (end % STRIDE).tolist()))


def covered_intervals(contigs: Sequence[str], start: Ints, end: Ints) -> list[Interval]:
    """Return the positions that these inclusive ranges cover, as disjoint intervals in the usual order."""
    _, starts, stops = merge_by_group(np.zeros_like(start), start, end + 1)
    return as_intervals(contigs, starts, stops - 1)


class Extents:
    """The first and last position of each set on each of its contigs."""

    def __init__(self, names: list[str], contigs: list[str], set_index: Ints, start: Ints, end: Ints) -> None:
        self._names = names
        self._contigs = contigs
        # With this gap, all of a set's ranges on one contig merge, and those on different contigs don't.
        self._set_index, self._start, stop = merge_by_group(set_index, start, end + 1, gap=LAST_POSITION - 2)
        self._end = stop - 1

    @cached_property
    def _by_name(self) -> dict[str, tuple[Interval, ...]]:
        extents: dict[str, tuple[Interval, ...]] = {}
        intervals = as_intervals(self._contigs, self._start, self._end)
        for index, interval in zip(self._set_index.tolist(), intervals, strict=True):
            name = self._names[index]
            extents[name] = (*extents.get(name, ()), interval)
        return extents

    def __getstate__(self) -> dict[str, object]:
        # The dictionary is slow to pickle, and few workers need it.
        return {name: value for name, value in vars(self).items() if name != "_by_name"}

    def of(self, name: str) -> tuple[Interval, ...]:
        """Return the set's interval on each of its contigs."""
        return self._by_name.get(name, ())

    def covered(self) -> list[Interval]:
        """Return the positions within any set's extent, as disjoint intervals."""
        return covered_intervals(self._contigs, self._start, self._end)
