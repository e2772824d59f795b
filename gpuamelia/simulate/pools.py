"""The genes that replicates are drawn from: simulated, or read from the user's genotypes."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from hashlib import blake2b
from pathlib import Path

import numpy as np

from gpuamelia.contigs import Interval
from gpuamelia.errors import InputError
from gpuamelia.model.arrays import Flags, Floats
from gpuamelia.model.calls import Calls, Source
from gpuamelia.model.codes import HAPLOID_ALT, HAPLOID_REF, HET, HOM_ALT, HOM_REF, MISSING
from gpuamelia.model.membership import Catalog
from gpuamelia.options import FilterOptions, GenotypeOptions, SetOptions
from gpuamelia.readers.genotypes import open_sources
from gpuamelia.sets.catalog import open_catalog
from gpuamelia.sets.grouping import extents_by_set, gene_of
from gpuamelia.sets.ploidy import AUTOSOME, ploidy_regions_of
from gpuamelia.simulate import asimit, ladouceur
from gpuamelia.simulate.genes import Codes, frequencies, sequenced_gene
from gpuamelia.simulate.grid import Cell

REGIONS = 10  # Asimit's design takes this many simulated regions in turn.
MOST_GENES = 100
MOST_CALLS = 2_000_000_000
_RECORDS_A_SPAN = 4096
_Allele = tuple[str, int, str, str]  # contig, position, REF and ALT


@dataclass(frozen=True)
class GenePool:
    """A gene's genotypes in a population. They are kept on disk, so that workers share one copy."""

    path: Path
    maf: Floats
    people: int

    @classmethod
    def save(cls, codes: Codes, path: Path) -> "GenePool":
        """Write the genotypes at the path, and return their pool."""
        np.save(path, codes)
        return cls(path, frequencies(codes), codes.shape[1])

    def load(self) -> Codes:
        """Return the genotypes, mapped from the disk."""
        return np.asarray(np.load(self.path, mmap_mode="r"))


def simulated_pools(cell: Cell, seed: int, scratch: Path) -> list[GenePool]:
    """Return the design's genes for studies of this cell's size."""
    rng = np.random.default_rng(seed)
    if isinstance(cell, asimit.Asimit):
        genes = (asimit.region(rng, cell.people) for _ in range(REGIONS))
    else:
        genes = (sequenced_gene(rng, variants, cell.people) for variants in ladouceur.GENE_SIZES)
    return [GenePool.save(codes, scratch / f"{cell.people}-{number}.npy") for number, codes in enumerate(genes)]


class _GeneSample:
    """A random sample of at most MOST_GENES genes, taken in one pass over their variants.

    Each name is hashed with the seed, and the lowest hashes are kept. So the sample doesn't depend on the order
    of the records, and a gene that has once been dropped never comes back with only some of its variants.
    """

    def __init__(self, seed: int) -> None:
        self.genes: dict[str, dict[tuple[str, _Allele], Codes]] = {}  # by symbol, and then by set and allele
        self._seed = seed
        self._highest_hash = b"\xff" * 8
        self._calls = 0

    def hash_of(self, name: str) -> bytes:
        """Return a set's rank in the sample, which genes that share a symbol have in common."""
        return blake2b(f"{self._seed} {gene_of(name)}".encode(), digest_size=8).digest()

    def wants(self, name: str) -> bool:
        """Return whether this set could still be in the sample."""
        return self.hash_of(name) <= self._highest_hash

    def add(self, name: str, allele: _Allele, codes: Codes) -> None:
        if not self.wants(name):
            return
        variants = self.genes.setdefault(gene_of(name), {})
        if (name, allele) in variants:
            variant = ":".join(map(str, allele))
            raise InputError(f"{variant} is there twice. Remove one, as with bcftools norm -d exact.")
        variants[name, allele] = codes.copy()  # A view would keep its whole block in memory.
        self._calls += len(codes)
        if len(self.genes) > MOST_GENES:
            dropped = self.genes.pop(max(self.genes, key=self.hash_of))
            self._calls -= len(dropped) * len(codes)
            self._highest_hash = max(map(self.hash_of, self.genes))
        if self._calls > MOST_CALLS:
            raise InputError(f"The genes have over {MOST_CALLS:,} calls. Choose fewer with --gene or --region.")

    def take_genes(self, catalog: Catalog) -> Iterator[tuple[str, dict[_Allele, Codes]]]:
        """Empty the sample, yielding each gene's name and variants. Genes that share a symbol come apart here."""
        for symbol in sorted(self.genes, key=self.hash_of):
            variants = self.genes.pop(symbol)
            positions = ((key, Interval(contig, pos, pos)) for key, (contig, pos, _, _) in variants)
            name_of_key = catalog.settle_names(extents_by_set(positions))
            by_name: dict[str, dict[_Allele, Codes]] = defaultdict(dict)
            for (key, allele), codes in variants.items():
                by_name[name_of_key.get(key, key)][allele] = codes
            yield from sorted(by_name.items())


def read_pools(
    design: str, genotypes: GenotypeOptions, sets: SetOptions, seed: int, scratch: Path
) -> dict[str, GenePool]:
    """Return the user's autosomal genes that have a variant rare enough to be causal, or a sample of them, by name."""
    sources = open_sources(genotypes, scratch)
    catalog = open_catalog(
        sets,
        *(source.header for source in sources),
        file_names=[source.name for source in sources],
        autosomes=sources[0].autosomes,
    )
    sample = _GeneSample(seed)
    for name, allele, codes in _read_variants(sources, catalog, sample.wants):
        sample.add(name, allele, codes)

    causal_maf = asimit.CAUSAL_MAF if design == "asimit" else ladouceur.RARE_MAF
    pools = {}
    for number, (name, variants) in enumerate(sample.take_genes(catalog)):
        pool = GenePool.save(
            np.array([variants[allele] for allele in sorted(variants)]), scratch / f"gene-{number}.npy"
        )
        can_be_causal = pool.maf < causal_maf if design == "asimit" else pool.maf <= causal_maf
        if can_be_causal.any():
            pools[name] = pool
    if not pools:
        raise InputError(
            f"No autosomal gene has a usable variant under {causal_maf:.0%} MAF in {sources[0].name}, so none can be "
            "causal. Check that the genes and genotypes share a genome build."
        )
    return pools


def _read_variants(
    sources: Sequence[Source], catalog: Catalog, is_wanted: Callable[[str], bool]
) -> Iterator[tuple[str, _Allele, Codes]]:
    """Yield the gene, allele and genotypes of each autosomal variant that a scan would keep at some MAF."""
    for source_index, calls in _read_blocks(sources, catalog):
        sites = calls.sites
        members = catalog.assign(sites, source_index)
        wanted_names = set(filter(is_wanted, set(members.name)))
        in_wanted_gene = np.array([name in wanted_names for name in members.name], bool)
        kept = np.flatnonzero(members.in_mask.any(axis=0) & in_wanted_gene)
        if not len(kept):
            continue
        rows = members.allele[kept]
        codes, minor_is_ref = _minor_allele_copies(calls.dense_codes()[rows])
        maf = frequencies(codes)
        mac = codes.sum(axis=1, where=codes != MISSING, dtype=np.float64)
        # A mask that goes by ALT's annotation says nothing of those who carry REF.
        in_mask = members.masks_holding(kept, mac, maf) & ~np.outer(members.mask_describes_alt, minor_is_ref)
        is_usable = in_mask.any(axis=0) & (maf > 0) & sites.passed[rows]
        is_usable &= ploidy_regions_of(sites, rows, "auto") == AUTOSOME
        is_usable &= (codes == MISSING).mean(axis=1) <= FilterOptions().max_missing
        for member, row, copies in zip(kept[is_usable], rows[is_usable], codes[is_usable], strict=True):
            allele = sites.contig, int(sites.pos[row]), sites.ref[row], sites.alt[row]
            yield members.name[member], allele, copies


def _read_blocks(sources: Sequence[Source], catalog: Catalog) -> Iterator[tuple[int, Calls]]:
    """Yield each block that may lie in the catalog's genes, after its file's index. People are sorted by name."""
    samples = sorted(sources[0].samples)
    for source_index, source in enumerate(sources):
        if sorted(source.samples) != samples:
            raise InputError(f"{source.name} and {sources[0].name} have different samples. Give files of one cohort.")
        columns = np.array(sorted(range(len(samples)), key=source.samples.__getitem__))
        for span in source.spans(_RECORDS_A_SPAN, catalog.intervals()):
            for calls in source.read(span, columns, quality=False, info=catalog.needs_info):
                yield source_index, calls


def _minor_allele_copies(call_codes: Codes) -> tuple[Codes, Flags]:
    """Return 0, 1, 2 or MISSING for each call, and for each variant whether its minor allele is REF.

    A haploid call counts as a homozygote, and a half call is missing.
    """
    copies_of_code = np.full(256, MISSING, np.uint8)
    copies_of_code[[HOM_REF, HET, HOM_ALT, HAPLOID_REF, HAPLOID_ALT]] = 0, 1, 2, 0, 2
    copies = copies_of_code.take(call_codes)
    minor_is_ref = frequencies(copies) > 0.5
    counts_major_allele = minor_is_ref[:, None] & (copies != MISSING)
    copies[counts_major_allele] = 2 - copies[counts_major_allele]
    return copies, minor_is_ref
