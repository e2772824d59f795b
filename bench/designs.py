"""The section on study designs: what many traits, matched pairs and covariates with many groups cost."""

from typing import Any

import numpy as np
import pandas as pd

import gpuamelia
from bench import workloads
from bench.make_biobank import COVARIATES
from bench.markdown import table
from bench.timing import cpu_clock
from bench.workloads import Workload

_TRAITS = [f"trait{number}" for number in range(100)]
DESIGNS: dict[str, dict[str, Any]] = {
    "half of the people cases": {"trait": "trait0"},
    "a quantitative trait": {"trait": "height"},
    "100 traits": {"trait": _TRAITS},
    "ten covariates": {"trait": "trait0", "covar": COVARIATES},
    "ten covariates, and a quantitative trait": {"trait": "height", "covar": COVARIATES},
    "a covariate with 50 groups": {"trait": "trait0", "covar": "of_50"},
    "a covariate with 500 groups": {"trait": "trait0", "covar": "of_500"},
    "10,000 matched pairs, as `--strata`": {"trait": "matched", "strata": "pair"},
}


def each_design() -> list[str]:
    workload = workloads.DESIGNS
    rows = []
    for name, options in DESIGNS.items():
        _scan(workloads.FOLLOW_UP_WARM_UP, options | {"perms": 100})
        seconds, steps = _scan(workload, options)
        rows.append([name, f"{seconds:.1f}", ", ".join(f"{step} {used:.1f}" for step, used in steps.items())])
    return [
        f"CPU seconds of `gpuamelia.scan` on one core, for {workload.design.genes} genes in {workload.design.people:,} "
        "people from a PLINK 2 fileset, with the default tests and no report. Each row changes the first.",
        table(["design", "seconds", "by step"], rows),
    ]


def _scan(workload: Workload, options: dict[str, Any]) -> tuple[float, dict[str, float]]:
    """Return a scan's CPU seconds, and those of each of its steps."""
    usual: dict[str, Any] = workload.options | {"pheno": _phenotypes(workload), "threads": 1, "device": "cpu"}
    start = cpu_clock()
    results = gpuamelia.scan(**usual | options)
    return cpu_clock() - start, results.attrs["run"]["seconds_over_all_workers"]


def _phenotypes(workload: Workload) -> pd.DataFrame:
    """Return the study's table, with the columns that the designs need."""
    people = pd.read_csv(workload.folder / "pheno.tsv", sep="\t")
    rng = np.random.default_rng(6)
    number = np.arange(len(people))
    columns = {name: rng.permutation(number % 2) for name in _TRAITS}
    columns |= {
        f"of_{groups}": np.char.add("site", rng.permutation(number % groups).astype(str)) for groups in (50, 500)
    }
    columns |= {"pair": number // 2, "matched": number % 2}
    return people.join(pd.DataFrame(columns))
