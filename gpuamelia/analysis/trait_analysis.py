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
from gpuamelia.methods.definition import GeneData
from gpuamelia.methods.registry import OMNIBUS, choose_tests, needs_of
from gpuamelia.model.arrays import Ints
from gpuamelia.model.null_model import NullModel
from gpuamelia.model.people import MALE, UNKNOWN_SEX, Trait
from gpuamelia.options import FilterOptions, InferenceOptions
from gpuamelia.regression.null import fit_null, refuse_small_strata, small_strata_inflation
from gpuamelia.sets.block import SampleIndex
from gpuamelia.sets.collector import Batch, Collector
from gpuamelia.sets.filters import Mask
from gpuamelia.sets.ploidy import AUTOSOME, MIXED, X, Y

_LOGISTIC = {"ariel", "collapsing"}
_SPLIT_TOO_SMALL = "split by sex, the strata are too small for logistic regression: use the -perm form"


class TraitAnalysis:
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
        for ploidy_region in X, Y:
            try:
                # Without a null for the sets that mix it with autosomes, a chromosome's variants are left out.
                own = _null_by_sex(trait, sex, ploidy_region)
                if MIXED not in nulls:
                    has_everyone = ploidy_region == X and len(own.people) == len(trait.people)
                    nulls[MIXED] = own if has_everyone else _null_by_sex(trait, sex, MIXED)
                nulls[ploidy_region] = own
            except InputError as error:
                self.obstacles[ploidy_region] = str(error)
        # Splitting strata by sex can leave them too small for the regressions alone.
        self._tests_in = {
            ploidy_region: tuple(test for test in self.tests if not (test in _LOGISTIC and _has_small_strata(null)))
            for ploidy_region, null in nulls.items()
        }
        self._rosters = {ploidy_region: SampleIndex(null, cohort_size) for ploidy_region, null in nulls.items()}
        self.permutations = {ploidy_region: Permutations(null, inference.seed) for ploidy_region, null in nulls.items()}

    def collector(self, masks: tuple[Mask, ...], open_bytes: float = math.inf) -> Collector:
        return Collector(self._rosters, masks, self.filters, needs_of(self.tests, self.inference), open_bytes)

    def plan(self, batch: Batch) -> Plan:
        permutations = self.permutations[batch.ploidy_region]
        context = GeneData(batch.sets, permutations.null, self.filters, self.inference)
        return make_plan(batch, context, self._tests_in[batch.ploidy_region], permutations)

    def count(self, plan: Plan, backend: Backend) -> Counts:
        permutations, omnibus = self.permutations[plan.ploidy_region], OMNIBUS in self.tests
        return backend.run(lambda: count(plan, backend, permutations, self.inference.perms, omnibus))

    def conclude(self, plan: Plan, counts: Counts, threads: int = 1) -> dict[str, Findings]:
        null = self.permutations[plan.ploidy_region].null
        found = conclude(plan, counts, self._tests_in[plan.ploidy_region], null, self.inference, threads)
        for test in set(self.tests) - found.keys():
            found[test] = blank(len(plan.genes), _SPLIT_TOO_SMALL) | plan.labels
        return {test: found[test] for test in self.tests}


def _has_small_strata(null: NullModel) -> bool:
    return null.binary and small_strata_inflation(null.variance, null.strata) > 1


def _null_by_sex(trait: Trait, sex: Ints | None, ploidy_region: int) -> NullModel:
    """Sex is a stratum, and so a covariate. MIXED has everyone, with those of unknown sex as a third stratum."""
    if sex is None:
        raise InputError("sex is needed on X and Y and isn't known: name its column with --sex")
    sex = sex[trait.people]
    kept = {X: sex != UNKNOWN_SEX, Y: sex == MALE, MIXED: np.ones(len(sex), bool)}[ploidy_region]
    values = trait.values[kept]
    if len(values) < 4 or (trait.binary and min(values.sum(), len(values) - values.sum()) < 2):
        raise InputError(f"too few {'males' if ploidy_region == Y else 'people have a known sex'}: check --sex")
    strata = np.unique(trait.strata[kept] * 3 + sex[kept], return_inverse=True)[1]
    narrowed = replace(
        trait, people=trait.people[kept], values=values, covariates=trait.covariates[kept], strata=strata
    )
    try:
        return fit_null(narrowed, drop_redundant=True)
    except InputError as error:
        raise InputError(f"once split by sex: {error}") from None
