"""Each carrier's sums, over their set's variants, of quality and of being called.

These are the denominators of ARIEL and the collapsing test. Being called, and a quality that is the same for a whole
site, are worked out from the lists of missing calls once the set is whole.

A quality for each call has to be summed as the blocks go by, and for everyone, since anyone may carry a later variant.
When that takes too much memory, the genes that were seen longest ago are closed: only their carriers' sums are kept.
"""

from collections import defaultdict
from itertools import pairwise

import numpy as np

from gpuamelia import ragged
from gpuamelia.model.arrays import Flags, Floats, Ints
from gpuamelia.sets import call_loops
from gpuamelia.sets.block import CallBlock, PersonLists
from gpuamelia.sets.ploidy import X, Y
from gpuamelia.sets.quality_matrix import QualityMatrix
from gpuamelia.sets.variant_sets import VariantSets

OPEN_BYTES = 128 * 2**20  # for the open genes of one piece, over all the traits


def bytes_a_gene(people: int, masks: int) -> int:
    """Return the memory that an open gene takes. Only files with a quality for each call have open genes."""
    return 8 * people * masks


class QualitySums:
    """Gathers what the sums need from each block. Variants are numbered in the order in which they are added."""

    def __init__(self, people: int, masks: int, open_bytes: float, *, by_call: bool) -> None:
        """`by_call` says whether any block may have a quality for each call."""
        self.reopened: set[int] = set()  # the genes that had another variant after they were closed
        self._people = people
        self._by_call = by_call
        self._most_open = open_bytes / bytes_a_gene(people, masks)

        # An entry for each `add`. The lists of missing calls are the block's own, so that all traits share them.
        self._missing: list[tuple[PersonLists, Ints]] = []
        self._ploidy_regions: list[Ints] = []
        self._uniform_quality: list[Floats] = []  # of everyone called, or 0 where each call has its own
        self._left_out: dict[int, Flags] = {}  # by ploidy region

        self._open: dict[int, dict[int, Floats]] = {}  # everyone's sums by gene and mask, the latest gene last
        self._carriers: dict[int, list[Ints]] = defaultdict(list)  # of the genes that aren't closed
        self._closed: dict[int, tuple[Ints, dict[int, Floats]]] = {}  # a gene's carriers, and their sums by mask

    def add(self, block: CallBlock, rows: Ints, gene: Ints, used: Flags, carriers: PersonLists) -> None:
        """Add a variant for each of these rows. `gene`, `used` (masks x rows) and `carriers` follow the rows."""
        ploidy_regions = block.ploidy_regions[rows]
        self._missing.append((block.missing, rows))
        self._ploidy_regions.append(ploidy_regions)
        self._uniform_quality.append(block.site_quality[rows] * (block.quality is None))
        for region in X, Y:
            if region not in self._left_out and region in ploidy_regions:
                self._left_out[region] = block.left_out(region)
        if self._by_call:
            self._add_call_quality(block, rows, gene, used, carriers)

    def _add_call_quality(self, block: CallBlock, rows: Ints, gene: Ints, used: Flags, carriers: PersonLists) -> None:
        genes, gene_index = np.unique(gene, return_inverse=True)
        self.reopened |= self._closed.keys() & genes.tolist()
        by_gene = np.argsort(gene_index, kind="stable")
        offsets, entries = ragged.take(carriers.offsets, by_gene)
        people = carriers.person[entries]
        bounds = offsets[ragged.offsets(np.bincount(gene_index))].tolist()
        for number, (start, stop) in zip(genes.tolist(), pairwise(bounds), strict=True):
            self._carriers[number].append(people[start:stop])
            if block.quality is not None:
                self._open[number] = self._open.pop(number, {})
        if block.quality is not None:
            for mask, is_used in enumerate(used):
                chosen = by_gene[is_used[by_gene]]
                self._add_to_open(block.quality, rows[chosen], gene[chosen], mask)
        while len(self._open) > max(self._most_open, len(genes)):
            self._close(next(iter(self._open)))

    def _add_to_open(self, quality: QualityMatrix, rows: Ints, gene: Ints, mask: int) -> None:
        """Add each row to its gene's sums for one mask. `gene` follows the rows, and ascends."""
        genes, counts = np.unique(gene, return_counts=True)
        sums_of_genes = [self._open[number] for number in genes.tolist()]
        totals = np.zeros((len(genes), self._people))
        for total, sums in zip(totals, sums_of_genes, strict=True):
            if mask in sums:
                total[:] = sums[mask]
        for total, sums in zip(quality.add_rows(ragged.offsets(counts), rows, totals), sums_of_genes, strict=True):
            sums[mask] = total.copy()  # A view would keep the other genes' sums after they are closed.

    def _close(self, gene: int) -> None:
        people = np.unique(np.concatenate(self._carriers.pop(gene)))
        self._closed[gene] = people, {mask: sums[people] for mask, sums in self._open.pop(gene).items()}

    def fill(self, sets: VariantSets, variants: Ints, genes: Ints, masks: Ints) -> None:
        """Write `gene_called` and `gene_quality_sum` into the carriers, whose `person` must follow the cohort.

        `variants` has the number of each of the sets' variants, and `genes` and `masks` follow the sets.
        """
        person = np.ascontiguousarray(sets.carriers["person"])
        carrier_offsets = sets.carrier_offsets[sets.variant_offsets]
        set_of_carrier = ragged.owners(carrier_offsets)
        # The sums are over the variants that the observed labels select.
        variants = variants[sets.selected]
        variant_offsets = ragged.offsets(sets.selected)[sets.variant_offsets]
        uniform_quality = np.concatenate(self._uniform_quality)[variants]

        missing = call_loops.sum_missing_by_carrier(
            variant_offsets, variants, *self._all_missing(), uniform_quality, carrier_offsets, person, self._people
        )
        called = np.diff(variant_offsets)[set_of_carrier] - missing[:, 0]
        quality = ragged.sums(variant_offsets, uniform_quality)[set_of_carrier] - missing[:, 1]
        for region, left_out in self._left_out.items():
            in_region = np.concatenate(self._ploidy_regions)[variants] == region
            called -= left_out[person] * ragged.sums(variant_offsets, in_region)[set_of_carrier]
            quality -= left_out[person] * ragged.sums(variant_offsets, in_region * uniform_quality)[set_of_carrier]
        if self._open or self._closed:
            people = np.split(person, carrier_offsets[1:-1])
            quality += np.concatenate(list(map(self._call_quality, genes.tolist(), masks.tolist(), people)))
        sets.carriers["gene_called"] = called
        sets.carriers["gene_quality_sum"] = quality

    def _all_missing(self) -> PersonLists:
        """Return the missing calls of every variant that was added."""
        lengths = []
        people = []
        for lists, rows in self._missing:
            offsets, chosen = ragged.take(lists.offsets, rows)
            lengths.append(np.diff(offsets))
            people.append(lists.person[chosen])
        return PersonLists(ragged.offsets(np.concatenate(lengths)), np.concatenate(people))

    def _call_quality(self, gene: int, mask: int, people: Ints) -> Floats:
        """Return these carriers' sums over the variants that have a quality for each call."""
        sums = self._open.get(gene, {})
        if gene in self._closed:
            carriers, sums = self._closed[gene]
            people = np.searchsorted(carriers, people)
        return sums[mask][people] if mask in sums else np.zeros(len(people))
