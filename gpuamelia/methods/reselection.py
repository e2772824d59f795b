"""--maf-from cases or controls: choosing the rare variants again in every permutation.

A variant's frequency in one group depends on the labels. If the variants were chosen only once, with the observed
labels, the observed statistic would differ from the permuted ones even in a gene with no effect. So a set also holds
the variants that are too common as observed, and each variant counts only in the permutations that make it rare.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import numpy as np

from gpuamelia.engine.formula import Expr, where
from gpuamelia.engine.program import Statistic
from gpuamelia.engine.reduction import GeneReduction
from gpuamelia.methods.gene_data import GeneData
from gpuamelia.model.arrays import Floats


def is_reselecting(data: GeneData) -> bool:
    """Return whether the choice of variants depends on the labels."""
    return data.filters.maf_from != "all"


def with_reselection(data: GeneData, reduction: GeneReduction) -> GeneReduction:
    """Return the reduction with the choice of variants built in, where that is needed. Its rows must be variants."""
    if not is_reselecting(data):
        return reduction
    copies_in_cases = data.weighted_carriers(data.sets.carriers["copies"])
    rows = replace(
        reduction.rows,
        carrier_sums={"copies": copies_in_cases, **reduction.rows.carrier_sums},
        constants=reduction.rows.constants | _too_common_range(data),
    )
    statistics = tuple(replace(bound, statistic=_only_if_rare(bound.statistic)) for bound in reduction.statistics)
    return GeneReduction(rows, statistics)


def _too_common_range(data: GeneData) -> dict[str, Floats]:
    """Return the `middle` and `half_width` of the range of copies in cases that makes each variant too common.

    Either allele can be the group's rarer one, so the range lies evenly about half of the group's alleles.
    """
    variants = data.sets.variants
    from_cases = data.filters.maf_from == "cases"
    alleles = variants["alleles"][:, int(from_cases)]

    # The product can round either way, so start below it and step up to the fewest copies that fail the cut-off.
    fewest_too_common = np.floor(variants["cutoff"] * alleles) - 1
    for _ in range(3):
        fewest_too_common += fewest_too_common / alleles < variants["cutoff"]

    # The controls have the copies that the cases don't.
    middle = alleles / 2 if from_cases else variants["copies"].sum(1) - alleles / 2
    return {"middle": middle, "half_width": alleles / 2 - fewest_too_common}


@dataclass(frozen=True)
class _TermsIfRare:
    """A statistic's terms, set to 0 for a variant that is too common. It is a class so that it can be pickled."""

    terms: Callable[[Any], tuple[Expr, ...]]

    def __call__(self, row: Any) -> tuple[Expr, ...]:
        is_rare = abs(row.copies - row.middle) > row.half_width
        return tuple(where(is_rare, term, 0) for term in self.terms(row))


@cache
def _only_if_rare(statistic: Statistic) -> Statistic:
    return replace(statistic, terms=_TermsIfRare(statistic.terms))
