"""Sets that are the genes named in the VCF's CSQ or ANN."""

from collections.abc import Collection, Sequence

import numpy as np

from gpuamelia.contigs import Interval
from gpuamelia.model.calls import Sites
from gpuamelia.readers.genes.annotations import Effects, Entry
from gpuamelia.sets.grouping import Members
from gpuamelia.sets.selection import Regions


class AnnotatedSets:
    """Nothing is known of them until the records are read."""

    def __init__(self, effects: Effects, genes: Collection[str], regions: Regions) -> None:
        self._effects, self._genes, self._regions = effects, genes, regions

    def members(self, sites: Sites) -> Members:
        alleles: list[int] = []
        names: list[str] = []
        described: list[list[Entry]] = []
        for allele in np.flatnonzero(self._regions.holds(sites.contig, sites.pos)).tolist():
            info = sites.info[allele] if sites.info else ""
            if 0 < len(self._genes) < 10 and not any(gene in info for gene in self._genes):
                continue
            by_gene: dict[str, list[Entry]] = {}
            for entry in self._effects.entries(sites, info, allele):
                by_gene.setdefault(self._name(entry), []).append(entry)
            by_gene.pop("", None)
            for name in sorted(by_gene):
                alleles.append(allele)
                names.append(name)
                described.append(by_gene[name])
        return Members.unlisted(np.array(alleles, np.int64), names)._replace(entries=described)

    def _name(self, entry: Entry) -> str:
        """The entry's gene; with --gene, by the symbol or the ID that the user gave."""
        name = self._effects.gene(entry)
        if not name or not self._genes:
            return name
        return next((alias for alias in self._effects.aliases(entry) if alias and alias in self._genes), "")

    def intervals(self) -> list[Interval] | None:
        return self._regions.intervals

    def declared(self) -> list[str]:
        return sorted(self._genes)

    def extent(self, name: str) -> tuple[Interval, ...]:
        return ()

    def listed(self) -> Sequence[tuple[str, str]]:
        return ()
