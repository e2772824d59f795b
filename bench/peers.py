"""Other programs' permutation rates, in variant-permutations a CPU second. None for one that isn't installed."""

import runpy
import shutil
import subprocess
from pathlib import Path

import numpy as np

from bench.reading import ONE_THREAD
from bench.timing import call, seconds
from bench.workloads import COMPANION, WORK, Workload
from gpuamelia import ragged
from gpuamelia.model.arrays import Floats
from gpuamelia.sets.variant_sets import VariantSets


def plink(workload: Workload) -> dict[str, float]:
    """Start-up and reading are taken out, by timing two numbers of permutations."""
    if not shutil.which("plink1.9"):
        return {}
    folder = WORK / "plink"
    folder.mkdir(exist_ok=True)
    people = [line.split() for line in (workload.folder / "pheno.tsv").read_text().splitlines()[1:]]
    (folder / "status").write_text("".join(f"{row[0]} {row[0]} {int(row[1]) + 1}\n" for row in people))
    convert = ["--vcf", workload.vcf, "--set-missing-var-ids", "@:#", "--max-maf", 0.05, "--make-bed"]
    call("plink1.9", *convert, "--out", folder / "rare", *ONE_THREAD)
    variants = len((folder / "rare.bim").read_text().splitlines())
    common = ["plink1.9", "--bfile", folder / "rare", "--pheno", folder / "status", "--allow-no-sex", *ONE_THREAD]
    sets = ["set-test", "--make-set", workload.folder / "genes.bed", "--set-p", 1, "--set-r2", 1, "--set-max", 9999]

    def per_second(perms: int, *more: object) -> float:
        few, many = (
            seconds(lambda count=count: call(*common, "--out", folder / "out", "--assoc", f"mperm={count}", *more))
            for count in (perms // 10, perms)
        )
        return variants * (perms - perms // 10) / (many - few)

    return {"PLINK 1.9 set test": per_second(2000, *sets), "PLINK 1.9 single variants": per_second(20_000)}


def skat(sets: VariantSets, status: Floats, resamples: int = 100_000) -> dict[str, float]:
    """On the genes with 20 to 100 carriers: SKAT enumerates smaller ones, and doesn't resample much larger ones."""
    probe = ["Rscript", "-e", "library(SKAT)"]
    if not shutil.which("Rscript") or subprocess.run(probe, capture_output=True, check=False).returncode:
        return {}
    carriers = np.diff(sets.people.offsets)
    sets = sets.take(np.flatnonzero((carriers > 20) & (carriers <= 100))[:12])
    doses = np.zeros((len(status), len(sets.variants)), int)
    doses[sets.carriers["person"], ragged.owners(sets.carrier_offsets)] = sets.carriers["dose"]
    files = [WORK / f"skat-{name}.txt" for name in ("doses", "status", "sizes")]
    for path, values in zip(files, (doses, status, np.diff(sets.variant_offsets)), strict=True):
        np.savetxt(path, values, "%d")
    used = subprocess.check_output(
        ["Rscript", Path(__file__).with_name("skat.R"), *files, str(resamples)], stderr=subprocess.DEVNULL
    )
    return {"R SKATBinary, efficient resampling": len(sets.variants) * resamples / float(used)}


def trials(people: int) -> dict[str, float]:
    """The design trial's AMELIA loops, on its own synthetic genes of the same shape."""
    if not (path := COMPANION / "spikes" / "fold_kernel.py").exists():
        return {}
    trial, width = runpy.run_path(str(path)), 1024
    first, rows, constants = trial["cohort"](100, people, np.random.default_rng(0))
    labels = trial["draw_labels"](people, people // 2, 0, width, 7)
    dense = labels.astype(float)
    jobs = {
        "Numba trial": lambda: trial["numba_stats"](first, rows.indptr, rows.indices, rows.data, constants, labels),
        "NumPy trial": lambda: trial["numpy_stats"](first, rows, constants, dense),
    }
    return {name: first[-1] * width / seconds(job) for name, job in jobs.items()}
