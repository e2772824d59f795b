"""One trait's nulls and tests, and the three steps on its variant sets."""

import math
from dataclasses import replace

import numpy as np

from gpuamelia.analysis.conclude import conclude
from gpuamelia.analysis.count import Counts, count
from gpuamelia.analysis.findings import Findings
from gpuamelia.analysis.plan import Plan, make_plan
from gpuamelia.engine.backend import Backend
from gpuamelia.engine.permutations import Permutations
from gpuamelia.errors import InputError
from gpuamelia.methods.definition import Context
from gpuamelia.methods.registry import OMNIBUS, choose_tests, needs_of
from gpuamelia.model import MALE, UNKNOWN_SEX, Ints, Null, Trait
from gpuamelia.options import FilterOptions, InferenceOptions
from gpuamelia.regression.null import fit_null, refuse_small_strata, small_strata_inflation
from gpuamelia.sets.block import Roster
from gpuamelia.sets.collector import Batch, Collector
from gpuamelia.sets.filters import Mask
from gpuamelia.sets.zones import AUTOSOME, MIXED, X, Y

_LOGISTIC = {"ariel", "collapsing"}


class Analyst:
    def __init__(
        self, trait: Trait, cohort_size: int, sex: Ints | None, filters: FilterOptions, inference: InferenceOptions
    ) -> None:
        """`sex` follows the cohort. `filters.quality` is no longer "auto"."""
        self.name, self.binary, self.filters, self.inference = trait.name, trait.binary, filters, inference
        self.tests = choose_tests(trait.name, trait.binary, filters, inference)
        self.obstacles: dict[int, str] = {}  # why X or Y can't be analysed
        null = fit_null(trait)
        if null.binary and "all" in inference.tests and small_strata_inflation(null.variance, null.strata) > 1:
            self.tests = tuple(test for test in self.tests if test not in _LOGISTIC or test in inference.tests)
        nulls = {AUTOSOME: self._checked(null)}
        for zone in X, Y:
            try:
                # Without a null for the sets that mix it with autosomes, a chromosome's variants are left out.
                own = self._checked(_null_by_sex(trait, sex, zone))
                if MIXED not in nulls:
                    has_everyone = zone == X and len(own.people) == len(trait.people)
                    nulls[MIXED] = own if has_everyone else self._checked(_null_by_sex(trait, sex, MIXED))
                nulls[zone] = own
            except InputError as error:
                self.obstacles[zone] = str(error)
        self._rosters = {zone: Roster(null, cohort_size) for zone, null in nulls.items()}
        self.permutations = {zone: Permutations(null, inference.seed) for zone, null in nulls.items()}

    def _checked(self, null: Null) -> Null:
        if null.binary and _LOGISTIC & set(self.tests):
            refuse_small_strata(null.variance, null.strata)
        return null

    def collector(self, masks: tuple[Mask, ...], open_bytes: float = math.inf) -> Collector:
        return Collector(self._rosters, masks, self.filters, needs_of(self.tests, self.inference), open_bytes)

    def plan(self, batch: Batch) -> Plan:
        permutations = self.permutations[batch.zone]
        context = Context(batch.sets, permutations.null, self.filters, self.inference)
        return make_plan(batch, context, self.tests, permutations)

    def count(self, plan: Plan, backend: Backend) -> Counts:
        permutations, omnibus = self.permutations[plan.zone], OMNIBUS in self.tests
        return backend.run(lambda: count(plan, backend, permutations, self.inference.perms, omnibus))

    def conclude(self, plan: Plan, counts: Counts, threads: int = 1) -> dict[str, Findings]:
        return conclude(plan, counts, self.tests, self.permutations[plan.zone].null, self.inference, threads)


def _null_by_sex(trait: Trait, sex: Ints | None, zone: int) -> Null:
    """Sex is a stratum, and so a covariate. MIXED has everyone, with those of unknown sex as a third stratum."""
    if sex is None:
        raise InputError("sex is needed on X and Y and isn't known: name its column with --sex")
    sex = sex[trait.people]
    kept = {X: sex != UNKNOWN_SEX, Y: sex == MALE, MIXED: np.ones(len(sex), bool)}[zone]
    values = trait.values[kept]
    if len(values) < 4 or (trait.binary and min(values.sum(), len(values) - values.sum()) < 2):
        raise InputError(f"too few {'males' if zone == Y else 'people have a known sex'}: check --sex")
    strata = np.unique(trait.strata[kept] * 3 + sex[kept], return_inverse=True)[1]
    narrowed = replace(
        trait, people=trait.people[kept], values=values, covariates=trait.covariates[kept], strata=strata
    )
    return fit_null(narrowed, drop_redundant=True)
