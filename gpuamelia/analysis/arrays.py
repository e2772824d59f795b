"""The tests on genotypes that are already in memory."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from gpuamelia.analysis.findings import NOTHING_PASSED, Findings, blank, placed
from gpuamelia.analysis.trait_analysis import TraitAnalysis
from gpuamelia.engine.backend import Backend
from gpuamelia.model.arrays import Floats, Ints
from gpuamelia.model.calls import Calls, Sites
from gpuamelia.model.membership import Membership
from gpuamelia.model.people import Trait
from gpuamelia.options import FilterOptions, InferenceOptions
from gpuamelia.sets.block import Block
from gpuamelia.sets.filters import masks_of
from gpuamelia.sets.ploidy import AUTOSOME


class ArrayScanner:
    """Tests autosomal genes against one trait, keeping its null and permutations between calls."""

    def __init__(
        self, trait: Trait, people: int, filters: FilterOptions, inference: InferenceOptions, backend: Backend
    ):
        """`people` is the number of genotype columns. `filters` has one --maf, and a quality that isn't "auto"."""
        self.analysis, self.backend = TraitAnalysis(trait, people, None, filters, inference), backend

    def scan(
        self,
        codes: np.ndarray,
        variant_offsets: Sequence[int] | Ints,
        *,
        quality: Floats | None = None,
        site_phred: Floats | None = None,
        weights: Floats | None = None,
    ) -> dict[str, Findings]:
        """Each test's findings, with an entry for each gene.

        `codes` is variants x people, in the codes of model.codes, and `quality` each call's chance of being right.
        Gene g has the variants from `first_variant[g]` up to `first_variant[g + 1]`.
        """
        filters, size, genes = self.analysis.filters, len(codes), len(variant_offsets) - 1
        rows, no_text, ploidy_regions = np.arange(size), [""] * size, np.full(size, AUTOSOME)
        qual = np.full(size, np.nan) if site_phred is None else np.asarray(site_phred, np.float64)
        sites = Sites("1", rows + 1, no_text, no_text, no_text, no_text, rows, qual, np.ones(size, bool), None, rows)
        calls = Calls.from_dense(sites, np.asarray(codes, np.uint8))
        if quality is not None:
            calls = replace(calls, quality=np.array(quality, np.float64, order="C"))
        members = Membership(
            allele=rows,
            name=np.repeat(np.arange(genes), np.diff(variant_offsets)).astype(str).tolist(),
            in_mask=np.ones((1, size), bool),
            consequence=no_text,
            weight=np.ones(size) if weights is None else np.asarray(weights, np.float64),
            frequency=None,
            listed=np.full(size, -1),
        )
        collector = self.analysis.collector(masks_of(("all",), filters.maf))
        collector.add(Block(calls, rows, ploidy_regions, None, filters), members, ploidy_regions)
        results = {name: blank(genes, NOTHING_PASSED) for name in self.analysis.tests}
        for batch in collector.batches():
            plan = self.analysis.plan(batch)
            counts = self.analysis.count(plan, self.backend)
            for name, findings in self.analysis.conclude(plan, counts, self.backend.threads).items():
                del findings["mask"]
                tested = findings.pop("gene").astype(np.int64)
                results[name] = placed(findings, tested, genes, NOTHING_PASSED)
        return results
