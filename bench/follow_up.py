"""The section on following up a hit: each feature's cost in a small study and in a large one."""

from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd

import gpuamelia
from bench import workloads
from bench.markdown import table, times
from bench.timing import cpu_clock
from bench.workloads import WORK, Workload

Options = dict[str, Any]

BASELINE = "the default tests, one mask"
TEN_MASKS = "ten masks by expression"
LEFT_OUT_VARIANTS = 200


def features() -> list[str]:
    gpuamelia.add_test("largest", _largest_score)
    measure(workloads.FOLLOW_UP_WARM_UP, perms=100)
    small, large = (measure(workload) for workload in (workloads.FOLLOW_UP_SMALL, workloads.FOLLOW_UP_LARGE))
    sizes = [
        f"{design.people:,} people, {design.genes} genes, {design.gene_sizes.sum():,} variants"
        for design in (workloads.FOLLOW_UP_SMALL.design, workloads.FOLLOW_UP_LARGE.design)
    ]
    ratios = " and ".join(times(seconds[TEN_MASKS] / seconds[BASELINE]) for seconds in (small, large))
    return [
        "CPU seconds of `gpuamelia.scan` on one core, from a PLINK 2 fileset, with 5% cases, 10,000 permutations and "
        "no report. Each row changes the first. Only `--leave-one-out` is refined. The tests that are array code cost "
        "in proportion to their permutations.",
        table(["scan", *sizes], [[name, f"{small[name]:.1f}", f"{large[name]:.1f}"] for name in small]),
        f"Ten masks cost {ratios} as much as one. They are nested, and the widest is the first row's. They "
        "share the reading and the draws, but each is scored by itself, so the ratio rises with `--perms`.",
    ]


def measure(workload: Workload, **changes: Any) -> dict[str, float]:
    """Return the CPU seconds of each feature."""
    with TemporaryDirectory(dir=WORK) as temporary:
        folder = Path(temporary)
        usual, scans = scans_of(workload, folder)
        jobs = {name: partial(gpuamelia.scan, **usual | options | changes) for name, options in scans.items()}
        people = pd.read_csv(usual["pheno"], sep="\t")["IID"].tolist()
        halves = [folder / "odd", folder / "even"]
        for first, out in enumerate(halves):
            gpuamelia.scan(**usual | scans[TEN_MASKS] | {"perms": 100}, keep=people[first::2], out=out)
        jobs["`meta` of two halves, with ten masks"] = partial(gpuamelia.meta, halves)

        seconds = {}
        for name, job in jobs.items():
            start = cpu_clock()
            job()
            seconds[name] = cpu_clock() - start
    return seconds


def scans_of(workload: Workload, folder: Path) -> tuple[Options, dict[str, Options]]:
    """Write what the features need. Return the options of the first scan, and what each scan changes in them."""
    variants = pd.read_csv(workload.folder / "regenie.anno", sep=" ", names=["variant", "gene", "label"])
    variants = variants[["variant", "gene"]].assign(score=np.random.default_rng(4).uniform(0, 40, len(variants)))
    variants.to_csv(folder / "variants.tsv", sep="\t", index=False)
    variants["variant"][::10].to_csv(folder / "excluded.txt", index=False, header=False)
    genes = variants["gene"].unique()
    pathways = ("\t".join([f"PATHWAY{first}", "", *genes[first : first + 4]]) for first in range(0, len(genes), 4))
    (folder / "pathways.gmt").write_text("\n".join(pathways) + "\n")

    usual = workload.options | {"genes": folder / "variants.tsv", "mask": "over0=score >= 0", "maf": 0.01}
    usual |= {"refine": False, "threads": 1, "device": "cpu", "report": False, "relatives": "keep", "pcs": 0}
    # The study's variants that pass the filters, so that exactly so many are left out in turn.
    used = gpuamelia.scan(**usual | {"perms": 1, "tests": "t1"}).variants.query("status == 'used'")
    used = variants[variants["variant"].isin(used["id"])]
    sizes = used["gene"].value_counts(sort=False)
    null_gene = sizes[sizes.index.str.startswith("GENE")].idxmax()

    def leaving_out(gene: str) -> Options:
        chosen = used[used["gene"] == gene].head(LEFT_OUT_VARIANTS)
        assert len(chosen) == LEFT_OUT_VARIANTS
        return {"genes": chosen, "gene": gene, "leave_one_out": True, "refine": True}

    return usual, {
        BASELINE: {},
        TEN_MASKS: {"mask": [f"over{cutoff}=score >= {cutoff}" for cutoff in range(0, 40, 4)]},
        "phenotypes and sets as DataFrames": {"pheno": pd.read_csv(usual["pheno"], sep="\t"), "genes": variants},
        "`--exclude-variants`, a tenth": {"exclude_variants": folder / "excluded.txt"},
        "`--pool 10`": {"pool": 10},
        "`--model recessive`": {"model": "recessive"},
        "`--condition`, three variants": {"condition": variants["variant"][[5, 500, 1500]].tolist()},
        "`--carriers`": {"carriers": True},
        "`--by sex`": {"by": "sex"},
        "`--gene-sets`, four genes each": {"gene_sets": folder / "pathways.gmt"},
        "`--tests skat --beta 1,1`": {"tests": "skat", "beta": "1,1"},
        **{f"`--tests {test}`": {"tests": test} for test in ("rbt", "acatv")},
        **{f"`--tests {test} --perms 1000`": {"tests": test, "perms": 1000} for test in ("wss", "rarecover")},
        "a test of your own, 1,000 permutations": {"tests": "largest", "perms": 1000},
        f"`--leave-one-out`, a null gene of {LEFT_OUT_VARIANTS} variants": leaving_out(null_gene),
        f"`--leave-one-out`, a risk gene of {LEFT_OUT_VARIANTS} variants": leaving_out("RISK7"),
    }


def _largest_score(gene: Any, labels: Any) -> Any:
    return abs(gene.doses @ (labels - gene.expected[:, None])).max(0)
