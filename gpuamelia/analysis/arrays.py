"""The tests on genotypes that are already in memory."""

from collections.abc import Sequence

import numpy as np

from gpuamelia import ragged
from gpuamelia.analysis.findings import Findings, blank, placed
from gpuamelia.analysis.plan import Plan
from gpuamelia.analysis.trait_analysis import TraitAnalysis
from gpuamelia.engine.backend import Backend
from gpuamelia.model.arrays import Floats, Ints
from gpuamelia.model.calls import Calls, Sites
from gpuamelia.model.membership import Membership
from gpuamelia.model.people import Trait
from gpuamelia.options import FilterOptions, InferenceOptions
from gpuamelia.sets.block import CallBlock
from gpuamelia.sets.filters import masks_of
from gpuamelia.sets.ploidy import AUTOSOME


class ArrayScanner:
    """Tests autosomal genes against one trait, keeping its null model and permutations between calls."""

    def __init__(
        self, trait: Trait, people: int, filters: FilterOptions, inference: InferenceOptions, backend: Backend
    ) -> None:
        """`people` is the number of genotype columns. `filters` has one --maf, and a quality that isn't "auto"."""
        self._masks = masks_of(("all",), filters.maf)
        self.analysis = TraitAnalysis(trait, people, None, filters, inference, self._masks)
        self.backend = backend

    def scan(
        self,
        codes: np.ndarray,
        variant_offsets: Sequence[int] | Ints,
        *,
        quality: Floats | None = None,
        site_phred: Floats | None = None,
        weights: Floats | None = None,
    ) -> dict[str, Findings]:
        """Return each test's findings, with an entry for each gene. The arguments are those of `plans`."""
        analysis = self.analysis
        genes = len(variant_offsets) - 1
        results = {name: blank(genes, analysis.note_without_sets) for name in analysis.tests}
        plans = self.plans(codes, variant_offsets, quality=quality, site_phred=site_phred, weights=weights)
        for plan, counts in zip(plans, analysis.count(plans, self.backend), strict=True):
            problems = analysis.tail_problems(plan, counts)
            estimates = analysis.refine(plan.ploidy_region, problems, self.backend.threads)
            concluded = analysis.conclude(plan, counts, estimates)
            for name in analysis.tests:
                findings = {column: concluded[name][column] for column in results[name]}
                tested = concluded[name]["gene"].astype(np.int64)
                results[name] = placed(findings, tested, genes, analysis.note_without_sets)
        return results

    def plans(
        self,
        codes: np.ndarray,
        variant_offsets: Sequence[int] | Ints,
        *,
        quality: Floats | None = None,
        site_phred: Floats | None = None,
        weights: Floats | None = None,
    ) -> list[Plan]:
        """Return the genes ready for counting: one plan, or none if no variant passes the filters.

        `codes` is variants x people, in the codes of `model.codes`, and `quality` each call's chance of being right.
        Gene g has the variants from `variant_offsets[g]` up to `variant_offsets[g + 1]`, and is named `str(g)`.
        """
        variants = np.arange(len(codes))
        if quality is not None:
            quality = np.array(quality, np.float64, order="C")  # A copy, as missing calls' qualities are overwritten.
        calls = Calls.from_dense(_nameless_sites(len(codes), site_phred), np.asarray(codes, np.uint8), quality)
        gene_of_variant = ragged.owners(np.asarray(variant_offsets))
        members = Membership(
            allele=variants,
            name=gene_of_variant.astype(str).tolist(),
            in_mask=np.ones((1, len(codes)), bool),
            consequence=[""] * len(codes),
            weight=np.ones(len(codes)) if weights is None else np.asarray(weights, np.float64),
            frequency=None,
            listed=np.full(len(codes), -1),
        )
        autosomal = np.full(len(codes), AUTOSOME)
        collector = self.analysis.collector(self._masks)
        collector.add(CallBlock(calls, variants, autosomal, None, self.analysis.filters), members, autosomal)
        return [self.analysis.plan(batch) for batch in collector.batches()]


def _nameless_sites(count: int, site_phred: Floats | None) -> Sites:
    """Return sites at the positions 1, 2, ... of chromosome 1, which pass FILTER and have no IDs or alleles."""
    numbers = np.arange(count)
    no_text = [""] * count
    return Sites(
        chrom="1",
        pos=numbers + 1,
        id=no_text,
        ref=no_text,
        alt=no_text,
        alts=no_text,
        allele=np.ones(count, np.int64),
        qual=np.full(count, np.nan) if site_phred is None else np.asarray(site_phred, np.float64),
        passed=np.ones(count, bool),
        info=None,
        address=numbers,
    )
