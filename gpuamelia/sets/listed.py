"""The sets of a group file that lists each set's variants, by position or by ID.

A row is one of the file's (set, variant) pairs, as the `Listing` has them. An entry is a row that is kept: it is of a
chosen gene, it may lie in --region, and it doesn't repeat an earlier row.
"""

from collections.abc import Collection, Hashable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from gpuamelia.contigs import Interval
from gpuamelia.errors import InputError
from gpuamelia.model.arrays import Flags, Floats, Ints
from gpuamelia.model.calls import Sites
from gpuamelia.readers.genes.records import Listing
from gpuamelia.sets.coordinates import Extents, factorize
from gpuamelia.sets.grouping import Members, gene_of
from gpuamelia.sets.named_variants import VariantIndex, VariantKeys
from gpuamelia.sets.selection import Regions, require_known


class ListedPairs(Sequence[tuple[str, str]]):
    """Each (set, variant). The variants are packed into one string, which pickles far faster than a list."""

    def __init__(self, names: list[str], set_index: Ints, variants: list[str]) -> None:
        self._names = names
        self._set_index = set_index
        self._text = "".join(variants)
        self._offsets = np.cumsum([0, *map(len, variants)])

    def __len__(self) -> int:
        return len(self._offsets) - 1

    def __getitem__(self, index: Any) -> Any:
        chosen = range(len(self))[index]
        if isinstance(chosen, range):
            return [self[each] for each in chosen]
        return self._names[self._set_index[chosen]], self._text[self._offsets[chosen] : self._offsets[chosen + 1]]

    def __iter__(self) -> Iterator[tuple[str, str]]:
        offsets = self._offsets.tolist()
        for index, start, stop in zip(self._set_index.tolist(), offsets, offsets[1:], strict=False):
            yield self._names[index], self._text[start:stop]


class ListedSets:
    """A `Grouping` that puts an allele in each set that has an entry for it. `Members.listed` indexes the entries.

    The entries that `listed()` returns come first. They are reported as absent if the genotypes lack them. With
    --region, those that are known only by ID come after: they may turn up there, but aren't missed if they don't.
    """

    def __init__(self, listing: Listing, path: Path, genes: Collection[str], regions: Regions) -> None:
        """`path` is the group file, for messages. `genes` has the names of --gene. The listing is changed."""
        if genes:
            names = dict.fromkeys(listing.name + listing.empty_sets)
            require_known(genes, names, path)
            listing = listing.only({name for name in names if name in genes or gene_of(name) in genes})
        self._regions = regions
        self._names, set_index = factorize(listing.name)
        keys = VariantKeys.of(listing.variant, regions.autosomes, by_id=listing.by_id)

        rows = _merge_repeats(listing, set_index, keys.identity(), path)
        reported = rows
        if regions:
            # The edges alternate between starts and stops, so an odd number come before a position that is inside.
            edges_before = np.searchsorted(regions.coordinate_edges(keys.contigs), keys.coordinate[rows], "right")
            inside = edges_before % 2 == 1
            reported = rows[inside]
            rows = np.append(reported, rows[~inside & keys.is_id[rows]])
        self._index = VariantIndex(keys, rows)
        self._set_index = set_index[rows].astype(np.int32)
        self._pairs = ListedPairs(self._names, self._set_index, [listing.variant[row] for row in reported.tolist()])

        # A set gets rows in the results if it was asked for by name, or is known to have a variant in the regions.
        declared = {self._names[index] for index in np.unique(set_index[rows if genes else reported]).tolist()}
        self._declared = sorted(declared.union(() if regions else listing.empty_sets))

        self.has_labels = listing.label is not None
        self._labels, label_index = factorize(listing.label or [""] * len(listing.name))
        self._label_index = label_index[rows].astype(np.int32)
        # For masks and weights: each entry's value in a column, and whether it passes a comparison with one.
        self.numbers: dict[str, Floats] = {field: values[rows] for field, values in listing.numbers.items()}
        self.passes: dict[Hashable, Flags] = {key: flags[rows] for key, flags in listing.passes.items()}

        # IDs outlive a liftover or a realignment, so even one that names a position doesn't say where its set is.
        sets_with_ids = set_index[rows[keys.is_id[rows]]]
        located = rows[~np.isin(set_index[rows], sets_with_ids)]
        coordinate = keys.coordinate[located]
        self._extents = Extents(self._names, keys.contigs, set_index[located], coordinate, coordinate)

    def members(self, sites: Sites, source: int) -> Members:
        candidates = np.flatnonzero(self._regions.holds(sites.contig, sites.pos))
        matches = self._index.find(sites, candidates)
        set_index = self._set_index[matches.variant]
        # An allele that a set names in several ways counts once, by its first match.
        _, first = np.unique(matches.allele * len(self._names) + set_index, return_index=True)
        names = [self._names[index] for index in set_index[first].tolist()]
        return Members(matches.allele[first], names, matches.variant[first], matches.swapped[first])

    def labels(self, entries: Ints) -> list[str]:
        """Return the label that the file gives each of these entries."""
        return [self._labels[index] for index in self._label_index[entries].tolist()]

    def intervals(self) -> list[Interval] | None:
        if self._index.has_ids:
            return self._regions.intervals
        return self._regions.within(self._extents.covered())

    def declared(self) -> list[str]:
        return list(self._declared)

    def extent(self, name: str) -> tuple[Interval, ...]:
        return self._extents.of(name)

    def listed(self) -> Sequence[tuple[str, str]]:
        return self._pairs


def _merge_repeats(listing: Listing, set_index: Ints, identity: Ints, path: Path) -> Ints:
    """Return the first row of each variant of each set. Two rows name one variant if they have the same `identity`.

    In the listing, that row gets the labels of its repeats, and passes what any of them does. Their numbers must agree.
    """
    order = np.lexsort((identity, set_index))
    is_first = np.ones(len(order), bool)
    is_first[1:] = (np.diff(set_index[order]) != 0) | (np.diff(identity[order]) != 0)
    first_rows = order[is_first]
    repeats = order[~is_first]
    originals = first_rows[is_first.cumsum() - 1][~is_first]

    labels = listing.label
    for original, repeat in zip(originals.tolist(), repeats.tolist(), strict=True):
        if labels:
            labels[original] = ",".join(sorted({*labels[original].split(","), labels[repeat]} - {""}))
        for flags in listing.passes.values():
            flags[original] |= flags[repeat]
        for values in listing.numbers.values():
            if abs(values[original] - values[repeat]) > 0:  # false if either has no value
                raise InputError(
                    f"{path} lists {listing.variant[repeat]} twice for {listing.name[repeat]}, with the values "
                    f"{values[original]:g} and {values[repeat]:g}. Keep one."
                )
            values[original] = np.fmax(values[original], values[repeat])
    return np.sort(first_rows)
