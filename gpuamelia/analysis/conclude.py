"""The last step: turn counts and refined estimates into each test's p-value."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from gpuamelia.analysis.count import Counts
from gpuamelia.analysis.findings import P_VALUE, Findings, add_note, blank, copied, placed, smallest_in_groups, taken
from gpuamelia.analysis.plan import PendingRegression, PendingTest, Plan, why_untested
from gpuamelia.analysis.small_p import SmallP, small_p_values
from gpuamelia.methods.definition import DIRECTIONS
from gpuamelia.methods.registry import find_test
from gpuamelia.model.arrays import Ints
from gpuamelia.options import InferenceOptions
from gpuamelia.refine.estimate import Estimate, from_counts

# The columns of findings.P_VALUE, each as genes x tails. A p here is one tail's, and the guard may take it above 1.
TailPValues = dict[str, np.ndarray]

_INTERVAL = ("p", "p_low", "p_high")


def conclude(
    plan: Plan, counts: Counts, estimates: Sequence[Estimate], tests: tuple[str, ...], inference: InferenceOptions
) -> dict[str, Findings]:
    """Return each test's findings for every set of the plan. `estimates` follow `small_p_values`."""
    refined: dict[str, dict[SmallP, Estimate]] = defaultdict(dict)
    for small, estimate in zip(small_p_values(plan, counts, inference), estimates, strict=True):
        refined[small.test][small] = estimate
    tails = {
        name: _tail_p_values(test, counts[test.counts_index][:, test.tails], inference.perms, refined[name])
        for name, test in plan.pending.items()
    }

    def by_permutation(name: str) -> Findings:
        test = find_test(name)
        if name not in plan.pending:
            return blank(len(plan.genes), why_untested(test))
        sets = plan.pending[name].sets
        uneven = np.flatnonzero(plan.pending[name].has_uneven_weights)
        if test.unweighted_form and len(uneven):
            rows = np.searchsorted(plan.pending[test.unweighted_form].sets, sets[uneven])
            unweighted = taken(tails[test.unweighted_form], rows)
            if find_test(test.unweighted_form).signed and not test.signed:
                unweighted = {column: values[:, None] for column, values in _smaller_tail(unweighted).items()}
            _keep_larger(tails[name], uneven, unweighted)
        sides = DIRECTIONS[inference.alternative] if test.signed else np.nan
        tails[name]["direction"] = np.broadcast_to(sides, tails[name]["p"].shape)
        findings = plan.pending[name].findings | _smaller_tail(tails[name])
        if test.each_variant:
            findings, sets = _best_variants(findings, sets)
        return placed(findings, sets, len(plan.genes), why_untested(test))

    found = {}
    for name in tests:
        if form := find_test(name).permutation_form:
            findings = _with_permutation_p(plan.regressions[name], by_permutation(form))
        elif name in plan.finished:
            findings = copied(plan.finished[name])
        else:
            findings = by_permutation(name)
        changed = findings["p"] > 2 * findings["p_unguarded"]
        add_note(findings, changed, "uneven call rate or quality: the guard more than doubled p")
        found[name] = findings
    return found


def _tail_p_values(test: PendingTest, hits: Ints, perms: int, refined: dict[SmallP, Estimate]) -> TailPValues:
    """Return the p of each of the test's tails, under the less favourable of the guard's nulls."""
    tails: TailPValues = dict(zip(_INTERVAL, from_counts(hits, perms), strict=True))
    tails["perms"] = np.full(hits.shape, float(perms))
    tails["method"] = np.full(hits.shape, "permutation", object)

    def store(small: SmallP, estimate: Estimate, factor: int) -> None:
        cell = small.gene, small.tail
        for column, value in zip(_INTERVAL, (estimate.p, estimate.low, estimate.high), strict=True):
            tails[column][cell] = value * factor
        tails["perms"][cell] = estimate.perms or perms
        tails["method"][cell] = estimate.method

    for small, estimate in refined.items():
        if not small.second_null:
            store(small, estimate, 1)
    tails["p_unguarded"] = tails["p"].copy()

    for_bound = test.second_null.ratio_for_bound(1 / (perms + 1))
    ratio = np.where(hits == 0, for_bound[:, None], test.second_null.ratio[:, None])
    for small, estimate in refined.items():
        if small.second_null:
            ratio[small.gene, small.tail] = 1
            # A test with no direction is two-sided, but under the second null nearly all of its tail is on one side.
            factor = 1 if find_test(small.test).signed else 2
            if estimate.p * factor > tails["p"][small.gene, small.tail]:
                store(small, estimate, factor)
    return tails | {column: tails[column] * ratio for column in _INTERVAL}


def _keep_larger(tails: TailPValues, rows: Ints, other: TailPValues) -> None:
    """Replace the p of each tail in these rows by the other test's, where that is larger."""
    is_larger = other["p"] > tails["p"][rows]
    for column in *_INTERVAL, "perms", "method":
        tails[column][rows] = np.where(is_larger, other[column], tails[column][rows])


def _smaller_tail(tails: TailPValues) -> Findings:
    """Return each gene's p: that of its one tail, or twice the smaller of two."""
    genes, tail_count = tails["p"].shape
    smaller = tails["p"].argmin(1)
    findings = {column: values[np.arange(genes), smaller] for column, values in tails.items()}
    findings["p_unguarded"] = tails["p_unguarded"].min(1)
    return _multiplied(findings, tail_count)


def _multiplied(findings: Findings, factor: Ints | int) -> Findings:
    """Return the findings with each p-value and its interval multiplied by the factor, up to 1."""
    return findings | {column: np.minimum(findings[column] * factor, 1) for column in (*_INTERVAL, "p_unguarded")}


def _best_variants(variants: Findings, set_of_variant: Ints) -> tuple[Findings, Ints]:
    """Return each set's best variant, with Bonferroni's correction for their number, and the sets."""
    sets, tried = np.unique(set_of_variant, return_counts=True)
    best = taken(variants, smallest_in_groups(variants["p"], set_of_variant))
    best["p_unguarded"] = variants["p_unguarded"][smallest_in_groups(variants["p_unguarded"], set_of_variant)]
    return _multiplied(best, tried), sets


def _with_permutation_p(regression: PendingRegression, permuted: Findings) -> Findings:
    """Return a regression's findings, with the p of its permutation form wherever its own can't be trusted."""
    findings = copied(regression.findings)
    replaced = regression.replaced
    for column in P_VALUE:
        findings[column][replaced] = permuted[column][replaced]
    return findings
