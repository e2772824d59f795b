"""The case-control design of Asimit et al. 2012."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from numpy.random import Generator

from gpuamelia.model.arrays import Floats, Ints
from gpuamelia.model.codes import MISSING
from gpuamelia.options import FilterOptions, Quality
from gpuamelia.simulate.genes import Codes, Gene, log_uniform, population
from gpuamelia.simulate.quality import called, two_humps

CAUSAL_MAF = 0.02
TOTAL_CAUSAL_MAF = 0.05
BASELINE_RISK = 0.01
SMALLEST_POPULATION = 10_000
POOR_SHARE = {"genotype": 0.1, "site": 0.3}
MIN_QUALITY = {"causal-q10": 0.0, "q10": 10.0, "q1": 1.0}


@dataclass(frozen=True, kw_only=True)
class Asimit:
    """One cell of the design's grid."""

    cases: int
    controls: int
    quality: Quality
    scenario: str
    direction: str
    odds_ratio: float

    binary: ClassVar[bool] = True

    @property
    def people(self) -> int:
        return self.cases + self.controls

    @property
    def filters(self) -> FilterOptions:
        # The design has no limit on missing calls, which its quality filters would otherwise reach.
        return FilterOptions(quality=self.quality, min_quality=MIN_QUALITY.get(self.scenario, 0.0), max_missing=1.0)

    @property
    def status(self) -> Floats:
        return np.repeat([1.0, 0.0], [self.cases, self.controls])

    def replicate(self, rng: Generator, pool: Codes, maf: Floats) -> tuple[Gene, Floats]:
        """A study of the pool's gene, and its people's status: cases first."""
        effect = effects(rng, causal := causal_variants(rng, maf), len(maf), self.odds_ratio, self.direction == "mixed")
        gene = sample(rng, pool, effect, self.status)
        if self.quality != "none":
            spared = causal if self.scenario == "causal-q10" else None
            quantiles = two_humps(POOR_SHARE[self.quality])
            gene = called(rng, gene, quantiles, per_site=self.quality == "site", spared=spared)
        return gene, self.status


def region(rng: Generator, people: int) -> Codes:
    """A population to sample so many people from: 180 variants, 140 of them below 5% MAF."""
    maf = np.concatenate([log_uniform(rng, 0.001, 0.049, 140), log_uniform(rng, 0.051, 0.5, 40)])
    return population(rng, rng.permutation(maf), max(SMALLEST_POPULATION, 2 * people))


def causal_variants(rng: Generator, maf: Floats) -> Ints:
    """Variants below 2% MAF, taken in random order until the next would bring their total over 5%."""
    candidates = rng.permutation(np.flatnonzero((maf > 0) & (maf < CAUSAL_MAF)))
    return candidates[np.cumsum(maf[candidates]) <= TOTAL_CAUSAL_MAF]


def effects(rng: Generator, causal: Ints, variants: int, odds_ratio: float, mixed: bool) -> Floats:
    effect = np.zeros(variants)
    effect[causal] = np.log(odds_ratio)
    if mixed:
        effect[rng.permutation(causal)[: len(causal) // 2]] *= -1
    return effect


def sample(rng: Generator, pool: Codes, effect: Floats, status: Floats) -> Gene:
    """For each case and control, somebody from the pool, drawn in proportion to their chance of that status."""
    causal = pool[effect != 0]
    odds = BASELINE_RISK / (1 - BASELINE_RISK) * np.exp(effect[effect != 0] @ np.where(causal == MISSING, 0, causal))
    drawn = np.empty(len(status), np.int64)
    for group, chance in (status == 1, odds / (1 + odds)), (status == 0, 1 / (1 + odds)):
        drawn[group] = rng.choice(len(odds), np.count_nonzero(group), p=chance / chance.sum())
    return Gene(pool.take(drawn, axis=1), effect)
