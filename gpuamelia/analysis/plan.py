"""Step one: fit the regressions, and turn variant sets into reductions for the permutations to be counted on."""

from collections import defaultdict
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from gpuamelia.analysis import array_tests
from gpuamelia.analysis.array_tests import CountedArrayTest
from gpuamelia.analysis.findings import Findings, add_note, copied, placed
from gpuamelia.analysis.regressions import regression_findings
from gpuamelia.analysis.scope import Scope, Scopes
from gpuamelia.engine.numpy_backend import observed_scores, tie_thresholds
from gpuamelia.engine.packing import PackedReduction, pack
from gpuamelia.engine.reduction import GeneReduction, Rows
from gpuamelia.methods import guard
from gpuamelia.methods.definition import PermutationTest, reduction_of
from gpuamelia.methods.gene_arrays import MOST_VARIANTS
from gpuamelia.methods.gene_data import GeneData
from gpuamelia.methods.registry import AssociationTest, find_test
from gpuamelia.methods.reselection import is_reselecting
from gpuamelia.model.arrays import Flags, Floats, Ints
from gpuamelia.model.null_model import NullModel
from gpuamelia.sets.collector import Batch

# A regression's p below this is replaced by that of its permutation form.
SMALL_REGRESSION_P = 1e-3
# So is any least-squares p, if the sum of its carriers' residuals has more skewness or excess kurtosis than this. By
# Edgeworth's series, either one moves a tail of 0.005 by about a third.
_MOST_SKEWNESS = 0.1
_MOST_KURTOSIS = 0.2


class CountedReduction(NamedTuple):
    """The statistics of some tests that share their rows, ready for a backend."""

    reduction: GeneReduction
    packed: PackedReduction
    observed: Floats  # Genes x statistics.
    thresholds: Floats  # Genes x statistics: the score from which a permutation counts as at least as extreme.


class PendingTest(NamedTuple):
    """A permutation test that waits for its counts. Its arrays follow `sets`."""

    sets: Ints  # For each of its genes, the set in the batch.
    counts_index: int  # Into the plan's `Counts`, where those of `Plan.reductions` come before `Plan.array_tests`.
    tails: list[int]  # The test's columns in those counts.
    findings: Findings  # All but the p-value.
    second_null: guard.SecondNull
    # Where the calls are uneven, a test that weights each carrier by their calls is guarded by its unweighted form.
    has_uneven_weights: Flags


class PendingRegression(NamedTuple):
    """A regression, some of whose p-values wait for its permutation form. Its arrays follow the batch's sets."""

    findings: Findings
    replaced: Flags  # Whether the set's p is to be that of the permutation form.


@dataclass
class Plan:
    """A batch of variant sets, once its calls are no longer needed."""

    ploidy_region: int
    genes: list[str]  # Of each set. A gene's sets, one for each mask, are next to each other.
    masks: Ints
    regressions: dict[str, PendingRegression] = field(default_factory=dict)
    pending: dict[str, PendingTest] = field(default_factory=dict)
    reductions: list[CountedReduction] = field(default_factory=list)
    array_tests: list[CountedArrayTest] = field(default_factory=list)
    finished: dict[str, Findings] = field(default_factory=dict)  # The tests that need no permutations.


def make_plan(batch: Batch, data: GeneData, tests: tuple[str, ...], observed_labels: Floats) -> Plan:
    """Return the plan for these tests. `observed_labels` are what the permutations move, in their observed order."""
    plan = Plan(batch.ploidy_region, batch.genes, batch.masks)
    scopes = Scopes(data, tests)
    for name in tests:
        if find_test(name).predictor:
            plan.regressions[name] = _regress(name, scopes, len(plan.genes))
        elif find_test(name).direct:
            plan.finished[name] = _test_directly(find_test(name), scopes, len(plan.genes))

    # Tests that give the same rows are counted together, and share their sums over carriers.
    by_rows: dict[Rows, dict[str, PermutationTest]] = defaultdict(dict)
    scope_of_rows: dict[Rows, Scope] = {}
    for name, wanted in _sets_to_permute(plan, tests, scopes).items():
        test = find_test(name)
        scope = scopes.of(test).only(wanted)
        if len(scope.sets) and test.define:
            scope = scope.each_variant(batch.variant_names) if test.each_variant else scope
            defined = test.define(scope.data)
            by_rows[defined.rows][name] = defined
            scope_of_rows[defined.rows] = scope
    for rows, members in by_rows.items():
        _add_reduction(plan, members, scope_of_rows[rows], observed_labels)
    for name in tests:
        if find_test(name).array_statistic:
            _add_array_test(plan, name, scopes, observed_labels)
    return plan


def why_untested(test: AssociationTest) -> str:
    """Return the note of a set that isn't in the test's scope."""
    needs = []
    if test.maf_cutoff < 1:
        needs.append(f"MAF below {test.maf_cutoff:g}")
    if test.weighted:
        needs.append("a weight (with --weights)")
    reasons = [f"no variant has {' and '.join(needs)}"] if needs else []
    if test.array_statistic:
        reasons.append(f"the set has over {MOST_VARIANTS:,} variants")
    return ", or ".join([*reasons, "the covariates explain every variant"])


def _test_directly(test: AssociationTest, scopes: Scopes, set_count: int) -> Findings:
    """Return the findings, for every set of the batch, of a test that needs no permutations."""
    scope = scopes.of(test)
    findings = dict(scope.common_findings)
    if len(scope.sets) and test.direct:
        findings |= test.direct(scope.data) | {"method": np.full(len(scope.sets), "combination", object)}
    return placed(findings, scope.sets, set_count, why_untested(test))


def _regress(name: str, scopes: Scopes, set_count: int) -> PendingRegression:
    """Return a regression's findings for every set of the batch, and the sets whose p must come by permutation."""
    scope = scopes.whole
    findings = copied(scope.common_findings)
    if len(scope.sets):
        one_variant = 1 / findings["n_variants"]
        findings |= regression_findings(scope.data, scopes.fits(scope.data, name), one_variant)
    add_note(findings, np.isnan(findings["p"]), "the burden is constant, or explained by the covariates")
    findings = placed(findings, scope.sets, set_count, why_untested(find_test(name)))
    if is_reselecting(scope.data):
        # A regression can't redo a choice of variants that depends on the labels, so none of its p-values is valid.
        replaced = ~np.isnan(findings["p"])
        add_note(findings, replaced, "p is by permutation, as --maf-from biases beta")
    else:
        # With few carriers, a penalised fit's p is wrong at any size: at 1:500, one carrier who is a control gets 0.04.
        is_penalised = np.isin(findings["method"], ("firth", "conditional"))
        replaced = is_penalised | (findings["p_unguarded"] < SMALL_REGRESSION_P)
        if not scope.data.null.binary:
            replaced |= _is_far_from_normal(scope.data.null, findings["case_carriers"]) & ~np.isnan(findings["p"])
        findings["p_asymptotic"][replaced] = findings["p_unguarded"][replaced]
    return PendingRegression(findings, replaced)


def _is_far_from_normal(null: NullModel, carriers: Floats) -> Flags:
    """Return whether a sum of so many of a quantitative trait's residuals is too far from normal for the F test."""
    skewness, kurtosis = null.residual_shape
    return (abs(skewness) > _MOST_SKEWNESS * np.sqrt(carriers)) | (abs(kurtosis) > _MOST_KURTOSIS * carriers)


def _sets_to_permute(plan: Plan, tests: tuple[str, ...], scopes: Scopes) -> dict[str, Flags]:
    """Return the sets that need each permutation test: all if it was asked for, and some if it serves another."""
    wanted: dict[str, Flags] = defaultdict(lambda: np.zeros(len(plan.genes), bool))
    for name in tests:
        test = find_test(name)
        if test.define:
            wanted[name][:] = True
        elif test.permutation_form:
            wanted[test.permutation_form] |= plan.regressions[name].replaced
    for name in list(wanted):
        test = find_test(name)
        if test.unweighted_form:
            scope = scopes.of(test)
            uneven = scope.sets[_has_uneven_weights(test, scope.data)]
            wanted[test.unweighted_form][uneven] |= wanted[name][uneven]
    return wanted


def _has_uneven_weights(test: AssociationTest, data: GeneData) -> Flags:
    """Return the sets in which the test's weights may go with the labels, as the calls that they come from do.

    Permutations leave a weight with its carrier. If one group's carriers have the lower weights, the observed labels
    are then the most extreme of all those with as many carriers among the cases, and p is too small. Likewise, missing
    calls scatter one group's carriers of a haplotype over many genotypes, and leave the whole one to the other group.
    """
    if test.by_genotype and len(data.sets):
        return data.cached(guard.uneven_sets) & guard.linked_sets(data)
    has_weights = test.needs_quality_sums or data.filters.quality == "genotype"
    if test.unweighted_form and has_weights and len(data.sets):
        return data.cached(guard.uneven_sets)
    return np.zeros(len(data.sets), bool)


def _add_reduction(plan: Plan, members: dict[str, PermutationTest], scope: Scope, observed_labels: Floats) -> None:
    """Add to the plan one reduction for these tests, which have the same rows, and a `PendingTest` for each."""
    data = scope.data
    reduction = reduction_of(data, list(members.values()))
    packed = pack(reduction, shortcuts=data.null.binary)
    observed = observed_scores(packed, observed_labels)
    first_column = 0
    for name, defined in members.items():
        test = find_test(name)
        tails = list(range(first_column, first_column + len(defined.tails)))
        first_column += len(tails)

        findings = copied(scope.common_findings)
        findings["statistic"] = observed[:, tails].max(1) if defined.reported is None else defined.reported
        if defined.p_asymptotic is not None:
            findings["p_asymptotic"] = defined.p_asymptotic
        if test.blind_to_majority:
            add_note(findings, _has_majority(data), "more than half of a group carries one variant")
        uneven = _has_uneven_weights(test, data)
        second_null = data.cached(guard.second_null).except_in(uneven)
        plan.pending[name] = PendingTest(scope.sets, len(plan.reductions), tails, findings, second_null, uneven)
    plan.reductions.append(CountedReduction(reduction, packed, observed, tie_thresholds(reduction, observed)))


def _add_array_test(plan: Plan, name: str, scopes: Scopes, observed_labels: Floats) -> None:
    """Add to the plan a test that is written as array code, on the sets that are small enough for it."""
    scope = scopes.of(find_test(name))
    small_enough = np.zeros(len(plan.genes), bool)
    small_enough[scope.sets] = scope.common_findings["n_variants"] <= MOST_VARIANTS
    scope = scope.only(small_enough)
    if not len(scope.sets):
        return
    counted = array_tests.prepare(name, scope.data, observed_labels)
    plan.pending[name] = PendingTest(
        sets=scope.sets,
        counts_index=len(plan.reductions) + len(plan.array_tests),
        tails=list(range(len(counted.directions))),
        findings=scope.common_findings | {"statistic": counted.observed[:, 0]},
        second_null=scope.data.cached(guard.second_null),
        has_uneven_weights=np.zeros(len(scope.sets), bool),
    )
    plan.array_tests.append(counted)


def _has_majority(data: GeneData) -> Flags:
    """Return whether each set has a variant that more than half of the cases, or of the controls, carry."""
    variants = data.sets.variants
    in_majority = (2 * variants["carriers"] > variants["called"]).any(1)
    return data.sets.per_set(in_majority & data.sets.selected) > 0
