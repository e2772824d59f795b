"""Step one: turn variant sets into folds and their observed scores, and fit the regressions."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from gpuamelia.analysis import guard, outliers
from gpuamelia.analysis.findings import Findings, add_note, copied, described
from gpuamelia.analysis.regressions import regress
from gpuamelia.engine.numpy_backend import observed_scores, tie_thresholds
from gpuamelia.engine.packing import PackedReduction, pack
from gpuamelia.engine.permutations import Permutations
from gpuamelia.engine.reduction import GeneReduction, Rows
from gpuamelia.methods.definition import PermutationTest, reduction_of
from gpuamelia.methods.gene_data import GeneData
from gpuamelia.methods.registry import CARRIED_COUNT, METHODS, AssociationTest, in_omnibus
from gpuamelia.model.arrays import Floats, Ints
from gpuamelia.sets.collector import Batch

CHECK = "carried count"  # the trial that guards ariel-perm and collapsing-perm
_Scope = tuple[Ints, GeneData]


class PendingTest(NamedTuple):
    """A permutation test, waiting for its counts."""

    reduction: int
    part: int
    findings: Findings  # for the job's sets, or their variants
    guard_factor: Floats


class CountedReduction(NamedTuple):
    """A fold, ready to count."""

    sets: Ints  # the batch's set behind each of the fold's genes
    reduction: GeneReduction
    packed: PackedReduction
    observed: Floats  # genes x parts
    thresholds: Floats
    in_omnibus: bool


@dataclass
class Plan:
    ploidy_region: int
    genes: list[str]  # of each set
    masks: Ints
    described: Findings
    regressions: dict[str, Findings] = field(default_factory=dict)
    # A regression's p isn't valid on variants chosen by one group's frequency, so it then comes from another test.
    permutation_fallbacks: dict[str, str] = field(default_factory=dict)
    doubts: dict[str, outliers.Doubt] = field(default_factory=dict)
    pending: dict[str, PendingTest] = field(default_factory=dict)
    reductions: list[CountedReduction] = field(default_factory=list)

    @property
    def labels(self) -> Findings:
        return {"gene": np.array(self.genes, object), "mask": self.masks}


def make_plan(batch: Batch, data: GeneData, tests: tuple[str, ...], permutations: Permutations) -> Plan:
    plan = Plan(batch.ploidy_region, batch.genes, batch.masks, data.cached(described))
    permuted = {name: METHODS[name] for name in tests if METHODS[name].define}
    for name in tests:
        method = METHODS[name]
        if method.predictor:
            plan.regressions[name] = regress(data, method.predictor)
            if doubt := outliers.doubt(data, METHODS[f"{name}-perm"], plan.regressions[name]):
                plan.doubts[name] = doubt
            if data.filters.maf_from != "all":
                plan.permutation_fallbacks[name] = form = f"{name}-perm"
                permuted[form] = METHODS[form]
    if any(method.needs_quality_sums for method in permuted.values()):
        permuted[CHECK] = CARRIED_COUNT

    # Tests that give the same rows share their tallies.
    groups: dict[Rows, list[tuple[str, PermutationTest]]] = {}
    scopes: dict[Rows, _Scope] = {}
    narrowed: dict[tuple[float, bool], _Scope] = {}
    for name, method in permuted.items():
        sets, own = _scope(method, data, narrowed)
        if len(sets) and method.define:
            definition = method.define(own)
            groups.setdefault(definition.rows, []).append((name, definition))
            scopes[definition.rows] = sets, own
    for rows, members in groups.items():
        _add_job(plan, rows, members, *scopes[rows], permutations, members[0][0] in tests and in_omnibus(members[0][0]))
    return plan


def _scope(method: AssociationTest, data: GeneData, narrowed: dict[tuple[float, bool], _Scope]) -> _Scope:
    """What a test runs on, and the batch's set behind each of those sets."""
    sets = data.sets
    if method is CARRIED_COUNT:
        uneven = guard.uneven_sets(data)
        return uneven, data.with_sets(sets.take(uneven))
    if method.each_variant:
        return sets.set_of_variant, data.with_sets(sets.each_variant())
    key = min(method.maf_cutoff, sets.variants["cutoff"].max()), method.weighted
    if key not in narrowed:
        places, kept = sets.narrowed(key[0], weighted=method.weighted, reselected=data.filters.maf_from != "all")
        narrowed[key] = places, data.with_sets(kept)
    return narrowed[key]


def _add_job(
    plan: Plan,
    rows: Rows,
    members: list[tuple[str, PermutationTest]],
    sets: Ints,
    data: GeneData,
    permutations: Permutations,
    combined: bool,
) -> None:
    reduction = reduction_of(data, [definition for _, definition in members])
    packed = pack(reduction, singles=data.null.binary)
    observed = observed_scores(packed, permutations.scheme.observed)
    for part, (name, definition) in enumerate(members):
        findings = copied(data.cached(described))
        findings["statistic"] = observed[:, part] if definition.reported is None else definition.reported
        if definition.p_asymptotic is not None:
            findings["p_asymptotic"] = definition.p_asymptotic
        method = METHODS.get(name, CARRIED_COUNT)
        if method.blind_to_majority:
            add_note(findings, _has_majority(data), "more than half of a group carries one variant")
        factor = np.ones(len(sets)) if method.needs_quality_sums else data.cached(guard.likelihood_ratio)
        plan.pending[name] = PendingTest(len(plan.reductions), part, findings, factor)
    plan.reductions.append(
        CountedReduction(sets, reduction, packed, observed, tie_thresholds(reduction, observed), combined)
    )


def _has_majority(data: GeneData) -> np.ndarray:
    variants = data.sets.variants
    return data.sets.per_set((2 * variants["carriers"] > variants["called"]).any(1) & data.sets.selected) > 0
