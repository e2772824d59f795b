"""Checks meta-analysis against the whole study, and on null genes. Prints the tables of docs/meta-analysis.md.

    python -m bench.meta [FOLDER]

FOLDER holds the public study rvat_25000. Without it, only the null genes are run.
"""

import sys
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import expit, logit

import gpuamelia
from bench import markdown

LEVELS = (0.05, 0.001)
_VARIANTS_A_GENE = 4
_PLINK_CODES = np.array([3, 2], np.uint8)  # no copy of A1, and one


class Cohort(NamedTuple):
    people: int
    case_share: float | None  # None for a quantitative trait
    carriers: float  # of a gene, on average


NULL_DESIGNS = {
    "1:1 and 1:49, 4 and 8 carriers": [Cohort(500, 0.5, 4), Cohort(2500, 0.02, 8)],
    "1:1 and 1:9, 3 and 60 carriers": [Cohort(200, 0.5, 3), Cohort(3000, 0.1, 60)],
    "eight of 1:19, 3 carriers each": [Cohort(800, 0.05, 3)] * 8,
    "a skewed trait, 2 and 12 carriers": [Cohort(300, None, 2), Cohort(2000, None, 12)],
}


def write_null_cohort(folder: Path, cohort: Cohort, genes: int, seed: int) -> dict[str, Any]:
    """Write a study whose trait and carriers both go with `age`, and with nothing else. Return its options."""
    folder.mkdir(parents=True)
    rng = np.random.default_rng(seed)
    age = rng.normal(size=cohort.people)
    if cohort.case_share is None:
        trait = 0.5 * age + rng.exponential(size=cohort.people)
    else:
        trait = (rng.random(cohort.people) < expit(logit(cohort.case_share) + 0.5 * age)).astype(int)
    ids = [f"S{seed}_{person}" for person in range(cohort.people)]
    pd.DataFrame({"IID": ids, "trait": trait, "age": age}).to_csv(folder / "pheno.tsv", sep="\t", index=False)

    chance = np.exp(0.5 * age) / np.exp(0.5 * age).sum() * cohort.carriers / _VARIANTS_A_GENE
    with (folder / "cohort.bed").open("wb") as file:
        file.write(b"\x6c\x1b\x01")
        for _ in range(genes):
            codes = _PLINK_CODES[(rng.random((_VARIANTS_A_GENE, cohort.people)) < chance).astype(int)].reshape(-1, 4)
            file.write((codes @ np.array([1, 4, 16, 64], np.uint8)).tobytes())
    positions = range(1, genes * _VARIANTS_A_GENE + 1)
    (folder / "cohort.bim").write_text("".join(f"1\tv{position}\t0\t{position}\tG\tA\n" for position in positions))
    (folder / "cohort.fam").write_text("".join(f"{name} {name} 0 0 0 -9\n" for name in ids))
    starts = range(0, len(positions), _VARIANTS_A_GENE)
    (folder / "genes.bed").write_text("".join(f"1\t{at}\t{at + _VARIANTS_A_GENE}\tG{at}\n" for at in starts))
    inputs = {"bfile": folder / "cohort", "pheno": folder / "pheno.tsv", "genes": folder / "genes.bed"}
    return inputs | {"trait": "trait", "covar": "age", "relatives": "keep", "pcs": 0, "report": False}


def null_p_values(folder: Path, cohorts: Sequence[Cohort], genes: int, **options: Any) -> dict[str, np.ndarray]:
    """Return the combined p of null genes: each test's, the gene's, and that of heterogeneity."""
    scans = [folder / str(seed) for seed in range(len(cohorts))]
    for seed, (cohort, out) in enumerate(zip(cohorts, scans, strict=True)):
        gpuamelia.scan(**write_null_cohort(out, cohort, genes, seed), out=out, **options)
    results = gpuamelia.meta(scans)
    found = {test: rows["p"] for test, rows in results.groupby("test", sort=False)}
    found |= {"the gene": results.genes["p"], "heterogeneity": results.heterogeneity["p_heterogeneity"]}
    return {name: p.dropna().to_numpy() for name, p in found.items()}


def whole_and_halves(data: Path, folder: Path, **options: Any) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return the results of rvat_25000, and of the meta-analysis of its odd and its even rows."""
    study = {
        "vcf": data / "rvat_25000.vcf.gz",
        "pheno": data / "rvat_25000.pheno",
        "genes": data / "rvat_25000.varinfo",
        "trait": "pheno",
        "covar": "sex,PC1-PC4",
        "mask": ["lof=HighImpact", "damaging=HighImpact | (ModerateImpact & CADDphred > 20)"],
        "maf": 0.001,
        "report": False,
    }
    people = pd.read_csv(study["pheno"], sep="\t")["IID"].tolist()
    halves = [folder / "odd", folder / "even"]
    for first, out in enumerate(halves):
        gpuamelia.scan(**study | options, keep=people[first::2], out=out)
    return gpuamelia.scan(**study | options), gpuamelia.meta(halves)


def main() -> None:
    with TemporaryDirectory() as temporary:
        if len(sys.argv) > 1:
            whole, combined = whole_and_halves(Path(sys.argv[1]), Path(temporary))
            pairs = whole.genes.merge(combined.genes, on="gene", suffixes=("", "_meta")).nsmallest(5, "p")
            rows = [
                [gene.gene, f"{gene.p:.2g}", f"{gene.p_meta:.2g}", f"{gene.effect:.2f}", f"{gene.effect_meta:.2f}"]
                for gene in pairs.itertuples()
            ]
            print(markdown.table(["gene", "p, whole", "p, halves", "odds ratio, whole", "odds ratio, halves"], rows))
        columns = ("collapsing", "vt", "skat", "the gene", "heterogeneity")
        print("\n" + markdown.table(["cohorts", *columns], []))
        for number, (name, cohorts) in enumerate(NULL_DESIGNS.items()):
            found = null_p_values(Path(temporary) / str(number), cohorts, 10_000, tests=columns[:3], perms=2000)
            sizes = [", ".join(f"{(found[each] <= level).mean() / level:.2f}" for level in LEVELS) for each in columns]
            print(f"| {name} | {' | '.join(sizes)} |", flush=True)


if __name__ == "__main__":
    main()
