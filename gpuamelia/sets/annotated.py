"""Sets that are the genes which the VCF's own annotations name, and what those say of any set's alleles."""

from collections.abc import Collection, Sequence

import numpy as np

from gpuamelia.contigs import Interval
from gpuamelia.model.calls import Sites
from gpuamelia.readers.genes.effects import Effects, Entry
from gpuamelia.sets.grouping import Members, gene_of
from gpuamelia.sets.selection import Regions

_FEW_GENES = 10  # For fewer, searching INFO for each name is quicker than parsing it.


class AnnotatedSets:
    """Nothing is known of these sets until the records are read."""

    def __init__(self, layouts: Sequence[Effects], genes: Collection[str], regions: Regions) -> None:
        """`layouts` has each genotype file's."""
        self._layouts = layouts
        self._genes = genes
        self._regions = regions

    def members(self, sites: Sites, source: int) -> Members:
        layout = self._layouts[source]
        candidates = np.flatnonzero(self._regions.holds(sites.contig, sites.pos)).tolist()
        if 0 < len(self._genes) < _FEW_GENES and sites.info:
            info = sites.info
            candidates = [allele for allele in candidates if any(gene in info[allele] for gene in self._genes)]

        alleles, names, entries, effects = [], [], [], []
        for allele in candidates:
            by_gene = self._by_gene(layout, layout.entries(sites, allele))
            for name in sorted(by_gene):
                effect = layout.effect(by_gene[name])
                if not effect.is_outside:
                    alleles.append(allele)
                    names.append(name)
                    entries.append(by_gene[name])
                    effects.append(effect)
        return Members.unlisted(np.array(alleles, np.int64), names)._replace(entries=entries, effects=effects)

    def _by_gene(self, layout: Effects, entries: list[Entry]) -> dict[str, list[Entry]]:
        by_gene: dict[str, list[Entry]] = {}
        for entry in entries:
            if not self._genes:
                by_gene.setdefault(layout.gene(entry), []).append(entry)
                continue
            # A chosen gene goes by the symbol or the ID that the user gave. Genes that share a symbol stay apart.
            symbol, gene_id = layout.aliases(entry)
            if symbol in self._genes:
                name = symbol if layout.gene(entry) == symbol else f"{symbol}@{gene_id}"
                by_gene.setdefault(name, []).append(entry)
            if gene_id in self._genes and gene_id != symbol:
                by_gene.setdefault(gene_id, []).append(entry)
        by_gene.pop("", None)
        return by_gene

    def intervals(self) -> list[Interval] | None:
        return self._regions.intervals

    def declared(self) -> list[str]:
        return sorted(self._genes)

    def extent(self, name: str) -> tuple[Interval, ...]:
        return ()

    def listed(self) -> Sequence[tuple[str, str]]:
        return ()


def with_effects(members: Members, sites: Sites, layout: Effects) -> Members:
    """Return the members with the entries about each one's gene, or all of its allele's if none names that gene."""
    alleles = members.allele.tolist()
    of_allele = {allele: layout.entries(sites, allele) for allele in dict.fromkeys(alleles)}
    genes = {name: gene_of(name) for name in set(members.name)}
    entries = []
    for allele, name in zip(alleles, members.name, strict=True):
        gene = genes[name]
        entries.append([entry for entry in of_allele[allele] if gene in layout.aliases(entry)] or of_allele[allele])
    return members._replace(entries=entries, effects=list(map(layout.effect, entries)))
