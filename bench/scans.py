"""The sections on whole scans, through the command and the Python interface."""

import os
import shutil
import sys
from tempfile import TemporaryDirectory
from time import perf_counter

import numpy as np

import gpuamelia
from bench import tails, workloads
from bench.markdown import gigabytes, rate, table
from bench.peers import PLINK_OPTIONS
from bench.timing import GPUAMELIA, Usage, call, only_cores, scan, scan_once, seconds, warm_up
from bench.workloads import WORK
from gpuamelia.engine.devices import choose
from gpuamelia.run.pool import allowed_cores

COVARIATES = "age,sex,PC1,PC2"


def exome() -> list[str]:
    changes: dict[str, dict[str, object]] = {
        "the defaults": {},
        "100,000 permutations": {"perms": 100_000},
        "the defaults, with four covariates": {"covar": COVARIATES},
    }
    # A GPU reads only large files, so a small one wouldn't compile that code.
    warm_up(workloads.EXOME if choose("auto").gpus else workloads.WARM_UP)
    warm_up(covar=COVARIATES)
    scans = {name: scan(workloads.EXOME, **change) for name, change in changes.items()}
    if allowed_cores() > 4:
        with only_cores(4):
            scans["100,000 permutations, on 4 cores"] = scan(workloads.EXOME, perms=100_000)
    variants = scans["the defaults"].run["counts"]["alleles_read"]
    size = gigabytes(workloads.EXOME.vcf.stat().st_size)
    rows = [[name, f"{used.wall_seconds:.1f}", gigabytes(used.peak_bytes), used.steps] for name, used in scans.items()]
    return [
        f"20,000 genes in 2,000 people ({variants:,} variants, {size} of BGZF), from start to exit with the report.",
        table(["scan", "seconds", "memory", "seconds of all workers, by step"], rows),
    ]


def refinement() -> list[str]:
    warm_up(device="cpu")
    study = scan(workloads.FAR_TAILS, device="cpu")
    alone = tails.measure()
    rows = [
        ["a null gene with p from 1e-5 to 1e-3", f"{alone['null_gene_seconds']:.3f}"],
        ["p near 1e-20, 200 carriers", f"{alone['p_1e-20_200_carriers_seconds']:.2f}"],
        ["a planted gene of 60 variants and 570 carriers", f"{alone['planted_gene_seconds']:.2f}"],
    ]
    return [
        "CPU seconds for one p, for AMELIA with quality weights in 1,000 cases and 1,000 controls.",
        table(["gene", "seconds"], rows),
        f"A default scan of 60 genes in 20,000 people, with both planted genes among them, takes "
        f"{study.wall_seconds:.1f} s. Its workers spend {study.step_seconds['refinement']:.1f} s on "
        "refinement, between them.",
    ]


def options() -> list[str]:
    changes: dict[str, dict[str, object]] = {
        "the default tests and permutations, `--no-refine`": {},
        "`--no-report`": {"report": False},
        "`--device numpy`": {"device": "numpy"},
        "four covariates": {"covar": COVARIATES},
        "`--strata sex`": {"strata": "sex"},
        "`--maf-from cases`": {"maf_from": "cases"},
        "`--null literal`": {"null": "literal"},
        "three `--maf` cut-offs": {"maf": "0.001,0.01,0.05"},
        "`--tests all`": {"tests": "all"},
        "`--tests all`, quantitative": {"tests": "all", "trait": "height"},
    }
    quick = {"threads": 1, "refine": False, "device": "cpu"}
    scans: dict[str, Usage] = {}
    for name, change in changes.items():
        warm_up(**quick | change)
        scans[name] = scan_once(workloads.NULL_500, **quick | change)
    scans["1:49 cases"] = scan(workloads.NULL_500_FEW_CASES, **quick)
    rows = [[name, f"{used.cpu_seconds:.1f}", used.steps] for name, used in scans.items()]
    blocks = [
        "500 null genes in 2,000 people, with GT:GQ, on one core, from start to exit. Each row changes the first.",
        table(["scan", "CPU seconds", "by step"], rows),
    ]
    if shutil.which("plink2"):
        ours = scan(workloads.EXOME_2000, tests="ariel,skat", covar=COVARIATES, threads=1, device="cpu")
        convert = ["--vcf", workloads.EXOME_2000.vcf, "--vcf-min-gq", 20, "--make-pgen", "--out", WORK / "peer"]
        theirs = seconds(lambda: call("plink2", *convert, *PLINK_OPTIONS))
        blocks.append(
            f"On 2,000 genes of the exome, `--tests ariel,skat` with four covariates, refinement and the report takes "
            f"{ours.cpu_seconds:.1f} CPU seconds. `plink2 --vcf-min-gq` takes {theirs:.1f} to convert the file."
        )
    return blocks


def sizes() -> list[str]:
    quick = {"perms": 1000, "refine": False}
    warm_up(**quick)
    scans = {}
    for workload in workloads.BY_SIZE:
        scans[f"{workload.design.people:,} people, {workload.design.genes:,} genes"] = scan_once(workload, **quick)
    for workload in workloads.BY_SIZE[1:3]:
        ranges = [line.rsplit("\t", 1)[0] for line in (workload.folder / "genes.bed").read_text().splitlines()[:670]]
        one_gene = WORK / "one.bed"
        one_gene.write_text("".join(f"{line}\tHUGE\n" for line in ranges))
        used = scan_once(workload, genes=one_gene, **quick)
        variants = used.run["counts"]["alleles_read"] - used.run["counts"]["alleles_in_no_set"]
        scans[f"{workload.design.people:,} people, one gene of {variants:,} variants"] = used
    rows = [
        [
            name,
            rate(used.calls),
            f"{used.wall_seconds:.1f}",
            f"{used.cpu_seconds / used.calls * 1e9:.0f}",
            gigabytes(used.peak_bytes),
        ]
        for name, used in scans.items()
    ]
    many = scan_once(workloads.INDEXED_EXOME, gene="GENE1", tests="amelia", perms=30_000_000, refine=False)
    return [
        "The default tests and 1,000 permutations, unrefined, on null genes with GT:GQ, on all cores.",
        table(["study", "calls", "seconds", "CPU ns a call", "memory"], rows),
        f"`--perms 30000000` on one gene takes {many.wall_seconds:.0f} s and {gigabytes(many.peak_bytes)}. Nearly all "
        "of that time goes on drawing everyone's labels, which refinement avoids.",
    ]


def start_up() -> list[str]:
    indexed = workloads.INDEXED_EXOME
    demo = [GPUAMELIA, "demo", "--out", WORK / "demo", "--force"]
    with TemporaryDirectory(dir=WORK) as empty:
        start = perf_counter()
        call(*demo, env=os.environ | {"NUMBA_CACHE_DIR": empty, "MPLCONFIGDIR": empty})
        first_demo = perf_counter() - start
    call(*demo)
    doses = np.random.default_rng(22).binomial(2, 0.003, (2000, 30))
    status = np.arange(2000) % 2
    jobs = {
        "the demo again": lambda: call(*demo),
        "`--help`": lambda: call(GPUAMELIA, "--help"),
        "one gene of an indexed VCF of 2,000, with the report": lambda: scan_once(indexed, gene="GENE1234"),
        "`import gpuamelia; gpuamelia.scan`": lambda: call(sys.executable, "-c", "import gpuamelia; gpuamelia.scan"),
        "`gpuamelia.scan` of that gene, in a running program": lambda: gpuamelia.scan(
            gene="GENE1234", **indexed.options
        ),
        "`gpuamelia.scan_gene`, 2,000 people and 30 variants": lambda: gpuamelia.scan_gene(doses, status),
    }
    rows = [["the first demo, which compiles the code", f"{first_demo:.1f}"]]
    rows += [[name, f"{seconds(job, perf_counter):.2f}"] for name, job in jobs.items()]
    return [table(["what", "seconds"], rows)]
