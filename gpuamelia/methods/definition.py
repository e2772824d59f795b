"""What a permutation test must say about itself, and what it is given."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from typing import Any, NamedTuple, TypeVar

import numpy as np

from gpuamelia.engine.formula import Expr, maximum, where
from gpuamelia.engine.program import Statistic
from gpuamelia.engine.reduction import BoundStatistic, Rows, WeightedCarriers
from gpuamelia.model.arrays import Floats
from gpuamelia.model.null_model import NullModel
from gpuamelia.options import FilterOptions, InferenceOptions
from gpuamelia.sets.variant_sets import VariantSets

T = TypeVar("T")


@dataclass(frozen=True, eq=False)
class GeneData:
    """Variant sets and their trait."""

    sets: VariantSets
    null: NullModel
    filters: FilterOptions
    inference: InferenceOptions
    _shared: dict[Callable[..., Any], Any] = field(default_factory=dict, init=False)

    def shared(self, build: Callable[["GeneData"], T]) -> T:
        """Build something once for all the tests that need it."""
        if build not in self._shared:
            self._shared[build] = build(self)
        return self._shared[build]

    def with_sets(self, sets: VariantSets) -> "GeneData":
        return self if sets is self.sets else replace(self, sets=sets)

    @cached_property
    def expected(self) -> Floats:
        """Each person's mean label under the null."""
        return self.null.fitted if self.null.binary else np.zeros(len(self.null.people))

    @cached_property
    def case_share(self) -> float:
        return float(self.null.outcome.mean())

    @cached_property
    def tilt(self) -> Floats:
        """How much likelier the covariates make each person to be a case. Exactly 0 without covariates."""
        return self.null.fitted - self.case_share if np.ptp(self.null.fitted) else np.zeros(len(self.null.people))

    @property
    def sides(self) -> dict[str, Floats]:
        """The gene constants of `sided`."""
        up, down = {"two-sided": (1.0, -1.0), "greater": (1.0, 1.0), "less": (-1.0, -1.0)}[self.inference.alternative]
        return {"up": np.full(len(self.sets), up), "down": np.full(len(self.sets), down)}

    def tally(self, weight: np.ndarray) -> WeightedCarriers:
        """A row for each variant, with a weight for each carrier."""
        return WeightedCarriers(self.sets.carrier_offsets, self.sets.carriers["person"], weight.astype(np.float64))


def sided(gene: Any, value: Expr) -> Expr:
    """The value, its negative or its size, as --alternative asks."""
    return maximum(gene.up * value, gene.down * value)


class PermutationTest(NamedTuple):
    """A test on some sets. Tests that give the same `rows` object are folded together."""

    rows: Rows
    part: BoundStatistic
    reported: Floats | None = None  # the `statistic` column, where it isn't the score
    p_asymptotic: Floats | None = None


def reselecting(context: GeneData, rows: Rows) -> Rows:
    """Variant rows, with what `reselected` needs to redo --maf-from in every permutation."""
    variants, in_cases = context.sets.variants, context.filters.maf_from == "cases"
    alleles = variants["alleles"][:, int(in_cases)]
    # The fewest copies that fail `copies / alleles < cutoff`, safe from rounding in the product.
    limit = np.floor(variants["cutoff"] * alleles) - 1
    for _ in range(3):
        limit += limit / alleles < variants["cutoff"]
    copies = context.tally(context.sets.carriers["copies"])
    # With the controls' count as total - tally, either group's count is within `reach` of `middle` when it fails.
    middle = alleles / 2 if in_cases else variants["copies"].sum(1) - alleles / 2
    constants = {"middle": middle, "reach": alleles / 2 - limit}
    return replace(rows, carrier_sums={"copies": copies, **rows.carrier_sums}, constants=rows.constants | constants)


@dataclass(frozen=True)
class _Reselected:
    terms: Callable[[Any], tuple[Expr, ...]]

    def __call__(self, row: Any) -> tuple[Expr, ...]:
        rare = abs(row.copies - row.middle) > row.reach
        return tuple(where(rare, term, 0) for term in self.terms(row))


@cache
def reselected(statistic: Statistic) -> Statistic:
    return replace(statistic, terms=_Reselected(statistic.terms))
