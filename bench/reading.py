"""Calls read per CPU second: each genotype format, beside the other programs that are installed.

Usage: python -m bench.reading DIR, where DIR holds a bgzipped cohort.vcf.gz. Converted copies are kept in DIR/formats.
"""

import shutil
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

import cyvcf2
import deflate
import numpy as np
from isal import igzip

from bench.timing import call, side_by_side
from gpuamelia.model.calls import Source
from gpuamelia.options import GenotypeOptions
from gpuamelia.readers.genotypes import open_sources
from gpuamelia.readers.genotypes.streams import block_length

SPAN_CALLS = 20_000_000
ONE_THREAD = ["--threads", "1", "--memory", "2000", "--double-id", "--silent"]


def read_through(source: Source) -> int:
    """In an order of samples that isn't the file's, as a scan usually asks for. Returns the number of calls."""
    columns = np.random.default_rng(1).permutation(len(source.samples))
    return sum(
        calls.codes.size
        for span in source.spans(SPAN_CALLS // len(columns))
        for calls in source.read(span, columns, quality=source.has_call_quality, info=False)
    )


def open_and_read(options: GenotypeOptions, folder: Path) -> int:
    with tempfile.TemporaryDirectory(dir=folder) as scratch:
        return read_through(open_sources(options, Path(scratch))[0])


def inflate(path: Path) -> None:
    with path.open("rb") as file:
        while head := file.read(18):
            deflate.gzip_decompress(head + file.read(block_length(head) - 18))


def read_with_cyvcf2(path: Path, gq: bool) -> None:
    for variant in cyvcf2.VCF(str(path)):
        variant.genotype.array()
        if gq:
            variant.format("GQ")


def converted(vcf: Path, folder: Path) -> dict[str, GenotypeOptions]:
    """The workload in each format that the installed programs can write."""

    def recompress(opener: Callable[..., object], path: Path) -> None:
        with igzip.open(vcf) as text, opener(path, "wb") as copy:
            shutil.copyfileobj(text, copy, 1 << 20)

    def plink(option: str, path: Path) -> None:
        call("plink2", "--vcf", vcf, option, "--out", path.with_suffix(""), *ONE_THREAD)

    recipes = {
        "plain": ("vcf", None, partial(recompress, open)),
        "gzip": ("vcf", None, partial(recompress, igzip.open)),
        "bcf": ("vcf", "bcftools", lambda path: call("bcftools", "view", "-Ob", "-o", path, vcf)),
        "bed": ("bfile", "plink2", partial(plink, "--make-bed")),
        "pgen": ("pfile", "plink2", partial(plink, "--make-pgen")),
    }
    formats = {"bgzf": GenotypeOptions(vcf=(vcf,))}
    for name, (option, program, write) in recipes.items():
        path, done = folder / f"cohort.{name}", folder / f"{name}.done"
        if not done.exists() or done.stat().st_mtime < vcf.stat().st_mtime:
            if program and not shutil.which(program):
                continue
            write(path)
            done.touch()
        formats[name] = GenotypeOptions(**{option: (path,)})
    return formats


def measure(workload: Path) -> dict[str, float]:
    """Ours are named "gpuamelia FORMAT" and include opening the file. They read GT, and quality if it is there."""
    vcf, folder = workload / "cohort.vcf.gz", workload / "formats"
    folder.mkdir(exist_ok=True)
    (source,) = open_sources(GenotypeOptions(vcf=(vcf,)), folder)
    calls, gq = read_through(source), source.has_call_quality

    jobs: dict[str, Callable[[], object]] = {}
    for name, options in converted(vcf, folder).items():
        jobs[f"gpuamelia {name}"] = partial(open_and_read, options, folder)
        open_and_read(options, folder)  # compiles the kernels and fills the page cache
    jobs["libdeflate alone"] = partial(inflate, vcf)
    jobs["cyvcf2"] = partial(read_with_cyvcf2, vcf, gq)
    convert = ["--vcf", vcf, "--out", folder / "peer", *ONE_THREAD]
    commands = {
        "bgzip -dc": ["bgzip", "-dc", vcf],
        "bcftools view": ["bcftools", "view", "-Ou", vcf],
        "plink1.9": ["plink1.9", *convert],
        "plink2": ["plink2", *convert],
    }
    if gq:
        commands["plink2 --vcf-min-gq"] = ["plink2", *convert, "--vcf-min-gq", "1"]
    jobs |= {name: partial(call, *command) for name, command in commands.items() if shutil.which(command[0])}
    return {name: calls / used for name, used in side_by_side(jobs).items()}


if __name__ == "__main__":
    for reader, rate in measure(Path(sys.argv[1])).items():
        print(f"{reader:24}{rate / 1e6:10.1f} M calls a CPU second")
