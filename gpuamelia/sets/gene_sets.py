"""The sets of --gene-sets, each of which joins its genes' variants."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import chain, pairwise
from pathlib import Path

import numpy as np

from gpuamelia import ragged
from gpuamelia.contigs import Interval, rank
from gpuamelia.errors import InputError
from gpuamelia.model.arrays import Flags, Floats, Ints
from gpuamelia.model.calls import Sites
from gpuamelia.model.membership import Catalog, Membership
from gpuamelia.readers.genes.consequences import most_severe
from gpuamelia.readers.text import examples
from gpuamelia.sets.coordinates import factorize
from gpuamelia.sets.grouping import gene_of
from gpuamelia.sets.listed import ListedPairs

MAX_PAIRS = 10_000_000  # of a set and a gene
MAX_VARIANT_PAIRS = 50_000_000  # of a set and a variant, in a group file or in one block of records


def check_size(gene_sets: Mapping[str, Sequence[str]], path: Path) -> None:
    """Refuse a file with more pairs of a set and a gene than can be tested."""
    pairs = sum(map(len, gene_sets.values()))
    if pairs > MAX_PAIRS:
        raise InputError(f"{path} has {pairs:,} pairs of a set and a gene, and the limit is {MAX_PAIRS:,}. Split it.")


def known_genes(
    gene_sets: Mapping[str, Sequence[str]], known: set[str], path: Path, source: Path
) -> tuple[frozenset[str], list[str]]:
    """Return the sets' genes that the gene file has, and a note on those that it lacks."""
    wanted = dict.fromkeys(chain.from_iterable(gene_sets.values()))
    unknown = [gene for gene in wanted if gene not in known]
    if len(unknown) == len(wanted):
        raise InputError(
            f"{source} has none of the genes of {path}, such as {examples(unknown, 3)}. "
            f"It has {examples(sorted(known), 3)}. Both files must use symbols, or the same kind of ID."
        )
    notes = [f"{len(unknown):,} of the gene sets' {len(wanted):,} genes aren't in {source}: {examples(unknown)}."]
    return frozenset(wanted).intersection(known), notes if unknown else []


class GeneSetCatalog:
    """A Catalog of gene sets, made from one of genes.

    Masks are judged gene by gene. An allele in several genes of one set counts once in it: it is in a mask if it is so
    for any of them, and has the most severe of their consequences and the largest of their weights.
    """

    def __init__(
        self, genes: Catalog, gene_sets: Mapping[str, Sequence[str]], notes: Sequence[str], autosomes: int
    ) -> None:
        self.masks = genes.masks
        self.needs_info = genes.needs_info
        self.notes = (*genes.notes, *notes)
        genes.notes = ()  # They name files, which the digest of a catalog must not depend on.
        self._genes = genes
        self._autosomes = autosomes
        self._names = sorted(gene_sets)

        sets_of: dict[str, list[int]] = {}
        for index, name in enumerate(self._names):
            for gene in gene_sets[name]:
                sets_of.setdefault(gene, []).append(index)
        self._gene_index = {gene: index for index, gene in enumerate(sets_of)}
        # A last, empty list serves any gene that is in no set.
        self._set_offsets = ragged.offsets(np.array([*map(len, sets_of.values()), 0]))
        self._set_index = np.fromiter(chain.from_iterable(sets_of.values()), np.int32)

        self._extents = self._joined_extents()
        self._list_variants()

    def _sets_of(self, genes: Sequence[str]) -> tuple[Ints, Ints]:
        """Return a pair for each set of each of these genes: the gene's index among them, and the set's index."""
        names, name_index = factorize(genes)
        in_no_set = len(self._gene_index)
        indices = [self._gene_index.get(name, self._gene_index.get(gene_of(name), in_no_set)) for name in names]
        gene_index = np.array(indices, np.int64)[name_index]
        count = int((self._set_offsets[gene_index + 1] - self._set_offsets[gene_index]).sum())
        if count > MAX_VARIANT_PAIRS:
            raise InputError(
                f"--gene-sets makes {count:,} pairs of a set and a variant, and the limit is {MAX_VARIANT_PAIRS:,}. "
                "Test fewer sets at a time."
            )
        offsets, elements = ragged.take(self._set_offsets, gene_index)
        return ragged.owners(offsets), self._set_index[elements].astype(np.int64)

    def _joined_extents(self) -> dict[str, tuple[Interval, ...]]:
        """Return the extent of each set that has a known gene. It is empty unless all its genes' are known."""
        genes = self._genes.declared()
        gene_extents = [self._genes.extent(gene) for gene in genes]
        extents_of: dict[int, list[tuple[Interval, ...]]] = {}
        for gene, index in zip(*(column.tolist() for column in self._sets_of(genes)), strict=True):
            extents_of.setdefault(index, []).append(gene_extents[gene])
        return {
            self._names[index]: self._hull(extents) if all(extents) else () for index, extents in extents_of.items()
        }

    def _hull(self, extents: list[tuple[Interval, ...]]) -> tuple[Interval, ...]:
        ends: dict[str, list[int]] = {}
        for contig, start, end in chain.from_iterable(extents):
            ends.setdefault(contig, []).extend((start, end))
        contigs = sorted(ends, key=lambda contig: rank(contig, self._autosomes))
        return tuple(Interval(contig, min(ends[contig]), max(ends[contig])) for contig in contigs)

    def _list_variants(self) -> None:
        """List each variant of the group file once for each set, so that those which are missing get their rows."""
        pairs = list(self._genes.listed())
        variants, self._variant_of_pair = factorize([variant for _, variant in pairs])
        self._variant_count = len(variants)
        pair, set_index = self._sets_of([gene for gene, _ in pairs])
        self._listed_keys = np.unique(set_index * len(variants) + self._variant_of_pair[pair])
        set_index, variant = np.divmod(self._listed_keys, max(len(variants), 1))
        self._listed = ListedPairs(self._names, set_index, [variants[index] for index in variant.tolist()])

    def assign(self, sites: Sites, source: int = 0) -> Membership:
        in_genes = self._genes.assign(sites, source)
        entry, set_index = self._sets_of(in_genes.name)
        key = in_genes.allele[entry].astype(np.int64) * len(self._names) + set_index
        order = np.argsort(key, kind="stable")
        starts = np.unique(key[order], return_index=True)[1]
        offsets = np.append(starts, len(order))
        set_index = set_index[order][starts]

        # `parts` has an entry for each allele, set and gene. Each run of one allele and set becomes one entry.
        parts = in_genes.take(entry[order])
        first = parts.take(starts)
        listed = np.full(len(starts), -1)
        is_listed = first.listed >= 0
        keys = set_index[is_listed] * self._variant_count + self._variant_of_pair[first.listed[is_listed]]
        listed[is_listed] = np.searchsorted(self._listed_keys, keys)
        return replace(
            first,
            name=[self._names[index] for index in set_index.tolist()],
            in_mask=_any_of(parts.in_mask, starts),
            consequence=[most_severe(parts.consequence[start:stop]) for start, stop in pairwise(offsets.tolist())],
            weight=_largest_of(parts.weight, starts),
            frequency=None if parts.frequency is None else _largest_of(parts.frequency, starts),
            listed=listed,
            count_masks=None if parts.count_masks is None else parts.count_masks.join(offsets),
            exclusions_met=in_genes.exclusions_met,
        )

    def settle_names(self, found: Mapping[str, Sequence[Interval]]) -> dict[str, str]:
        return {}

    def exclusion_notes(self, met: Ints, searched: Sequence[Interval]) -> list[str]:
        # Most of a pathway's stretch lies between its genes, so it says nothing of where variants are to be expected.
        return self._genes.exclusion_notes(met, [])

    def intervals(self) -> list[Interval] | None:
        return self._genes.intervals()

    def declared(self) -> list[str]:
        return sorted(self._extents)

    def extent(self, name: str) -> tuple[Interval, ...]:
        return self._extents.get(name, ())

    def listed(self) -> Sequence[tuple[str, str]]:
        return self._listed


def _any_of(flags: Flags, starts: Ints) -> Flags:
    return np.logical_or.reduceat(flags, starts, axis=1)


def _largest_of(values: Floats, starts: Ints) -> Floats:
    return np.fmax.reduceat(values, starts)
