"""Simulates a biobank's exomes: a PLINK 2 fileset, its genes, a phenotype table, and regenie's group files.

A gene has about 500 variants, nearly half of them singletons, and each variant has a few missing calls. There are ten
covariates, a binary trait `status` with about 5% cases, and a quantitative trait `height`. In every 500 genes, one
named RISK has variants of up to five copies that raise both traits. A study's genes are the first of any larger one.
"""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import pgenlib
from scipy.special import expit

from gpuamelia.model.arrays import Floats, Ints

COVARIATES = ("age", "sex", *(f"PC{number}" for number in range(1, 9)))
_GENE_SPACING = 20_000
_PGEN_MISSING = -9


@dataclass(frozen=True)
class Biobank:
    """A study's design. Its data follow from it."""

    genes: int
    people: int = 500_000

    @property
    def gene_sizes(self) -> Ints:
        """Each gene's number of variants."""
        return np.random.default_rng(1).lognormal(5.95, 0.7, self.genes).clip(10, 8000).astype(int)

    def write(self, folder: Path) -> None:
        """Write cohort.pgen, .pvar and .psam, genes.bed, pheno.tsv, and regenie.anno, .sets and .masks."""
        burden = np.zeros(self.people)
        variant_count = int(self.gene_sizes.sum())
        with pgenlib.PgenWriter(bytes(folder / "cohort.pgen"), self.people, variant_count, False) as pgen:
            for gene, size in enumerate(self.gene_sizes):
                self._write_calls(pgen, gene, size, burden)
        self._write_variants(folder)
        self._write_people(folder, burden)

    def _write_calls(self, pgen: pgenlib.PgenWriter, gene: int, size: int, burden: Floats) -> None:
        """Append a gene's variants to the file, and add its risk alleles to each person's `burden`."""
        rng = np.random.default_rng([2, gene])
        calls = np.zeros(self.people, np.int8)
        for copies in np.minimum(rng.zipf(1.65, size), self.people // 2):
            carriers = rng.choice(2 * self.people, copies, replace=False) % self.people
            uncalled = rng.integers(self.people, size=int(self.people * min(rng.lognormal(-8.5, 1.5), 0.05)))
            np.add.at(calls, carriers, 1)
            calls[uncalled] = _PGEN_MISSING
            pgen.append_biallelic(calls)
            calls[carriers] = 0
            calls[uncalled] = 0
            if _is_risk(gene) and copies <= 5:
                burden[carriers] += 1

    def _write_variants(self, folder: Path) -> None:
        tables: dict[str, list[str]] = {
            "cohort.pvar": ["#CHROM\tPOS\tID\tREF\tALT"],
            "genes.bed": [],
            "regenie.anno": [],
            "regenie.sets": [],
            "regenie.masks": ["all variant"],
        }
        for gene, size in enumerate(self.gene_sizes):
            name = f"{'RISK' if _is_risk(gene) else 'GENE'}{gene}"
            chrom = 1 + gene * 22 // self.genes
            start = _GENE_SPACING * (gene + 1)
            ids = {position: f"{chrom}:{position}:A:G" for position in range(start + 1, start + 1 + 2 * size, 2)}
            tables["cohort.pvar"] += [f"{chrom}\t{position}\t{variant}\tA\tG" for position, variant in ids.items()]
            tables["genes.bed"].append(f"{chrom}\t{start}\t{start + _GENE_SPACING - 1000}\t{name}")
            tables["regenie.anno"] += [f"{variant} {name} variant" for variant in ids.values()]
            tables["regenie.sets"].append(f"{name} {chrom} {start} {','.join(ids.values())}")
        for file, lines in tables.items():
            (folder / file).write_text("\n".join(lines) + "\n")

    def _write_people(self, folder: Path, burden: Floats) -> None:
        rng = np.random.default_rng(3)
        samples = [f"S{person}" for person in range(self.people)]
        table = pd.DataFrame({"FID": samples, "IID": samples})
        table["age"] = rng.normal(57, 8, self.people).round().astype(int)
        table["sex"] = rng.integers(1, 3, self.people)
        for component in COVARIATES[2:]:
            table[component] = rng.normal(size=self.people)
        from_covariates = 0.04 * (table["age"] - 57) + 0.3 * (table["sex"] - 1.5) + 0.2 * table["PC1"]
        table["status"] = (rng.random(self.people) < expit(-3 + from_covariates + 1.2 * burden)).astype(int)
        table["height"] = from_covariates + 0.35 * burden + rng.normal(size=self.people)
        table.to_csv(folder / "pheno.tsv", sep="\t", index=False, float_format="%.4f")
        table[["FID", "IID", "sex"]].to_csv(
            folder / "cohort.psam", sep="\t", index=False, header=["#FID", "IID", "SEX"]
        )


def _is_risk(gene: int) -> bool:
    return gene % 500 == 7
