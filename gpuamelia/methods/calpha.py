"""C-alpha (Neale et al. 2011): do the variants' copies divide between the groups more unevenly than a binomial's?"""

from types import SimpleNamespace
from typing import Any

import numpy as np

from gpuamelia.engine.program import Statistic
from gpuamelia.engine.reduction import BoundStatistic
from gpuamelia.methods.definition import PermutationTest
from gpuamelia.methods.gene_data import GeneData
from gpuamelia.methods.scores import dose_rows, only_sum
from gpuamelia.model.arrays import Floats


def _calpha_terms(row: Any) -> tuple[Any, ...]:
    excess = row.dose - row.expected
    return (row.weight * (excess * excess - row.variance),)


CALPHA = Statistic(_calpha_terms, only_sum)


def calpha(data: GeneData) -> PermutationTest:
    """Return the sum, over variants, of the squared excess of copies in cases less its binomial variance."""
    variants = data.sets.variants
    weight = variants["weight"] ** 2
    rows = data.cached(dose_rows)
    # Permutations take a missing call as a non-carrier, so they expect the cases' share of everyone.
    constants = _binomial_moments(data, np.full(len(variants), data.case_share)) | {"weight": weight}
    statistic = BoundStatistic(CALPHA, data.sets.per_set(weight * constants["variance"]), constants)

    among_called = _binomial_moments(data, variants["called"][:, 1] / variants["called"].sum(1))
    in_cases = rows.carrier_sums["dose"].of(data.null.outcome)
    (terms,) = _calpha_terms(SimpleNamespace(dose=in_cases, weight=weight, **among_called))
    return PermutationTest(rows, (statistic,), data.sets.per_set(data.sets.selected * terms))


def _binomial_moments(data: GeneData, case_share: Floats) -> dict[str, Floats]:
    """Return the mean and variance of each variant's copies in cases. The covariates shift the mean."""
    sets = data.sets
    dose = sets.carriers["dose"]
    copies = sets.per_variant(dose)
    return {
        "expected": copies * case_share + sets.per_variant(dose * data.carrier_risk_excess),
        "variance": copies * case_share * (1 - case_share),
    }
