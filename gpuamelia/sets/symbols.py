"""Tells apart the genes that share a symbol in the VCF's annotations.

Whether a symbol is shared is known only once every record has been read. So records are put in sets under a key,
SYMBOL@ID, which depends on the record alone. `settle_names` then turns the keys into the names that users see.
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple

from gpuamelia.contigs import Interval
from gpuamelia.sets.grouping import gene_of
from gpuamelia.sets.ploidy import may_overlap_par

# No gene is longer than this, so variants that are further apart are of different genes, whatever their symbol.
_LONGEST_GENE = 2_500_000
# GENCODE adds a version, and for the copy of a gene in Y's pseudo-autosomal regions, _PAR_Y.
_ENSEMBL_ID = re.compile(r"(ENS[A-Z]*\d+)(?:\.\d+)?(?:_PAR_Y)?")
_STRETCH = "~"  # starts what stands for the ID in the key of a gene that has none
ENSEMBL, NCBI, LRG, OTHER, NO_DATABASE = range(5)  # in order of preference, where one gene has several IDs


@lru_cache(maxsize=16_384)
def stable_id(gene_id: str) -> str:
    """Return the part of a gene's ID that is the same in every release of its database."""
    match = _ENSEMBL_ID.fullmatch(gene_id)
    return match[1] if match else gene_id.replace("@", "")


def database_of(gene_id: str) -> int:
    """Return where an ID is from. Two IDs from one database are two genes, and two from different ones may be one."""
    if not gene_id or gene_id.startswith(_STRETCH):
        return NO_DATABASE
    if _ENSEMBL_ID.fullmatch(gene_id):
        return ENSEMBL
    if gene_id.isdecimal():
        return NCBI
    return LRG if gene_id.startswith("LRG_") else OTHER


def gene_key(name: str, gene_id: str, contig: str, pos: int) -> str:
    """Return the key of a gene at this position. Without an ID, as in BCSQ, the stretch of the genome stands for it."""
    if gene_id:
        return f"{name}@{gene_id}"
    return f"{name}@{_STRETCH}{contig.replace('@', '')}:{pos // _LONGEST_GENE}"


class _Gene(NamedTuple):
    """Keys that are known to be of one gene. The first has its preferred ID."""

    keys: list[str]
    databases: set[int]
    extents: list[Interval]


def settle_names(found: Mapping[str, Sequence[Interval]]) -> dict[str, str]:
    """Return the name for each key, given where each key's alleles lie. Keys of one gene get one name.

    That is the symbol alone unless several genes have it. Those are each SYMBOL@ID, or SYMBOL@CONTIG:POSITION.
    """
    keys_by_symbol = defaultdict(list)
    for key in found:
        keys_by_symbol[gene_of(key)].append(key)

    names = {}
    for symbol, keys in keys_by_symbol.items():
        genes = _genes_among(keys, found)
        for gene in genes:
            name = symbol if len(genes) == 1 else _name_apart(symbol, gene)
            names.update(dict.fromkeys(gene.keys, name))
    return names


def _id_in(key: str) -> str:
    return key.rpartition("@")[2]


def _name_apart(symbol: str, gene: _Gene) -> str:
    if gene.databases != {NO_DATABASE}:
        return gene.keys[0]
    contig, start, _ = min(gene.extents)
    return f"{symbol}@{contig}:{start}"


def _genes_among(keys: list[str], found: Mapping[str, Sequence[Interval]]) -> list[_Gene]:
    """Return the genes that one symbol's keys stand for."""
    keys = sorted(keys, key=lambda key: (database_of(_id_in(key)), key))
    genes = [_Gene([key], {database_of(_id_in(key))}, list(found[key])) for key in keys]
    if genes[0].databases == genes[-1].databases != {NO_DATABASE}:
        return _with_par_copies_joined(genes)
    owner = list(range(len(genes)))  # for each key, the index of the gene that has taken it in

    # The nearest pairs come first, so that of two neighbouring copies, each gets its own ID from the other database.
    for _, one, other in sorted(_near_pairs(genes)):
        first, second = sorted((owner[one], owner[other]))
        if first != second and genes[first].databases & genes[second].databases <= {NO_DATABASE}:
            genes[first] = _joined(genes[first], genes[second])
            owner = [first if index == second else index for index in owner]
    return _with_par_copies_joined([genes[index] for index in sorted(set(owner))])


def _near_pairs(genes: list[_Gene]) -> Iterator[tuple[int, int, int]]:
    """Yield the gap and the two indices of each pair of genes that lie near enough to be one."""
    extents = sorted((extent, index) for index, gene in enumerate(genes) for extent in gene.extents)
    for rank, (extent, index) in enumerate(extents):
        for later in range(rank + 1, len(extents)):
            later_extent, later_index = extents[later]
            gap = later_extent.start - extent.end
            if later_extent.contig != extent.contig or gap >= _LONGEST_GENE:
                break
            yield max(gap, 0), index, later_index


def _with_par_copies_joined(genes: list[_Gene]) -> list[_Gene]:
    """Return the genes, with the two copies of a pseudo-autosomal one made one.

    Ensembl gives such a gene one ID on X and another on Y, though a person's copies are alleles.
    """
    in_pars = [gene for gene in genes if all(map(may_overlap_par, gene.extents))]
    if len(in_pars) != 2:
        return genes
    on_x, on_y = sorted(in_pars, key=lambda gene: min(gene.extents))
    if max(on_x.extents).contig == min(on_y.extents).contig:
        return genes
    return [_joined(on_x, on_y), *(gene for gene in genes if gene not in in_pars)]


def _joined(one: _Gene, other: _Gene) -> _Gene:
    keys = sorted(one.keys + other.keys, key=lambda key: database_of(_id_in(key)))
    return _Gene(keys, one.databases | other.databases, one.extents + other.extents)
