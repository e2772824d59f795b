"""The case-control design of Asimit et al. 2012."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from numpy.random import Generator

from gpuamelia.model.arrays import Floats, Ints
from gpuamelia.model.codes import MISSING
from gpuamelia.options import FilterOptions, Quality
from gpuamelia.simulate.genes import Codes, SimulatedGene, log_uniform, population
from gpuamelia.simulate.quality import called, two_humps

CAUSAL_MAF = 0.02
TOTAL_CAUSAL_MAF = 0.05
BASELINE_RISK = 0.01
SMALLEST_POPULATION = 10_000
POOR_SHARE = {"genotype": 0.1, "site": 0.3}  # of calls or of sites, with a quality under 0.1
MIN_QUALITY = {"causal-q10": 0.0, "q10": 10.0, "q1": 1.0}  # each scenario's filter


@dataclass(frozen=True, kw_only=True)
class Asimit:
    """One cell of the design's grid. Its repr seeds its replicates, so renaming a field changes them."""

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
        """1 for each case, and then 0 for each control."""
        return np.repeat([1.0, 0.0], [self.cases, self.controls])

    def replicate(self, rng: Generator, pool: Codes, maf: Floats) -> tuple[SimulatedGene, Floats]:
        """Return one study's genotypes, drawn from the population in `pool`, and its people's status."""
        causal = causal_variants(rng, maf)
        effect = effects(rng, causal, len(maf), self.odds_ratio, mixed=self.direction == "mixed")
        gene = sample(rng, pool, effect, self.status)
        if self.quality != "none":
            spared = causal if self.scenario == "causal-q10" else None
            quantiles = two_humps(POOR_SHARE[self.quality])
            gene = called(rng, gene, quantiles, per_site=self.quality == "site", spared=spared)
        return gene, self.status


def region(rng: Generator, people: int) -> Codes:
    """Return a population to draw a study of `people` from. It has 180 variants, 140 of them below 5% MAF."""
    rare = log_uniform(rng, 0.001, 0.049, 140)
    common = log_uniform(rng, 0.051, 0.5, 40)
    maf = rng.permutation(np.concatenate([rare, common]))
    return population(rng, maf, max(SMALLEST_POPULATION, 2 * people))


def causal_variants(rng: Generator, maf: Floats) -> Ints:
    """Return variants below 2% MAF, taken in random order until the next would bring their total over 5%."""
    candidates = rng.permutation(np.flatnonzero((maf > 0) & (maf < CAUSAL_MAF)))
    return candidates[np.cumsum(maf[candidates]) <= TOTAL_CAUSAL_MAF]


def effects(rng: Generator, causal: Ints, variants: int, odds_ratio: float, *, mixed: bool) -> Floats:
    """Return each variant's log odds ratio. If `mixed`, a random half of the causal ones have the opposite sign."""
    effect = np.zeros(variants)
    effect[causal] = np.log(odds_ratio)
    if mixed:
        reversed_variants = rng.permutation(causal)[: len(causal) // 2]
        effect[reversed_variants] *= -1
    return effect


def sample(rng: Generator, pool: Codes, effect: Floats, status: Floats) -> SimulatedGene:
    """Return the genotypes of people from the pool, each drawn in proportion to their chance of that `status`."""
    is_causal = effect != 0
    causal_codes = pool[is_causal]
    copies = np.where(causal_codes == MISSING, 0, causal_codes)
    odds = BASELINE_RISK / (1 - BASELINE_RISK) * np.exp(effect[is_causal] @ copies)
    drawn = np.empty(len(status), np.int64)
    for group, chance in (1, odds / (1 + odds)), (0, 1 / (1 + odds)):
        in_group = status == group
        drawn[in_group] = rng.choice(len(odds), np.count_nonzero(in_group), p=chance / chance.sum())
    return SimulatedGene(pool.take(drawn, axis=1), effect)
