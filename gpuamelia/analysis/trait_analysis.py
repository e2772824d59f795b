"""One trait's null models and tests, and the steps that take its variant sets to p-values.

    plan = analysis.plan(batch)
    [counts] = analysis.count([plan], backend)
    problems = analysis.tail_problems(plan, counts)
    estimates = analysis.refine(plan.ploidy_region, problems, threads)
    findings = analysis.conclude(plan, counts, estimates)

Plans, counts, problems and estimates can all be pickled, so each step can run in another process, on batches of any
size. No result depends on how they are batched.
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from gpuamelia.analysis.conclude import conclude, tail_problems
from gpuamelia.analysis.count import Counts, count
from gpuamelia.analysis.findings import Findings, blank
from gpuamelia.analysis.plan import Plan, make_plan
from gpuamelia.engine.backend import Backend
from gpuamelia.engine.permutations import Permutations
from gpuamelia.engine.scheme import PermutationScheme
from gpuamelia.errors import InputError
from gpuamelia.methods.gene_data import GeneData
from gpuamelia.methods.registry import METHODS, OMNIBUS, choose_tests
from gpuamelia.model.arrays import Ints
from gpuamelia.model.null_model import NullModel
from gpuamelia.model.people import MALE, UNKNOWN_SEX, Trait
from gpuamelia.options import FilterOptions, InferenceOptions
from gpuamelia.refine.backend import CpuRefiner
from gpuamelia.refine.estimate import Estimate
from gpuamelia.refine.problem import TailProblem
from gpuamelia.regression.null import fit_null, refuse_small_strata, small_strata_inflation
from gpuamelia.sets.block import SampleIndex
from gpuamelia.sets.collector import Batch, Collector, Needs
from gpuamelia.sets.filters import Mask
from gpuamelia.sets.ploidy import AUTOSOME, MIXED, X, Y

_LOGISTIC = {"ariel", "collapsing"}
_SPLIT_TOO_SMALL = "split by sex, the strata are too small for logistic regression: use the -perm form"


class TraitAnalysis:
    """A trait has a null model for each ploidy region, since sex is a stratum on X and only males count on Y."""

    def __init__(
        self,
        trait: Trait,
        cohort_size: int,
        sex: Ints | None,
        filters: FilterOptions,
        inference: InferenceOptions,
        masks: tuple[Mask, ...] = (),
    ) -> None:
        """`sex` has an entry for each person of the cohort. `filters.quality` is no longer "auto"."""
        self.name = trait.name
        self.binary = trait.binary
        self.filters = filters
        self.inference = inference
        self.masks = masks
        self.tests = choose_tests(trait.name, trait.binary, filters, inference)
        self.obstacles: dict[int, str] = {}  # Why X or Y can't be analysed.
        self.nulls = {AUTOSOME: fit_null(trait)}
        if _has_small_strata(self.nulls[AUTOSOME]):
            if "all" in inference.tests:
                self.tests = tuple(test for test in self.tests if test not in _LOGISTIC or test in inference.tests)
            if _LOGISTIC & set(self.tests):
                refuse_small_strata(self.nulls[AUTOSOME].variance, self.nulls[AUTOSOME].strata)
        for chromosome in X, Y:
            try:
                self._fit_sex_chromosome(trait, sex, chromosome)
            except InputError as error:
                self.obstacles[chromosome] = str(error)
        # Splitting strata by sex can leave them too small for the regressions alone.
        self._tests_in = {
            region: tuple(test for test in self.tests if not (test in _LOGISTIC and _has_small_strata(null)))
            for region, null in self.nulls.items()
        }
        self._sample_indexes = {region: SampleIndex(null, cohort_size) for region, null in self.nulls.items()}
        self.permutations = {
            region: Permutations(PermutationScheme.of(null), inference.seed) for region, null in self.nulls.items()
        }

    def _fit_sex_chromosome(self, trait: Trait, sex: Ints | None, chromosome: int) -> None:
        null = _null_by_sex(trait, sex, chromosome)
        # A set may mix this chromosome with autosomes. Without a null model for such sets, it can't be analysed.
        if MIXED not in self.nulls:
            has_everyone = chromosome == X and len(null.people) == len(trait.people)
            self.nulls[MIXED] = null if has_everyone else _null_by_sex(trait, sex, MIXED)
        self.nulls[chromosome] = null

    def collector(self, masks: tuple[Mask, ...], open_bytes: float = math.inf) -> Collector:
        """Return an empty collector, which keeps what this trait's tests need of the calls that it is given."""
        return Collector(self._sample_indexes, masks, self.filters, self._needs(), open_bytes)

    def _needs(self) -> Needs:
        tests = [METHODS[name] for name in self.tests if name != OMNIBUS]
        needs_missing = any(test.needs_missing_calls for test in tests)
        return Needs(
            coverage=any(test.needs_quality_sums for test in tests),
            uncertain_calls="uncertain" if self.inference.null == "literal" else "missing" if needs_missing else "none",
            unweighted=not all(test.weighted for test in tests),
        )

    def plan(self, batch: Batch) -> Plan:
        """Return the batch's observed statistics and regressions, and what the permutations must count."""
        region = batch.ploidy_region
        data = GeneData(batch.sets, self.nulls[region], self.filters, self.inference)
        return make_plan(batch, data, self._tests_in[region], self.permutations[region])

    def count(self, plans: Sequence[Plan], backend: Backend) -> list[Counts]:
        """Return each plan's counts. The plans of one ploidy region share one pass over the permutations."""
        if isinstance(plans, Plan):
            return self.count([plans], backend)[0]
        counts: dict[int, Counts] = {}
        for region, permutations in self.permutations.items():
            in_region = {index: plan for index, plan in enumerate(plans) if plan.ploidy_region == region}
            if in_region:
                omnibus = OMNIBUS in self.tests
                work = partial(count, list(in_region.values()), backend, permutations, self.inference.perms, omnibus)
                counts.update(zip(in_region, backend.run(work), strict=True))
        return [counts[index] for index in range(len(plans))]

    def tail_problems(self, plan: Plan, counts: Counts) -> list[TailProblem]:
        """Return the plan's p-values that need refining, in an order that depends on the plan and counts alone."""
        return tail_problems(plan, counts, self.inference)

    def refine(self, ploidy_region: int, problems: Sequence[TailProblem], threads: int = 1) -> list[Estimate]:
        """Return an estimate for each problem. They may come from any plans of this ploidy region."""
        return CpuRefiner(threads).solve(problems, self.permutations[ploidy_region].scheme)

    def conclude(self, plan: Plan, counts: Counts, estimates: Sequence[Estimate]) -> dict[str, Findings]:
        """Return each test's findings, given the estimates for the plan's `tail_problems`."""
        if isinstance(estimates, int):
            estimates = self.refine(plan.ploidy_region, self.tail_problems(plan, counts), estimates)
        found = conclude(plan, counts, estimates, self._tests_in[plan.ploidy_region], self.inference)
        for test in set(self.tests) - found.keys():
            found[test] = blank(len(plan.genes), _SPLIT_TOO_SMALL) | plan.labels
        return {test: found[test] for test in self.tests}


def _has_small_strata(null: NullModel) -> bool:
    return null.binary and small_strata_inflation(null.variance, null.strata) > 1


def _null_by_sex(trait: Trait, sex: Ints | None, ploidy_region: int) -> NullModel:
    """Return the null model with sex as a stratum. MIXED keeps the people of unknown sex, as a third stratum."""
    if sex is None:
        raise InputError("sex is needed on X and Y and isn't known: name its column with --sex")
    sex = sex[trait.people]
    kept = {X: sex != UNKNOWN_SEX, Y: sex == MALE, MIXED: np.ones(len(sex), bool)}[ploidy_region]
    values = trait.values[kept]
    lacks_a_group = trait.binary and min(values.sum(), len(values) - values.sum()) < 2
    if len(values) < 4 or lacks_a_group:
        raise InputError(f"too few {'males' if ploidy_region == Y else 'people have a known sex'}: check --sex")
    strata = np.unique(trait.strata[kept] * 3 + sex[kept], return_inverse=True)[1]
    narrowed = replace(
        trait, people=trait.people[kept], values=values, covariates=trait.covariates[kept], strata=strata
    )
    try:
        return fit_null(narrowed, drop_redundant=True)
    except InputError as error:
        raise InputError(f"once split by sex: {error}") from None
