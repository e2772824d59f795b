"""Gathers one trait's variant sets from blocks of calls, and says what became of every allele."""

from collections.abc import Callable, Mapping, Sequence
from typing import Literal, NamedTuple
from zlib import crc32

import numpy as np

from gpuamelia import ragged
from gpuamelia.model.arrays import Flags, Floats, Ints
from gpuamelia.model.membership import Membership
from gpuamelia.options import FilterOptions
from gpuamelia.sets import combining
from gpuamelia.sets.batch_effects import quality_slope_excess, slope_excess
from gpuamelia.sets.block import CallBlock, PersonLists
from gpuamelia.sets.filters import FrequencyRule, Mask, Status, call_status, first_reason, site_status
from gpuamelia.sets.ploidy import AUTOSOME, MIXED, PAR, X, Y
from gpuamelia.sets.quality_sums import QualitySums
from gpuamelia.sets.sample_index import SampleIndex
from gpuamelia.sets.variant_sets import COMBINED_NAME, UNCERTAIN_CALL, VARIANT, VariantSets

# Given a ploidy region and a set for each of some variants, it returns each variant's own p.
VariantP = Callable[[int, VariantSets], Floats]


class RequiredData(NamedTuple):
    """What the chosen tests need beyond each variant's totals and carriers."""

    quality_sums: bool  # each carrier's `gene_quality_sum` and `gene_called`
    uncertain_calls: Literal["none", "missing", "uncertain"]
    unweighted: bool  # the variants that --weights has no value for
    names: bool = False  # Batch.variant_names


class UsedCarriers(NamedTuple):
    """The carriers of some entries of a Membership."""

    entries: Ints
    sets: VariantSets  # a set for each entry, with people numbered as in the cohort
    values: Floats  # each carrier's value of the trait


class VariantQC(NamedTuple):
    """What became of each entry of a Membership."""

    variants: np.ndarray  # a VARIANT for each
    minor_is_ref: Flags
    status: Ints  # masks x entries
    z: Floats  # the variant's score over its standard error, roughly; NaN if it is in no set that is tested
    p: Floats  # the variant's own p; NaN if no mask uses it, or if it wasn't asked for
    carriers: list[UsedCarriers]  # of the variants that some mask uses, with --carriers


class Batch(NamedTuple):
    """Sets that share a null, in order of gene and then of mask."""

    ploidy_region: int
    genes: list[str]
    masks: Ints
    sets: VariantSets
    variant_names: Sequence[str] = ()  # CHROM:POS:REF:ALT, by a VARIANT's `name`; empty unless they are required


class _KeptVariants(NamedTuple):
    """Variants that wait for the rest of their genes."""

    gene: Ints
    ploidy_region: Ints
    contig: Ints  # a hash of its name
    in_mask: Flags  # masks x variants
    sets: VariantSets  # a set for each variant, with people numbered as in the cohort
    phase: Ints  # of each carrier


class Collector:
    """Takes blocks of calls through `add`, in any order, and then gives whole sets through `batches`."""

    def __init__(
        self,
        samples: Mapping[int, SampleIndex],
        masks: tuple[Mask, ...],
        filters: FilterOptions,
        required: RequiredData,
        open_bytes: float,
        variant_p: VariantP | None = None,
    ):
        """`samples` has AUTOSOME, and X, Y and MIXED if they can be analysed. `open_bytes` is for QualitySums."""
        combining.refuse_conflicts(filters, literal_null=required.uncertain_calls == "uncertain")
        self._samples = samples
        self._masks = masks
        self._filters = filters
        self._required = required
        self._variant_p = variant_p
        self._frequency_rule = FrequencyRule(filters)
        self._catalog_masks = [mask.catalog_mask for mask in masks]
        self._cutoffs = np.array([mask.cutoff for mask in masks])
        self._gene_numbers: dict[str, int] = {}
        self._variant_names: list[str] = []
        if required.names:
            self._variant_names.insert(COMBINED_NAME, "pooled" if filters.pool else "recessive")
        self._kept: list[_KeptVariants] = []
        people = len(samples[AUTOSOME].group)
        self._quality_sums = QualitySums(people, len(masks), open_bytes, by_call=filters.quality == "genotype")

    @property
    def incomplete(self) -> frozenset[str]:
        """The genes whose variants lay too far apart for `open_bytes`. They must be skipped, and read again."""
        return frozenset(name for name, gene in self._gene_numbers.items() if gene in self._quality_sums.reopened)

    def add(
        self, block: CallBlock, members: Membership, ploidy_regions: Ints, *, for_tables: bool = False
    ) -> VariantQC:
        """Keep the members that pass the filters, and return what became of each. `ploidy_regions` follows them.

        With `for_tables`, the result also has the variants' own p and, if --carriers asks, their carriers.
        """
        combining.refuse_conflicts(self._filters, has_weights=bool((members.weight != 1).any()))
        size = len(members.allele)
        qc = VariantQC(
            variants=np.zeros(size, VARIANT),
            minor_is_ref=np.zeros(size, bool),
            status=np.empty((len(self._masks), size), np.int64),
            z=np.full(size, np.nan),
            p=np.full(size, np.nan),
            carriers=[],
        )
        rows = np.searchsorted(block.alleles, members.allele)
        gene = np.array([self._gene_numbers.setdefault(name, len(self._gene_numbers)) for name in members.name])
        ploidy_regions = np.where(ploidy_regions == PAR, AUTOSOME, ploidy_regions)
        for region in np.unique(ploidy_regions).tolist():
            entries = np.flatnonzero(ploidy_regions == region)
            self._filter(block, rows[entries], members, entries, region, qc)
            entries = entries[self._is_kept(qc.status[:, entries]).any(0)]
            if not len(entries):
                continue
            sets = self._keep(block, rows[entries], gene[entries], entries, region, qc)
            qc.z[entries] = _approximate_z(sets, self._samples[region])
            if for_tables:
                self._describe_used(sets, entries, region, qc)
        return qc

    def _filter(
        self, block: CallBlock, rows: Ints, members: Membership, entries: Ints, region: int, qc: VariantQC
    ) -> None:
        """Write the totals and the status of these entries into `qc`."""
        # An allele may be in several genes, and its calls are added up only once.
        distinct_rows, row_of_entry = np.unique(rows, return_inverse=True)
        samples = self._samples.get(region, self._samples[AUTOSOME])
        variants, minor_is_ref = block.totals(distinct_rows, samples)
        status = first_reason(
            site_status(block.sites, block.alleles[distinct_rows], self._filters),
            Status.USED if region in self._samples else Status.NO_NULL_FOR_THIS_CHROMOSOME,
            call_status(variants, samples.group_sizes, self._filters),
        )

        variants = variants.take(row_of_entry)
        variants["weight"] = members.weight[entries]
        outside = None if members.frequency is None else members.frequency[entries]
        variants["maf"] = self._frequency_rule.minor_frequency(variants, outside)
        lacks_weight = np.isnan(variants["weight"]) & (not self._required.unweighted)
        copies = variants["copies"].sum(1)
        in_mask = members.masks_holding(entries, copies, copies / np.maximum(variants["alleles"].sum(1), 1))
        minor_is_ref = minor_is_ref[row_of_entry]
        # Where ALT is the common allele, the carriers are those who lack what its annotation describes.
        # A group file that gives the two alleles the other way round describes REF, which is then the rare one.
        described_is_common = minor_is_ref if members.swapped is None else minor_is_ref & ~members.swapped[entries]
        misdescribed = np.outer(members.mask_describes_alt, described_is_common)

        qc.variants[entries] = variants
        qc.minor_is_ref[entries] = minor_is_ref
        qc.status[:, entries] = first_reason(
            ~in_mask[self._catalog_masks] * Status.NOT_IN_MASK,
            Status.USED if members.excluded is None else members.excluded[entries] * Status.EXCLUDED,
            Status.USED if members.conditioned is None else members.conditioned[entries] * Status.CONDITIONED_ON,
            status[row_of_entry],
            misdescribed[self._catalog_masks] * Status.ALT_IS_COMMON,
            lacks_weight * Status.NO_WEIGHT,
            (variants["maf"] >= self._cutoffs[:, None]) * Status.TOO_COMMON,
        )

    def _is_kept(self, status: Ints) -> Flags:
        """Return whether a variant goes into its set: it is used, or else a permutation may find it rare enough."""
        return (status == Status.USED) | ((status == Status.TOO_COMMON) & self._frequency_rule.depends_on_labels)

    def _keep(self, block: CallBlock, rows: Ints, gene: Ints, entries: Ints, region: int, qc: VariantQC) -> VariantSets:
        """Store these entries' carriers, and return a set for each entry."""
        samples = self._samples[region]
        variants = qc.variants.take(entries)
        if self._required.names:
            variants["name"] = len(self._variant_names) + np.arange(len(rows))
            self._variant_names += [block.sites.allele_name(allele) for allele in block.alleles[rows].tolist()]
        status = qc.status[:, entries]
        counts = variants["carriers"].sum(1).astype(np.int64)
        carrier_offsets, carriers, phase = block.carriers(rows, samples, qc.minor_is_ref[entries], counts)
        uncertain: tuple[Ints, np.ndarray] = np.zeros(len(rows) + 1, np.int64), np.zeros(0, UNCERTAIN_CALL)
        if self._required.uncertain_calls != "none":
            uncertain = block.uncertain_calls(rows, samples, only_missing=self._required.uncertain_calls == "missing")

        sets = VariantSets(np.arange(len(rows) + 1), variants, carrier_offsets, carriers, *uncertain)
        variants["slope_excess"] = slope_excess(sets, block.missing, rows, samples)
        if block.quality is not None:
            variants["quality_slope_excess"] = quality_slope_excess(sets, block.quality, rows, samples)
        contig = np.full(len(rows), crc32(block.sites.contig.encode()))
        self._kept.append(_KeptVariants(gene, np.full(len(rows), region), contig, self._is_kept(status), sets, phase))
        if self._required.quality_sums:
            people = PersonLists(carrier_offsets, carriers["person"])
            self._quality_sums.add(block, rows, gene, status == Status.USED, people)
        return sets

    def _describe_used(self, sets: VariantSets, entries: Ints, region: int, qc: VariantQC) -> None:
        """Write into `qc` the p and the carriers of the entries that some mask uses. `sets` follows `entries`."""
        samples = self._samples[region]
        used = np.flatnonzero((qc.status[:, entries] == Status.USED).any(0))
        if self._filters.carriers:
            used_sets = sets.take(used)
            values = samples.outcome[samples.index_in_null[used_sets.carriers["person"]]]
            qc.carriers.append(UsedCarriers(entries[used], used_sets, values))
        if self._variant_p is not None and len(used):
            alone = sets.regroup(np.arange(len(used) + 1), used)
            alone.variants["cutoff"] = 1
            site_quality = alone.variants["site_quality"][alone.variant_of_carrier]
            alone.carriers["gene_quality_sum"] = alone.carriers["quality"] * site_quality
            alone.carriers["gene_called"] = 1
            _number_people_as_in_null(alone, samples)
            qc.p[entries[used]] = self._variant_p(region, alone)

    def batches(self, skip: frozenset[str] = frozenset()) -> list[Batch]:
        """Return the sets that have a variant to test, but for those of the genes to skip."""
        if not self._kept:
            return []
        kept = _KeptVariants(
            np.concatenate([part.gene for part in self._kept]),
            np.concatenate([part.ploidy_region for part in self._kept]),
            np.concatenate([part.contig for part in self._kept]),
            np.concatenate([part.in_mask for part in self._kept], axis=1),
            VariantSets.concatenate([part.sets for part in self._kept]),
            np.concatenate([part.phase for part in self._kept]),
        )
        names = list(self._gene_numbers)
        is_wanted = np.array([name not in skip for name in names])

        # A variant has an entry here for each of its masks. A set is a pair of a gene and a mask.
        mask, variant = np.nonzero(kept.in_mask & is_wanted[kept.gene])
        set_number = kept.gene[variant] * len(self._masks) + mask
        is_selected = kept.sets.variants["maf"][variant] < self._cutoffs[mask]
        has_selected = np.bincount(set_number, is_selected) > 0
        order = np.lexsort((kept.sets.variants["copies"].sum(1)[variant], set_number))
        order = order[has_selected[set_number[order]]]
        null_of_entry = _null_of_each_gene(kept, len(names))[kept.gene[variant[order]]]

        batches = []
        for region in np.unique(null_of_entry).tolist():
            chosen = order[null_of_entry == region]
            set_numbers, sizes = np.unique(set_number[chosen], return_counts=True)
            genes, masks = np.divmod(set_numbers, len(self._masks))
            sets = kept.sets.regroup(ragged.offsets(sizes), variant[chosen])
            sets.variants["cutoff"] = self._cutoffs[mask[chosen]]
            if self._required.quality_sums:
                self._quality_sums.fill(sets, variant[chosen], genes, masks)
            remaining, sets = self._combine(sets, kept, variant[chosen], self._samples[region])
            _number_people_as_in_null(sets, self._samples[region])
            if len(sets):
                gene_names = [names[gene] for gene in genes[remaining]]
                batches.append(Batch(region, gene_names, masks[remaining], sets, self._variant_names))
        return batches

    def _combine(
        self, sets: VariantSets, kept: _KeptVariants, variants: Ints, samples: SampleIndex
    ) -> tuple[Ints, VariantSets]:
        """Apply --model or --pool to sets that were made of these kept variants.

        Return the indices of the sets that still have a carrier, and those sets.
        """
        if self._filters.model == "recessive":
            _, carriers = ragged.take(kept.sets.carrier_offsets, variants)
            return combining.two_copy_carriers(sets, kept.phase[carriers], kept.contig[variants], samples)
        if self._filters.pool:
            sets = combining.pool_rarest(sets, self._filters.pool, samples.group)
        return np.arange(len(sets)), sets


def _null_of_each_gene(kept: _KeptVariants, genes: int) -> Ints:
    """Return the ploidy region whose null model has everyone who is analysed at any of the gene's variants."""
    on_autosome, on_x, on_y = (
        np.bincount(kept.gene, kept.ploidy_region == region, genes) > 0 for region in (AUTOSOME, X, Y)
    )
    return np.select([on_autosome & (on_x | on_y), on_x, on_y], [MIXED, X, Y], AUTOSOME)


def _number_people_as_in_null(sets: VariantSets, samples: SampleIndex) -> None:
    for calls in sets.carriers, sets.uncertain_calls:
        calls["person"] = samples.index_in_null[calls["person"]]


def _approximate_z(sets: VariantSets, samples: SampleIndex) -> Floats:
    """Return each variant's sum of dose x residual over its rough standard error. A missing call has the mean dose."""
    person = samples.index_in_null[sets.carriers["person"]]
    dose = sets.carriers["dose"]
    mean_dose = sets.per_variant(dose) / sets.variants["called"].sum(1)
    score = sets.per_variant(dose * samples.residual[person]) + mean_dose * sets.variants["missing_residual"]
    variance = sets.per_variant(dose**2 * samples.variance[person])
    return score / np.sqrt(np.maximum(variance, 1e-300))
