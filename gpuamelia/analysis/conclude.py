"""Step three: turn counts into p-values, refine the small ones, and apply the guard."""

from collections import defaultdict
from collections.abc import Sequence
from hashlib import blake2b

import numpy as np

from gpuamelia.analysis import guard, outliers
from gpuamelia.analysis.count import OMNIBUS_PERMS, Counts, gene_of_set
from gpuamelia.analysis.findings import COUNTS, Findings, add_note, blank, placed
from gpuamelia.analysis.plan import CHECK, Plan
from gpuamelia.methods.registry import METHODS, OMNIBUS, in_omnibus
from gpuamelia.model.arrays import Ints
from gpuamelia.options import InferenceOptions
from gpuamelia.refine.estimate import Estimate, from_counts
from gpuamelia.refine.problem import TailProblem, needs_refining

EVERY_MASK = -1  # the omnibus test's
_INTERVAL = ("p", "p_low", "p_high")


def _to_refine(plan: Plan, counts: Counts, inference: InferenceOptions) -> list[tuple[str, int]]:
    """Return the test and the entry of each result that is to be refined."""
    entries = [(name, entry) for name, doubt in plan.doubts.items() for entry in range(len(doubt.sets))]
    for name, test in plan.pending.items():
        small = needs_refining(counts.reductions[test.reduction][:, test.part], inference.perms) & inference.refine
        entries += [(name, entry) for entry in np.flatnonzero(small).tolist()]
    return entries


def tail_problems(plan: Plan, counts: Counts, inference: InferenceOptions) -> list[TailProblem]:
    """Return the p-values that the shared permutations can't give precisely enough."""
    problems = []
    for name, entry in _to_refine(plan, counts, inference):
        if name in plan.doubts:
            sets, reduction, thresholds = plan.doubts[name]
            column = hits = perms = 0
        else:
            test = plan.pending[name]
            sets, reduction, _, _, thresholds, _ = plan.reductions[test.reduction]
            column = test.part
            hits = int(counts.reductions[test.reduction][entry, column])
            perms = inference.perms
        problem = TailProblem(
            reduction.only(column).take(np.array([entry])),
            float(thresholds[entry, column]),
            hits=hits,
            perms=perms,
            seed=_seed(inference, name, plan.genes[sets[entry]]),
            rel_error=inference.rel_error,
            only_permutations=inference.null == "literal" and name != CHECK and not METHODS[name].needs_quality_sums,
        )
        problems.append(problem)
    return problems


def conclude(
    plan: Plan, counts: Counts, estimates: Sequence[Estimate], tests: tuple[str, ...], inference: InferenceOptions
) -> dict[str, Findings]:
    """Return each test's findings, with the columns `gene` and `mask` too. `estimates` follow `tail_problems`."""
    refined: dict[str, dict[int, Estimate]] = defaultdict(dict)
    for (name, entry), estimate in zip(_to_refine(plan, counts, inference), estimates, strict=True):
        refined[name][entry] = estimate
    pending = {name: _estimate(plan, name, counts, refined[name], inference) for name in plan.pending}
    found: dict[str, Findings] = {}
    for name, findings in pending.items():
        if name == CHECK:
            continue
        sets, method = plan.reductions[plan.pending[name].reduction].sets, METHODS[name]
        if method.needs_quality_sums and CHECK in pending:
            guard.take_weaker(
                findings, plan.reductions[plan.pending[CHECK].reduction].sets, pending[CHECK], "statistic"
            )
        if method.each_variant:
            found[name] = _best_variant(plan, findings, sets)
        else:
            found[name] = placed(findings, sets, len(plan.genes), _nothing_fits(name))
    for name, findings in plan.regressions.items():
        found[name] = dict(findings)
        if name in plan.doubts:
            found[name] = outliers.overrule(findings, plan.doubts[name].sets, list(refined[name].values()))
        if name in plan.permutation_fallbacks:
            form = found[plan.permutation_fallbacks[name]]
            found[name] |= {column: form[column] for column in (*_INTERVAL, "perms", "method", "p_unguarded")}
            add_note(found[name], np.arange(len(plan.genes)), "--maf-from biases beta, so p is by permutation")

    results = {
        name: (found.get(name) or blank(len(plan.genes), _nothing_fits(name))) | plan.labels
        for name in tests
        if name != OMNIBUS
    }
    if OMNIBUS in tests:
        results[OMNIBUS] = _omnibus(plan, counts, [results[name] for name in tests if in_omnibus(name)], inference)
    for findings in results.values():
        guard.note_changes(findings)
    return results


def _nothing_fits(name: str) -> str:
    method = METHODS[name]
    needs = [f"MAF below {method.maf_cutoff:g}"] * (method.maf_cutoff < 1) + [
        "a weight (with --weights)"
    ] * method.weighted
    return f"no variant has {' and '.join(needs)}"


def _from_counts(findings: Findings, hits: Ints, perms: int) -> Findings:
    findings = findings | dict(zip(_INTERVAL, from_counts(hits, perms), strict=True))
    return findings | {"perms": np.full(len(hits), float(perms)), "method": np.full(len(hits), "permutation", object)}


def _seed(inference: InferenceOptions, test: str, gene: str) -> int:
    """From the gene's name, so that it doesn't depend on the other genes."""
    return int.from_bytes(blake2b(f"{inference.seed} {test} {gene}".encode(), digest_size=7).digest())


def _estimate(
    plan: Plan, name: str, counts: Counts, refined: dict[int, Estimate], inference: InferenceOptions
) -> Findings:
    trial = plan.pending[name]
    findings = _from_counts(trial.findings, counts.reductions[trial.reduction][:, trial.part], inference.perms)
    for gene, estimate in refined.items():
        findings["p"][gene], findings["p_low"][gene], findings["p_high"][gene] = estimate.p, estimate.low, estimate.high
        findings["method"][gene] = estimate.method
        if estimate.method == "permutation":
            findings["perms"][gene] = estimate.perms
    findings["p_unguarded"] = findings["p"].copy()
    guard.multiply(findings, trial.guard_factor)
    return findings


def _smallest(p: np.ndarray, owner: Ints) -> Ints:
    """The place of each owner's smallest p. Owners ascend, and NaN sorts last."""
    return np.lexsort((p, owner))[np.flatnonzero(np.diff(owner, prepend=-1))]


def _best_variant(plan: Plan, variants: Findings, set_of_variant: Ints) -> Findings:
    best, number = _smallest(variants["p"], set_of_variant), plan.described["n_variants"]
    findings = {name: column[best] for name, column in variants.items()} | {
        name: plan.described[name] for name in COUNTS
    }
    guard.multiply(findings, number)
    unguarded = variants["p_unguarded"]
    return findings | {"p_unguarded": np.minimum(unguarded[_smallest(unguarded, set_of_variant)] * number, 1)}


def _omnibus(plan: Plan, counts: Counts, members: list[Findings], inference: InferenceOptions) -> Findings:
    gene, perms = gene_of_set(plan), min(inference.perms, OMNIBUS_PERMS)
    owner = np.repeat(gene, len(members))
    tried = {name: np.column_stack([member[name] for member in members]).ravel() for name in members[0]}
    number, best = np.bincount(owner, ~np.isnan(tried["p"])), _smallest(tried["p"], owner)
    least_unguarded = tried["p_unguarded"][_smallest(tried["p_unguarded"], owner)]

    findings = _from_counts(blank(len(number)), counts.omnibus, perms)
    widest = _smallest(-tried["n_variants"], owner)
    findings |= {name: tried[name][widest] for name in COUNTS} | {"statistic": tried["p"][best]}
    findings["p_unguarded"] = findings["p"].copy()
    guard.multiply(findings, tried["p"][best] / least_unguarded)

    beyond = np.flatnonzero((counts.fewest < 10) & inference.refine)
    for name in _INTERVAL:
        findings[name][beyond] = np.minimum(tried[name][best] * number, 1)[beyond]
    findings["p_unguarded"][beyond] = np.minimum(least_unguarded * number, 1)[beyond]
    findings["method"][beyond] = "bonferroni"

    tested = np.flatnonzero(number)
    findings = placed({name: column[tested] for name, column in findings.items()}, tested, len(number), "no test ran")
    return findings | {"gene": tried["gene"][best], "mask": np.full(len(number), EVERY_MASK)}
