"""A study that is scanned in a moment, yet has genes that cross pieces, a pathway over its files, and p to refine."""

import gzip
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import gpuamelia
import gpuamelia.run.pieces
from gpuamelia.run import work

TABLES = "results.tsv", "genes.tsv", "variants.tsv", "samples.tsv"
ROOT = Path(__file__).parents[2]
PER_GENE = 12


def write_study(folder, *, people=120, genes=6, files=("chr1.vcf", "chr2.vcf", "chr3.vcf.gz")):
    """Returns the options that scan it. The second gene of each file is mostly carried by cases."""
    folder.mkdir(parents=True, exist_ok=True)
    rng, is_case = np.random.default_rng(6), np.arange(people) % 2
    names, bed = [f"P{person}" for person in range(people)], []
    for chrom, name in enumerate(files, 1):
        lines = ["##fileformat=VCFv4.2", "\t".join(["#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\tFORMAT", *names])]
        for record in range(genes * PER_GENE):
            chance = np.where(is_case, 0.06, 0.004) if record // PER_GENE == 1 else 0.025
            calls = np.where(rng.random(people) < 0.01, "./.", np.where(rng.random(people) < chance, "0/1", "0/0"))
            fields = (f"{call}:{score}" for call, score in zip(calls, rng.integers(10, 99, people), strict=True))
            lines.append("\t".join([f"{chrom}\t{1001 + 10 * record}\t.\tA\tG\t50\tPASS\t.\tGT:GQ", *fields]))
        text = ("\n".join(lines) + "\n").encode()
        (folder / name).write_bytes(gzip.compress(text, mtime=0) if name.endswith(".gz") else text)
        for gene, start in enumerate(range(1000, 1000 + 10 * PER_GENE * genes, 10 * PER_GENE)):
            bed.append(f"{chrom}\t{start}\t{start + 10 * PER_GENE}\tG{chrom}_{gene}\n")
        bed.append(f"{chrom}\t1020\t1060\tPATHWAY\n")
    (folder / "genes.bed").write_text("".join(bed))
    rows = (f"{name}\t{status}\n" for name, status in zip(names, is_case, strict=True))
    (folder / "pheno.tsv").write_text("id\tstatus\n" + "".join(rows))
    inputs = {"vcf": [folder / name for name in files], "pheno": folder / "pheno.tsv", "genes": folder / "genes.bed"}
    return inputs | {"trait": "status", "perms": 500, "device": "cpu", "threads": 1, "report": False}


def cut_finely(patch, records=26):
    """Only the main process cuts the files, so this holds for workers too."""
    patch.setattr(gpuamelia.run.pieces, "_records", lambda *_: records)


def tables(out):
    return {name: (out / name).read_bytes() for name in TABLES}


def listing(folder):
    return sorted(str(path.relative_to(folder)) for path in folder.rglob("*") if path.is_file())


def pieces(out):
    return sorted(out.glob("*/*.piece.npz"))


def reused(results):
    return results.attrs["run"]["counts"]["pieces_reused"]


def interrupt(options, after=3, stage="scanning"):
    """Press Ctrl-C once so many pieces of a stage have been read, and as many are stored."""

    def stored():
        folder = "shard-{}-of-{}".format(*options["shard"].split("/")) if "shard" in options else "unfinished"
        return len(list((Path(options["out"]) / folder).glob("*.piece.npz")))

    def progress(now, done, _):
        if now == stage and done >= after and stored() >= after:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        gpuamelia.scan(progress=progress, **options)


def pieces_read(patch):
    """A list that gains the name of each piece that this process reads."""
    names, read = [], work.read
    patch.setattr(work, "read", lambda study, piece: names.append(piece.name) or read(study, piece))
    return names


def command(options):
    words = [sys.executable, "-m", "gpuamelia", "--no-report"]
    for name, values in options.items():
        for value in [] if name == "report" else values if isinstance(values, list) else [values]:
            words += [f"--{name}", str(value)]
    return words


def without_progress(text):
    return re.sub(r"\[\d+:\d\d:\d\d\] .*\n", "", text)


def run(words, **how):
    return subprocess.run(words, capture_output=True, text=True, timeout=300, **how)


_EXPECTED = {}


@pytest.fixture
def study(tmp_path, monkeypatch):
    """A fresh copy's options."""
    cut_finely(monkeypatch)
    return write_study(tmp_path / "study") | {"out": tmp_path / "out"}


@pytest.fixture
def expected(study, tmp_path):
    """The tables of an undisturbed scan on one thread."""
    if not _EXPECTED:
        gpuamelia.scan(**study | {"out": tmp_path / "expected"})
        _EXPECTED.update(tables(tmp_path / "expected"))
    return _EXPECTED
