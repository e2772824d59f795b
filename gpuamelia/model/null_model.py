"""A trait as it would be if no gene affected it."""

from dataclasses import dataclass

from gpuamelia.model.arrays import Floats, Ints


@dataclass(frozen=True)
class NullModel:
    """A trait under the covariates alone. Every array follows `people`."""

    binary: bool
    people: Ints  # ascending places in Cohort.samples
    outcome: Floats
    fitted: Floats  # exactly 0 or 1 in a stratum that has only controls or only cases
    variance: Floats  # of each residual
    design: Floats  # people x columns of full rank, spanning the intercept, strata and covariates
    strata: Ints

    @property
    def residual(self) -> Floats:
        return self.outcome - self.fitted
