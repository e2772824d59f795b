"""One trait's nulls and tests, and the three steps on its variant sets."""

import math
from dataclasses import replace

import numpy as np

from gpuamelia.analysis.conclude import conclude
from gpuamelia.analysis.count import Counts, count
from gpuamelia.analysis.findings import Findings, blank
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
_SPLIT_TOO_SMALL = "split by sex, the strata are too small for logistic regression: use the -perm form"


class Analyst:
    def __init__(
        self, trait: Trait, cohort_size: int, sex: Ints | None, filters: FilterOptions, inference: InferenceOptions
    ) -> None:
        """`sex` follows the cohort. `filters.quality` is no longer "auto"."""
        self.name, self.binary, self.filters, self.inference = trait.name, trait.binary, filters, inference
        self.tests = choose_tests(trait.name, trait.binary, filters, inference)
        self.obstacles: dict[int, str] = {}  # why X or Y can't be analysed
        nulls = {AUTOSOME: fit_null(trait)}
        if _has_small_strata(nulls[AUTOSOME]):
            if "all" in inference.tests:
                self.tests = tuple(test for test in self.tests if test not in _LOGISTIC or test in inference.tests)
            if _LOGISTIC & set(self.tests):
                refuse_small_strata(nulls[AUTOSOME].variance, nulls[AUTOSOME].strata)
        for zone in X, Y:
            try:
                # Without a null for the sets that mix it with autosomes, a chromosome's variants are left out.
                own = _null_by_sex(trait, sex, zone)
                if MIXED not in nulls:
                    has_everyone = zone == X and len(own.people) == len(trait.people)
                    nulls[MIXED] = own if has_everyone else _null_by_sex(trait, sex, MIXED)
                nulls[zone] = own
            except InputError as error:
                self.obstacles[zone] = str(error)
        # Splitting strata by sex can leave them too small for the regressions alone.
        self._tests_in = {
            zone: tuple(test for test in self.tests if not (test in _LOGISTIC and _has_small_strata(null)))
            for zone, null in nulls.items()
        }
        self._rosters = {zone: Roster(null, cohort_size) for zone, null in nulls.items()}
        self.permutations = {zone: Permutations(null, inference.seed) for zone, null in nulls.items()}

    def collector(self, masks: tuple[Mask, ...], open_bytes: float = math.inf) -> Collector:
        return Collector(self._rosters, masks, self.filters, needs_of(self.tests, self.inference), open_bytes)

    def plan(self, batch: Batch) -> Plan:
        permutations = self.permutations[batch.zone]
        context = Context(batch.sets, permutations.null, self.filters, self.inference)
        return make_plan(batch, context, self._tests_in[batch.zone], permutations)

    def count(self, plan: Plan, backend: Backend) -> Counts:
        permutations, omnibus = self.permutations[plan.zone], OMNIBUS in self.tests
        return backend.run(lambda: count(plan, backend, permutations, self.inference.perms, omnibus))

    def conclude(self, plan: Plan, counts: Counts, threads: int = 1) -> dict[str, Findings]:
        null = self.permutations[plan.zone].null
        found = conclude(plan, counts, self._tests_in[plan.zone], null, self.inference, threads)
        for test in set(self.tests) - found.keys():
            found[test] = blank(len(plan.genes), _SPLIT_TOO_SMALL) | plan.labels
        return {test: found[test] for test in self.tests}


def _has_small_strata(null: Null) -> bool:
    return null.binary and small_strata_inflation(null.variance, null.strata) > 1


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
    try:
        return fit_null(narrowed, drop_redundant=True)
    except InputError as error:
        raise InputError(f"once split by sex: {error}") from None
