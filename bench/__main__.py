"""Builds the workloads, runs gpuamelia beside the peers that are installed, and writes docs/performance.md.

Usage: python -m bench [SECTION ...]. With sections named, only those are measured again.
"""

import argparse
import os
import platform
import re
from importlib import import_module
from pathlib import Path

PAGE = Path(__file__).parents[1] / "docs" / "performance.md"
SECTIONS = {
    "exome": "scans.exome",
    "reading": "formats.measure",
    "permutations": "kernels.measure",
    "tails": "extras.refinement",
    "options": "scans.features",
    "size": "scans.sizes",
    "start-up": "scans.latency",
    "scaling": "extras.scaling_out",
}
INTRODUCTION = """\
# Performance

`python -m bench` writes this page. It needs the `test` extra, 15 GB of disk in `bench/work` (or `GPUAMELIA_BENCH`),
and about half an hour on two cores. It runs the peers that it finds: `plink1.9`, `plink2`, `bcftools`, `bgzip`, cyvcf2,
and R with SKAT. Each ratio is of two figures from one run. Short jobs get the best of three runs, with the files in
the page cache. The targets are the project's own goals.

Measured on {machine}.

{workloads}
"""
REFERENCE = """\
The workloads are joint-called exomes of 1,000 cases and 1,000 controls, bgzipped, with GT:AD:DP:GQ:PL. A gene has about
30 variants, half of them singletons; 1.5% of calls are missing; and two genes in 1,000 lie far in the tail. They come
from the reference generator, `make_cohort.py`, which is kept with the public data. Without it, the command simulates
studies of the same shape with GT:GQ alone."""
SIMULATED = (
    "The workloads are simulated studies of 1,000 cases and 1,000 controls, with GT:GQ and about 30 variants a gene."
)


def machine() -> str:
    import numba

    from gpuamelia.engine.devices import choose
    from gpuamelia.run.pool import allowed_cores

    details = Path("/proc/cpuinfo")
    named = re.search(r"model name\s*: (.*)", details.read_text()) if details.exists() else None
    choice = choose("auto")
    gpu = choice.description if choice.gpus else "**no GPU**, so no GPU figure is given"
    from llvmlite.binding import get_host_cpu_name

    return (
        f"{allowed_cores()} cores of {named[1] if named else platform.processor()} ({get_host_cpu_name()}), with "
        f"Python {platform.python_version()} and Numba {numba.__version__}, and {gpu}"
    )


def main() -> None:
    os.environ["OPENBLAS_NUM_THREADS"] = "1"
    from bench.workloads import GENERATOR, WORK

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sections", nargs="*", metavar="SECTION", help=", ".join(SECTIONS))
    chosen = parser.parse_args().sections or list(SECTIONS)
    if unknown := set(chosen) - SECTIONS.keys():
        parser.error(f"there is no section {unknown.pop()}")
    WORK.mkdir(parents=True, exist_ok=True)
    for name in chosen:
        module, function = SECTIONS[name].split(".")
        text = getattr(import_module(f"bench.{module}"), function)()
        (WORK / f"{name}.md").write_text(text)
        print(text, flush=True)
    if missing := [name for name in SECTIONS if not (WORK / f"{name}.md").exists()]:
        print(f"{PAGE} is written once these are measured too: {', '.join(missing)}")
        return
    introduction = INTRODUCTION.format(machine=machine(), workloads=REFERENCE if GENERATOR.exists() else SIMULATED)
    PAGE.write_text("\n".join([introduction, *((WORK / f"{name}.md").read_text() for name in SECTIONS)]))


if __name__ == "__main__":
    main()
