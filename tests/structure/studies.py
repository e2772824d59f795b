"""Simulated genotypes with relatives and ancestry. Doses are variants x people, with -9 for a missing call."""

from pathlib import Path

import numpy as np
import pandas as pd
import pgenlib

from gpuamelia.sets.block import PersonLists
from gpuamelia.structure.genotypes import NO_CALL, DosePacker

QUIET = {"device": "cpu", "threads": 1, "report": False}


def unrelated(rng, frequencies, people, ancestry=None, fst=0.1):
    """`ancestry` is each person's share from a second population, whose frequencies have drifted by `fst`."""
    chance = frequencies[:, None]
    if ancestry is not None:
        drifted = rng.beta(frequencies * (1 / fst - 1), (1 - frequencies) * (1 / fst - 1))
        chance = chance + (drifted - frequencies)[:, None] * ancestry
    shape = len(frequencies), people
    return (rng.random(shape, np.float32) < chance).astype(np.int8) + (rng.random(shape, np.float32) < chance)


def common(rng, variants, people, **structure):
    return unrelated(rng, rng.uniform(0.1, 0.5, variants), people, **structure)


def children(rng, mothers, fathers):
    from_mother = rng.random(mothers.shape, np.float32) < mothers / 2
    return from_mother.astype(np.int8) + (rng.random(fathers.shape, np.float32) < fathers / 2)


def with_missing(rng, doses, share):
    return np.where(rng.random(doses.shape, np.float32) < share, np.int8(-9), doses)


def chromosomes_of(variants, chromosomes=22):
    return 1 + np.arange(variants) * chromosomes // variants


def packed(doses, chromosomes=22):
    """Return the doses as CommonVariants."""
    packer = DosePacker(doses.shape[1])
    for index, (chromosome, row) in enumerate(zip(chromosomes_of(len(doses), chromosomes), doses, strict=True)):
        codes = np.where(row < 0, NO_CALL, row).astype(np.uint8)
        packer.add((f"{chromosome:02}", index, "G"), codes, np.bincount(codes, minlength=4)[:3])
    return packer.finish()


def carrier_lists(doses):
    variant, person = np.nonzero(doses > 0)
    return PersonLists(np.searchsorted(variant, np.arange(len(doses) + 1)), person.astype(np.int32))


def names_of(people):
    return [f"P{person:06}" for person in range(people)]


def write_pfile(prefix, rows, variants, people, chromosomes=22):
    """Write a PLINK 2 fileset of these rows of doses. Variant k is at position 1000 (k + 1)."""
    with pgenlib.PgenWriter(bytes(Path(f"{prefix}.pgen")), people, variant_ct=variants, nonref_flags=False) as pgen:
        for row in rows:
            pgen.append_biallelic(np.ascontiguousarray(row, np.int8))
    sites = enumerate(chromosomes_of(variants, chromosomes).tolist(), 1)
    lines = "".join(f"{chromosome}\t{1000 * number}\t.\tA\tG\n" for number, chromosome in sites)
    Path(f"{prefix}.pvar").write_text("#CHROM\tPOS\tID\tREF\tALT\n" + lines)
    Path(f"{prefix}.psam").write_text("#IID\n" + "".join(f"{name}\n" for name in names_of(people)))


def write_vcf(path, doses, chromosomes=22, gq=None):
    """Write the same sites as `write_pfile`. `gq` has each person's GQ."""
    people = doses.shape[1]
    calls = np.array(["0/0", "0/1", "1/1", "./."], object)[np.where(doses < 0, 3, doses)]
    if gq is not None:
        calls = calls + np.array([f":{score}" for score in gq], object)
    with path.open("w") as file:
        file.write("##fileformat=VCFv4.2\n#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\tFORMAT\t")
        file.write("\t".join(names_of(people)) + "\n")
        keys = "GT" if gq is None else "GT:GQ"
        for number, (chromosome, row) in enumerate(zip(chromosomes_of(len(doses), chromosomes), calls, strict=True), 1):
            file.write(f"{chromosome}\t{1000 * number}\t.\tA\tG\t.\tPASS\t.\t{keys}\t" + "\t".join(row) + "\n")


def exome_frequencies(rng, genes, rare=8, common=10):
    """Each gene has some rare variants and then some common ones."""
    parts = rng.uniform(0.002, 0.02, (genes, rare)), rng.uniform(0.15, 0.5, (genes, common))
    return np.hstack(parts).ravel()


def write_study(folder, doses, genes, traits, chromosomes=22):
    """Write the genotypes, genes of equal size and the traits, and return the options that scan them."""
    folder.mkdir(parents=True, exist_ok=True)
    variants, people = doses.shape
    write_pfile(folder / "cohort", doses, variants, people, chromosomes)
    size = variants // genes
    chromosome = chromosomes_of(variants, chromosomes)[::size]
    bed = (f"{chromosome[k]}\t{1000 * size * k}\t{1000 * size * (k + 1)}\tG{k}\n" for k in range(genes))
    (folder / "genes.bed").write_text("".join(bed))
    pd.DataFrame({"IID": names_of(people), **traits}).to_csv(folder / "pheno.tsv", sep="\t", index=False, na_rep="NA")
    files = {"pfile": folder / "cohort", "genes": folder / "genes.bed", "pheno": folder / "pheno.tsv"}
    return files | {"trait": next(iter(traits))} | QUIET


def outcomes(results, trait=0):
    return {check["name"]: check["outcome"] for check in results.attrs["run"]["traits"][trait]["verdict"]["checks"]}
