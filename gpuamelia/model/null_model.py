"""A trait as it would be if no gene affected it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from gpuamelia.model.arrays import Floats, Ints


@dataclass(frozen=True)
class NullModel:
    """A trait fitted on its covariates and strata alone. Every array has one row for each of `people`.

    The score of a vector of doses g is `g @ residual`. Its variance is `g**2 @ variance`, less what the strata and
    covariates explain; `regression.covariance` gives that for whole genes.
    """

    binary: bool
    people: Ints  # ascending indices into Cohort.samples
    outcome: Floats
    # For a binary trait, fitted / (1 - fitted) is the person's odds, and permutations are drawn with those odds.
    # It is exactly 0 or 1 in a stratum that has only controls or only cases.
    fitted: Floats
    variance: Floats  # of each residual
    # People x covariates. With `variance` as weights, the columns are orthonormal and have mean 0 in each stratum.
    basis: Floats
    strata: Ints  # labels 0, 1, ..., each with an intercept of its own
    # A quantitative trait's precision for each person, with mean 1, where its variance differs between people.
    weight: Floats | float = 1.0
    variance_note: str = ""  # for the summary: what the variance was found to depend on; empty if nothing
    score_strata: bool = False  # whether the covariates gave way to strata of their fitted values
    # After conditional logistic regression, each person's chance of being a case given their stratum's total.
    conditional_mean: Floats | None = None
    separated: int = 0  # how many people the covariates predict perfectly, and so affect no test

    @property
    def conditional(self) -> bool:
        """Whether the strata are so small that regressions condition on their totals and fit no intercepts."""
        return self.conditional_mean is not None

    @property
    def expected(self) -> Floats:
        """The mean of each person's outcome."""
        return self.fitted if self.conditional_mean is None else self.conditional_mean

    @cached_property
    def residual(self) -> Floats:
        """What each person adds to a score, per unit of dose. It is orthogonal to the strata and covariates."""
        return (self.outcome - self.expected) * self.weight

    @cached_property
    def residual_shape(self) -> tuple[float, float]:
        """The skewness and the excess kurtosis of a quantitative trait's standardised residuals."""
        standardised = self.residual / np.sqrt(self.variance)
        standardised /= standardised.std()
        return float(np.mean(standardised**3)), float(np.mean(standardised**4) - 3)

    @cached_property
    def dispersion(self) -> float:
        """A quantitative trait's residual variance at a weight of 1, and 1 for a binary trait."""
        return 1.0 if self.binary else float((self.variance / self.weight)[0])

    @cached_property
    def stratum_variance(self) -> Floats:
        """The sum of `variance` in each stratum."""
        return np.bincount(self.strata, self.variance).astype(np.float64, copy=False)

    @cached_property
    def leverage(self) -> Floats:
        """Each person's share in their own fitted value, through the covariates."""
        return self.variance * np.einsum("ij,ij->i", self.basis, self.basis)

    @property
    def coefficients(self) -> int:
        """The number of intercepts and slopes."""
        return len(self.stratum_variance) + self.basis.shape[1]

    def loadings(self, doses: sparse.csr_array) -> Floats:
        """Return, for each row of doses, its score's covariance with the score of each column of `basis`."""
        weighted = doses.data * self.variance[doses.indices]
        return np.asarray(sparse.csr_array((weighted, doses.indices, doses.indptr), doses.shape) @ self.basis)
