"""Sets that are the genes which the VCF's own annotations name, and what those say of any set's alleles."""

import re
from collections.abc import Collection, Sequence

import numpy as np

from gpuamelia.contigs import Interval
from gpuamelia.model.calls import Sites
from gpuamelia.readers.genes.effects import Effects, Entry
from gpuamelia.sets.grouping import Members, gene_of
from gpuamelia.sets.selection import Regions
from gpuamelia.sets.symbols import database_of, gene_key, stable_id

_FEW_GENES = 10  # For fewer, searching INFO for each name is quicker than parsing it.
_NEVER_ESCAPED = re.compile(r"[A-Za-z0-9_.-]+")
_GeneEntries = dict[tuple[str, str], list[Entry]]  # by the gene's name and its stable ID


class AnnotatedSets:
    """A `Grouping` whose sets aren't known until the records are read. They go by the keys of `sets.symbols`."""

    def __init__(self, layouts: Sequence[Effects], genes: Collection[str], regions: Regions) -> None:
        """`layouts` says, for each genotype file, how its annotations are written."""
        self._layouts = layouts
        self._declared = sorted(genes)
        # Which entries belong to NAME@ID depends on the other genes of that name, so they are read too.
        self._genes = frozenset(map(gene_of, genes))
        self._regions = regions

    def members(self, sites: Sites, source: int) -> Members:
        layout = self._layouts[source]
        contig = sites.contig
        positions = sites.pos.tolist()
        candidates = np.flatnonzero(self._regions.holds(contig, sites.pos)).tolist()
        if 0 < len(self._genes) < _FEW_GENES and sites.info and all(map(_NEVER_ESCAPED.fullmatch, self._genes)):
            info = sites.info
            candidates = [allele for allele in candidates if any(gene in info[allele] for gene in self._genes)]

        alleles = []
        keys = []
        entries = []
        effects = []
        for allele in candidates:
            by_gene = self._by_gene(layout, layout.entries(sites, allele))
            if len(by_gene) > 1 and len({name for name, _ in by_gene}) < len(by_gene):
                by_gene = _across_databases(layout, by_gene)
            for gene in sorted(by_gene):
                effect = layout.effect(by_gene[gene])
                if not effect.is_outside:
                    alleles.append(allele)
                    keys.append(gene_key(*gene, contig, positions[allele]))
                    entries.append(by_gene[gene])
                    effects.append(effect)
        return Members.unlisted(np.array(alleles, np.int64), keys)._replace(entries=entries, effects=effects)

    def _by_gene(self, layout: Effects, entries: list[Entry]) -> _GeneEntries:
        by_gene: _GeneEntries = {}
        for entry in entries:
            symbol, written_id = layout.aliases(entry)
            gene_id = stable_id(written_id)
            if self._genes:  # A chosen gene goes by the symbol or the ID that the user gave.
                for name in self._genes.intersection(filter(None, (symbol, written_id, gene_id))):
                    by_gene.setdefault((name, gene_id), []).append(entry)
            elif symbol or gene_id:
                by_gene.setdefault((symbol or gene_id, gene_id), []).append(entry)
        return by_gene

    def intervals(self) -> list[Interval] | None:
        return self._regions.intervals

    def declared(self) -> list[str]:
        return self._declared

    def extent(self, name: str) -> tuple[Interval, ...]:
        return ()

    def listed(self) -> Sequence[tuple[str, str]]:
        return ()


def _across_databases(layout: Effects, by_gene: _GeneEntries) -> _GeneEntries:
    """Return one allele's entries with those of each gene together, though VEP's merged cache gives it several IDs."""
    joined: _GeneEntries = {}
    preferred: dict[str, tuple[str, str]] = {}
    for gene in sorted(by_gene, key=lambda gene: (database_of(gene[1]), gene)):
        if not layout.effect(by_gene[gene]).is_outside:
            first = preferred.setdefault(gene[0], gene)
            is_another_gene = database_of(gene[1]) == database_of(first[1])
            joined.setdefault(gene if is_another_gene else first, []).extend(by_gene[gene])
    return joined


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
