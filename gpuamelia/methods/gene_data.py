"""What a test is given: some variant sets, and the trait that they are tested against."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, TypeVar

import numpy as np

from gpuamelia.engine.reduction import WeightedCarriers
from gpuamelia.model.arrays import Floats
from gpuamelia.model.null_model import NullModel
from gpuamelia.options import FilterOptions, InferenceOptions
from gpuamelia.sets.variant_sets import VariantSets

T = TypeVar("T")


@dataclass(frozen=True, eq=False)
class GeneData:
    """Many variant sets at once, with the trait's null model and the user's options.

    A test is written as array code over all of these sets, so that its cost doesn't include a Python loop over genes.
    """

    sets: VariantSets
    null: NullModel
    filters: FilterOptions
    inference: InferenceOptions
    _built: dict[Callable[..., Any], Any] = field(default_factory=dict, init=False)

    def cached(self, build: Callable[["GeneData"], T]) -> T:
        """Return `build(self)`, which is worked out only for the first test that asks for it."""
        if build not in self._built:
            self._built[build] = build(self)
        return self._built[build]

    def with_sets(self, sets: VariantSets) -> "GeneData":
        """Return the same trait and options with other variant sets."""
        return self if sets is self.sets else replace(self, sets=sets)

    def weighted_carriers(self, weight: np.ndarray) -> WeightedCarriers:
        """Return each variant's list of carriers, given a weight for each entry of `sets.carriers`."""
        return WeightedCarriers(self.sets.carrier_offsets, self.sets.carriers["person"], weight.astype(np.float64))

    @cached_property
    def case_share(self) -> float:
        """The share of people who are cases."""
        return float(self.null.outcome.mean())

    def expected_sums(self, carriers: WeightedCarriers) -> Floats:
        """Return the mean, over permutations, of each list's sum of weight x label.

        A case-control label has its chance of being a case as its mean. A residual has the mean 0.
        """
        if self.null.binary:
            return carriers.of(self.null.expected)
        return np.zeros(len(carriers.offsets) - 1)

    @cached_property
    def carrier_risk_excess(self) -> Floats:
        """For each entry of `sets.carriers`, how far the covariates raise that person's chance of being a case.

        It is exactly 0 without covariates and strata, so that rounding can't break ties between permutations.
        """
        chance = self.null.expected
        if np.ptp(chance) == 0:
            return np.zeros(len(self.sets.carriers))
        return chance[self.sets.carriers["person"]] - self.case_share
