"""Gathers one trait's variant sets from blocks of calls, and says what became of every allele."""

from collections.abc import Mapping
from typing import Literal, NamedTuple

import numpy as np

from gpuamelia import ragged
from gpuamelia.model.arrays import Flags, Floats, Ints
from gpuamelia.model.membership import Membership
from gpuamelia.options import FilterOptions
from gpuamelia.sets.block import Block, SampleIndex
from gpuamelia.sets.filters import Mask, Status, call_status, minor_frequency, site_status
from gpuamelia.sets.ploidy import AUTOSOME, MIXED, PAR, X, Y
from gpuamelia.sets.quality_sums import QualitySums
from gpuamelia.sets.variant_sets import CARRIER, UNCERTAIN_CALL, VARIANT, VariantSets


class Needs(NamedTuple):
    """What the tests want kept beyond the carriers."""

    coverage: bool
    uncertain_calls: Literal["none", "missing", "uncertain"]
    unweighted: bool  # the variants that --weights has no value for


class VariantQC(NamedTuple):
    """What became of each entry of a Membership."""

    variants: np.ndarray
    flipped: Flags
    z: Floats  # the variant's score over its standard error, roughly; NaN if it isn't used
    status: Ints  # masks x entries


class Batch(NamedTuple):
    """Sets that share a null, in order of gene and then mask."""

    ploidy_region: int
    genes: list[str]
    masks: Ints
    sets: VariantSets


class _Piece(NamedTuple):
    """The variants that one block gives."""

    gene: Ints
    ploidy_region: Ints
    in_mask: Flags  # masks x variants
    sets: VariantSets  # a set for each variant, with people as places in the cohort


class Collector:
    def __init__(
        self,
        rosters: Mapping[int, SampleIndex],
        masks: tuple[Mask, ...],
        filters: FilterOptions,
        needs: Needs,
        open_bytes: float,
    ):
        """`rosters` has AUTOSOME, and X, Y and MIXED if they can be analysed. `open_bytes` is for Coverage."""
        self._rosters, self._masks, self._filters, self._needs = rosters, masks, filters, needs
        self._genes: dict[str, int] = {}
        self._pieces: list[_Piece] = []
        self._coverage = QualitySums(len(rosters[AUTOSOME].group), len(masks), open_bytes)

    @property
    def incomplete(self) -> frozenset[str]:
        """Genes whose variants lay too far apart for `open_bytes`. They must be skipped, and read again."""
        return frozenset(name for name, gene in self._genes.items() if gene in self._coverage.reopened)

    def add(self, block: Block, members: Membership, ploidy_regions: Ints) -> VariantQC:
        """`zones` follows the members."""
        size = len(members.allele)
        ledger = VariantQC(
            np.zeros(size, VARIANT),
            np.zeros(size, bool),
            np.full(size, np.nan),
            np.empty((len(self._masks), size), np.int64),
        )
        gene = np.array([self._genes.setdefault(name, len(self._genes)) for name in members.name])
        ploidy_regions = np.where(ploidy_regions == PAR, AUTOSOME, ploidy_regions)
        for ploidy_region in np.unique(ploidy_regions).tolist():
            entries = np.flatnonzero(ploidy_regions == ploidy_region)
            self._judge(block, members, entries, ploidy_region, ledger)
            if ploidy_region in self._rosters:
                self._keep(block, members.allele, gene, entries, ploidy_region, ledger)
        return ledger

    def _judge(self, block: Block, members: Membership, entries: Ints, ploidy_region: int, ledger: VariantQC) -> None:
        rows, row_of_entry = np.unique(members.allele[entries], return_inverse=True)
        roster = self._rosters.get(ploidy_region, self._rosters[AUTOSOME])
        variants, flipped = block.totals(rows, roster)
        status = site_status(block.sites, rows, self._filters)
        if ploidy_region in self._rosters:
            status = np.where(status, status, call_status(variants, roster.sizes, self._filters))
        else:
            status = np.where(status, status, Status.NO_NULL_FOR_THIS_CHROMOSOME)
        variants, status = variants.take(row_of_entry), status[row_of_entry]
        variants["weight"] = members.weight[entries]
        outside = None if members.frequency is None else members.frequency[entries]
        variants["maf"] = minor_frequency(variants, outside, self._filters)
        if not self._needs.unweighted:
            status[(status == Status.USED) & np.isnan(variants["weight"])] = Status.NO_WEIGHT
        for place, mask in enumerate(self._masks):
            common = (status == Status.USED) & (variants["maf"] >= mask.cutoff)
            inside = members.in_mask[mask.consequences, entries]
            ledger.status[place, entries] = np.where(
                inside, np.where(common, Status.TOO_COMMON, status), Status.NOT_IN_MASK
            )
        ledger.variants[entries], ledger.flipped[entries] = variants, flipped[row_of_entry]

    def _keep(
        self, block: Block, alleles: Ints, gene: Ints, entries: Ints, ploidy_region: int, ledger: VariantQC
    ) -> None:
        roster, used = self._rosters[ploidy_region], ledger.status[:, entries] == Status.USED
        in_mask = used | (ledger.status[:, entries] == Status.TOO_COMMON) & (self._filters.maf_from != "all")
        kept = in_mask.any(0)
        entries, used, in_mask = entries[kept], used[:, kept], in_mask[:, kept]
        rows, variants = alleles[entries].astype(np.int64), ledger.variants.take(entries)
        carriers = block.carriers(rows, roster, ledger.flipped[entries], int(variants["carriers"].sum()))
        uncertain_calls: tuple[Ints, np.ndarray] = np.zeros(len(rows) + 1, np.int64), np.zeros(0, UNCERTAIN_CALL)
        if self._needs.uncertain_calls != "none":
            uncertain_calls = block.uncertain_calls(rows, roster, self._needs.uncertain_calls == "uncertain")
        sets = VariantSets(np.arange(len(rows) + 1), variants, *carriers, *uncertain_calls)
        self._pieces.append(_Piece(gene[entries], np.full(len(rows), ploidy_region), in_mask, sets))

        person, dose = sets.carriers["person"], sets.carriers["dose"]
        mean = sets.per_variant(dose) / variants["called"].sum(1)
        score = sets.per_variant(dose * roster.columns[2, person]) + mean * variants["missing_residual"]
        ledger.z[entries] = score / np.sqrt(np.maximum(sets.per_variant(dose**2 * roster.columns[3, person]), 1e-300))

        if self._needs.coverage:
            self._coverage.add(block, rows, gene[entries], used, sets.carrier_offsets, person)

    def batches(self, skip: frozenset[str] = frozenset()) -> list[Batch]:
        """The sets that have a variant to test, but for the genes to skip."""
        if not self._pieces:
            return []
        names = list(self._genes)
        gene, ploidy_region, in_mask = (np.concatenate([piece[k] for piece in self._pieces], axis=-1) for k in range(3))
        pool = _joined([piece.sets for piece in self._pieces])
        in_mask &= np.array([name not in skip for name in names])[gene]
        on = [np.bincount(gene, ploidy_region == one, len(names)) > 0 for one in (AUTOSOME, X, Y)]
        zone_of_gene = np.select([on[AUTOSOME] & (on[X] | on[Y]), on[X], on[Y]], [MIXED, X, Y], AUTOSOME)

        mask, variant = np.nonzero(in_mask)
        key = gene[variant] * len(self._masks) + mask
        cutoff = np.array([one.cutoff for one in self._masks])[mask]
        has_any = np.bincount(key, pool.variants["maf"][variant] < cutoff) > 0
        order = np.lexsort((pool.variants["copies"].sum(1)[variant], key))
        order = order[has_any[key[order]]]
        batches = []
        for one in np.unique(zone_of_gene[gene[variant[order]]]).tolist():
            chosen = order[zone_of_gene[gene[variant[order]]] == one]
            keys, sizes = np.unique(key[chosen], return_counts=True)
            genes, masks = np.divmod(keys, len(self._masks))
            sets = pool.regroup(ragged.offsets(sizes), variant[chosen])
            sets.variants["cutoff"] = cutoff[chosen]
            if self._needs.coverage:
                self._fill_coverage(sets, genes, masks)
            for entries in sets.carriers, sets.uncertain_calls:
                entries["person"] = self._rosters[one].place[entries["person"]]
            batches.append(Batch(one, [names[k] for k in genes], masks, sets))
        return batches

    def _fill_coverage(self, sets: VariantSets, genes: Ints, masks: Ints) -> None:
        bounds, carriers = sets.carrier_offsets[sets.variant_offsets], sets.carriers
        people = np.split(carriers["person"], bounds[1:-1])
        lost = np.hstack(list(map(self._coverage.lost, genes.tolist(), masks.tolist(), people)))
        carriers["gene_quality_sum"] = (
            np.repeat(sets.per_set(sets.selected * sets.variants["site_quality"]), np.diff(bounds)) - lost[0]
        )
        carriers["gene_called"] = np.repeat(sets.per_set(sets.selected), np.diff(bounds)) - lost[1]


def _joined(pieces: list[VariantSets]) -> VariantSets:
    def ends_to_end(firsts: list[Ints]) -> Ints:
        return ragged.offsets(np.concatenate([np.diff(first) for first in firsts]))

    return VariantSets(
        ends_to_end([piece.variant_offsets for piece in pieces]),
        np.concatenate([piece.variants for piece in pieces], dtype=VARIANT),
        ends_to_end([piece.carrier_offsets for piece in pieces]),
        np.concatenate([piece.carriers for piece in pieces], dtype=CARRIER),
        ends_to_end([piece.uncertain_offsets for piece in pieces]),
        np.concatenate([piece.uncertain_calls for piece in pieces], dtype=UNCERTAIN_CALL),
    )
