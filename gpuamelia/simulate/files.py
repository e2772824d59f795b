"""Writes a simulated study: its genotypes, phenotypes, genes and truth."""

import math
import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path

import numpy as np
from numpy.random import Generator

from gpuamelia.errors import OptionError, RunError
from gpuamelia.model.arrays import Floats, Ints
from gpuamelia.model.codes import HET, HOM_ALT
from gpuamelia.readers.genotypes.bgzf import END_MARKER, compress_blocks
from gpuamelia.simulate.annotation import CSQ_HEADER, annotate
from gpuamelia.simulate.genes import PHREDS, Codes, SimulatedGene, frequencies

VCF = "cohort.vcf.gz"
PHENO = "pheno.tsv"
GENES = "genes.bed"
TRUTH = "truth.tsv"
STUDY_FILES = (VCF, PHENO, GENES, TRUTH)
AUTOSOMES = 22
GENE_SPACING = 20_000
VARIANT_SPACING = 50
REF = "C"
ALT = "T"


@contextmanager
def whole_or_nothing(folder: Path, names: Sequence[str], *, force: bool) -> Iterator[Path]:
    """Yield a scratch folder. The named files move from it into `folder` once all are written."""
    taken = [name for name in names if (folder / name).exists()]
    if taken and not force:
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
                folder.rmdir()  # This succeeds only if nothing was written.


def write_study(
    folder: Path,
    names: Sequence[str],
    genes: Iterable[SimulatedGene],
    phenotypes: Mapping[str, Sequence[object]],
    *,
    gq_type: str | None = "Integer",
    annotation_rng: Generator | None = None,
    force: bool = False,
) -> None:
    """Write STUDY_FILES in `folder`. The genes follow `names`, and only one is in memory at a time.

    Without `gq_type`, calls have no GQ. With `annotation_rng`, variants get a CSQ field that is drawn from it.
    """
    people = len(next(iter(phenotypes.values())))
    digits = len(str(people))
    samples = [f"S{person + 1:0{digits}d}" for person in range(people)]
    genes_per_contig = math.ceil(len(names) / AUTOSOMES)
    with (
        whole_or_nothing(folder, STUDY_FILES, force=force) as scratch,
        (scratch / VCF).open("wb") as vcf,
        (scratch / GENES).open("w") as bed,
        (scratch / TRUTH).open("w") as truth,
        (scratch / PHENO).open("w") as pheno,
    ):
        rows = [("IID", *phenotypes), *zip(samples, *phenotypes.values(), strict=True)]
        pheno.writelines("\t".join(map(str, row)) + "\n" for row in rows)
        vcf.write(compress_blocks(_vcf_header(samples, gq_type, annotated=annotation_rng is not None)))
        truth.write("gene\tchrom\tpos\tmaf\teffect\n")
        for number, (name, gene) in enumerate(zip(names, genes, strict=True)):
            contig, number_on_contig = divmod(number, genes_per_contig)
            chrom = f"chr{contig + 1}"
            start = GENE_SPACING * (number_on_contig + 1)
            positions = start + VARIANT_SPACING * np.arange(1, len(gene.codes) + 1)
            infos = ["."] * len(positions) if annotation_rng is None else annotate(annotation_rng, name, gene, ALT)
            records = _vcf_records(chrom, positions, infos, gene, with_gq=bool(gq_type))
            vcf.write(compress_blocks(b"".join(records)))
            bed.write(f"{chrom}\t{start}\t{positions[-1]}\t{name}\n")
            causal = np.flatnonzero(gene.effect)
            for variant, maf in zip(causal, frequencies(gene.codes[causal]), strict=True):
                truth.write(f"{name}\t{chrom}\t{positions[variant]}\t{maf:.6g}\t{gene.effect[variant]:.6g}\n")
        vcf.write(END_MARKER)


def _vcf_header(samples: Sequence[str], gq_type: str | None, *, annotated: bool) -> bytes:
    lines = [
        "##fileformat=VCFv4.2",
        "##source=gpuamelia simulate",
        '##FILTER=<ID=PASS,Description="All filters passed">',
        '##FORMAT=<ID=GT,Number=1,Type=String,Description="Genotype">',
    ]
    if gq_type:
        lines.append(f'##FORMAT=<ID=GQ,Number=1,Type={gq_type},Description="Genotype quality">')
    if annotated:
        lines.append(CSQ_HEADER)
    lines += [f"##contig=<ID=chr{number + 1}>" for number in range(AUTOSOMES)]
    lines.append("\t".join(["#CHROM", "POS", "ID", "REF", "ALT", "QUAL", "FILTER", "INFO", "FORMAT", *samples]))
    return "".join(line + "\n" for line in lines).encode()


def _vcf_records(
    chrom: str, positions: Ints, infos: Sequence[str], gene: SimulatedGene, *, with_gq: bool
) -> Iterator[bytes]:
    """Yield the gene's lines, in pieces."""
    # Exact calls are written with the highest score.
    grades = np.full_like(gene.codes, len(PHREDS) - 1) if gene.call_grade is None else gene.call_grade
    quals = _summed_carrier_scores(gene.codes, grades) if gene.site_phred is None else gene.site_phred
    format_keys = "GT:GQ" if with_gq else "GT"
    text_indices = gene.codes * np.uint16(len(PHREDS)) + grades
    for pos, qual, info, indices in zip(positions, quals, infos, text_indices, strict=True):
        yield f"{chrom}\t{pos}\t.\t{REF}\t{ALT}\t{qual:g}\tPASS\t{info}\t{format_keys}".encode()
        yield _call_texts(with_gq).take(indices).tobytes().translate(None, b"\0")
        yield b"\n"


def _summed_carrier_scores(codes: Codes, grades: Codes) -> Floats:
    """Return a QUAL for each variant. Like a caller's, it grows with the number and the quality of the carriers."""
    variant, person = np.nonzero((codes == HET) | (codes == HOM_ALT))
    return np.bincount(variant, PHREDS[grades[variant, person]], len(codes)).astype(np.float64)


@cache
def _call_texts(with_gq: bool) -> np.ndarray:
    """Return the text of every possible call, at index `code * len(PHREDS) + grade`.

    Each is padded with NUL to eight bytes, so that a whole line's calls are looked up as integers in one step.
    """
    calls = [f"\t{gt}:{gq:g}" if with_gq else f"\t{gt}" for gt in ("0/0", "0/1", "1/1") for gq in PHREDS]
    missing_calls = ["\t./."] * len(PHREDS)
    return np.array(calls + missing_calls, "S8").view(np.uint64)
