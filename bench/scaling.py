"""Wall seconds of one scan on one and two local threads, and on one and two Dask workers.

Usage: python -m bench.scaling DIR, where DIR holds cohort.vcf.gz, pheno.tsv (with a column `status`) and genes.bed.
It needs two idle cores. Local times include starting the worker process; Dask's workers are already running.
"""

import sys
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter
from typing import Any

import gpuamelia
from tests.run.loopback import Cluster


def measure(workload: Path) -> dict[str, float]:
    inputs: Any = {"vcf": workload / "cohort.vcf.gz", "pheno": workload / "pheno.tsv", "genes": workload / "genes.bed"}

    def seconds(**where: Any) -> float:
        """The best of up to three scans, whose results must be the first scan's."""
        times: list[float] = []
        while len(times) < 3 and sum(times) < 15:
            start = perf_counter()
            results = gpuamelia.scan(**inputs, trait="status", device="cpu", **where)
            times.append(perf_counter() - start)
            if not results.equals(expected):
                raise RuntimeError(f"The results differ with {where}.")
        return min(times)

    # Untimed, to compile the kernels and to bring the files into memory.
    expected = gpuamelia.scan(**inputs, trait="status", device="cpu", threads=1)
    figures = {f"local_{threads}_seconds": seconds(threads=threads) for threads in (1, 2)}
    with TemporaryDirectory() as folder, closing(Cluster(Path(folder))) as cluster:
        for workers in 1, 2:
            cluster.add_workers(1)
            figures[f"dask_{workers}_seconds"] = seconds(scheduler=cluster.address)
    for way in "local", "dask":
        figures[f"{way}_speedup"] = figures[f"{way}_1_seconds"] / figures[f"{way}_2_seconds"]
    return figures


if __name__ == "__main__":
    for name, value in measure(Path(sys.argv[1])).items():
        print(f"{name:<16} {value:8.2f}")
