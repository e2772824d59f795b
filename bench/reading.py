"""The section on reading genotypes: each format, beside the other programs that are installed."""

import shutil
from collections.abc import Callable
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import cyvcf2
import deflate
import numpy as np
from isal import igzip

from bench import workloads
from bench.markdown import rate, table, times
from bench.peers import PLINK_OPTIONS
from bench.timing import call, scan, side_by_side, warm_up
from bench.workloads import WORK, Workload
from gpuamelia.options import GenotypeOptions
from gpuamelia.readers.genotypes import open_sources
from gpuamelia.readers.genotypes.bgzf import HEADER_BYTES, block_length

_CALLS_A_SPAN = 20_000_000


def formats() -> list[str]:
    full = _rates(workloads.EXOME_500, has_quality=True)
    gt_only = _rates(workloads.EXOME_500_GT, has_quality=False)
    quick = {"tests": "amelia", "perms": 100, "refine": False, "threads": 1, "device": "cpu"}
    warm_up(**quick)
    exome = scan(workloads.EXOME, **quick)
    whole_scan = exome.calls / exome.cpu_seconds
    ours = full["gpuamelia bgzf"]
    comparisons = [
        ("reading GT and GQ, against `plink2 --vcf-min-gq`", ours, full.get("plink2 --vcf-min-gq")),
        ("reading GT and GQ, against cyvcf2", ours, full["cyvcf2"]),
        ("reading GT alone, against plink2", gt_only["gpuamelia bgzf"], gt_only.get("plink2")),
        (
            "the exome's whole scan, with AMELIA and 100 permutations, against cyvcf2's reading",
            whole_scan,
            full["cyvcf2"],
        ),
    ]
    rate_rows = [[name, rate(full[name]), rate(gt_only.get(name))] for name in full]
    ratio_rows = [[what, times(our_rate / their_rate)] for what, our_rate, their_rate in comparisons if their_rate]
    inflating = full["libdeflate alone"]
    return [
        "Calls a CPU second on 500 genes of the exome, and on their twin that has only GT. Opening the file is "
        "included, and so is putting the samples in another order. The peers read the bgzipped VCF. PLINK formats, and "
        "`plink2` and `plink1.9` without a GQ filter, carry no quality.",
        table(["reader", "GT:AD:DP:GQ:PL", "GT"], rate_rows),
        table(["comparison", "ratio"], ratio_rows),
        f"The limit is the speed of inflating alone. Reading GT and GQ runs at {ours / inflating:.0%} of it, and a "
        f"whole scan, from start to exit, at {whole_scan / inflating:.0%}. Plain gzip is slow because it is "
        "first copied to BGZF, which can be read in parallel.",
    ]


def _rates(workload: Workload, has_quality: bool) -> dict[str, float]:
    """Return each reader's calls a CPU second."""
    vcf = workload.vcf
    jobs: dict[str, Callable[[], object]] = {}
    for name, options in _in_each_format(workload).items():
        jobs[f"gpuamelia {name}"] = partial(_open_and_read, options)
        # This also compiles the reader, and brings the file into memory.
        calls = _open_and_read(options)
    jobs["libdeflate alone"] = partial(_inflate, vcf)
    jobs["cyvcf2"] = partial(_read_with_cyvcf2, vcf, has_quality)
    convert = ["--vcf", vcf, "--out", WORK / "peer", *PLINK_OPTIONS]
    commands = {
        "bgzip -t": ["bgzip", "-t", vcf],
        "bcftools view": ["bcftools", "view", "-Ou", "-o", "/dev/null", vcf],
        "plink1.9": ["plink1.9", *convert],
        "plink2": ["plink2", *convert],
    }
    if has_quality:
        commands["plink2 --vcf-min-gq"] = ["plink2", *convert, "--vcf-min-gq", "1"]
    jobs |= {name: partial(call, *command) for name, command in commands.items() if shutil.which(command[0])}
    return {name: calls / used for name, used in side_by_side(jobs, rounds=2).items()}


def _open_and_read(options: GenotypeOptions) -> int:
    """Read a whole file, in an order of samples that isn't the file's, and return the number of calls."""
    with TemporaryDirectory(dir=WORK) as scratch:
        (source,) = open_sources(options, Path(scratch))
        columns = np.random.default_rng(1).permutation(len(source.samples))
        alleles = 0
        for span in source.spans(_CALLS_A_SPAN // len(columns)):
            for calls in source.read(span, columns, quality=source.has_call_quality, info=False):
                alleles += len(calls.sites.pos)
    return alleles * len(columns)


def _inflate(path: Path) -> None:
    with path.open("rb") as file:
        while header := file.read(HEADER_BYTES):
            deflate.gzip_decompress(header + file.read(block_length(header) - HEADER_BYTES))


def _read_with_cyvcf2(path: Path, has_quality: bool) -> None:
    for variant in cyvcf2.VCF(str(path)):
        variant.genotype.array()
        if has_quality:
            variant.format("GQ")


def _in_each_format(workload: Workload) -> dict[str, GenotypeOptions]:
    """Return the workload in each format that the installed programs can write. The copies are kept."""
    vcf = workload.vcf

    def recompress(open_file: Callable[..., Any], path: Path) -> None:
        with igzip.open(vcf) as text, open_file(path, "wb") as copy:
            shutil.copyfileobj(text, copy, 1 << 20)

    def with_plink2(option: str, path: Path) -> None:
        call("plink2", "--vcf", vcf, option, "--out", path.with_suffix(""), *PLINK_OPTIONS)

    # The option that reads the format, the program needed to write it, and the function that does so.
    recipes = {
        "plain": ("vcf", None, partial(recompress, open)),
        "gzip": ("vcf", None, partial(recompress, igzip.open)),
        "bcf": ("vcf", "bcftools", lambda path: call("bcftools", "view", "-Ob", "-o", path, vcf)),
        "bed": ("bfile", "plink2", partial(with_plink2, "--make-bed")),
        "pgen": ("pfile", "plink2", partial(with_plink2, "--make-pgen")),
    }
    found = {"bgzf": GenotypeOptions(vcf=(vcf,))}
    for name, (option, program, write) in recipes.items():
        path = workload.folder / f"copy.{name}"
        done = workload.folder / f"{name}.done"
        if not done.exists() and (program is None or shutil.which(program)):
            write(path)
            done.touch()
        if done.exists():
            found[name] = GenotypeOptions(**{option: (path,)})
    return found
