"""The sections on refinement and on scaling out."""

from bench import scaling, tails
from bench.markdown import goal, section, table, times
from bench.timing import scan
from bench.workloads import reference, simulated

EXOME_PEOPLE, EXOME_VARIANTS, GPUS, CORES_A_GPU = 500_000, 10_000_000, 8, 16


def refinement() -> str:
    found = tails.measure()
    far = found["p_1e-20_200_carriers_seconds"]
    rows = [
        ["a null gene with p from 1e-5 to 1e-3", f"{found['null_gene_seconds']:.3f}", ""],
        ["p near 1e-20, 200 carriers", f"{far:.2f}", goal("2 s", far <= 2)],
        ["a planted gene of 60 variants and 570 carriers", f"{found['planted_gene_seconds']:.2f}", ""],
    ]
    return section(
        "Refinement",
        "CPU seconds for one p, for AMELIA with quality weights in 1,000 cases and 1,000 controls.",
        table(["gene", "seconds", "target"], rows),
    )


def scaling_out() -> str:
    found = scaling.measure(reference(2000).folder)
    rows = [
        [name, *(f"{found[f'{way}_{n}_seconds']:.1f}" for n in (1, 2)), times(found[f"{way}_speedup"])]
        for name, way in (("local processes, with their start-up", "local"), ("Dask workers, already running", "dask"))
    ]
    small, large = (scan(reference(genes), perms=100, refine=False, threads=1) for genes in (500, 2000))
    full = (large.cpu - small.cpu) / (large.calls - small.calls)
    wide = scan(simulated(200_000, 100), perms=100, refine=False, threads=1)
    slowest = max(full, wide.cpu / wide.calls)
    minutes = EXOME_PEOPLE * EXOME_VARIANTS * slowest / (GPUS * CORES_A_GPU) / 60
    return section(
        "Scaling out",
        "Seconds for the default scan of the 2,000-gene workload, through the API.",
        table(["workers", "one", "two", "gain"], rows),
        f"**A projection, not a measurement:** {EXOME_PEOPLE:,} exomes with {EXOME_VARIANTS:,} variants, on {GPUS} "
        f"GPUs with {CORES_A_GPU} cores each, would take about {minutes:.0f} minutes. That is the time to read and "
        f"prepare them at {slowest * 1e9:.0f} CPU ns a call, the slower of the figures for the workloads and for "
        "200,000 people. It assumes that cores scale perfectly, that the file system keeps up, and that the GPUs "
        "finish each piece's permutations while the next is read. None of that has been tried at this size.",
    )
