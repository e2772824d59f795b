"""Checks refined p-values against exact ones and against brute force, and times them: python -m bench.tails

Exits with 1 if a check fails. --part runs only some of it, and --seed repeats it with other random numbers.
"""

import argparse
import math
import sys
import time
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
from scipy.stats import binom

from gpuamelia.engine.reduction import GeneReduction
from gpuamelia.engine.scheme import PermutationScheme
from gpuamelia.model.arrays import Floats
from gpuamelia.model.null_model import NullModel
from gpuamelia.refine.estimate import Estimate
from gpuamelia.refine.linear import linear_form
from tests.refine import known
from tests.refine.studies import Question, as_observed, brute_force, gene_for, random_gene, random_null, spectrum

BRUTE_FORCE_HITS = 400


class Truth(NamedTuple):
    name: str
    question: Question
    p: float


def enumerated() -> Iterator[Truth]:
    """Three genes of each design, the smaller ones nearer the bulk."""
    for index, full in enumerate(known.DESIGNS):
        for size, depth in (0.5, 6 + index % 7), (0.8, 15 + index * 5 % 16), (1, 50 - index * 7 % 19):
            design = full._replace(carriers=tuple(max(2, round(size * carriers)) for carriers in full.carriers))
            name = f"{design.test}, {design.cases} + {design.controls}, {design.singletons} x 1, {design.carriers}"
            yield Truth(name, *next(known.questions(design, [10.0**-depth])))


def convolved() -> Iterator[Truth]:
    rng = np.random.default_rng(1)
    for share, effect in (0.5, 1.6), (0.5, -2.8), (0.1, 2.4), (0.02, 3.0):
        for covariates, strata in (2, 1), (0, 5), (1, 12):
            name = f"burden, {share:.0%} cases, {covariates} covariates, {strata} strata"
            options = {"share": share, "effect": effect, "covariates": covariates, "strata": strata}
            yield Truth(name, *known.confounded_burden(rng, **options))
    yield Truth("burden, most people carriers", *known.confounded_burden(rng, people=200, copies=400, covariates=1))
    yield Truth("burden, 20,000 people", *known.confounded_burden(rng, people=20_000, share=0.05, covariates=2))
    for copies, effect in (10, 0.9), (20, 0.6), (40, 0.35), (100, 0.25), (100, -0.6), (60, -2.0):
        yield Truth(f"quantitative, {copies} copies", *known.graded_burden(rng, copies=copies, effect=effect))


def permuted() -> Iterator[Truth]:
    """Tails counted among the engine's own permutations, which keep the covariates' totals."""
    rng = np.random.default_rng(2)
    for binary, perms, tests in (
        (True, 4_000_000, ("amelia", "ariel-perm", "we", "vt", "skat", "skato", "calpha", "kbac")),
        (False, 1_000_000, ("we", "vt", "skat", "skato", "wod5")),
    ):
        for test in tests:
            for options in {"share": 0.5}, {"share": 0.1, "covariates": 2, "strata": 3}:
                null = random_null(rng, 400, binary=binary, **options)
                doses, quality = random_gene(rng, null, spectrum(rng, 25, 150))
                reduction = gene_for(test, doses, null, quality)
                question, hits = brute_force(reduction, null, perms, BRUTE_FORCE_HITS, PermutationScheme.of(null))
                kind = f"{options['share']:.0%} cases" if binary else "quantitative"
                yield Truth(f"{test}, {kind}{', covariates' * (len(options) > 1)}", question, hits / perms)


def covers(estimate: Estimate, p: float, error: float) -> bool:
    """Whether the interval holds p, once widened by p's own relative error."""
    half = math.log(estimate.high / estimate.p if p > estimate.p else estimate.p / estimate.low)
    return abs(math.log(estimate.p / p)) <= math.hypot(half, 1.96 * error)


def check(truths: Iterator[Truth], seed: int, error: float = 0.0) -> bool:
    """Return whether splitting, and tilting where it applies, find these tails. Both are forced."""
    listed = list(truths)
    linear = [truth for truth in listed if linear_form(truth.question.null.gene) is not None]
    by_splitting = _check_method(Question.split, listed, seed, error)
    by_tilting = _check_method(Question.by_tilting, linear, seed, error)
    return by_splitting and by_tilting


def _check_method(method: Callable[..., Estimate], truths: list[Truth], seed: int, error: float) -> bool:
    factors = []
    covered = 0
    passed = True
    for index, (name, question, p) in enumerate(truths):
        estimate = method(question, seed=[seed, index])
        factors.append(max(estimate.p / p, p / estimate.p))
        close = factors[-1] <= (2 if p >= 1e-30 else 3)
        passed &= close
        covered += covers(estimate, p, error)
        ratios = " ".join(f"{value / p:6.2f}" for value in (estimate.p, estimate.low, estimate.high))
        print(f"{name:62} {p:8.1e} {ratios}{'' if close else '  FAILED'}", flush=True)
    passed &= bool(binom.cdf(covered, len(factors), 0.95) > 0.01)
    summary = f"median factor {np.median(factors):.2f}, worst {max(factors):.2f}, {covered} of {len(factors)} covered"
    print(f"{estimate.method}: {summary}: {'passed' if passed else 'FAILED'}\n")
    return passed


def _seconds(questions: list[Question], hits: list[int], perms: int) -> float:
    questions[0].refine(hits=hits[0], perms=perms)  # compiles
    start = time.process_time()
    for seed, (question, seen) in enumerate(zip(questions, hits, strict=True)):
        question.refine(seed, seen, perms)
    return (time.process_time() - start) / len(questions)


def measure() -> dict[str, float]:
    """CPU seconds a result, for AMELIA with quality weights in 1,000 cases and 1,000 controls."""
    rng = np.random.default_rng(3)
    null = random_null(rng, 2000)

    def reduction(variants: int, copies: int, effects: Floats | float = 0.0) -> GeneReduction:
        doses, quality = random_gene(rng, null, spectrum(rng, variants, copies), effects)
        return gene_for("amelia", doses, null, quality)

    ranks = [1, 10, 30, 50, 70, 90]
    chance = [brute_force(reduction(25, 210), null, 100_000, rank)[0] for rank in ranks]
    planted = [
        as_observed(reduction(60, 570, np.log(odds)), null) for odds in (4, np.resize([4, 0.25], 60)) for _ in "ab"
    ]
    return {
        "null_gene_seconds": _seconds(chance, [rank // 10 for rank in ranks], 10_000),
        "p_1e-20_200_carriers_seconds": _seconds([_near(reduction(25, 210), null, 1e-20)] * 3, [0] * 3, 10_000),
        "planted_gene_seconds": _seconds(planted, [0] * len(planted), 10_000),
    }


def _near(reduction: GeneReduction, null: NullModel, p: float) -> Question:
    """The question whose p-value is about p, from log p being nearly linear in the threshold."""
    question, _ = brute_force(reduction, null, 10_000, 10)
    for _ in range(3):
        stretch = math.log(p) / math.log(question.refine(rel_error=0.5).p)
        question = Question(reduction, question.threshold * stretch, question.scheme)
    return question


def main() -> int:
    statistics = {
        "enumerated": lambda seed: check(enumerated(), seed),
        "convolved": lambda seed: check(convolved(), seed),
        "permuted": lambda seed: check(permuted(), seed, BRUTE_FORCE_HITS**-0.5),
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--part", nargs="+", choices=[*statistics, "timings"], default=[*statistics, "timings"])
    parser.add_argument("--seed", type=int, default=1)
    arguments = parser.parse_args()
    print(f"{'':62} {'true p':>8} estimate, low and high over true p")
    passed = [part(arguments.seed) for name, part in statistics.items() if name in arguments.part]
    if "timings" in arguments.part:
        for name, seconds in measure().items():
            print(f"{name:32} {seconds:.3f}")
    return int(not all(passed))


if __name__ == "__main__":
    sys.exit(main())
