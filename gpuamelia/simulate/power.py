"""Power over a design's grid."""

import math
import tempfile
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict, astuple, dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from gpuamelia.engine.devices import Choice, choose
from gpuamelia.errors import OptionError
from gpuamelia.methods.registry import METHODS, choose_tests
from gpuamelia.model.arrays import Floats
from gpuamelia.options import Alternative, Device, GenotypeOptions, InferenceOptions, SetOptions
from gpuamelia.run.pool import allowed_cores, map_in_workers
from gpuamelia.simulate.grid import Axes, Cell, cells
from gpuamelia.simulate.pools import Pool, read_pools, simulated_pools
from gpuamelia.simulate.replicates import Task, run_task

if TYPE_CHECKING:
    from pandas import DataFrame

DEFAULT_TESTS = {
    "asimit": ("amelia", "kbat", "ariel", "collapsing"),
    "ladouceur": ("t1", "t5", "we", "vt", "skat", "wod1", "wod5", "calpha", "kbac"),
}
REPLICATES_A_TASK = 125
MOST_PERMS = 100_000_000
MOST_CURVES = 96  # of each test: one for each panel of the plot
WORKERS_A_GPU = 4  # each holds a CUDA context


@dataclass(frozen=True, kw_only=True)
class PowerOptions:
    design: str = "asimit"
    axes: Axes = field(default_factory=dict)  # those that differ from the paper's
    genotypes: GenotypeOptions = field(default_factory=GenotypeOptions)  # none, for simulated genes
    sets: SetOptions = field(default_factory=SetOptions)
    tests: tuple[str, ...] = ()
    alternative: Alternative = "two-sided"
    maf: float = 0.05
    replicates: int = 250
    perms: int | None = None
    level: float = 0.05
    seed: int = 1
    device: Device = "auto"
    threads: int | None = None


class Power(NamedTuple):
    table: "DataFrame"  # a row for each cell and test
    genes: tuple[str, ...]  # the user's genes that were drawn from
    device: str


def estimate_power(options: PowerOptions, progress: Callable[[str, int, int], None] = lambda *_: None) -> Power:
    """`progress` is told the stage, how many replicates are done, and of how many."""
    _check(options)
    grid = cells(options.design, options.axes)
    if (curves := len({astuple(cell)[:-1] for cell in grid})) > MOST_CURVES:
        raise OptionError(f"The grid has {curves:,} power curves, and the limit is {MOST_CURVES}. Run it in parts.")
    tests, choice = _tests_by_trait(options, grid), choose(options.device)
    with tempfile.TemporaryDirectory(prefix="gpuamelia-") as scratch:
        grid, pools, names = _genes(options, grid, Path(scratch))
        widest = max(len(pool.maf) for some in pools.values() for pool in some)
        perms = _permutations(options, {name for own in tests.values() for name in own}, widest)
        inference = InferenceOptions(alternative=options.alternative, perms=perms, seed=options.seed, refine=False)
        tasks = [
            Task(
                cell,
                range(first, min(first + REPLICATES_A_TASK, options.replicates)),
                pools[cell.people],
                replace(cell.filters, maf=(options.maf,)),
                replace(inference, tests=tests[cell.binary]),
                options.level,
                choice,
            )
            for cell in grid
            if cell.binary in tests
            for first in range(0, options.replicates, REPLICATES_A_TASK)
        ]
        outcomes: dict[tuple[Cell, str], list[Floats]] = {}
        progress("replicates", done := 0, total := sum(len(task.replicates) for task in tasks))
        for task, found in zip(tasks, _run(tasks, choice, options.threads), strict=True):
            for test, values in found.items():
                outcomes.setdefault((task.cell, test), []).append(values)
            progress("replicates", done := done + len(task.replicates), total)
    table = _table(outcomes).assign(level=options.level, perms=perms, seed=options.seed)
    return Power(table, names, choice.description)


def _check(options: PowerOptions) -> None:
    if not 0 < options.level < 1:
        raise OptionError(f"--level {options.level:g}: give a significance level between 0 and 1, such as 0.05.")
    if not 0 < options.maf <= 0.5:
        raise OptionError(f"--maf {options.maf:g}: give a frequency above 0 and at most 0.5.")
    if options.genotypes == GenotypeOptions():
        if options.sets != SetOptions():
            raise OptionError("Genes are chosen from your genotypes, and none were given. Add --vcf.")
    elif "people" in options.axes:
        raise OptionError("--people: this design uses everyone in your genotypes. Leave it out.")
    elif len(options.sets.mask) > 1:
        raise OptionError("--mask: power is for one mask at a time.")


def _tests_by_trait(options: PowerOptions, grid: Sequence[Cell]) -> dict[bool, tuple[str, ...]]:
    """The tests for a binary trait and for a quantitative one. A test that was named and suits neither is refused."""
    names = [name.lower() for name in options.tests] or [
        name for name in DEFAULT_TESTS[options.design] if options.alternative == "two-sided" or METHODS[name].one_sided
    ]
    kinds, tests = sorted({cell.binary for cell in grid}), {}
    for binary in kinds:
        suited = [n for n in names if n not in METHODS or (METHODS[n].binary if binary else METHODS[n].quantitative)]
        if (options.tests and len(kinds) == 1) or (not suited and "trait" in options.axes):
            suited = names
        if suited:
            inference = InferenceOptions(tests=tuple(suited), alternative=options.alternative)
            tests[binary] = choose_tests("the simulated trait", binary, grid[0].filters, inference)
    return tests


def _genes(
    options: PowerOptions, grid: list[Cell], scratch: Path
) -> tuple[list[Cell], dict[int, list[Pool]], tuple[str, ...]]:
    """The grid for these genes, the genes for each size of study, and their names if they are the user's."""
    if options.genotypes == GenotypeOptions():
        sizes = {cell.people: cell for cell in grid}
        return grid, {size: simulated_pools(cell, options.seed, scratch) for size, cell in sizes.items()}, ()
    named = read_pools(options.design, options.genotypes, options.sets, options.seed, scratch)
    pools = list(named.values())[: options.replicates]
    if options.design == "ladouceur":
        grid = cells(options.design, {**options.axes, "people": (pools[0].people,)})
    return grid, {cell.people: pools for cell in grid}, tuple(named)[: len(pools)]


def _permutations(options: PowerOptions, tests: set[str], widest: int) -> int:
    """Enough that chance in the permutations costs little power. `single` divides the level among a gene's variants."""
    if not any(METHODS[name].define for name in tests):
        if options.perms:
            raise OptionError("--perms: none of the chosen tests uses permutations. Leave it out.")
        return 0
    variants = widest if "single" in tests else 0
    fewest = math.ceil(max(variants, 1) / options.level - 1e-6) - 1
    perms = options.perms or math.ceil(max(50, 5 * variants) / options.level - 1e-6) - 1
    if perms < fewest:
        why = f"single, on {variants} variants," if variants else "a permutation test"
        raise OptionError(f"--perms {perms}: {why} needs at least {fewest:,} to reach --level {options.level:g}.")
    if perms > MOST_PERMS:
        raise OptionError(f"That takes {perms:,} permutations, and the limit is {MOST_PERMS:,}. Give fewer --perms.")
    return perms


def _run(tasks: Sequence[Task], choice: Choice, threads: int | None) -> Iterator[dict[str, Floats]]:
    workers = min(threads or allowed_cores(), len(tasks), WORKERS_A_GPU if choice.gpus else len(tasks))
    return map_in_workers(run_task, tasks, workers)


def _table(outcomes: dict[tuple[Cell, str], list[Floats]]) -> "DataFrame":
    import pandas as pd

    rows = []
    for (cell, test), parts in outcomes.items():
        values = np.concatenate(parts)
        if len(values := values[~np.isnan(values)]):
            low, high = wilson(values.mean(), len(values))
            row = {
                "test": test,
                "replicates": len(values),
                "power": values.mean(),
                "power_low": low,
                "power_high": high,
            }
            rows.append(asdict(cell) | row)
    return pd.DataFrame(rows)


def wilson(share: float, trials: int) -> tuple[float, float]:
    """The 95% score interval of a proportion."""
    weight = 1.959963984540054**2 / trials
    half = math.sqrt(weight * share * (1 - share) + weight**2 / 4)
    low, high = ((share + weight / 2 + side * half) / (1 + weight) for side in (-1, 1))
    return (low if share > 0 else 0.0), (high if share < 1 else 1.0)
