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
from typing import Any

import cloudpickle
import numpy as np

from gpuamelia.analysis.conclude import conclude
from gpuamelia.analysis.count import Counts, count
from gpuamelia.analysis.findings import NOTHING_PASSED, Findings
from gpuamelia.analysis.omnibus import masks_in_omnibus, omnibus
from gpuamelia.analysis.plan import Plan, make_plan
from gpuamelia.analysis.small_p import small_p_values, tail_problem
from gpuamelia.engine.backend import Backend
from gpuamelia.engine.permutations import Permutations
from gpuamelia.engine.scheme import PermutationScheme
from gpuamelia.errors import InputError
from gpuamelia.methods.gene_data import GeneData
from gpuamelia.methods.own_tests import code_digest
from gpuamelia.methods.registry import BUILT_IN, METHODS, OMNIBUS, choose_tests
from gpuamelia.methods.variant_p import variant_p
from gpuamelia.model.arrays import Flags, Floats, Ints
from gpuamelia.model.null_model import NullModel
from gpuamelia.model.people import MALE, UNKNOWN_SEX, Trait
from gpuamelia.options import FilterOptions, InferenceOptions
from gpuamelia.refine.backend import solve_on_cpu
from gpuamelia.refine.estimate import Estimate
from gpuamelia.refine.problem import TailProblem
from gpuamelia.regression.null import fit_null
from gpuamelia.sets.collector import Batch, Collector, RequiredData
from gpuamelia.sets.filters import Mask
from gpuamelia.sets.ploidy import AUTOSOME, MIXED, X, Y
from gpuamelia.sets.sample_index import SampleIndex
from gpuamelia.sets.variant_sets import VariantSets


class TraitAnalysis:
    """A trait has a null model for each ploidy region, since sex is a stratum on X and only males count on Y."""

    def __init__(
        self,
        trait: Trait,
        cohort_size: int,
        sex: Ints | None,
        filters: FilterOptions,
        inference: InferenceOptions,
        masks: tuple[Mask, ...],
    ) -> None:
        """`sex` has an entry for each person of the cohort. `filters.quality` is no longer "auto"."""
        self.name = trait.name
        self.binary = trait.binary
        self.filters = filters
        self.inference = inference
        self.masks = masks
        self.tests = choose_tests(trait.name, trait.binary, filters, inference)
        self._tests_but_omnibus = tuple(test for test in self.tests if test != OMNIBUS)
        self.obstacles: dict[int, str] = {}  # Why X or Y can't be analysed.
        self.nulls = {AUTOSOME: fit_null(trait)}
        for chromosome in X, Y:
            try:
                self._fit_sex_chromosome(trait, sex, chromosome)
            except InputError as error:
                self.obstacles[chromosome] = str(error)
        self._sample_indexes = {region: SampleIndex(null, cohort_size) for region, null in self.nulls.items()}
        self.permutations = {
            region: Permutations(PermutationScheme.of(null), inference.seed) for region, null in self.nulls.items()
        }

    def __getstate__(self) -> dict[str, Any]:
        """A worker can't import a test that was written in a script or a notebook, so its code travels too."""
        own_tests = {name: METHODS[name] for name in self.tests if name not in BUILT_IN}
        return vars(self) | {"own_tests": cloudpickle.dumps(own_tests)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        METHODS.update(cloudpickle.loads(state.pop("own_tests")))
        vars(self).update(state)

    @property
    def own_test_digests(self) -> dict[str, str]:
        """A digest of the code of each test that the user wrote, for the fingerprint of stored work."""
        return {name: code_digest(METHODS[name]) for name in self.tests if name not in BUILT_IN}

    def _fit_sex_chromosome(self, trait: Trait, sex: Ints | None, chromosome: int) -> None:
        """Add the null model of X or of Y to `nulls`, or raise an InputError that says why there is none."""
        null = _null_by_sex(trait, sex, chromosome)
        # A set may mix this chromosome with autosomes. Without a null model for such sets, it can't be analysed.
        if MIXED not in self.nulls:
            has_everyone = chromosome == X and len(null.people) == len(trait.people)
            self.nulls[MIXED] = null if has_everyone else _null_by_sex(trait, sex, MIXED)
        self.nulls[chromosome] = null

    @property
    def note_without_sets(self) -> str:
        """Why a gene whose alleles were read has no set to test."""
        if self.filters.model == "recessive":
            return "nobody has two minor alleles that passed the filters"
        return NOTHING_PASSED

    def collector(self, masks: tuple[Mask, ...], open_bytes: float = math.inf) -> Collector:
        """Return an empty collector, which keeps what this trait's tests need of the calls that it is given."""
        return Collector(self._sample_indexes, masks, self.filters, self._required_data(), open_bytes, self._variant_p)

    def _variant_p(self, ploidy_region: int, sets: VariantSets) -> Floats:
        return variant_p(GeneData(sets, self.nulls[ploidy_region], self.filters, self.inference))

    def _required_data(self) -> RequiredData:
        """Return what a collector must keep of the calls for this trait's tests, besides the carriers."""
        tests = [METHODS[name] for name in self._tests_but_omnibus]
        needs_missing = any(test.needs_missing_calls for test in tests)
        return RequiredData(
            quality_sums=any(test.needs_quality_sums for test in tests),
            uncertain_calls="uncertain" if self.inference.null == "literal" else "missing" if needs_missing else "none",
            unweighted=not all(test.weighted for test in tests),
            names=any(test.each_variant for test in tests),
        )

    def plan(self, batch: Batch) -> Plan:
        """Return the batch's observed statistics and regressions, and what the permutations must count."""
        region = batch.ploidy_region
        data = GeneData(batch.sets, self.nulls[region], self.filters, self.inference)
        return make_plan(batch, data, self._tests_but_omnibus, self.permutations[region].scheme.observed)

    def count(self, plans: Sequence[Plan], backend: Backend) -> list[Counts]:
        """Return each plan's counts. The plans of one ploidy region share one pass over the permutations."""
        counts: dict[int, Counts] = {}
        for region, permutations in self.permutations.items():
            in_region = {index: plan for index, plan in enumerate(plans) if plan.ploidy_region == region}
            if in_region:
                work = partial(count, list(in_region.values()), backend, permutations, self.inference.perms)
                counts.update(zip(in_region, backend.run(work), strict=True))
        return [counts[index] for index in range(len(plans))]

    def tail_problems(self, plan: Plan, counts: Counts) -> list[TailProblem]:
        """Return the plan's p-values that need refining, in an order that depends on the plan and counts alone."""
        small = small_p_values(plan, counts, self.inference)
        return [tail_problem(plan, counts, self.inference, entry) for entry in small]

    def refine(self, ploidy_region: int, problems: Sequence[TailProblem], threads: int = 1) -> list[Estimate]:
        """Return an estimate for each problem. They may come from any plans of this ploidy region."""
        return solve_on_cpu(problems, self.permutations[ploidy_region].scheme, threads)

    def conclude(self, plan: Plan, counts: Counts, estimates: Sequence[Estimate]) -> dict[str, Findings]:
        """Return each test's findings, given the estimates for the plan's `tail_problems`.

        They have the columns `gene` and `mask` too. The omnibus test is always among them, with a row for each gene.
        """
        found = conclude(plan, counts, estimates, self._tests_but_omnibus, self.inference)
        labels = {"gene": np.array(plan.genes, object), "mask": plan.masks}
        by_test = {test: findings | labels for test, findings in found.items()}
        return by_test | {OMNIBUS: omnibus(by_test, plan.genes, plan.masks, self.masks_in_omnibus[plan.masks])}

    @property
    def masks_in_omnibus(self) -> Flags:
        """Whether each mask counts towards a gene's p. The others are negative controls."""
        return masks_in_omnibus([mask.label for mask in self.masks])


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
