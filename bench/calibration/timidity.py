"""A test can also be wrong by being too timid: with patchy controls, or when carriers go with a covariate."""

import itertools
from collections.abc import Callable
from concurrent.futures import Executor

import numpy as np
from scipy.special import ndtri

from bench.calibration.section import EXOME_WIDE, Section, table
from gpuamelia import ragged
from gpuamelia.methods.registry import OMNIBUS
from gpuamelia.model.arrays import Floats
from gpuamelia.model.codes import HET, HOM_REF, MISSING
from tests.cohorts import Genes, Scanner, case_control, trait_of

SIGNAL = 1e-10
MOST_LOST = 0.05
SIGNAL_TESTS = ("amelia", "kbat", "ariel", "collapsing", "vt", "skat")
SIGNAL_STUDIES = (2000, 20_000)

LEAST_SIZE = 0.8
TIED_TESTS = ("amelia", "kbat", "ariel", "collapsing", "t5", "we", "vt", "skat", "skato", "calpha", "cmc", "kbac")
TIED_STUDIES = {"1:1": 0.5, "1:4": 0.2, "quantitative": None}


def lost_signals(signals: int, seed: int, pool: Executor) -> Section:
    """Return the share of true signals that miss exome-wide significance once the controls' calls are damaged."""
    cells = list(itertools.product(SIGNAL_TESTS, SIGNAL_STUDIES))
    results = dict(
        zip(cells, pool.map(damaged_p, cells, itertools.repeat(signals), itertools.repeat(seed)), strict=True)
    )
    rows = []
    failures = []
    for (test, people), p in results.items():
        lost = (p > EXOME_WIDE).mean(1)
        medians = [f"{value:.0e}" for value in np.median(p, axis=1)]
        rows.append(
            [f"`{test}`", f"{people:,}", p.shape[1], f"{lost[0]:.0%}", medians[0], f"{lost[1]:.0%}", medians[1]]
        )
        if lost.max() > MOST_LOST:
            failures.append(f"{people:,} people: {test} lost {lost.max():.0%} of its signals")
    heading = ["test", "people", "signals", "missing: lost", "median p", "poor: lost", "median p"]
    return Section(["### Signals of 1e-10, with 2% to 10% of control calls damaged", table(heading, rows)], failures)


def damaged_p(cell: tuple[str, int], signals: int, seed: int) -> Floats:
    """Return 2 x signals: each signal's p with some control calls missing, and with as many of them poor."""
    test, people = cell
    rng = np.random.default_rng([seed, people])
    # A factor of 1.6 matters little here, and the looser error is six times as quick.
    scanner = Scanner(case_control(people // 2, people // 2), tests=(test,), perms=2000, refine=True, rel_error=0.5)

    def p_of(codes: np.ndarray, quality: Floats | None = None) -> float:
        return scanner(Genes(codes, np.array([0, len(codes)]), quality))[test]["p"][0]

    found = []
    while len(found) < signals:
        gene = _RiskGene(rng, people)
        codes = gene.with_p_near_signal(p_of)
        if codes is None:
            continue
        damaged = (rng.random(codes.shape) < rng.uniform(0.02, 0.1)) & (np.arange(people) >= people // 2)
        # A poor call has a Phred score of 3 to 10, and misses a carrier as often as that score says.
        quality = np.where(damaged, 1 - 10 ** (rng.uniform(3, 10, codes.shape) / -10), 1)
        miscalled = rng.random(codes.shape) > quality
        found.append((p_of(np.where(damaged, MISSING, codes)), p_of(np.where(miscalled, HOM_REF, codes), quality)))
    return np.array(found).T


class _RiskGene:
    """A gene of 30 variants in a study whose first half are cases, with a signal of any strength."""

    def __init__(self, rng: np.random.Generator, people: int) -> None:
        common = np.exp(rng.uniform(np.log(8), np.log(0.04 * people), 6))
        copies = np.append(np.minimum(rng.zipf(2.1, 24), 20), common).astype(int)
        self._shape = len(copies), people
        self._variant = ragged.owners(ragged.offsets(copies))
        self._person_in_group = np.concatenate([rng.choice(people // 2, count, replace=False) for count in copies])
        self._luck = rng.random(len(self._variant))

    def codes(self, case_share: float) -> np.ndarray:
        """Return the calls when a carrier has this chance of being a case."""
        codes = np.zeros(self._shape, np.uint8)
        codes[self._variant, self._person_in_group + (self._luck > case_share) * (self._shape[1] // 2)] = HET
        return codes

    def with_p_near_signal(self, p_of: Callable[[np.ndarray], float]) -> np.ndarray | None:
        """Return calls whose p is within a factor of 3 of SIGNAL, or None if a few tries find none."""
        excess = 3.3 / np.sqrt(len(self._variant))
        for _ in range(5):
            codes = self.codes(0.5 + excess)
            p = p_of(codes)
            if SIGNAL / 3 < p < SIGNAL * 3:
                return codes
            excess *= ndtri(SIGNAL / 2) / min(ndtri(p / 2), -2)
        return None


def tied_sizes(genes: int, seed: int, pool: Executor) -> Section:
    """Return each test's size at 0.05, over the level, in null genes whose many carriers go with a covariate."""
    results = pool.map(tied_p, TIED_STUDIES.values(), itertools.repeat(genes), itertools.repeat(seed))
    sizes = {
        study: {test: float(np.mean(p <= 0.05) / 0.05) for test, p in by_test.items()}
        for study, by_test in zip(TIED_STUDIES, results, strict=True)
    }
    rows = [[f"`{test}`", *(by_test.get(test, "") for by_test in sizes.values())] for test in (*TIED_TESTS, OMNIBUS)]
    most = 1 + 4 * np.sqrt(0.95 / 0.05 / genes)
    failures = [
        f"{study}, carriers tied to a covariate: {test} has {size:.2f} times its level"
        for study, by_test in sizes.items()
        for test, size in by_test.items()
        if size > most or (size < LEAST_SIZE and test != OMNIBUS)
    ]
    return Section(["### Size at 0.05 when carriers go with a covariate", table(["test", *sizes], rows)], failures)


def tied_p(case_share: float | None, genes: int, seed: int) -> dict[str, Floats]:
    """Return the p of genes of 8 variants with about 1,100 carriers, 95% of them in a fifth of 10,000 people.

    Every 250 genes get a new trait. With only one, the size would follow how much that trait happened to vary in that
    fifth. With fewer carriers, it would show how coarse a count of cases is, which no valid test can avoid.
    """
    rng = np.random.default_rng(seed)
    people = 10_000
    in_minority = np.arange(people) % 5 == 0
    tests = [test for test in TIED_TESTS if case_share or test not in ("amelia", "kbat", "calpha", "kbac")]

    parts = []
    for start in range(0, genes, 250):
        covariates = np.column_stack([in_minority + rng.normal(0, 0.05, people), rng.normal(size=people)])
        liability = covariates @ [1, 0.5] + rng.logistic(size=people)
        values = liability if case_share is None else liability > np.quantile(liability, 1 - case_share)
        scanner = Scanner(trait_of(values, covariates=covariates), tests=(*tests, OMNIBUS), quality="none", perms=799)

        count = min(250, genes - start)
        frequency = (rng.uniform(0.02, 0.12, (8 * count, 1)) * np.where(in_minority, 1, 0.013)).astype(np.float32)
        codes = (rng.random((8 * count, people), np.float32) < frequency).astype(np.uint8)
        parts.append(scanner(Genes(codes, np.arange(count + 1) * 8)))
    return {test: np.concatenate([part[test]["p"] for part in parts]) for test in parts[0]}
