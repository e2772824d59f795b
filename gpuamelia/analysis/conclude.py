"""Step three: turn counts into p-values, refine the small ones, and apply the guard."""

from hashlib import blake2b

import numpy as np

from gpuamelia.analysis import guard, outliers
from gpuamelia.analysis.count import OMNIBUS_PERMS, Counts, gene_of_set
from gpuamelia.analysis.findings import COUNTS, Findings, add_note, blank, placed
from gpuamelia.analysis.plan import CHECK, Plan
from gpuamelia.engine.backend import in_threads
from gpuamelia.methods.registry import METHODS, OMNIBUS, in_omnibus
from gpuamelia.model.arrays import Ints
from gpuamelia.model.null_model import NullModel
from gpuamelia.options import InferenceOptions
from gpuamelia.refine.driver import needs_refining, refine
from gpuamelia.refine.estimate import Estimate, from_counts

EVERY_MASK = -1  # the omnibus test's
_INTERVAL = ("p", "p_low", "p_high")


def conclude(
    plan: Plan, counts: Counts, tests: tuple[str, ...], null: NullModel, inference: InferenceOptions, threads: int
) -> dict[str, Findings]:
    """Each test's findings, with the columns `gene` and `mask` too."""
    trials = {name: _estimate(plan, name, counts, null, inference, threads) for name in plan.trials}
    found: dict[str, Findings] = {}
    for name, findings in trials.items():
        if name == CHECK:
            continue
        sets, method = plan.jobs[plan.trials[name].fold].sets, METHODS[name]
        if method.predictor and CHECK in trials:
            guard.take_weaker(findings, plan.jobs[plan.trials[CHECK].fold].sets, trials[CHECK], "statistic")
        if method.each_variant:
            found[name] = _best_variant(plan, findings, sets)
        else:
            found[name] = placed(findings, sets, len(plan.genes), _nothing_fits(name))
    for name, findings in plan.regressions.items():
        found[name] = _checked(plan, name, null, inference, threads) if name in plan.doubts else dict(findings)
        if name in plan.stand_ins:
            form = found[plan.stand_ins[name]]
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
    needs = [f"MAF below {method.cutoff:g}"] * (method.cutoff < 1) + ["a weight (with --weights)"] * method.weighted
    return f"no variant has {' and '.join(needs)}"


def _from_counts(findings: Findings, hits: Ints, perms: int) -> Findings:
    findings = findings | dict(zip(_INTERVAL, from_counts(hits, perms), strict=True))
    return findings | {"perms": np.full(len(hits), float(perms)), "method": np.full(len(hits), "permutation", object)}


def _seed(inference: InferenceOptions, test: str, gene: str) -> int:
    """From the gene's name, so that it doesn't depend on the other genes."""
    return int.from_bytes(blake2b(f"{inference.seed} {test} {gene}".encode(), digest_size=7).digest())


def _checked(plan: Plan, name: str, null: NullModel, inference: InferenceOptions, threads: int) -> Findings:
    """A regression's findings, once its doubtful genes have been through refinement."""
    sets, fold, thresholds = plan.doubts[name]

    def refined(gene: int) -> Estimate:
        own, seed = fold.take(np.array([gene])), _seed(inference, name, plan.genes[sets[gene]])
        return refine(own, float(thresholds[gene, 0]), null, hits=0, perms=0, seed=seed, rel_error=inference.rel_error)

    return outliers.overrule(plan.regressions[name], sets, in_threads(refined, range(len(sets)), threads))


def _estimate(
    plan: Plan, name: str, counts: Counts, null: NullModel, inference: InferenceOptions, threads: int
) -> Findings:
    trial = plan.trials[name]
    job, hits = plan.jobs[trial.fold], counts.jobs[trial.fold][:, trial.part]
    findings = _from_counts(trial.findings, hits, inference.perms)

    def refined(place: int) -> Estimate:
        gene = small[place]
        return refine(
            job.fold.only(trial.part).take(np.array([gene])),
            float(job.thresholds[gene, trial.part]),
            null,
            hits=int(hits[gene]),
            perms=inference.perms,
            seed=_seed(inference, name, plan.genes[job.sets[gene]]),
            rel_error=inference.rel_error,
            only_permutations=inference.null == "literal" and name != CHECK and not METHODS[name].predictor,
        )

    small = np.flatnonzero(needs_refining(hits, inference.perms) & inference.refine)
    for gene, estimate in zip(small, in_threads(refined, range(len(small)), threads), strict=True):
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
