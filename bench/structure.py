"""Measures how well relatives and ancestry are found and allowed for, and what that costs, for docs/structure.md.

Usage: python -m bench.structure [agreement] [level] [exome] [size]. It prints Markdown tables.
"""

import argparse
import os
import resource
import shutil
import sys
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from time import process_time

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

import gpuamelia
from bench import markdown, timing
from bench.workloads import EXOME, WORK
from gpuamelia.options import FilterOptions, GenotypeOptions, StructureOptions
from gpuamelia.readers.genotypes import open_sources
from gpuamelia.structure import sampling
from gpuamelia.structure.survey import Survey, survey
from tests.structure import studies

DATA = Path(os.environ.get("GPUAMELIA_DATA", Path(__file__).parents[2] / "shared" / "data"))
GENOME_WIDE = DATA / "1kg_p1_1092_genomewide"
FOLDER = WORK / "structure"
OFF = {"relatives": "keep", "pcs": 0}
LEVEL = 0.01


def surveyed(genotypes: GenotypeOptions, quality: str = "none") -> tuple[Survey, tuple[str, ...], float]:
    """Return the survey of everyone in the files, their names, and the CPU seconds that it took."""
    sources = open_sources(genotypes, FOLDER / "scratch")
    start = process_time()
    columns = [np.arange(len(sources[0].samples))]
    with threadpool_limits(1):
        found = survey(sources, columns, FilterOptions(quality=quality), StructureOptions())
    return found, sources[0].samples, process_time() - start


def agreement() -> str:
    out = FOLDER / "plink"
    options = "--make-king-table", "--king-table-filter", 0.0884, "--pca", 20
    timing.call("plink2", "--bfile", GENOME_WIDE, *options, "--out", out)
    found, samples, _ = surveyed(GenotypeOptions(bfile=(GENOME_WIDE,)))
    ours = {frozenset((samples[first], samples[second])) for first, second, _ in zip(*found.pairs, strict=True)}
    theirs = set(map(frozenset, pd.read_csv(f"{out}.kin0", sep="\t")[["IID1", "IID2"]].to_numpy()))
    vectors = pd.read_csv(f"{out}.eigenvec", sep="\t")
    scores = zip(found.component_names, found.scores.T, strict=True)
    correlations = ", ".join(f"{abs(np.corrcoef(column, vectors[name])[0, 1]):.4f}" for name, column in scores)
    rows = [
        ("related pairs: gpuamelia, plink2, both", f"{len(ours)}, {len(theirs)}, {len(ours & theirs)}"),
        ("correlation of each component with plink2's", correlations),
    ]
    return markdown.table(["on 1,092 people of the 1000 Genomes Project", "found"], rows)


def real_study(cases: int, controls: int, case_share: float, control_share: float, traits: int) -> dict[str, object]:
    """Return a scan of windows of chromosome 22, with these shares of African ancestry among cases and controls."""
    rest = FOLDER / "not_22"
    timing.call("plink2", "--bfile", GENOME_WIDE, "--not-chr", 22, "--make-bed", "--out", rest)
    panel = pd.read_csv(DATA / "1kg_p3_panel.txt", sep=r"\s+", usecols=[0, 2], names=["IID", "ancestry"], skiprows=1)
    people = panel[panel.IID.isin(pd.read_csv(f"{rest}.fam", sep=r"\s+", header=None)[1])]
    is_african = (people.ancestry == "AFR").to_numpy()
    rng = np.random.default_rng(1)
    pheno = {"IID": people.IID}
    for number in range(traits):
        status = np.full(len(people), np.nan)
        for group, shares in (
            (is_african, (case_share, control_share)),
            (~is_african, (1 - case_share, 1 - control_share)),
        ):
            values = np.repeat([1, 0], [round(cases * shares[0]), round(controls * shares[1])])
            status[rng.choice(np.flatnonzero(group), len(values), replace=False)] = values
        pheno[f"trait{number}"] = status
    files = {"vcf": DATA / "1kg_p3_chr22_2504.vcf.gz", "bfile": rest, "pheno": pd.DataFrame(pheno)}
    windows = pd.DataFrame({"chrom": "22", "start": np.arange(16_000_000, 16_800_000, 4000)})
    windows = windows.assign(end=windows.start + 4000, name=windows.start.map("W{}".format))
    windows.to_csv(FOLDER / "windows.bed", sep="\t", header=False, index=False)
    return files | {"genes": FOLDER / "windows.bed", "trait": list(pheno)[1:]} | studies.QUIET


def simulated_study(design: str, cases: int, genes: int = 4400) -> dict[str, object]:
    """Return a scan of null genes in as many cases as controls, of whom some cases are duplicates or sibs."""
    rng = np.random.default_rng(2)
    frequencies = studies.exome_frequencies(rng, genes, rare=10, common=2)
    doses = studies.unrelated(rng, frequencies, 2 * cases)
    if design == "duplicates":
        doses[:, :5] = doses[:, 5:10]
    else:
        mothers, fathers = (studies.unrelated(rng, frequencies, cases // 4).repeat(2, axis=1) for _ in range(2))
        doses[:, : cases // 2] = studies.children(rng, mothers, fathers)
    return studies.write_study(FOLDER / design, doses, genes, {"status": np.repeat([1, 0], cases)})


def level() -> str:
    designs = {
        "real: 32% African among 350 cases, 24% among 350 controls": real_study(350, 350, 0.32, 0.24, 20),
        "real: 70% African among 100 cases, 20% among 100 controls": real_study(100, 100, 0.7, 0.2, 20),
        "real: 25% African among 350 cases and 350 controls": real_study(350, 350, 0.25, 0.25, 20),
        "simulated: 5 duplicates among 100 cases": simulated_study("duplicates", 100),
        "simulated: half of 200 cases in sib pairs": simulated_study("sibs", 200),
    }
    rows = []
    for design, options in designs.items():
        for label, choices in ("`--relatives keep --pcs 0`", OFF), ("defaults", {}):
            results = gpuamelia.scan(**options, **choices, perms=2000, refine=False)
            kbat = results.p[results.test == "kbat"].dropna()
            genes = results.genes.p.dropna()
            traits = results.attrs["run"]["traits"]
            doubted = sum(not trait["verdict"]["trusted"] for trait in traits)
            sizes = (f"{(p <= LEVEL).mean() / LEVEL:.2f}" for p in (kbat, genes))
            rows.append((design, label, f"{len(genes):,}", *sizes, f"{doubted} of {len(traits)}"))
            print(rows[-1], file=sys.stderr)
    return markdown.table(["design", "options", "null p-values", "`kbat`", "gene's p", "verdicts of trouble"], rows)


def exome() -> str:
    timing.warm_up()
    usage = timing.scan(EXOME)
    stage = usage.run["seconds"]["finding relatives and ancestry"]
    _, _, cpu_seconds = surveyed(GenotypeOptions(vcf=(EXOME.vcf,)), "genotype")
    rows = [
        (clock, f"{whole:.1f}", f"{part:.1f}", f"{part / (whole - part):.0%}")
        for clock, whole, part in (("elapsed", usage.wall_seconds, stage), ("CPU", usage.cpu_seconds, cpu_seconds))
    ]
    return markdown.table(["seconds", "the exome's scan", "of which relatives and ancestry", "which adds"], rows)


def _biobank_rows(people: int, genes: int, pairs: int) -> Iterator[np.ndarray]:
    """Yield one common variant and 24 rare ones for each gene. Of two ancestries, the first people are half sibs."""
    rng = np.random.default_rng(3)
    ancestry = np.arange(people) >= 0.8 * people
    for _ in range(genes):
        chances = rng.uniform(0.08, 0.3) + rng.uniform(-0.06, 0.06) * ancestry.astype(np.float32)
        haplotypes = rng.integers(2**16, size=(2, people), dtype=np.uint16) < chances * 2**16
        for row in range(25):
            if row:
                haplotypes[:] = False
                haplotypes.ravel()[rng.integers(2 * people, size=int(np.exp(rng.uniform(0, 7))))] = True
            is_shared = rng.random(pairs) < 0.5
            haplotypes[0, 1 : 2 * pairs : 2][is_shared] = haplotypes[0, : 2 * pairs : 2][is_shared]
            yield haplotypes[0].view(np.int8) + haplotypes[1].view(np.int8)


def _survey_biobank(prefix: Path) -> tuple[Survey, float, int]:
    # The file holds only what would be sampled from one that is ten times as large.
    sampling._SHARE = 1
    found, _, seconds = surveyed(GenotypeOptions(pfile=(prefix,)))
    return found, seconds, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024


def size(sizes: tuple[int, ...] = (31_250, 125_000, 500_000), genes: int = 5000) -> str:
    rows = []
    for people in sizes:
        prefix = FOLDER / f"biobank-{people}"
        pairs = people // 100
        if not prefix.with_suffix(".psam").exists():
            studies.write_pfile(prefix, _biobank_rows(people, genes, pairs), 25 * genes, people)
        with ProcessPoolExecutor(1, get_context("spawn")) as fresh_process:
            found, seconds, memory = fresh_process.submit(_survey_biobank, prefix).result()
        true = np.count_nonzero((found.second < 2 * pairs) & (found.first // 2 == found.second // 2))
        counts = f"{true:,} of {pairs:,}", len(found.kinship) - true, len(found.strength)
        rows.append((f"{people:,}", f"{seconds:.0f}", markdown.gigabytes(memory), *counts))
        print(rows[-1], found.record(), file=sys.stderr)
    return markdown.table(["people", "CPU seconds", "memory", "half sibs found", "false pairs", "components"], rows)


def main() -> None:
    sections = {"agreement": agreement, "level": level, "exome": exome, "size": size}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sections", nargs="*", metavar="SECTION", help=", ".join(sections))
    chosen = parser.parse_args().sections or list(sections)
    if unknown := set(chosen) - sections.keys():
        parser.error(f"there is no section {unknown.pop()}")
    if {"agreement", "level"} & set(chosen) and not (shutil.which("plink2") and DATA.is_dir()):
        parser.error("agreement and level need plink2, and the public data in GPUAMELIA_DATA")
    FOLDER.mkdir(parents=True, exist_ok=True)
    for name in chosen:
        print(sections[name](), end="\n\n", flush=True)


if __name__ == "__main__":
    main()
