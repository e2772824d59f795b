"""The sections on whole scans, through the command and the API."""

import os
import shutil
import subprocess
import sys
from tempfile import TemporaryDirectory
from time import perf_counter

import numpy as np

import gpuamelia
from bench.markdown import NOT_MEASURED, gigabytes, goal, rate, section, table, times
from bench.reading import ONE_THREAD
from bench.timing import GPUAMELIA, Usage, call, scan, seconds
from bench.workloads import WORK, reference, simulated
from gpuamelia.engine.devices import choose

COVARIATES = "age,sex,PC1,PC2"


def _stages(usage: Usage) -> str:
    return ", ".join(f"{stage} {used:.1f}" for stage, used in usage.run["seconds_over_all_workers"].items())


def exome() -> str:
    workload, on_gpu = reference(20_000), bool(choose("auto").gpus)
    scan(reference(500), tests="all", perms=100)  # compiles everything
    plain = scan(workload, perms=100_000, refine=False)
    refined = scan(workload, perms=100_000)
    scans = {
        "the defaults: four tests, 10,000 permutations, refined": scan(workload),
        "four tests, 100,000 permutations, `--no-refine`": plain,
        "the same, refined": refined,
        "the same, `--no-refine`, with four covariates": (
            adjusted := scan(workload, perms=100_000, refine=False, covar=COVARIATES)
        ),
        "`--tests all`, 10,000 permutations, `--no-refine`": (everything := scan(workload, tests="all", refine=False)),
    }
    report = plain.run["seconds"]["drawing the report"]
    targets = [
        ["what the report adds", f"{report:.1f} s", goal("3 s", report <= 3)],
        [
            "four covariates, against none",
            times(adjusted.wall / plain.wall),
            goal("at most 2x", adjusted.wall <= 2 * plain.wall),
        ],
    ]
    for what, wall, most in (
        ("four tests, 100,000 permutations, `--no-refine`, on a GPU", plain.wall, 8),
        ("what refinement adds, on a GPU", refined.wall - plain.wall, 5),
        ("`--tests all`, on a GPU", everything.wall, 30),
    ):
        target = f"{most} s on an H100 with 16 cores"
        targets.append([what, f"{wall:.1f} s", goal(target, wall <= most)] if on_gpu else [what, NOT_MEASURED, target])
    return section(
        "An exome",
        f"The 20,000-gene workload ({plain.run['counts']['alleles_read']:,} variants, "
        f"{gigabytes(workload.vcf.stat().st_size)} of BGZF), from start to exit with the report, on "
        f"{plain.run['threads']} cores and {'the GPU' if on_gpu else 'no GPU'}.",
        table(
            ["scan", "seconds", "memory: main, a worker", "seconds of all workers, by stage"],
            (
                [name, f"{u.wall:.1f}", f"{gigabytes(u.main_bytes)}, {gigabytes(u.worker_bytes)}", _stages(u)]
                for name, u in scans.items()
            ),
        ),
        table(["comparison", "figure", "target"], targets),
    )


def features() -> str:
    workload, quick = simulated(2000, 500, seed=21), {"threads": 1, "refine": False}
    base = scan(workload, **quick)
    scans = {
        "four tests, 10,000 permutations, `--no-refine`": base,
        "`--no-report`": scan(workload, report=False, **quick),
        "`--device numpy`": scan(workload, device="numpy", **quick),
        "four covariates": scan(workload, covar=COVARIATES, **quick),
        "`--strata sex`": scan(workload, strata="sex", **quick),
        "`--maf-from cases`": scan(workload, maf_from="cases", **quick),
        "`--null literal`": scan(workload, null="literal", **quick),
        "three `--maf` cut-offs": scan(workload, maf="0.001,0.01,0.05", **quick),
        "`--tests all`": scan(workload, tests="all", **quick),
        "`--tests all`, quantitative": scan(workload, tests="all", trait="height", **quick),
        "1:49 cases": scan(simulated(2000, 500, case_share=0.02, seed=21), **quick),
    }
    rows = [[name, f"{usage.cpu:.1f}", _stages(usage)] for name, usage in scans.items()]
    blocks = [
        "500 simulated genes in 2,000 people, on one core, from start to exit. Each row changes the first.",
        table(["scan", "CPU seconds", "by stage"], rows),
    ]
    if shutil.which("plink2"):
        workload = reference(2000)
        ours = scan(workload, tests="ariel,skat", covar=COVARIATES, threads=1)
        convert = ["--vcf", workload.vcf, "--vcf-min-gq", 20, "--make-pgen", "--out", WORK / "peer", *ONE_THREAD]
        peer = seconds(lambda: call("plink2", *convert))
        blocks.append(
            f"On the 2,000-gene workload, `--tests ariel,skat` with four covariates, 10,000 permutations, refinement "
            f"and the report takes {ours.cpu:.1f} CPU seconds ({_stages(ours)}). `plink2 --vcf-min-gq` takes "
            f"{peer:.1f} just to convert the file. {goal('The target is to take no longer', ours.cpu <= peer)}."
        )
    return section("Options", *blocks)


def sizes() -> str:
    rows = []
    for people, genes in (200, 2000), (2000, 2000), (20_000, 2000), (50_000, 400), (200_000, 100):
        rows.append((f"{people:,} people, {genes:,} genes", scan(simulated(people, genes), perms=1000, refine=False)))
    for people in 2000, 20_000:
        workload = simulated(people, 2000)
        ranges = [line.rsplit("\t", 1)[0] for line in (workload.folder / "genes.bed").read_text().splitlines()[:670]]
        (WORK / "one.bed").write_text("".join(f"{line}\tHUGE\n" for line in ranges))
        usage = scan(workload.indexed(), genes=WORK / "one.bed", perms=1000, refine=False)
        variants = usage.run["counts"]["alleles_read"] - usage.run["counts"]["alleles_in_no_set"]
        rows.append((f"{people:,} people, one gene of {variants:,} variants", usage))
    many = scan(reference(500).indexed(), gene="GENE1", tests="amelia", perms=10**9, refine=False)
    held = rows[2][1].total_bytes
    return section(
        "Size",
        "Four tests and 1,000 permutations on simulated GT:GQ calls, on all cores. Memory is that of all processes.",
        table(
            ["study", "calls", "seconds", "CPU ns a call", "memory"],
            (
                [name, rate(u.calls), f"{u.wall:.1f}", f"{u.cpu / u.calls * 1e9:.0f}", gigabytes(u.total_bytes)]
                for name, u in rows
            ),
        ),
        goal("The target for 20,000 people and 2,000 genes is 4 GB", held <= 4e9) + ".",
        f"`--perms 1000000000` on one gene takes {many.wall:.0f} s and {gigabytes(many.total_bytes)}. Nearly all of "
        "that time goes on drawing everyone's labels, which refinement avoids.",
    )


def latency() -> str:
    exome = reference(20_000).indexed()
    with TemporaryDirectory(dir=WORK) as folder:
        cold, start = os.environ | {"NUMBA_CACHE_DIR": folder, "MPLCONFIGDIR": folder}, perf_counter()
        call(GPUAMELIA, "demo", "--out", WORK / "demo", "--force", env=cold, stderr=subprocess.DEVNULL)
        first_demo = perf_counter() - start
    rng = np.random.default_rng(22)
    doses, status = rng.binomial(2, 0.003, (2000, 30)), np.arange(2000) % 2
    jobs = {
        "`--help`": (lambda: call(GPUAMELIA, "--help"), 0.3),
        "the demo again": (lambda: call(GPUAMELIA, "demo", "--out", WORK / "demo", "--force"), None),
        "`import gpuamelia; gpuamelia.scan`": (
            lambda: call(sys.executable, "-c", "import gpuamelia; gpuamelia.scan"),
            None,
        ),
        "`gpuamelia.scan` of that gene, in a running session": (
            lambda: gpuamelia.scan(gene="GENE12345", **exome.files),
            None,
        ),
        "`gpuamelia.scan_gene`, 2,000 people and 30 variants": (lambda: gpuamelia.scan_gene(doses, status), None),
    }
    found = [
        ("the first demo, which compiles the code", first_demo, 20),
        ("one gene of the indexed exome, with the report", scan(exome, gene="GENE12345").wall, 2),
    ]
    found += [(name, seconds(job, perf_counter), most) for name, (job, most) in jobs.items()]
    return section(
        "Start-up",
        table(
            ["what", "seconds", "target"],
            ([name, f"{wall:.2f}", goal(f"{most} s", wall <= most) if most else ""] for name, wall, most in found),
        ),
    )
