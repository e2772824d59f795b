"""The studies that the benchmarks run on. Each is written when it is first needed, and kept in the work folder."""

import os
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

from bench.make_biobank import Biobank
from bench.make_exome import Exome

WORK = Path(os.environ.get("GPUAMELIA_BENCH", Path(__file__).with_name("work"))).absolute()


@dataclass(frozen=True)
class Workload:
    """A simulated study on disk."""

    name: str
    design: Exome | Biobank
    indexed: bool = False  # whether its VCF has a tabix index, if tabix is installed

    @property
    def folder(self) -> Path:
        """The study's folder. Reading this writes the study if it isn't there."""
        folder = WORK / self.name
        if not (folder / "done").exists():
            folder.mkdir(parents=True, exist_ok=True)
            self.design.write(folder)
            if self.indexed and shutil.which("tabix"):
                subprocess.run(["tabix", "--force", folder / "cohort.vcf.gz"], check=True)
            (folder / "done").touch()
        return folder

    @property
    def vcf(self) -> Path:
        return self.folder / "cohort.vcf.gz"

    @property
    def options(self) -> dict[str, object]:
        """The options that scan its binary trait."""
        genotypes = {"vcf": self.vcf} if isinstance(self.design, Exome) else {"pfile": self.folder / "cohort"}
        return genotypes | {"pheno": self.folder / "pheno.tsv", "genes": self.folder / "genes.bed", "trait": "status"}


EXOME = Workload("exome", Exome(20_000))
EXOME_2000 = Workload("exome-2000", Exome(2000))
EXOME_500 = Workload("exome-500", Exome(500))
EXOME_500_GT = Workload("exome-500-gt", Exome(500, fields="GT"))
INDEXED_EXOME = Workload("exome-2000-indexed", Exome(2000), indexed=True)
# Small, but with both planted genes, so that a scan of it compiles all the code that a long one would.
WARM_UP = Workload("warm-up", Exome(60))
FAR_TAILS = Workload("far-tails", Exome(60, people=20_000))
NULL_500 = Workload("null-500", Exome(500, fields="GT:GQ", planted=False))
NULL_500_FEW_CASES = Workload("null-500-few-cases", Exome(500, fields="GT:GQ", case_share=0.02, planted=False))
BY_SIZE = [
    Workload(f"null-{people}-{genes}", Exome(genes, people, "GT:GQ", planted=False))
    for people, genes in ((200, 2000), (2000, 2000), (20_000, 700), (200_000, 70))
]
NULL_2000 = BY_SIZE[1]
BIOBANK_WARM_UP = Workload("biobank-warm-up", Biobank(8, people=20_000))
BIOBANK_8 = Workload("biobank-8", Biobank(8))
BIOBANK = Workload("biobank", Biobank(2000))
FOLLOW_UP_WARM_UP = Workload("follow-up-warm-up", Biobank(8, 2000))
FOLLOW_UP_SMALL = Workload("follow-up-small", Biobank(40, 5000))
FOLLOW_UP_LARGE = Workload("follow-up-large", Biobank(8, 100_000))
DESIGNS = Workload("designs", Biobank(40, 20_000))

ALL = [
    *(WARM_UP, EXOME_500, EXOME_500_GT, EXOME_2000, INDEXED_EXOME, FAR_TAILS, NULL_500, NULL_500_FEW_CASES, *BY_SIZE),
    *(BIOBANK_WARM_UP, BIOBANK_8, EXOME, BIOBANK, FOLLOW_UP_WARM_UP, FOLLOW_UP_SMALL, FOLLOW_UP_LARGE),
    DESIGNS,
]
