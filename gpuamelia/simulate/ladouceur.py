"""The quantitative design of Ladouceur et al. 2012."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from numpy.random import Generator

from gpuamelia.model.arrays import Floats
from gpuamelia.model.codes import HET, HOM_ALT
from gpuamelia.model.transforms import extremes
from gpuamelia.options import FilterOptions
from gpuamelia.simulate.genes import Codes, SimulatedGene

PEOPLE = 1998
GENE_SIZES = (29, 45, 62, 78, 95, 111, 128)
RARE_MAF = 0.01
CARRIER_SD = 0.2
TAIL = 0.25  # the share of the people in each extreme
# The scenario "rare-common" also has this many common causal variants, whose carriers have this mean and spread.
COMMON_CAUSAL = 4
COMMON_SHIFT = -0.07
COMMON_SD = 1.01


@dataclass(frozen=True, kw_only=True)
class Ladouceur:
    """One cell of the design's grid. Its repr seeds its replicates, so renaming a field changes them."""

    people: int
    trait: str
    scenario: str
    direction: str
    causal_share: float
    effect: float

    filters: ClassVar[FilterOptions] = FilterOptions(quality="none", max_missing=1.0)

    @property
    def binary(self) -> bool:
        return self.trait == "extremes"

    def replicate(self, rng: Generator, pool: Codes, maf: Floats) -> tuple[SimulatedGene, Floats]:
        """Return one study's genotypes and trait. For extremes, the trait is a status, and the cases come first."""
        gene = SimulatedGene(pool, self.effects(rng, maf))
        values = trait_values(rng, gene, maf)
        if not self.binary:
            return gene, values
        status = extremes(values, TAIL)
        people = np.concatenate([np.flatnonzero(status == 1), np.flatnonzero(status == 0)])
        return SimulatedGene(pool.take(people, axis=1), gene.effect), status[people]

    def effects(self, rng: Generator, maf: Floats) -> Floats:
        """Choose the causal variants, and return the mean trait of each variant's carriers."""
        rare = np.flatnonzero(maf <= RARE_MAF)
        causal_count = int(self.causal_share * len(rare) + 0.5)
        if self.causal_share > 0:
            causal_count = max(causal_count, 1)
        causal = rng.permutation(rare)[:causal_count]
        effect = np.zeros(len(maf))
        effect[causal] = -self.effect
        if self.direction == "mixed":
            effect[causal[: len(causal) // 2]] *= -1
        if self.scenario == "by-maf":
            copies = 2 * self.people * maf[causal]
            effect[causal] /= np.sqrt(copies)
        if self.scenario == "rare-common":
            common = rng.permutation(np.flatnonzero(maf > RARE_MAF))
            effect[common[:COMMON_CAUSAL]] = COMMON_SHIFT
        return effect


def trait_values(rng: Generator, gene: SimulatedGene, maf: Floats) -> Floats:
    """Return each person's trait.

    Alleles don't add: a carrier of several follows one of them, at random, and a rare one before a common one.
    """
    people = gene.codes.shape[1]
    mean = np.zeros(people)
    spread = np.ones(people)
    causal = rng.permutation(np.flatnonzero(gene.effect))
    # Each variant overwrites those before it, so the rare ones go last.
    rare_last = causal[np.argsort(maf[causal] <= RARE_MAF, kind="stable")]
    for variant in rare_last:
        carriers = np.flatnonzero((gene.codes[variant] == HET) | (gene.codes[variant] == HOM_ALT))
        mean[carriers] = gene.effect[variant]
        spread[carriers] = CARRIER_SD if maf[variant] <= RARE_MAF else COMMON_SD
    return rng.normal(mean, spread)
