"""Step one: turn variant sets into folds and their observed scores, and fit the regressions."""

from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from gpuamelia.analysis import guard, outliers
from gpuamelia.analysis.findings import Findings, add_note, copied, described
from gpuamelia.analysis.regressions import regress
from gpuamelia.engine.numpy_backend import observed_scores, tie_thresholds
from gpuamelia.engine.packing import PackedReduction, pack
from gpuamelia.engine.permutations import Permutations
from gpuamelia.engine.reduction import GeneReduction, Rows
from gpuamelia.methods.definition import GeneData, PermutationTest, reselected, reselecting
from gpuamelia.methods.registry import CARRIED_COUNT, METHODS, AssociationTest, in_omnibus
from gpuamelia.model.arrays import Floats, Ints
from gpuamelia.sets.collector import Batch

CHECK = "carried count"  # the trial that guards ariel-perm and collapsing-perm
_Scope = tuple[Ints, GeneData]


class Trial(NamedTuple):
    """A permutation test, waiting for its counts."""

    fold: int
    part: int
    findings: Findings  # for the job's sets, or their variants
    guard_factor: Floats


class Job(NamedTuple):
    """A fold, ready to count."""

    sets: Ints  # the batch's set behind each of the fold's genes
    fold: GeneReduction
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
    stand_ins: dict[str, str] = field(default_factory=dict)
    doubts: dict[str, outliers.Doubt] = field(default_factory=dict)
    trials: dict[str, Trial] = field(default_factory=dict)
    jobs: list[Job] = field(default_factory=list)

    @property
    def labels(self) -> Findings:
        return {"gene": np.array(self.genes, object), "mask": self.masks}


def make_plan(batch: Batch, context: GeneData, tests: tuple[str, ...], permutations: Permutations) -> Plan:
    plan = Plan(batch.ploidy_region, batch.genes, batch.masks, context.shared(described))
    permuted = {name: METHODS[name] for name in tests if METHODS[name].define}
    for name in tests:
        method = METHODS[name]
        if method.predictor and not method.define:
            plan.regressions[name] = regress(context, method.predictor)
            if doubt := outliers.doubt(context, method.predictor, plan.regressions[name]):
                plan.doubts[name] = doubt
            if context.filters.maf_from != "all":
                plan.stand_ins[name] = form = f"{name}-perm"
                permuted[form] = METHODS[form]
    if any(method.predictor for method in permuted.values()):
        permuted[CHECK] = CARRIED_COUNT

    # Tests that give the same rows share their tallies.
    groups: dict[Rows, list[tuple[str, PermutationTest]]] = {}
    scopes: dict[Rows, _Scope] = {}
    narrowed: dict[tuple[float, bool], _Scope] = {}
    for name, method in permuted.items():
        sets, own = _scope(method, context, narrowed)
        if len(sets) and method.define:
            definition = method.define(own)
            groups.setdefault(definition.rows, []).append((name, definition))
            scopes[definition.rows] = sets, own
    for rows, members in groups.items():
        _add_job(plan, rows, members, *scopes[rows], permutations, members[0][0] in tests and in_omnibus(members[0][0]))
    return plan


def _scope(method: AssociationTest, context: GeneData, narrowed: dict[tuple[float, bool], _Scope]) -> _Scope:
    """What a test runs on, and the batch's set behind each of those sets."""
    sets = context.sets
    if method is CARRIED_COUNT:
        uneven = guard.uneven_sets(context)
        return uneven, context.with_sets(sets.take(uneven))
    if method.each_variant:
        return sets.set_of_variant, context.with_sets(sets.each_variant())
    key = min(method.cutoff, sets.variants["cutoff"].max()), method.weighted
    if key not in narrowed:
        places, kept = sets.narrowed(key[0], weighted=method.weighted, reselected=context.filters.maf_from != "all")
        narrowed[key] = places, context.with_sets(kept)
    return narrowed[key]


def _add_job(
    plan: Plan,
    rows: Rows,
    members: list[tuple[str, PermutationTest]],
    sets: Ints,
    context: GeneData,
    permutations: Permutations,
    combined: bool,
) -> None:
    statistics = tuple(definition.part for _, definition in members)
    if context.filters.maf_from != "all":
        rows = reselecting(context, rows)
        statistics = tuple(replace(part, statistic=reselected(part.statistic)) for part in statistics)
    fold = GeneReduction(rows, statistics)
    packed = pack(fold, singles=context.null.binary)
    observed = observed_scores(packed, permutations.observed)
    for part, (name, definition) in enumerate(members):
        findings = copied(context.shared(described))
        findings["statistic"] = observed[:, part] if definition.reported is None else definition.reported
        if definition.p_asymptotic is not None:
            findings["p_asymptotic"] = definition.p_asymptotic
        method = METHODS.get(name, CARRIED_COUNT)
        if method.blind_to_majority:
            add_note(findings, _has_majority(context), "more than half of a group carries one variant")
        factor = np.ones(len(sets)) if method.predictor else context.shared(guard.likelihood_ratio)
        plan.trials[name] = Trial(len(plan.jobs), part, findings, factor)
    plan.jobs.append(Job(sets, fold, packed, observed, tie_thresholds(fold, observed), combined))


def _has_majority(context: GeneData) -> np.ndarray:
    variants = context.sets.variants
    return context.sets.per_set((2 * variants["carriers"] > variants["called"]).any(1) & context.sets.selected) > 0
