"""C-alpha (Neale et al. 2011): do the variants' copies divide between the groups more unevenly than a binomial's?"""

from typing import Any

from gpuamelia.engine.formula import Expr
from gpuamelia.engine.program import Statistic
from gpuamelia.engine.reduction import BoundStatistic
from gpuamelia.methods.definition import PermutationTest
from gpuamelia.methods.gene_data import GeneData
from gpuamelia.methods.scores import dose_rows, only_sum


def _calpha_terms(row: Any) -> tuple[Expr, ...]:
    excess = row.dose - row.expected
    return (row.weight * (excess * excess - row.variance),)


CALPHA = Statistic(_calpha_terms, only_sum)


def calpha(data: GeneData) -> PermutationTest:
    """Return the sum, over variants, of the squared excess of copies in cases less its binomial variance."""
    sets = data.sets
    dose = sets.carriers["dose"]
    copies = sets.per_variant(dose)
    called = sets.variants["called"]
    case_share = called[:, 1] / called.sum(1)
    row = {
        "weight": sets.variants["weight"] ** 2,
        "expected": copies * case_share + sets.per_variant(dose * data.carrier_risk_excess),
        "variance": copies * case_share * (1 - case_share),
    }
    scale = sets.per_set(row["weight"] * row["variance"])
    return PermutationTest(data.cached(dose_rows), (BoundStatistic(CALPHA, scale, row),))
