"""Type I error of every test on genes with no effect. It exits with 1 if a test exceeds its level.

Usage: python -m bench.calibration [--genes N], which also rewrites the tables of docs/calibration.md.
"""

import argparse
import itertools
import math
import sys
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from unittest import mock

import numpy as np
from scipy.stats import binom

from gpuamelia.analysis.findings import Findings
from gpuamelia.methods import skat
from gpuamelia.model.arrays import Floats, Ints
from tests.cohorts import NullGenes, OneVariant, Scanner, case_control, trait_of

PAGE = Path(__file__).parents[1] / "docs" / "calibration.md"
TABLES_BEGIN = "<!-- python -m bench.calibration writes everything below. -->"
LEVELS, EXOME_WIDE = (0.05, 1e-3, 1e-4), 2.5e-6
REGRESSIONS, REGRESSION_ALLOWANCE = ("ariel", "collapsing"), 1.5
FALSE_ALARM = 0.01  # the chance that a run fails by sampling error alone
FAMILY = 100  # genes in each study that Holm's method adjusts
# A gene is scanned again, with refinement, if a test has few hits here. That misses 1.4% of the p at 1e-3 itself.
SCREEN_PERMS, SCREEN_HITS, SECOND_PERMS = 499, 2, 5000
SHAPES = list(itertools.product((2000, 20_000), (1, 9, 49)))
LOSSES = {1.0: "at random", 0.5: "half as often in carriers", 0.0: "in non-carriers"}
# The non-carriers' share of missing calls, and their quality, in (cases, controls).
ONE_VARIANT_BATCHES = [
    ((0, 0), (1, 1)),
    ((0.13, 0), (1, 1)),
    ((0, 0.13), (1, 1)),
    ((0, 0.05), (1, 1)),
    ((0.13, 0), (0.9, 1)),
    ((0, 0.13), (0.9, 1)),
]
WORST_TOOTH = "Firth's worst count of carriers (not judged)"


@dataclass(frozen=True)
class Design:
    people: int
    controls_per_case: int | None  # None for a quantitative trait
    poor: str = "neither"  # who is shallower and patchier
    lost: float = 1.0
    confounding: str = ""  # the option that allows for ancestry, which then affects both genes and trait
    maf_from: str = "all"
    skewed: bool = False

    def __str__(self) -> str:
        trait = f"1:{self.controls_per_case}" if self.controls_per_case else "skewed" if self.skewed else "normal"
        batch = "one batch" if self.poor == "neither" else f"poor {self.poor}, missing {LOSSES[self.lost]}"
        options = [f"`{self.confounding}`"] * bool(self.confounding) + ["`--maf-from cases`"] * (self.maf_from != "all")
        return ", ".join([f"{self.people:,}", trait, batch, *options])


MAIN = [
    Design(*shape, *batch)
    for shape in SHAPES
    for batch in [("neither", 1.0), *itertools.product(("cases", "controls"), (1.0, 0.0))]
]
OTHERS = [
    Design(20_000, 1, "cases", 0.5),
    Design(2000, 1, maf_from="cases"),
    *(Design(2000, 9, "cases", lost, maf_from="cases") for lost in (1.0, 0.0)),
    *(Design(2000, 1, confounding=option) for option in ("--covar", "--strata")),
    *(Design(2000, 9, poor, lost, "--covar") for poor in ("cases", "ancestry") for lost in (1.0, 0.0)),
    *(Design(20_000, 1, "cases", lost, "--covar") for lost in (1.0, 0.0)),
    Design(2000, None),
    Design(2000, None, skewed=True),
    Design(2000, None, "high values", skewed=True),
    Design(2000, None, confounding="--covar"),
    *(Design(people, None, "high values", lost) for people in (2000, 20_000) for lost in (1.0, 0.0)),
]


def worth_refining(found: dict[str, Findings]) -> Ints:
    """The genes whose p may be 1e-3 or less, though the screen's can't be."""
    bar = (SCREEN_HITS + 1.5) / (SCREEN_PERMS + 1)
    small = [(found[test]["p"] < LEVELS[1]) & (found[test]["method"] == "ols") for test in REGRESSIONS]
    for test in found.keys() - set(REGRESSIONS):
        # A p that the guard multiplies may be large only for want of refinement. These three are never below their
        # plain count's or their members', which the other tests stand for.
        column = "p" if test in ("ariel-perm", "collapsing-perm", "omnibus") else "p_unguarded"
        small.append(found[test][column] < bar * (found[test]["n_variants"] if test == "single" else 1))
    return np.flatnonzero(np.any(small, axis=0))


def null_p(design: Design, genes: int, rng: np.random.Generator) -> tuple[dict[str, Floats], dict[str, Floats]]:
    """Each test's p and p_unguarded."""
    ancestry, age, noise = np.arange(design.people) % 2, *rng.normal(size=(2, design.people))
    mean = (ancestry + 0.5 * age) * bool(design.confounding)
    if design.controls_per_case:
        liability = mean + rng.logistic(size=design.people)
        values = liability > np.quantile(liability, design.controls_per_case / (design.controls_per_case + 1))
    else:
        values = mean + (np.exp(noise / 2) if design.skewed else noise)
    high = values > np.median(1.0 * values)
    poor = {
        "neither": np.zeros(design.people, bool),
        "cases": values == 1,
        "controls": values == 0,
        "high values": high,
    }
    given = {"--covar": {"covariates": np.column_stack([ancestry, age])}, "--strata": {"strata": ancestry}}
    trait = trait_of(values, **given.get(design.confounding, {}))
    source = NullGenes(
        rng, poor.get(design.poor, ancestry == 1), lost=design.lost, ancestry=ancestry if design.confounding else None
    )
    options = {"tests": ("all",), "maf_from": design.maf_from, "seed": int(rng.integers(2**31))}
    screen = Scanner(trait, perms=SCREEN_PERMS, **options)
    second = Scanner(trait, perms=SECOND_PERMS, refine=True, **options)

    parts, step = [], 8_000_000 // design.people
    for start in range(0, genes, step):
        drawn = source.draw(min(step, genes - start))
        found = screen(drawn)
        if len(again := worth_refining(found)):
            for test, own in second(drawn.take(again)).items():
                found[test]["p"][again], found[test]["p_unguarded"][again] = own["p"], own["p_unguarded"]
        parts.append(found)
    p, unguarded = (
        {test: np.concatenate([part[test][column] for part in parts]) for test in parts[0]}
        for column in ("p", "p_unguarded")
    )
    return p, unguarded


def rejections(p: Floats) -> np.ndarray:
    """(rejections, tries) at each of LEVELS, and for studies in which Holm's method rejects anything at 0.05."""
    p = p[~np.isnan(p)]
    studies = p[: p.size // FAMILY * FAMILY].reshape(-1, FAMILY)
    by_gene = [((p <= level).sum(), p.size) for level in LEVELS]
    return np.array([*by_gene, ((FAMILY * studies <= 0.05).any(1).sum(), len(studies))])


def multiples(counts: np.ndarray) -> Floats:
    return counts[:, 0] / np.maximum(counts[:, 1], 1) / (*LEVELS, 0.05)


def allowance(test: str) -> float:
    return REGRESSION_ALLOWANCE if test in REGRESSIONS else 1.0


def excesses(counts: dict[str, dict[str, np.ndarray]]) -> Iterator[str]:
    """The counts that sampling error can't explain, allowing for how many there are."""
    comparisons = sum(len(own) for tests in counts.values() for own in tests.values())
    for name, tests in counts.items():
        for test, own in tests.items():
            for label, level, (hits, tries) in zip((*LEVELS, "Holm's 0.05"), (*LEVELS, 0.05), own, strict=True):
                if binom.sf(hits - 1, tries, level * allowance(test)) < FALSE_ALARM / comparisons:
                    yield f"{name}: {test} rejected {hits} of {tries} at {label}"


def one_variant_sizes(people: int, controls_per_case: int) -> dict[str, float]:
    """Each test's chance of p <= EXOME_WIDE, over the level, under the worst batch effect."""
    cases, common = people // (controls_per_case + 1), people * 3 // 40
    trait = case_control(cases, people - cases)

    def sizes(scanner: Scanner, counts: Iterable[int]) -> dict[str, Floats]:
        """Carrier counts x batch effects x LOSSES."""
        found = defaultdict(list)
        for carriers, (missing, quality) in itertools.product(counts, ONE_VARIANT_BATCHES):
            outcomes = OneVariant(cases, people - cases, carriers, missing=missing, quality=quality, least=1e-9)
            for test, own in scanner(outcomes.genes).items():
                found[test].append([outcomes.size(own["p"], EXOME_WIDE, lost) / EXOME_WIDE for lost in LOSSES])
        return {test: np.reshape(own, (-1, len(ONE_VARIANT_BATCHES), len(LOSSES))) for test, own in found.items()}

    every = sizes(Scanner(trait, tests=("all",), perms=SECOND_PERMS, refine=True), (8, 20, 60, common))
    worst = {test: own.max() for test, own in every.items() if test not in REGRESSIONS}
    # Firth's size is a sawtooth in the number of carriers, and an exome's genes average over it.
    for test, rare in sizes(Scanner(trait, tests=REGRESSIONS), range(1, 61)).items():
        worst[test] = max(rare.mean(0).max(), every[test][-1].max())
    return worst | {WORST_TOOTH: rare.max()}


def table(header: Iterable[str], rows: Iterable[Iterable[object]]) -> str:
    def line(cells: Iterable[object]) -> str:
        return "| " + " | ".join(f"{cell:.2f}" if isinstance(cell, float) else str(cell) for cell in cells) + " |"

    header = list(header)
    return "\n".join([line(header), "|" + "---|" * len(header), *map(line, rows)])


def worst_of(tests: dict[str, np.ndarray], regressions: bool) -> Floats:
    return np.max([multiples(own) for test, own in tests.items() if (test in REGRESSIONS) == regressions], axis=0)


def pooled(counts: list[dict[str, np.ndarray]]) -> dict[str, np.ndarray]:
    tests = dict.fromkeys(test for own in counts for test in own)
    return {test: sum(own[test] for own in counts if test in own) for test in tests}


def simulate(genes: int, seed: int) -> tuple[list[str], list[str]]:
    """The page's sections, and the failures."""
    counts, rows = {}, []
    for place, design in enumerate(MAIN + OTHERS):
        size = genes if design in MAIN else genes // 4
        p, unguarded = null_p(design, size, np.random.default_rng([seed, place]))
        own = counts[str(design)] = {test: rejections(values) for test, values in p.items()}
        bare = max(multiples(rejections(values))[0] for values in unguarded.values())
        rows.append([design, f"{size:,}", *worst_of(own, False)[:3], *worst_of(own, True)[:3], bare])
        print(table([], rows[-1:]).splitlines()[-1], f"{time.process_time():.0f} s", flush=True)
    shapes, by_shape = {}, []
    for shape in SHAPES:
        name = "{:,}, 1:{}".format(*shape)
        members = [counts[str(design)] for design in MAIN if (design.people, design.controls_per_case) == shape]
        own = shapes[name] = pooled(members)
        *permuted, by_holm = worst_of(own, False)
        by_shape.append([name, f"{genes * len(members):,}", *permuted, *worst_of(own, True)[:3], by_holm])
    everything, levels = pooled(list(counts.values())), ["0.05", "1e-3", "1e-4"]
    columns = [*levels, *(f"regressions, {level}" for level in levels)]
    sections = [
        "### Each test, over all the designs",
        table(
            ["test", "genes", *levels, "`p_fwer`"],
            ([f"`{test}`", f"{own[0, 1]:,}", *multiples(own)] for test, own in everything.items()),
        ),
        "### The worst test at each size and ratio",
        table(["people, cases:controls", "genes", *columns, "`p_fwer`"], by_shape),
        "### The worst test in each design",
        table(["design", "genes", *columns, "`p_unguarded`, 0.05"], rows),
    ]
    return sections, list(excesses(counts | shapes | {"all the designs": everything}))


def enumerate_outcomes() -> tuple[list[str], list[str]]:
    sizes = {f"{people:,}, 1:{ratio}": one_variant_sizes(people, ratio) for people, ratio in SHAPES}
    labels = {test: test if test == WORST_TOOTH else f"`{test}`" for test in next(iter(sizes.values()))}
    rows = [[label, *(own[test] for own in sizes.values())] for test, label in labels.items()]
    failures = [
        f"{name}: {test} has {size:.2f} times its level on one variant"
        for name, own in sizes.items()
        for test, size in own.items()
        if size > allowance(test) and test != WORST_TOOTH
    ]
    return ["### One variant, exactly, at 2.5e-6", table(["test", *sizes], rows)], failures


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--genes", type=int, default=20_000, help="in each main design; the others get a quarter")
    parser.add_argument("--seed", type=int, default=1)
    arguments = parser.parse_args()
    if arguments.genes < 4:
        parser.error("--genes must be at least 4")
    # p_asymptotic isn't judged here, and would take a third of the time.
    with mock.patch.multiple(skat, skat_p=lambda *_: math.nan, skato_p=lambda *_: math.nan):
        (simulated, failures), (exact, more) = simulate(arguments.genes, arguments.seed), enumerate_outcomes()
    failures += more
    verdict = (
        "\n".join(["**It failed:**\n", *(f"- {line}" for line in failures)]) if failures else "Every check passed."
    )
    command = f"From `python -m bench.calibration --genes {arguments.genes} --seed {arguments.seed}`. {verdict}"
    introduction = PAGE.read_text().split(TABLES_BEGIN)[0]
    PAGE.write_text("\n\n".join([introduction + TABLES_BEGIN, command, *simulated, *exact]) + "\n")
    print(verdict)
    return bool(failures)


if __name__ == "__main__":
    sys.exit(main())
