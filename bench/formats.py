"""The section on reading genotypes."""

from bench import reading
from bench.markdown import goal, rate, section, table, times
from bench.timing import scan
from bench.workloads import reference


def measure() -> str:
    full, gt = (reading.measure(reference(500, gt_only=gt_only).folder) for gt_only in (False, True))
    small, large = (scan(reference(genes), tests="amelia", perms=100, refine=False, threads=1) for genes in (500, 2000))
    whole = (large.calls - small.calls) / (large.cpu - small.cpu)
    ours, ours_gt = full["gpuamelia bgzf"], gt["gpuamelia bgzf"]
    comparisons = [
        ("reading GT and GQ, against `plink2 --vcf-min-gq`", ours, full.get("plink2 --vcf-min-gq"), 2),
        ("reading GT and GQ, against cyvcf2", ours, full["cyvcf2"], 8),
        ("reading GT alone, against plink2", ours_gt, gt.get("plink2"), 1),
        ("a whole AMELIA scan of 100 permutations, per extra call, against cyvcf2's reading", whole, full["cyvcf2"], 6),
    ]
    return section(
        "Reading",
        "Calls a CPU second on the 500-gene workload, and on its twin that has only GT. Opening the file is included, "
        "and so is putting the samples in another order. The peers read the bgzipped VCF. PLINK formats, and "
        "`plink2` and `plink1.9` without a GQ filter, carry no quality.",
        table(
            ["reader", "GT:AD:DP:GQ:PL", "GT"],
            ([name, rate(full[name]), rate(gt[name]) if name in gt else ""] for name in full),
        ),
        table(
            ["comparison", "ratio", "target"],
            (
                [what, times(own / peer), goal(f"{least}x", own >= least * peer)]
                for what, own, peer, least in comparisons
                if peer
            ),
        ),
        f"The limit is the speed of inflating alone. Reading GT and GQ runs at {ours / full['libdeflate alone']:.0%} "
        f"of it, and a whole scan, with its tables and report, at {whole / full['libdeflate alone']:.0%}. Plain gzip "
        "is slow because it is first copied to BGZF, which can be read in parallel.",
    )
