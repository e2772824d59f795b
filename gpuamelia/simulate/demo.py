"""The demo's study: Asimit's model on genes of an exome's size."""

from pathlib import Path

import numpy as np
from numpy.random import Generator

from gpuamelia.model.arrays import Floats
from gpuamelia.model.codes import MISSING
from gpuamelia.simulate import asimit
from gpuamelia.simulate.files import TRUTH, write_study
from gpuamelia.simulate.genes import Gene, log_uniform, population
from gpuamelia.simulate.quality import QUANTILES, called

GENES = 200
CASES = CONTROLS = 1000
POPULATION = 4000
# Name: the number of causal variants, their odds ratio, and whether half of them have its inverse.
PLANTED = {
    "RISK_STRONG": (12, 2.6, False),
    "RISK_MODEST": (12, 1.9, False),
    "PROTECTIVE": (12, 1 / 4.5, False),
    "MIXED_STRONG": (12, 3.4, True),
    "MIXED_MODEST": (12, 2.7, True),
}
_GQ = np.interp(np.linspace(0, 1, QUANTILES), [0, 0.01, 0.05, 0.3], [2, 15, 30, 99]).round()


def write_demo(folder: Path, seed: int = 1) -> None:
    """Write cohort.vcf.gz, pheno.tsv, genes.bed and truth.tsv. Only an earlier simulated study is replaced."""
    rng = np.random.default_rng(seed)
    status = rng.permutation(np.repeat([1, 0], [CASES, CONTROLS]))
    phenotypes = {
        "status": status.tolist(),
        "age": rng.normal(55 + 2 * status, 10).clip(18, 95).astype(int).tolist(),
        "sex": rng.choice(["F", "M"], len(status)).tolist(),
    }
    names = [f"NULL{number + 1:03d}" for number in range(GENES)]
    for place, name in zip(rng.choice(GENES, len(PLANTED), replace=False), PLANTED, strict=True):
        names[place] = name
    genes = (_gene(rng, name, status) for name in names)
    write_study(folder, names, genes, phenotypes, force=(folder / TRUTH).exists())


def _gene(rng: Generator, name: str, status: Floats) -> Gene:
    causal, odds_ratio, mixed = PLANTED.get(name, (0, 1.0, False))
    background = log_uniform(rng, 0.0003, 0.004 if causal else 0.1, 4 + rng.poisson(rng.gamma(3, 5)))
    maf = np.concatenate([rng.uniform(0.003, 0.007, causal), background])
    order = rng.permutation(len(maf))
    effect = asimit.effects(rng, np.flatnonzero(order < causal), len(maf), odds_ratio, mixed=mixed)
    # Planted alleles are unlinked, so that a gene's evidence doesn't hang on which of them share a lineage.
    blocks = np.array_split(maf[order], len(maf) if causal else 1)
    pool = np.concatenate([population(rng, block, POPULATION) for block in blocks])
    gene = called(rng, asimit.sample(rng, pool, effect, status), _GQ, per_site=False)
    gene.codes[rng.random(gene.codes.shape, np.float32) < rng.beta(0.6, 50, (len(maf), 1))] = MISSING
    return gene
