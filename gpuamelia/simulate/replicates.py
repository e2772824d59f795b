"""A worker's share of a power study: simulate some replicates of one cell, and test them."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from hashlib import blake2b
from itertools import groupby

import numpy as np

from gpuamelia import ragged
from gpuamelia.analysis.arrays import ArrayScanner
from gpuamelia.engine.devices import DeviceChoice
from gpuamelia.model.arrays import Floats
from gpuamelia.model.people import Trait
from gpuamelia.options import FilterOptions, InferenceOptions
from gpuamelia.simulate.genes import QUALITY_OF_GRADE, SimulatedGene
from gpuamelia.simulate.grid import Cell
from gpuamelia.simulate.pools import GenePool

CAUSAL_FOUND = "single-causal"  # reported beside `single`: the share of the causal variants that it finds
CALLS_PER_SCAN = 4_000_000


@dataclass(frozen=True)
class PowerTask:
    """Some of one cell's replicates, and all that is needed to run them."""

    cell: Cell
    replicates: range
    pools: Sequence[GenePool]  # Replicates take these genes in turn.
    filters: FilterOptions
    inference: InferenceOptions
    level: float
    device: DeviceChoice


def run_task(task: PowerTask) -> dict[str, Floats]:
    """Return, for each test, 1 for each replicate where it is significant and 0 for the others."""
    successes: dict[str, list[Floats]] = defaultdict(list)
    scanner = None
    for genes, values in _simulate_batches(task):
        # Every replicate of a binary trait has the same labels, so they share one null and its permutations.
        if scanner is None or not task.cell.binary:
            scanner = _open_scanner(task, values)
        results = _scan(scanner, genes)
        for test, findings in results.items():
            successes[test].append(_significant(findings["p"], task.level))
        if "single" in results:
            shares = _share_of_causal_found(scanner, genes, results["single"]["n_variants"], task.level)
            successes[CAUSAL_FOUND].append(shares)
    return {test: np.concatenate(batches) for test, batches in successes.items()}


def _simulate_batches(task: PowerTask) -> Iterator[tuple[list[SimulatedGene], Floats]]:
    """Yield the genes of a few replicates at a time, with the trait values that they all share."""
    # A replicate follows from the seed, its cell and its number, and not from the rest of the grid.
    cell_seed = int.from_bytes(blake2b(repr(task.cell).encode(), digest_size=8).digest())
    calls_per_gene = max(len(pool.maf) for pool in task.pools) * task.cell.people
    batch_size = max(CALLS_PER_SCAN // calls_per_gene, 1) if task.cell.binary else 1
    pool_codes = [pool.load() for pool in task.pools]
    for _, numbers in groupby(task.replicates, lambda number: number // batch_size):
        genes = []
        for number in numbers:
            rng = np.random.default_rng([task.inference.seed, cell_seed, number])
            pool_index = number % len(task.pools)
            gene, values = task.cell.replicate(rng, pool_codes[pool_index], task.pools[pool_index].maf)
            genes.append(gene)
        yield genes, values


def _open_scanner(task: PowerTask, values: Floats) -> ArrayScanner:
    """Return a scanner for a trait with these values, and no covariates."""
    people = len(values)
    trait = Trait(
        name="trait",
        binary=task.cell.binary,
        people=np.arange(people),
        values=values,
        covariates=np.empty((people, 0)),
        covariate_names=(),
        strata=np.zeros(people, np.int64),
    )
    return ArrayScanner(trait, people, task.filters, task.inference, task.device.backend(1))


def _scan(scanner: ArrayScanner, genes: Sequence[SimulatedGene]) -> dict[str, dict[str, np.ndarray]]:
    """Return each test's findings, with an entry for each gene."""
    call_grades = [gene.call_grade for gene in genes if gene.call_grade is not None]
    site_phreds = [gene.site_phred for gene in genes if gene.site_phred is not None]
    return scanner.scan(
        np.concatenate([gene.codes for gene in genes]),
        ragged.offsets(np.array([len(gene.codes) for gene in genes])),
        quality=QUALITY_OF_GRADE.take(np.concatenate(call_grades)) if call_grades else None,
        site_phred=np.concatenate(site_phreds) if site_phreds else None,
    )


def _significant(p: Floats, level: float) -> Floats:
    """Return 1 where p is at most the level, and otherwise 0. A gene with nothing to test has NaN, and gets 0."""
    return (p <= level * (1 + 1e-9)).astype(np.float64)  # Rounding mustn't exclude a p that is exactly the level.


def _share_of_causal_found(
    scanner: ArrayScanner, genes: Sequence[SimulatedGene], variants_tested: Floats, level: float
) -> Floats:
    """Return the share of each gene's causal variants that pass its Bonferroni threshold, or NaN if it has none."""
    causal_counts = np.array([np.count_nonzero(gene.effect) for gene in genes])
    if not causal_counts.any():
        return np.full(len(genes), np.nan)
    causal_variants = [gene.variant(index) for gene in genes for index in np.flatnonzero(gene.effect).tolist()]
    p = _scan(scanner, causal_variants)["single"]["p"]
    is_found = _significant(p * np.repeat(variants_tested, causal_counts), level)
    found_counts = ragged.sums(ragged.offsets(causal_counts), is_found)
    return found_counts / np.where(causal_counts > 0, causal_counts, np.nan)
