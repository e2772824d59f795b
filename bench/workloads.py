"""The studies that the benchmarks run on. Each is made once, and kept in the work folder."""

import os
import shutil
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from gpuamelia.model.codes import MISSING
from gpuamelia.simulate.files import write_study
from gpuamelia.simulate.genes import PHREDS, Gene

WORK = Path(os.environ.get("GPUAMELIA_BENCH", Path(__file__).with_name("work"))).absolute()
# The project's reference generator and design trials, which are kept beside the repository with the public data.
COMPANION = Path(os.environ.get("GPUAMELIA_DATA", Path(__file__).parents[2] / "shared" / "data")).absolute().parent
GENERATOR = COMPANION / "tools" / "make_cohort.py"


@dataclass(frozen=True)
class Workload:
    """A folder with cohort.vcf.gz, genes.bed, and pheno.tsv with status, age, sex, PC1 and PC2."""

    folder: Path

    @property
    def vcf(self) -> Path:
        return self.folder / "cohort.vcf.gz"

    @property
    def files(self) -> dict[str, object]:
        return {
            "vcf": self.vcf,
            "pheno": self.folder / "pheno.tsv",
            "genes": self.folder / "genes.bed",
            "trait": "status",
        }

    def indexed(self) -> "Workload":
        """The same files with a tabix index, if tabix is installed."""
        folder = self.folder / "indexed"
        if shutil.which("tabix") and not (folder / "cohort.vcf.gz.tbi").exists():
            folder.mkdir(exist_ok=True)
            for name in "cohort.vcf.gz", "pheno.tsv", "genes.bed":
                (folder / name).unlink(missing_ok=True)
                (folder / name).hardlink_to(self.folder / name)
            subprocess.run(["tabix", folder / "cohort.vcf.gz"], check=True)
        return Workload(folder) if folder.exists() else self


def reference(genes: int, *, gt_only: bool = False) -> Workload:
    """2,000 people with GT:AD:DP:GQ:PL. Without the reference generator, a simulated study of the same shape."""
    if not GENERATOR.exists():
        return simulated(2000, genes, gt_only=gt_only)
    folder = WORK / f"reference-{genes}{'-gt' * gt_only}"
    if not (folder / "done").exists():
        fields = "GT" if gt_only else "full"
        subprocess.run([sys.executable, GENERATOR, folder, "--genes", str(genes), "--fields", fields], check=True)
        (folder / "done").touch()
    return Workload(folder)


def simulated(people: int, genes: int, *, case_share: float = 0.5, gt_only: bool = False, seed: int = 20) -> Workload:
    """GT:GQ calls with no association, and a quantitative trait `height` too."""
    folder = WORK / f"simulated-{people}-{genes}-{case_share:g}-{seed}{'-gt' * gt_only}"
    if not (folder / "pheno.tsv").exists():
        rng = np.random.default_rng([seed, people])
        status = 1 * (rng.permutation(people) < people * case_share)
        traits = {"status": status, "age": rng.normal(55 + 2 * status, 10).round(), "sex": rng.integers(1, 3, people)}
        traits |= {name: rng.normal(size=people).round(4) for name in ("PC1", "PC2", "height")}
        names = [f"GENE{number}" for number in range(genes)]
        write_study(
            folder, names, _genes(rng, people, genes), traits, gq_type=None if gt_only else "Integer", force=True
        )
    return Workload(folder)


def _genes(rng: np.random.Generator, people: int, genes: int) -> Iterator[Gene]:
    """About 30 variants a gene, half of them singletons, with 1.5% of calls missing."""
    depth = rng.poisson(rng.lognormal(3.3, 0.55, (64, 1)) * rng.lognormal(0, 0.25, people))
    grades = np.searchsorted(PHREDS, np.minimum(3 + 3 * depth, PHREDS[-1])).astype(np.uint8)
    blanks = np.where(rng.random((64, people)) < 0.015, MISSING, 0).astype(np.uint8)
    for _ in range(genes):
        size = int(np.clip(rng.lognormal(3.1, 0.78), 1, 390))
        common = np.exp(rng.uniform(np.log(0.002), np.log(0.5), size)) * 2 * people
        copies = np.where(rng.random(size) < 0.16, np.maximum(common, 1), np.minimum(rng.zipf(2.1, size), people // 10))
        codes = blanks[rng.integers(0, 64, size)]
        for row, count in zip(codes, copies.astype(int), strict=True):
            carriers, doses = np.unique(rng.choice(2 * people, count, replace=False) % people, return_counts=True)
            row[carriers] = doses
        yield Gene(
            codes=codes,
            effect=np.zeros(size),
            call_grade=grades[rng.integers(0, 64, size)],
            site_phred=np.full(size, 99.0),
        )
