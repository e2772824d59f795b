"""The section on drawing the shared permutations, which a scan does once for all its genes."""

from functools import partial

import numpy as np
from scipy.special import expit, logit

from bench.markdown import table
from bench.timing import seconds
from gpuamelia.engine.permutations import Permutations
from gpuamelia.engine.scheme import PermutationScheme
from gpuamelia.model.people import Trait
from gpuamelia.regression.null import fit_null

# People, the share of cases (None for a quantitative trait), covariates, and strata.
_DESIGNS = [
    (2000, 0.5, 0, 1),
    (2000, 0.5, 4, 1),
    (2000, None, 0, 1),
    (2000, None, 4, 1),
    (20_000, 0.5, 4, 500),
    (20_000, 0.5, 4, 10_000),
    (500_000, 0.05, 0, 1),
    (500_000, 0.05, 10, 1),
    (500_000, 0.002, 10, 1),
    (500_000, None, 0, 1),
    (500_000, None, 10, 1),
]


def samplers() -> list[str]:
    rows = []
    for people, case_share, covariates, strata in _DESIGNS:
        permutations = Permutations(_scheme(people, case_share, covariates, strata), seed=1)
        batch = 512 if case_share else 32
        permutations.draw(0, 32)
        used = seconds(partial(permutations.draw, 0, batch)) * 10_000 / batch
        trait = f"{case_share:.1%} cases" if case_share else "quantitative"
        rows.append([f"{people:,}", trait, covariates, f"{strata:,}", f"{used:.3g}"])
    return [
        "CPU seconds for 10,000 permutations, scaled from one batch. With covariates, that includes the swaps that "
        "keep their totals.",
        table(["people", "trait", "covariates", "strata", "seconds"], rows),
    ]


def _scheme(people: int, case_share: float | None, covariates: int, strata: int) -> PermutationScheme:
    rng = np.random.default_rng(1)
    columns = rng.normal(size=(people, covariates))
    effect = 0.3 * columns[:, :1].sum(axis=1)
    if case_share is None:
        values = effect + rng.normal(size=people)
    elif people == 2 * strata:
        values = np.repeat([1.0, 0.0], strata)  # matched pairs
    else:
        values = (rng.random(people) < expit(logit(case_share) + effect)) * 1.0
    names = tuple(f"x{number}" for number in range(covariates))
    trait = Trait("y", case_share is not None, np.arange(people), values, columns, names, np.arange(people) % strata)
    return PermutationScheme.of(fit_null(trait))
