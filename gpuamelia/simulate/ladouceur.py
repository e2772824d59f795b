"""The quantitative design of Ladouceur et al. 2012."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from numpy.random import Generator

from gpuamelia.model.arrays import Floats
from gpuamelia.model.codes import HET, HOM_ALT
from gpuamelia.model.transforms import extremes
from gpuamelia.options import FilterOptions
from gpuamelia.simulate.genes import Codes, Gene

PEOPLE = 1998
GENE_SIZES = (29, 45, 62, 78, 95, 111, 128)
RARE_MAF = 0.01
CARRIER_SD = 0.2
COMMON_CAUSAL, COMMON_SHIFT, COMMON_SD = 4, -0.07, 1.01
TAIL = 0.25


@dataclass(frozen=True, kw_only=True)
class Ladouceur:
    """One cell of the design's grid."""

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

    def replicate(self, rng: Generator, pool: Codes, maf: Floats) -> tuple[Gene, Floats]:
        """A study of the pool's gene, and its people's trait. For extremes, that is their status: cases first."""
        gene = Gene(pool, self.effects(rng, maf))
        values = trait_values(rng, gene, maf)
        if not self.binary:
            return gene, values
        status = extremes(values, TAIL)
        people = np.concatenate([np.flatnonzero(status == 1), np.flatnonzero(status == 0)])
        return Gene(pool.take(people, axis=1), gene.effect), status[people]

    def effects(self, rng: Generator, maf: Floats) -> Floats:
        """The mean trait of each variant's carriers."""
        effect, rare = np.zeros(len(maf)), np.flatnonzero(maf <= RARE_MAF)
        causal = rng.permutation(rare)[: max(int(self.causal_share * len(rare) + 0.5), self.causal_share > 0)]
        effect[causal] = -self.effect
        if self.direction == "mixed":
            effect[causal[: len(causal) // 2]] *= -1
        if self.scenario == "by-maf":
            effect[causal] /= np.sqrt(2 * self.people * maf[causal])
        if self.scenario == "rare-common":
            effect[rng.permutation(np.flatnonzero(maf > RARE_MAF))[:COMMON_CAUSAL]] = COMMON_SHIFT
        return effect


def trait_values(rng: Generator, gene: Gene, maf: Floats) -> Floats:
    """Alleles don't add: a carrier of several follows one of them, at random, and a rare one before a common one."""
    causal = rng.permutation(np.flatnonzero(gene.effect))
    mean, spread = np.zeros(gene.codes.shape[1]), np.ones(gene.codes.shape[1])
    for variant in causal[np.argsort(maf[causal] <= RARE_MAF, kind="stable")]:
        carriers = np.flatnonzero((gene.codes[variant] == HET) | (gene.codes[variant] == HOM_ALT))
        mean[carriers] = gene.effect[variant]
        spread[carriers] = CARRIER_SD if maf[variant] <= RARE_MAF else COMMON_SD
    return rng.normal(mean, spread)
