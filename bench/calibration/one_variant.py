"""Each test's exact size for a gene of one variant, summed over every way in which its carriers can divide."""

import itertools
from collections import defaultdict
from collections.abc import Iterable
from concurrent.futures import Executor

import numpy as np

from bench.calibration.designs import LOSSES, SHAPES
from bench.calibration.section import EXOME_WIDE, Section, table
from tests.cohorts import Genes, OneVariant, Scanner, case_control

# The non-carriers' share of missing calls, and their quality, in (cases, controls).
BATCH_EFFECTS = [
    ((0, 0), (1, 1)),
    ((0.13, 0), (1, 1)),
    ((0, 0.13), (1, 1)),
    ((0, 0.05), (1, 1)),
    ((0.13, 0), (0.9, 1)),
    ((0, 0.13), (0.9, 1)),
]
LEVELS = {"0.05": 0.05, "1e-3": 1e-3, "2.5e-6": EXOME_WIDE}


def measure(pool: Executor) -> Section:
    """Return the table of each test's worst size over its level."""
    names = [f"{people:,}, 1:{ratio}" for people, ratio in SHAPES]
    sizes = dict(zip(names, pool.map(worst_sizes, SHAPES), strict=True))
    labels = list(sizes[names[0]])
    rows = [[label, *(sizes[name][label] for name in names)] for label in labels]
    failures = [
        f"{name}: {label} has {size:.3f} times its level on one variant"
        for name in names
        for label, size in sizes[name].items()
        if size > 1
    ]
    return Section(["### One variant, exactly", table(["test and level", *names], rows)], failures)


def worst_sizes(shape: tuple[int, int]) -> dict[str, float]:
    """Return each test's largest size, over the level, for any count of carriers, batch effect and loss of carriers."""
    people, controls_per_case = shape
    cases = round(people / (controls_per_case + 1))
    trait = case_control(cases, people - cases)
    worst: dict[str, float] = defaultdict(float)

    def scan(
        tests: str, carrier_counts: Iterable[int], levels: Iterable[str], suffix: str = "", perms: int = 10_000
    ) -> None:
        scanner = Scanner(trait, tests=(tests,), perms=perms, refine=True)
        for missing, quality in BATCH_EFFECTS:
            variants = [
                OneVariant(cases, people - cases, carriers, missing=missing, quality=quality, least=1e-9)
                for carriers in carrier_counts
            ]
            # One scan for all the counts, as drawing the permutations takes most of the time.
            codes = np.vstack([variant.genes.codes for variant in variants])
            qualities = np.vstack([variant.genes.quality for variant in variants])
            ends = np.cumsum([len(variant.genes) for variant in variants])
            found = scanner(Genes(codes, np.arange(len(codes) + 1), qualities))
            for (test, findings), level in itertools.product(found.items(), levels):
                label = f"`{test}` at {level}{suffix}"
                for variant, p in zip(variants, np.split(findings["p"], ends[:-1]), strict=True):
                    size = max(variant.size(p, LEVELS[level], lost) for lost in LOSSES)
                    worst[label] = max(worst[label], size / LEVELS[level])

    scan("all", (8, 20, 60, people * 3 // 40), ["2.5e-6"])
    # A regression's size is a sawtooth in the number of carriers, so every count is tried. Below 40 the fit is Firth's.
    scan("collapsing", range(1, 61), ["1e-3", "2.5e-6"], ", each count of 1 to 60 carriers")
    scan("collapsing", range(1, 40), ["0.05"], ", each count of 1 to 39 carriers", perms=200_000)
    return dict(worst)
