"""Writes a simulated study: its genotypes, phenotypes, genes and truth."""

import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path

import numpy as np

from gpuamelia.errors import OptionError, RunError
from gpuamelia.model.codes import HET, HOM_ALT
from gpuamelia.readers.genotypes.spool import bgzf_blocks
from gpuamelia.readers.genotypes.streams import BGZF_END
from gpuamelia.simulate.genes import PHREDS, Gene, frequencies

VCF, PHENO, GENES, TRUTH = STUDY_FILES = ("cohort.vcf.gz", "pheno.tsv", "genes.bed", "truth.tsv")
AUTOSOMES = 22
GENE_SPACING = 20_000
VARIANT_SPACING = 50
_HEADER = """\
##fileformat=VCFv4.2
##source=gpuamelia simulate
##FILTER=<ID=PASS,Description="All filters passed">
##FORMAT=<ID=GT,Number=1,Type=String,Description="Genotype">
"""


@contextmanager
def whole_or_nothing(folder: Path, names: Sequence[str], *, force: bool) -> Iterator[Path]:
    """A scratch folder. The named files move from it into `folder` once all are written."""
    if not force and (taken := [name for name in names if (folder / name).exists()]):
        raise OptionError(f"{folder} already has {taken[0]}. Choose another --out, or replace it with --force.")
    is_new = not folder.exists()
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".unfinished-", dir=folder) as scratch:
            yield Path(scratch)
            # Old files go first, so that an interruption never leaves a mixture of two runs.
            for name in names:
                (folder / name).unlink(missing_ok=True)
            for name in names:
                Path(scratch, name).replace(folder / name)
    except OSError as error:
        raise RunError(f"Can't write in {folder}: {error.strerror}. Choose another --out.") from None
    finally:
        if is_new:
            with suppress(OSError):
                folder.rmdir()  # only if nothing was written


def write_study(
    folder: Path,
    names: Sequence[str],
    genes: Iterable[Gene],
    phenotypes: Mapping[str, Sequence[object]],
    *,
    gq_type: str | None = "Integer",
    force: bool = False,
) -> None:
    """`genes` follows `names`, and is consumed one at a time. Without `gq_type`, calls have no GQ."""
    people = len(next(iter(phenotypes.values())))
    samples = [f"S{person + 1:0{len(str(people))}d}" for person in range(people)]
    contigs = "".join(f"##contig=<ID=chr{number + 1}>\n" for number in range(AUTOSOMES))
    columns = "\t".join(["#CHROM", "POS", "ID", "REF", "ALT", "QUAL", "FILTER", "INFO", "FORMAT", *samples])
    gq = f'##FORMAT=<ID=GQ,Number=1,Type={gq_type},Description="Genotype quality">\n' if gq_type else ""
    with (
        whole_or_nothing(folder, STUDY_FILES, force=force) as scratch,
        (scratch / VCF).open("wb") as vcf,
        (scratch / GENES).open("w") as bed,
        (scratch / TRUTH).open("w") as truth,
        (scratch / PHENO).open("w") as pheno,
    ):
        rows = [("IID", *phenotypes), *zip(samples, *phenotypes.values(), strict=True)]
        pheno.writelines("\t".join(map(str, row)) + "\n" for row in rows)
        vcf.write(bgzf_blocks(f"{_HEADER}{gq}{contigs}{columns}\n".encode()))
        truth.write("gene\tchrom\tpos\tmaf\teffect\n")
        a_contig = -(-len(names) // AUTOSOMES)
        for number, (name, gene) in enumerate(zip(names, genes, strict=True)):
            chrom, start = f"chr{number // a_contig + 1}", GENE_SPACING * (number % a_contig + 1)
            positions = start + VARIANT_SPACING * np.arange(1, len(gene.codes) + 1)
            bed.write(f"{chrom}\t{start}\t{positions[-1]}\t{name}\n")
            vcf.write(bgzf_blocks(b"".join(_records(chrom, positions, gene, bool(gq_type)))))
            causal = np.flatnonzero(gene.effect)
            for pos, maf, effect in zip(
                positions[causal], frequencies(gene.codes[causal]), gene.effect[causal], strict=True
            ):
                truth.write(f"{name}\t{chrom}\t{pos}\t{maf:.6g}\t{effect:.6g}\n")
        vcf.write(BGZF_END)


@cache
def _call_texts(call_quality: bool) -> np.ndarray:
    """Each call's text, padded with NUL, by its code and then its grade."""
    calls = [f"\t{gt}:{gq:g}" if call_quality else f"\t{gt}" for gt in ("0/0", "0/1", "1/1") for gq in PHREDS]
    return np.array(calls + ["\t./."] * len(PHREDS), "S8").view(np.uint64)


def _records(chrom: str, positions: np.ndarray, gene: Gene, call_quality: bool) -> Iterator[bytes]:
    grades = np.full_like(gene.codes, len(PHREDS) - 1) if gene.call_grade is None else gene.call_grade
    qual: np.ndarray | None = gene.site_phred
    if qual is None:
        variant, person = np.nonzero((gene.codes == HET) | (gene.codes == HOM_ALT))
        qual = np.bincount(variant, PHREDS[grades[variant, person]], len(grades))
    texts, fields = _call_texts(call_quality), "GT:GQ" if call_quality else "GT"
    for pos, site, calls in zip(positions, qual, gene.codes * np.uint16(len(PHREDS)) + grades, strict=True):
        yield f"{chrom}\t{pos}\t.\tC\tT\t{site:g}\tPASS\t.\t{fields}".encode()
        yield texts.take(calls).tobytes().translate(None, b"\0")
        yield b"\n"
