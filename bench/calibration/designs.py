"""The simulated studies in which no gene has an effect."""

import itertools
from dataclasses import dataclass

import numpy as np

from gpuamelia.model.people import Trait
from tests.cohorts import NullGenes, trait_of

# How often a carrier's call goes missing, against a non-carrier's.
LOSSES = {1.0: "at random", 0.5: "half as often in carriers", 0.0: "in non-carriers"}
# The number of people, and of controls for each case.
SHAPES = [(2000, 1), (2000, 9), (2000, 49), (20_000, 1), (20_000, 9), (20_000, 49), (20_000, 500)]


@dataclass(frozen=True)
class Design:
    people: int
    trait: int | str  # The controls for each case, or "normal", "skewed", "outliers" or "unequal variances".
    poor: str = "neither"  # Who has the shallower and patchier calls.
    lost: float = 1.0
    adjustment: str = ""  # "--covar" or "--strata", which allows for ancestry. Ancestry then affects genes and trait.
    strong: bool = False  # The covariates have three times their usual effect, and a gene is in one ancestry.
    maf_from: str = "all"
    tests: tuple[str, ...] = ("all",)

    def __str__(self) -> str:
        parts = [f"{self.people:,}", f"1:{self.trait}" if isinstance(self.trait, int) else self.trait]
        parts.append("one batch" if self.poor == "neither" else f"poor {self.poor}, missing {LOSSES[self.lost]}")
        if self.adjustment:
            parts.append(f"{'strong ' * self.strong}`{self.adjustment}`")
        if self.maf_from != "all":
            parts.append(f"`--maf-from {self.maf_from}`")
        if self.tests != ("all",):
            parts.append(f"`--tests {','.join(self.tests)}`")
        return ", ".join(parts)

    def study(self, rng: np.random.Generator) -> tuple[Trait, NullGenes]:
        """Return a trait, and a source of genes that have no effect on it."""
        ancestry = np.arange(self.people) % 2
        age = rng.normal(size=self.people)
        effect = 3 if self.strong else 1 if self.adjustment else 0
        values = self._values(rng, effect * (ancestry + 0.5 * age), ancestry)
        adjustments = {"--covar": {"covariates": np.column_stack([ancestry, age])}, "--strata": {"strata": ancestry}}
        poor = {
            "neither": np.zeros(self.people, bool),
            "cases": values == 1,
            "controls": values == 0,
            "high values": values > np.median(values),
            "ancestry": ancestry == 1,
        }
        genes = NullGenes(
            rng,
            poor[self.poor],
            lost=self.lost,
            ancestry=ancestry if self.adjustment else None,
            frequency_ratio=50 if self.strong else 3,
        )
        return trait_of(values, **adjustments.get(self.adjustment, {})), genes

    def _values(self, rng: np.random.Generator, mean: np.ndarray, ancestry: np.ndarray) -> np.ndarray:
        if isinstance(self.trait, int):
            liability = mean + rng.logistic(size=self.people)
            return 1.0 * (liability > np.quantile(liability, self.trait / (self.trait + 1)))
        noise = rng.normal(size=self.people)
        if self.trait == "skewed":
            noise = np.exp(noise / 2)
        elif self.trait == "outliers":
            noise[:3] = 5, 8, -6
        elif self.trait == "unequal variances":
            noise *= 1 + 0.5 * ancestry
        return mean + noise


_SLOW_TESTS = ("wss", "rarecover", "omnibus")
_BATCHES = [("neither", 1.0), *itertools.product(("cases", "controls"), (1.0, 0.0))]
MAIN = [Design(*shape, *batch) for shape in SHAPES for batch in _BATCHES]
OTHERS = [
    Design(20_000, 1, "cases", 0.5),
    Design(2000, 1, maf_from="cases"),
    *(Design(2000, 9, "cases", lost, maf_from="cases") for lost in (1.0, 0.0)),
    *(Design(2000, 1, adjustment=option) for option in ("--covar", "--strata")),
    *(Design(2000, 9, poor, lost, "--covar") for poor in ("cases", "ancestry") for lost in (1.0, 0.0)),
    *(Design(20_000, 1, "cases", lost, "--covar") for lost in (1.0, 0.0)),
    *(Design(2000, trait, adjustment="--covar", strong=True) for trait in (1, 9, "normal")),
    *(Design(2000, trait) for trait in ("normal", "skewed", "outliers")),
    *(Design(2000, "unequal variances", adjustment=option) for option in ("--covar", "--strata")),
    Design(2000, "skewed", "high values"),
    *(Design(people, "normal", "high values", lost) for people in (2000, 20_000) for lost in (1.0, 0.0)),
    # The slow tests, which `all` leaves out.
    *(Design(2000, *batch, tests=_SLOW_TESTS) for batch in [(1, "controls", 1.0), (9, "cases", 0.0)]),
]
