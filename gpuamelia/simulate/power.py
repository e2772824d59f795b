"""Estimates each test's power in every cell of a design's grid."""

import math
import tempfile
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import asdict, astuple, dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from gpuamelia.engine.devices import DeviceChoice, choose
from gpuamelia.errors import OptionError
from gpuamelia.methods.registry import METHODS, choose_tests
from gpuamelia.model.arrays import Floats
from gpuamelia.model.p_values import Z_95
from gpuamelia.options import Alternative, Device, GenotypeOptions, InferenceOptions, SetOptions
from gpuamelia.run.pool import allowed_cores, map_in_workers
from gpuamelia.run.stages import Progress
from gpuamelia.simulate.grid import Axes, Cell, cells
from gpuamelia.simulate.pools import GenePool, read_pools, simulated_pools
from gpuamelia.simulate.replicates import PowerTask, run_task

if TYPE_CHECKING:
    from pandas import DataFrame

DEFAULT_TESTS = {
    "asimit": ("amelia", "kbat", "ariel", "collapsing"),
    "ladouceur": ("t1", "t5", "we", "vt", "skat", "wod1", "wod5", "calpha", "kbac"),
}
REPLICATES_PER_TASK = 125
MOST_PERMS = 100_000_000
REGRESSION_PERMS = 999  # enough where only regressions are run, as their small p-values are then refined
MOST_CURVES = 96  # of each test: one for each panel of the plot
WORKERS_PER_GPU = 4  # Each holds a CUDA context.


@dataclass(frozen=True, kw_only=True)
class PowerOptions:
    """The options of `gpuamelia power`."""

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


class PowerResult(NamedTuple):
    table: "DataFrame"  # a row for each cell and test
    genes: tuple[str, ...]  # the user's genes that were drawn from
    device: str


def estimate_power(options: PowerOptions, progress: Progress = lambda *_: None) -> PowerResult:
    """Simulate and test every cell's replicates, and return the table of power.

    `progress` is told the stage, how many replicates are done, and how many there are.
    """
    _check(options)
    grid = cells(options.design, options.axes)
    # A cell's last field is its effect. Cells that differ only in that lie on one curve.
    curves = len({astuple(cell)[:-1] for cell in grid})
    if curves > MOST_CURVES:
        raise OptionError(f"The grid has {curves:,} power curves, and the limit is {MOST_CURVES}. Run it in parts.")
    tests = _tests_by_trait(options, grid)
    device = choose(options.device)
    with tempfile.TemporaryDirectory(prefix="gpuamelia-") as scratch:
        grid, pools, gene_names = _prepare_genes(options, grid, Path(scratch))
        most_variants = max(len(pool.maf) for pools_of_size in pools.values() for pool in pools_of_size)
        names = set().union(*tests.values())
        perms = _permutation_count(options, names, most_variants)
        refine = not _has_permutation_test(names)
        inference = InferenceOptions(alternative=options.alternative, perms=perms, seed=options.seed, refine=refine)
        tasks = [
            PowerTask(
                cell=cell,
                replicates=range(start, min(start + REPLICATES_PER_TASK, options.replicates)),
                pools=pools[cell.people],
                filters=replace(cell.filters, maf=(options.maf,)),
                inference=replace(inference, tests=tests[cell.binary]),
                level=options.level,
                device=device,
            )
            for cell in grid
            if cell.binary in tests
            for start in range(0, options.replicates, REPLICATES_PER_TASK)
        ]
        successes = _run_tasks(tasks, device, options.threads, progress)
    table = _power_table(successes).assign(level=options.level, perms=perms, seed=options.seed)
    return PowerResult(table, gene_names, device.description)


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
    """Return the tests for a binary trait (under True) and for a quantitative one (under False).

    A kind of trait that isn't in the grid, or that no test suits, has no entry.
    """
    names = [name.lower() for name in options.tests]
    if not names:
        two_sided = options.alternative == "two-sided"
        names = [name for name in DEFAULT_TESTS[options.design] if two_sided or METHODS[name].signed]
    kinds = sorted({cell.binary for cell in grid})
    tests = {}
    for binary in kinds:
        chosen = [name for name in names if _may_suit(name, binary)]
        # Where the user asked for a test or a trait that can't be run, `choose_tests` gets them all, and says why.
        if (options.tests and len(kinds) == 1) or (not chosen and "trait" in options.axes):
            chosen = names
        if chosen:
            inference = InferenceOptions(tests=tuple(chosen), alternative=options.alternative)
            tests[binary] = choose_tests("the simulated trait", binary, grid[0].filters, inference)
    return tests


def _may_suit(name: str, binary: bool) -> bool:
    """Return whether a test suits this kind of trait. Other names, such as "all", are left for `choose_tests`."""
    if name not in METHODS:
        return True
    return METHODS[name].binary if binary else METHODS[name].quantitative


def _prepare_genes(
    options: PowerOptions, grid: list[Cell], scratch: Path
) -> tuple[list[Cell], dict[int, list[GenePool]], tuple[str, ...]]:
    """Return the grid, the genes for each number of people, and the genes' names if they are the user's.

    The grid changes only in Ladouceur's design on the user's genes, where it takes their number of people.
    """
    if options.genotypes == GenotypeOptions():
        cell_of_size = {cell.people: cell for cell in grid}
        return grid, {size: simulated_pools(cell, options.seed, scratch) for size, cell in cell_of_size.items()}, ()
    pool_of_gene = read_pools(options.design, options.genotypes, options.sets, options.seed, scratch)
    names = tuple(pool_of_gene)[: options.replicates]
    pools = [pool_of_gene[name] for name in names]
    if options.design == "ladouceur":
        grid = cells(options.design, {**options.axes, "people": (pools[0].people,)})
    return grid, {cell.people: pools for cell in grid}, names


def _has_permutation_test(tests: set[str]) -> bool:
    return any(METHODS[name].define or METHODS[name].array_statistic for name in tests)


def _permutation_count(options: PowerOptions, tests: set[str], most_variants: int) -> int:
    """Return --perms, checked, or by default enough permutations that their own chance costs little power."""
    if not _has_permutation_test(tests):
        if options.perms:
            raise OptionError("--perms: none of the chosen tests is a permutation test. Leave it out.")
        # As in a scan, a regression's small or penalised p is replaced by that of its permutation form.
        return REGRESSION_PERMS if any(METHODS[name].permutation_form for name in tests) else 0

    def needed_to_reach(divisor: int) -> int:
        """N permutations give a p of 1 / (N + 1) at best. Return the N at which that is the level / divisor."""
        return math.ceil(divisor / options.level - 1e-6) - 1

    # `single` divides the level among a gene's variants.
    comparisons = most_variants if "single" in tests else 1
    has_two_tails = options.alternative == "two-sided" and any(METHODS[name].signed for name in tests)
    fewest = needed_to_reach(comparisons * (2 if has_two_tails else 1))
    perms = options.perms or needed_to_reach(max(50, 5 * comparisons))
    if perms < fewest:
        test = f"single, on {most_variants} variants," if "single" in tests else "a permutation test"
        raise OptionError(f"--perms {perms}: {test} needs at least {fewest:,} to reach --level {options.level:g}.")
    if perms > MOST_PERMS:
        raise OptionError(f"That takes {perms:,} permutations, and the limit is {MOST_PERMS:,}. Give fewer --perms.")
    return perms


def _run_tasks(
    tasks: Sequence[PowerTask], device: DeviceChoice, threads: int | None, progress: Progress
) -> dict[tuple[Cell, str], Floats]:
    """Return, for each cell and test, what `run_task` gives for all its replicates."""
    cores = threads or allowed_cores()
    if device.gpus:
        cores = min(cores, WORKERS_PER_GPU)
    total = sum(len(task.replicates) for task in tasks)
    done = 0
    progress("replicates", done, total)
    parts: dict[tuple[Cell, str], list[Floats]] = defaultdict(list)
    for task, successes_by_test in zip(tasks, map_in_workers(run_task, tasks, cores), strict=True):
        for test, successes in successes_by_test.items():
            parts[task.cell, test].append(successes)
        done += len(task.replicates)
        progress("replicates", done, total)
    return {key: np.concatenate(arrays) for key, arrays in parts.items()}


def _power_table(successes: dict[tuple[Cell, str], Floats]) -> "DataFrame":
    """Return a row for each cell and test, with its power and that power's interval."""
    import pandas as pd

    rows = []
    for (cell, test), values in successes.items():
        # The share of causal variants found is NaN in a replicate that has none.
        values = values[~np.isnan(values)]
        if len(values) == 0:
            continue
        power = values.mean()
        low, high = wilson(power, len(values))
        estimate = {"test": test, "replicates": len(values), "power": power, "power_low": low, "power_high": high}
        rows.append(asdict(cell) | estimate)
    return pd.DataFrame(rows)


def grid_columns(table: "DataFrame") -> tuple[list[str], str]:
    """Return the columns of a power table that describe a cell apart from its effect, and the effect's column."""
    names = list(table.columns)
    *design_columns, effect_column = names[: names.index("test")]
    return design_columns, effect_column


def wilson(share: float, trials: int) -> tuple[float, float]:
    """Return Wilson's 95% score interval for a proportion: the p with (share - p)^2 <= z^2 p (1 - p) / trials."""
    weight = Z_95**2 / trials
    centre = share + weight / 2
    half_width = math.sqrt(weight * share * (1 - share) + weight**2 / 4)
    low = (centre - half_width) / (1 + weight) if share > 0 else 0.0
    high = (centre + half_width) / (1 + weight) if share < 1 else 1.0
    return low, high
