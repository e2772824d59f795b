"""The genes that replicates are drawn from: simulated, or read from the user's genotypes."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from hashlib import blake2b
from pathlib import Path

import numpy as np

from gpuamelia.contigs import canonical
from gpuamelia.errors import InputError
from gpuamelia.model.arrays import Floats
from gpuamelia.model.calls import Source
from gpuamelia.model.codes import HOM_ALT, MISSING
from gpuamelia.options import FilterOptions, GenotypeOptions, SetOptions
from gpuamelia.simulate import asimit, ladouceur
from gpuamelia.simulate.genes import Codes, frequencies, sequenced_gene
from gpuamelia.simulate.grid import Cell

REGIONS = 10
MOST_GENES = 100
MOST_CALLS = 2_000_000_000
# A haploid call is a homozygote, and a half call is missing.
_COPIES = np.array([0, 1, 2, MISSING, 0, 2, MISSING, MISSING], np.uint8)
_Allele = tuple[str, int, str, str]


@dataclass(frozen=True)
class Pool:
    """A gene's genotypes, on disk so that workers share one copy."""

    path: Path
    maf: Floats
    people: int

    @classmethod
    def of(cls, codes: Codes, path: Path) -> "Pool":
        np.save(path, codes)
        return cls(path, frequencies(codes), codes.shape[1])

    def load(self) -> Codes:
        return np.asarray(np.load(self.path, mmap_mode="r"))


def simulated_pools(cell: Cell, seed: int, scratch: Path) -> list[Pool]:
    rng, people = np.random.default_rng(seed), cell.people
    if isinstance(cell, asimit.Asimit):
        genes = (asimit.region(rng, people) for _ in range(REGIONS))
    else:
        genes = (sequenced_gene(rng, variants, people) for variants in ladouceur.GENE_SIZES)
    return [Pool.of(codes, scratch / f"{people}-{number}.npy") for number, codes in enumerate(genes)]


def read_pools(design: str, genotypes: GenotypeOptions, sets: SetOptions, seed: int, scratch: Path) -> dict[str, Pool]:
    """Autosomal genes that have a variant rare enough to be causal. Of many, a sample that follows from their names."""
    from gpuamelia.readers.genotypes import open_sources

    def lot(name: str) -> bytes:
        return blake2b(f"{seed} {name}".encode(), digest_size=8).digest()

    sources = open_sources(genotypes, scratch)
    genes: dict[str, dict[_Allele, Codes]] = {}
    last_lot, room = b"\xff" * 8, MOST_CALLS // len(sources[0].samples)

    def wanted(name: str) -> bool:
        return lot(name) <= last_lot

    for name, allele, codes in _variants(sources, sets, wanted):
        if not wanted(name):
            continue
        if allele in genes.setdefault(name, {}):
            raise InputError(
                f"{':'.join(map(str, allele))} is there twice. Remove one, as with bcftools norm -d exact."
            )
        genes[name][allele] = codes.copy()
        room -= 1
        if len(genes) > MOST_GENES:
            room += len(genes.pop(max(genes, key=lot)))
            last_lot = max(map(lot, genes))
        if room < 0:
            raise InputError(f"The genes have over {MOST_CALLS:,} calls. Choose fewer with --gene or --region.")
    pools = {}
    for number, name in enumerate(sorted(genes, key=lot)):
        variants = genes.pop(name)
        pool = Pool.of(np.array([variants[allele] for allele in sorted(variants)]), scratch / f"gene-{number}.npy")
        if (pool.maf < asimit.CAUSAL_MAF if design == "asimit" else pool.maf <= ladouceur.RARE_MAF).any():
            pools[name] = pool
    if not pools:
        rare = asimit.CAUSAL_MAF if design == "asimit" else ladouceur.RARE_MAF
        raise InputError(
            f"No autosomal gene has a usable variant under {rare:.0%} MAF in {sources[0].name}, so none can be causal. "
            "Check that the genes and genotypes share a genome build."
        )
    return pools


def _variants(
    sources: Sequence[Source], sets: SetOptions, wanted: Callable[[str], bool]
) -> Iterator[tuple[str, _Allele, Codes]]:
    """Each gene's variants that a scan would keep at any MAF, as copies of the minor allele."""
    from gpuamelia.sets.catalog import open_catalog
    from gpuamelia.sets.ploidy import AUTOSOME, ploidy_regions_of

    catalog, samples = open_catalog(sets, sources[0].header), sorted(sources[0].samples)
    for source in sources:
        if sorted(source.samples) != samples:
            raise InputError(f"{source.name} and {sources[0].name} have different samples. Give files of one cohort.")
        columns = np.array(sorted(range(len(samples)), key=source.samples.__getitem__))
        for span in source.spans(4096, catalog.intervals()):
            for calls in source.read(span, columns, quality=False, info=catalog.needs_info):
                sites, members = calls.sites, catalog.assign(calls.sites)
                names = set(filter(wanted, set(members.name)))
                kept = np.flatnonzero(members.in_mask.any(axis=0) & np.array([n in names for n in members.name], bool))
                rows = members.allele[kept]
                codes = _COPIES.take(calls.codes[rows])
                major = (frequencies(codes) > 0.5)[:, None] & (codes != MISSING)
                codes[major] = HOM_ALT - codes[major]
                usable = (
                    sites.passed[rows] & (ploidy_regions_of(sites, rows, "auto") == AUTOSOME) & (frequencies(codes) > 0)
                )
                usable &= (codes == MISSING).mean(axis=1) <= FilterOptions().max_missing
                for member, at, own in zip(kept[usable], rows[usable], codes[usable], strict=True):
                    allele = canonical(sites.chrom), int(sites.pos[at]), sites.ref[at], sites.alt[at]
                    yield members.name[member], allele, own
