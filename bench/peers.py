"""Other programs' permutation rates, in variant-permutations a CPU second. One that isn't installed is left out."""

import shutil
import subprocess
from itertools import pairwise
from pathlib import Path

import numpy as np

from bench.timing import call, seconds
from bench.workloads import WORK, Workload
from gpuamelia.model.arrays import Flags
from gpuamelia.model.codes import MISSING

PLINK_OPTIONS = ["--threads", "1", "--memory", "2000", "--double-id", "--silent"]
_SKAT_RESAMPLES = 100_000


def plink(workload: Workload) -> dict[str, float]:
    """Return PLINK 1.9's rates. Its start-up and reading are taken out, by timing two numbers of permutations."""
    if not shutil.which("plink1.9"):
        return {}
    folder = WORK / "plink"
    folder.mkdir(exist_ok=True)
    people = [line.split()[:2] for line in (workload.folder / "pheno.tsv").read_text().splitlines()[1:]]
    (folder / "status").write_text("".join(f"{name} {name} {int(status) + 1}\n" for name, status in people))
    convert = ["--vcf", workload.vcf, "--set-missing-var-ids", "@:#", "--max-maf", 0.05, "--make-bed"]
    call("plink1.9", *convert, "--out", folder / "rare", *PLINK_OPTIONS)
    variants = len((folder / "rare.bim").read_text().splitlines())
    command = ["plink1.9", "--bfile", folder / "rare", "--pheno", folder / "status", "--allow-no-sex", *PLINK_OPTIONS]
    command += ["--out", folder / "out", "--assoc"]

    def rate(perms: int, *test: object) -> float:
        few = seconds(lambda: call(*command, f"mperm={perms // 10}", *test))
        many = seconds(lambda: call(*command, f"mperm={perms}", *test))
        return variants * (perms - perms // 10) / (many - few)

    sets = ["set-test", "--make-set", workload.folder / "genes.bed", "--set-p", 1, "--set-r2", 1, "--set-max", 9999]
    return {"PLINK 1.9 set test": rate(2000, *sets), "PLINK 1.9 single variants": rate(20_000)}


def skat(genes: dict[str, np.ndarray], is_rare: Flags, is_case: Flags) -> dict[str, float]:
    """Return the rate of R's SKAT, on genes as `Exome.as_arrays` gives them.

    It is timed on genes with 20 to 100 carriers: it enumerates smaller ones, and doesn't resample much larger ones.
    """
    probe = ["Rscript", "-e", "library(SKAT)"]
    if not shutil.which("Rscript") or subprocess.run(probe, capture_output=True, check=False).returncode:
        return {}
    doses = np.where(genes["codes"] == MISSING, 0, genes["codes"])
    by_gene = [doses[start:stop][is_rare[start:stop]] for start, stop in pairwise(genes["variant_offsets"])]
    chosen = [gene for gene in by_gene if 20 < gene.any(axis=0).sum() <= 100][:12]
    sizes = [len(gene) for gene in chosen]
    tables = {"doses": np.concatenate(chosen).T, "status": is_case, "sizes": sizes}
    files = [WORK / f"skat-{name}.txt" for name in tables]
    for path, values in zip(files, tables.values(), strict=True):
        np.savetxt(path, values, "%d")
    command = ["Rscript", Path(__file__).with_name("skat.R"), *files, str(_SKAT_RESAMPLES)]
    used = float(subprocess.check_output(command, stderr=subprocess.DEVNULL))
    return {"R SKATBinary, efficient resampling": sum(sizes) * _SKAT_RESAMPLES / used}
