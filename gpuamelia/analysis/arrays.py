"""The tests on genotypes that are already in memory."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from gpuamelia.analysis.analyst import Analyst
from gpuamelia.analysis.findings import NOTHING_PASSED, Findings, blank, placed
from gpuamelia.engine.backend import Backend
from gpuamelia.model import Calls, Floats, Ints, Membership, Sites, Trait
from gpuamelia.options import FilterOptions, InferenceOptions
from gpuamelia.sets.block import Block
from gpuamelia.sets.filters import masks_of
from gpuamelia.sets.zones import AUTOSOME


class ArrayScanner:
    """Tests autosomal genes against one trait, keeping its null and permutations between calls."""

    def __init__(
        self, trait: Trait, people: int, filters: FilterOptions, inference: InferenceOptions, backend: Backend
    ):
        """`people` is the number of genotype columns. `filters` has one --maf, and a quality that isn't "auto"."""
        self.analyst, self.backend = Analyst(trait, people, None, filters, inference), backend

    def scan(
        self,
        codes: np.ndarray,
        first_variant: Sequence[int] | Ints,
        *,
        quality: Floats | None = None,
        site_phred: Floats | None = None,
        weights: Floats | None = None,
    ) -> dict[str, Findings]:
        """Each test's findings, with an entry for each gene.

        `codes` is variants x people, in the codes of gpuamelia.model, and `quality` each call's chance of being right.
        Gene g has the variants from `first_variant[g]` up to `first_variant[g + 1]`.
        """
        filters, size, genes = self.analyst.filters, len(codes), len(first_variant) - 1
        rows, no_text, zones = np.arange(size), [""] * size, np.full(size, AUTOSOME)
        qual = np.full(size, np.nan) if site_phred is None else np.asarray(site_phred, np.float64)
        sites = Sites("1", rows + 1, no_text, no_text, no_text, no_text, rows, qual, np.ones(size, bool), None, rows)
        calls = Calls(sites, np.array(codes, np.uint8, order="C"), None)
        if quality is not None:
            calls = replace(calls, quality=np.array(quality, np.float64, order="C"))
        members = Membership(
            allele=rows,
            name=np.repeat(np.arange(genes), np.diff(first_variant)).astype(str).tolist(),
            in_mask=np.ones((1, size), bool),
            consequence=no_text,
            weight=np.ones(size) if weights is None else np.asarray(weights, np.float64),
            frequency=None,
            listed=np.full(size, -1),
        )
        collector = self.analyst.collector(masks_of(("all",), filters.maf))
        collector.add(Block(calls, rows, zones, None, filters), members, zones)
        results = {name: blank(genes, NOTHING_PASSED) for name in self.analyst.tests}
        for batch in collector.batches():
            plan = self.analyst.plan(batch)
            counts = self.analyst.count(plan, self.backend)
            for name, findings in self.analyst.conclude(plan, counts, self.backend.threads).items():
                del findings["mask"]
                tested = findings.pop("gene").astype(np.int64)
                results[name] = placed(findings, tested, genes, NOTHING_PASSED)
        return results
