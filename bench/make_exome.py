"""Simulates a joint-called exome study: a bgzipped VCF, its genes and a phenotype table.

A gene has about 30 variants, half of them singletons. About 1.5% of calls are missing, and GQ follows the depth. In
every 1,000 genes, one named RISK has rare alleles that are four times as common in cases, and one named MIXED has both
risk and protective alleles. The other genes have no effect, and none affects the quantitative trait `height`.
"""

from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import repeat
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from gpuamelia.model.arrays import Flags, Floats, Ints
from gpuamelia.model.codes import MISSING
from gpuamelia.readers.genotypes.bgzf import END_MARKER, compress_blocks

ALL_FIELDS = "GT:AD:DP:GQ:PL"
_PLANTED = {7: "RISK", 57: "MIXED"}  # by the gene's number, modulo 1,000
_GENE_SPACING = 10_000
_DEEPEST = 250
_HEADER = """\
##fileformat=VCFv4.2
##FILTER=<ID=PASS,Description="Passed">
##FORMAT=<ID=GT,Number=1,Type=String,Description="Genotype">
##FORMAT=<ID=AD,Number=R,Type=Integer,Description="Reads of each allele">
##FORMAT=<ID=DP,Number=1,Type=Integer,Description="Reads">
##FORMAT=<ID=GQ,Number=1,Type=Integer,Description="Genotype quality">
##FORMAT=<ID=PL,Number=G,Type=Integer,Description="Genotype likelihoods">
"""


class Variant(NamedTuple):
    """One variant's calls."""

    codes: Ints  # each person's copies of the allele, or MISSING
    site: int  # the row of `Exome.depths` that has its depths


@dataclass(frozen=True)
class Exome:
    """A study's design. Its data follow from it."""

    genes: int
    people: int = 2000
    fields: str = ALL_FIELDS  # or GT, or GT:GQ
    case_share: float = 0.5
    planted: bool = True

    @cached_property
    def is_case(self) -> Flags:
        return np.random.default_rng(1).permutation(self.people) < self.people * self.case_share

    @cached_property
    def height(self) -> Floats:
        return np.random.default_rng(2).normal(size=self.people)

    @cached_property
    def depths(self) -> Ints:
        """Sites x people. The variants share a few hundred sites' depths, which makes them far quicker to write."""
        rng = np.random.default_rng(3)
        sites = min(500, 4_000_000 // self.people)
        mean_depth = rng.lognormal(3.3, 0.55, (sites, 1)) * rng.lognormal(0, 0.25, self.people)
        return np.minimum(1 + rng.poisson(mean_depth), _DEEPEST)

    def kind(self, gene: int) -> str:
        """Return RISK, MIXED or GENE."""
        return _PLANTED.get(gene % 1000, "GENE") if self.planted else "GENE"

    def variants(self, gene: int) -> Iterator[Variant]:
        """Yield a gene's variants."""
        rng = np.random.default_rng([4, gene])
        kind = self.kind(gene)
        size = max(1, int(rng.lognormal(3.1, 0.78))) if kind == "GENE" else 60
        for index in range(size):
            if rng.random() < 0.16:
                copies = max(1, round(2 * self.people * np.exp(rng.uniform(np.log(0.002), np.log(0.5)))))
            else:
                copies = min(rng.zipf(2.1), self.people // 10)
            chances = None
            if kind != "GENE" and copies < 0.1 * self.people:
                risk = 0.25 if kind == "MIXED" and index % 2 else 4
                weights = np.tile(np.where(self.is_case, risk, 1), 2)
                chances = weights / weights.sum()
            haplotypes = rng.choice(2 * self.people, copies, replace=False, p=chances)
            codes = np.bincount(haplotypes % self.people, minlength=self.people).astype(np.uint8)
            uncalled = rng.integers(self.people, size=rng.binomial(self.people, rng.beta(0.4, 26)))
            codes[uncalled[codes[uncalled] == 0]] = MISSING
            yield Variant(codes, int(rng.integers(len(self.depths))))

    def as_arrays(self) -> dict[str, np.ndarray]:
        """Return the genes as the arguments of `ArrayScanner.plans`."""
        genes = [list(self.variants(gene)) for gene in range(self.genes)]
        codes = np.array([variant.codes for gene in genes for variant in gene])
        depths = self.depths[[variant.site for gene in genes for variant in gene]]
        return {
            "codes": codes,
            "variant_offsets": np.cumsum([0, *map(len, genes)]),
            "quality": 1 - 10 ** (-_genotype_quality(codes, depths) / 10),
        }

    def write(self, folder: Path) -> None:
        """Write cohort.vcf.gz, genes.bed and pheno.tsv."""
        samples = [f"S{person:06}" for person in range(self.people)]
        rng = np.random.default_rng(5)
        table = {
            "IID": samples,
            "status": self.is_case.astype(int),
            "height": self.height,
            "age": rng.normal(55 + 2 * self.is_case, 10).astype(int),
            "sex": rng.integers(1, 3, self.people),
            "PC1": rng.normal(size=self.people),
            "PC2": rng.normal(size=self.people),
        }
        pd.DataFrame(table).to_csv(folder / "pheno.tsv", sep="\t", index=False, float_format="%.4f")

        with (folder / "genes.bed").open("w") as bed:
            for gene in range(self.genes):
                chrom, start = _location(self, gene)
                print(chrom, start, start + _GENE_SPACING - 1000, f"{self.kind(gene)}{gene}", sep="\t", file=bed)

        contigs = "".join(f"##contig=<ID=chr{number},length=250000000>\n" for number in range(1, 23))
        columns = "\t".join(["#CHROM", "POS", "ID", "REF", "ALT", "QUAL", "FILTER", "INFO", "FORMAT", *samples])
        design = Exome(self.genes, self.people, self.fields, self.case_share, self.planted)  # without cached arrays
        with (folder / "cohort.vcf.gz").open("wb") as vcf, ProcessPoolExecutor() as pool:
            vcf.write(compress_blocks(f"{_HEADER}{contigs}{columns}\n".encode()))
            vcf.writelines(pool.map(_compressed_records, repeat(design), range(self.genes), chunksize=8))
            vcf.write(END_MARKER)


def _location(exome: Exome, gene: int) -> tuple[str, int]:
    """Return a gene's chromosome and start."""
    return f"chr{1 + gene * 22 // exome.genes}", _GENE_SPACING * (gene + 1)


def _genotype_quality(codes: Ints | int, depth: Ints | int) -> Ints:
    return np.minimum(99, depth * np.where(codes == 1, 9, 3) - depth % 3)


def _call_text(fields: str, code: int, depth: int) -> bytes:
    if code == MISSING:
        return b"./."
    quality = int(_genotype_quality(code, depth))
    alt_reads = depth * code // 2
    likelihoods = [(0, quality, 15 * quality), (quality, 0, quality + 9 * depth), (15 * quality, quality, 0)][code]
    values = {
        "GT": ("0/0", "0/1", "1/1")[code],
        "AD": f"{depth - alt_reads},{alt_reads}",
        "DP": str(depth),
        "GQ": str(quality),
        "PL": ",".join(map(str, likelihoods)),
    }
    return ":".join(values[field] for field in fields.split(":")).encode()


@cache
def _prepared(exome: Exome) -> tuple[Exome, np.ndarray, list[list[bytes]]]:
    """Return what a process keeps: the design, each call's text by code and depth, and each site's calls if all 0/0."""
    texts = np.empty((MISSING + 1, _DEEPEST + 1), object)
    for code in 0, 1, 2, MISSING:
        texts[code] = [_call_text(exome.fields, code, depth) for depth in range(_DEEPEST + 1)]
    return exome, texts, texts[0, exome.depths].tolist()


def _compressed_records(design: Exome, gene: int) -> bytes:
    exome, texts, reference_calls = _prepared(design)
    chrom, start = _location(exome, gene)
    variants = list(exome.variants(gene))
    positions = np.linspace(start + 1, start + _GENE_SPACING - 1001, len(variants)).astype(int)
    lines = []
    for position, (codes, site) in zip(positions, variants, strict=True):
        calls = reference_calls[site].copy()
        others = np.flatnonzero(codes)
        for person, text in zip(others.tolist(), texts[codes[others], exome.depths[site, others]], strict=True):
            calls[person] = text
        start_of_line = f"{chrom}\t{position}\t.\tA\tG\t{30 + site}\tPASS\t.\t{exome.fields}\t"
        lines += [start_of_line.encode(), b"\t".join(calls), b"\n"]
    return compress_blocks(b"".join(lines))
