"""The people of a study, and their traits."""

from dataclasses import dataclass, field

from gpuamelia.model.arrays import Floats, Ints

UNKNOWN_SEX, MALE, FEMALE = range(3)


@dataclass(frozen=True)
class Trait:
    """One outcome, for the people who have it and every covariate."""

    name: str
    binary: bool
    people: Ints  # ascending places in Cohort.samples
    values: Floats  # 1 for a case and 0 for a control, or the measurement
    covariates: Floats  # people x columns, text expanded to indicators; no intercept
    covariate_names: tuple[str, ...]
    strata: Ints  # 0, 1, ...; all 0 without --strata
    coding: str = ""  # how the column was understood, for the summary
    left_out: dict[str, list[str]] = field(default_factory=dict)  # reason -> IDs, for all who aren't in `people`


@dataclass(frozen=True)
class Cohort:
    """The people analysed for at least one trait, in the canonical order: sorted by ID."""

    samples: tuple[str, ...]  # as the genotype files name them
    sex: Ints | None  # None without a sex column
    traits: tuple[Trait, ...]
