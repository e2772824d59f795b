"""The demo's study: Asimit's model on genes of an exome's size."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from gpuamelia.model.arrays import Floats
from gpuamelia.model.codes import MISSING
from gpuamelia.simulate import asimit
from gpuamelia.simulate.files import TRUTH, write_study
from gpuamelia.simulate.genes import SimulatedGene, log_uniform, population
from gpuamelia.simulate.quality import QUANTILES, called


class PlantedEffect(NamedTuple):
    causal_variants: int
    odds_ratio: float
    mixed: bool = False  # whether half of the variants have the inverse odds ratio


GENES = 200
CASES = 1000
CONTROLS = 1000
POPULATION = 4000
PLANTED = {
    "RISK_STRONG": PlantedEffect(12, 2.6),
    "RISK_MODEST": PlantedEffect(12, 1.9),
    "PROTECTIVE": PlantedEffect(12, 1 / 4.5),
    "MIXED_STRONG": PlantedEffect(12, 3.4, mixed=True),
    "MIXED_MODEST": PlantedEffect(12, 2.7, mixed=True),
}
NO_EFFECT = PlantedEffect(0, 1.0)
# As in an exome, 1% of calls have a GQ under 15, 5% are under 30, and 70% have 99.
_GQ_QUANTILES = np.interp(np.linspace(0, 1, QUANTILES), [0, 0.01, 0.05, 0.3], [2, 15, 30, 99]).round()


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
    for index, name in zip(rng.choice(GENES, len(PLANTED), replace=False), PLANTED, strict=True):
        names[index] = name
    genes = (_simulate_gene(rng, PLANTED.get(name, NO_EFFECT), status) for name in names)
    write_study(folder, names, genes, phenotypes, force=(folder / TRUTH).exists())


def _simulate_gene(rng: Generator, planted: PlantedEffect, status: Floats) -> SimulatedGene:
    is_planted = planted.causal_variants > 0
    neutral_count = 4 + rng.poisson(rng.gamma(3, 5))
    neutral_maf = log_uniform(rng, 0.0003, 0.004 if is_planted else 0.1, neutral_count)
    causal_maf = rng.uniform(0.003, 0.007, planted.causal_variants)
    order = rng.permutation(planted.causal_variants + neutral_count)
    maf = np.concatenate([causal_maf, neutral_maf])[order]
    causal = np.flatnonzero(order < planted.causal_variants)
    effect = asimit.effects(rng, causal, len(maf), planted.odds_ratio, mixed=planted.mixed)

    # Planted alleles are unlinked, so that a gene's evidence doesn't hang on which of them share a lineage.
    linked_blocks = np.array_split(maf, len(maf) if is_planted else 1)
    pool = np.concatenate([population(rng, block, POPULATION) for block in linked_blocks])
    gene = called(rng, asimit.sample(rng, pool, effect, status), _GQ_QUANTILES, per_site=False)

    uniform = rng.random(gene.codes.shape, np.float32)
    missing_rate = rng.beta(0.6, 50, (len(maf), 1))  # of each variant: about 1% on average, and skewed
    gene.codes[uniform < missing_rate] = MISSING
    return gene
