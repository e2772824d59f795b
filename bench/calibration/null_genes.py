"""The share of simulated null genes that each test rejects."""

from collections.abc import Iterator
from concurrent.futures import Executor
from typing import NamedTuple

import numpy as np
from scipy.stats import binom

from bench.calibration.designs import MAIN, OTHERS, SHAPES, Design
from bench.calibration.section import Section, table
from gpuamelia.analysis.findings import Findings
from gpuamelia.methods.registry import METHODS, OMNIBUS
from gpuamelia.model.arrays import Floats, Ints
from tests.cohorts import Scanner

LEVELS = {"0.05": 0.05, "1e-3": 1e-3, "1e-4": 1e-4, "`p_fwer`": 0.05}
FAMILY = 100  # Genes in each study that Holm's method adjusts.
FALSE_ALARM = 0.01  # The chance that a run fails by sampling error alone.
OMNIBUS_ALLOWANCE = 1.2  # At 0.05 only.
# A gene is scanned again, with refinement, if a test has few hits at first. That misses 1.4% of the p at 1e-3 itself.
SCREEN_PERMS = 499
SCREEN_HITS = 2
SECOND_PERMS = 5000

# For each test: LEVELS x (rejections, tries).
Rejections = dict[str, Ints]


class DesignResult(NamedTuple):
    rejections: Rejections
    worst_unguarded: float  # The largest size of `p_unguarded` at 0.05, over the level.


def measure(genes: int, seed: int, pool: Executor) -> Section:
    """Return the tables of sizes, from `genes` genes in each main design and half as many in each other."""
    gene_counts = dict.fromkeys(MAIN, genes) | dict.fromkeys(OTHERS, genes // 2)
    seeds = [(seed, index) for index in range(len(gene_counts))]
    results = dict(zip(gene_counts, pool.map(scan_design, gene_counts, gene_counts.values(), seeds), strict=True))

    by_shape = {}
    for people, ratio in SHAPES:
        members = [results[design].rejections for design in MAIN if (design.people, design.trait) == (people, ratio)]
        by_shape[f"{people:,}, 1:{ratio}"] = _pooled(members)
    everything = _pooled([result.rejections for result in results.values()])

    test_rows = [[f"`{test}`", f"{counts[0, 1]:,}", *_multiples(counts)] for test, counts in everything.items()]
    shape_rows = [[name, f"{counts[OMNIBUS][0, 1]:,}", *_worst(counts)] for name, counts in by_shape.items()]
    design_rows = [
        [design, *_worst(result.rejections)[:2], _multiples(result.rejections[OMNIBUS])[0], result.worst_unguarded]
        for design, result in results.items()
    ]
    blocks = [
        "### Each test, over all the designs",
        table(["test", "genes", *LEVELS], test_rows),
        "### The worst test at each size and ratio",
        table(["people, cases:controls", "genes", *LEVELS], shape_rows),
        "### The worst test in each design",
        table(["design", "0.05", "1e-3", "`omnibus`, 0.05", "`p_unguarded`, 0.05"], design_rows),
    ]
    judged = {str(design): result.rejections for design, result in results.items()}
    return Section(blocks, list(_excesses(judged | by_shape | {"all the designs": everything})))


def scan_design(design: Design, genes: int, seed: tuple[int, int]) -> DesignResult:
    rng = np.random.default_rng(seed)
    trait, source = design.study(rng)
    options = {"tests": design.tests, "maf_from": design.maf_from, "seed": int(rng.integers(2**31))}
    screen = Scanner(trait, perms=SCREEN_PERMS, **options)
    second_scan = Scanner(trait, perms=SECOND_PERMS, refine=True, **options)

    parts = []
    genes_at_once = 8_000_000 // design.people
    for start in range(0, genes, genes_at_once):
        drawn = source.draw(min(genes_at_once, genes - start))
        found = screen(drawn)
        if len(again := _worth_refining(found)):
            for test, refined in second_scan(drawn.take(again)).items():
                for column in "p", "p_unguarded":
                    found[test][column][again] = refined[column]
        parts.append(found)

    def rejections(column: str) -> Rejections:
        return {test: _rejections(np.concatenate([part[test][column] for part in parts])) for test in parts[0]}

    return DesignResult(rejections("p"), _worst(rejections("p_unguarded"))[0])


def _worth_refining(found: dict[str, Findings]) -> Ints:
    """Return the genes whose p may be 1e-3 or less, though the screen's can't be."""
    tail_limit = (SCREEN_HITS + 1.5) / (SCREEN_PERMS + 1)
    small = []
    for name, findings in found.items():
        test = METHODS[name]
        limit = tail_limit * (2 if test.signed else 1) * (findings["n_variants"] if test.each_variant else 1)
        small.append((findings["p_unguarded"] < limit) & (findings["method"] == "permutation"))
    return np.flatnonzero(np.any(small, axis=0))


def _rejections(p: Floats) -> Ints:
    """Return the rejections and tries at each of LEVELS. The last is of studies in which Holm's method rejects any."""
    p = p[~np.isnan(p)]
    by_gene = [((p <= level).sum(), p.size) for level in list(LEVELS.values())[:-1]]
    studies = p[: p.size // FAMILY * FAMILY].reshape(-1, FAMILY)
    return np.array([*by_gene, ((FAMILY * studies <= 0.05).any(1).sum(), len(studies))])


def _multiples(counts: Ints) -> Floats:
    return counts[:, 0] / np.maximum(counts[:, 1], 1) / list(LEVELS.values())


def _worst(rejections: Rejections) -> Floats:
    return np.max([_multiples(counts) for counts in rejections.values()], axis=0)


def _pooled(designs: list[Rejections]) -> Rejections:
    tests = [test for test in METHODS if any(test in design for design in designs)]
    return {test: np.sum([design[test] for design in designs if test in design], axis=0) for test in tests}


def _excesses(groups: dict[str, Rejections]) -> Iterator[str]:
    """Yield the counts that sampling error can't explain, allowing for how many counts there are."""
    comparisons = len(LEVELS) * sum(map(len, groups.values()))
    for group, by_test in groups.items():
        for test, counts in by_test.items():
            for (label, level), (rejected, tries) in zip(LEVELS.items(), counts, strict=True):
                bound = level * OMNIBUS_ALLOWANCE if (test, label) == (OMNIBUS, "0.05") else level
                if binom.sf(rejected - 1, tries, bound) < FALSE_ALARM / comparisons:
                    yield f"{group}: {test} rejected {rejected} of {tries} at {label}"
