"""A worker's job: simulate some replicates of one cell, and test them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from hashlib import blake2b
from itertools import groupby

import numpy as np

from gpuamelia import ragged
from gpuamelia.analysis.arrays import ArrayScanner
from gpuamelia.engine.devices import Choice
from gpuamelia.model.arrays import Floats
from gpuamelia.model.codes import phred_to_quality
from gpuamelia.model.people import Trait
from gpuamelia.options import FilterOptions, InferenceOptions
from gpuamelia.simulate.genes import PHREDS, Gene
from gpuamelia.simulate.grid import Cell
from gpuamelia.simulate.pools import Pool

CAUSAL_FOUND = "single-causal"  # beside `single`: the share of the causal variants that it finds
CALLS_A_SCAN = 4_000_000
_QUALITY = phred_to_quality(PHREDS)


@dataclass(frozen=True)
class Task:
    cell: Cell
    replicates: range
    pools: Sequence[Pool]
    filters: FilterOptions
    inference: InferenceOptions
    level: float
    choice: Choice


def run_task(task: Task) -> dict[str, Floats]:
    """For each test, 1 for each replicate where it is significant and otherwise 0."""
    found: dict[str, list[Floats]] = {}
    scanner = None
    for genes, values in _batches(task):
        # Every replicate of a binary trait has the same labels, so they share one null and its permutations.
        if scanner is None or not task.cell.binary:
            people = len(values)
            trait = Trait(
                "trait", task.cell.binary, np.arange(people), values, np.empty((people, 0)), (), np.zeros(people, int)
            )
            scanner = ArrayScanner(trait, people, task.filters, task.inference, task.choice.backend(1))
        results = _scan(scanner, genes)
        for test, findings in results.items():
            found.setdefault(test, []).append(_significant(findings["p"], task.level))
        if "single" in results:
            shares = _causal_found(scanner, genes, results["single"]["n_variants"], task.level)
            found.setdefault(CAUSAL_FOUND, []).append(shares)
    return {test: np.concatenate(parts) for test, parts in found.items()}


def _batches(task: Task) -> Iterator[tuple[list[Gene], Floats]]:
    """Replicates that have the same trait values, a few at a time."""
    # A replicate follows from the seed, its cell and its number, and not from the rest of the grid.
    key = int.from_bytes(blake2b(repr(task.cell).encode(), digest_size=8).digest())
    calls = max(len(pool.maf) for pool in task.pools) * task.cell.people
    size = max(CALLS_A_SCAN // calls, 1) if task.cell.binary else 1
    loaded = [pool.load() for pool in task.pools]
    for _, numbers in groupby(task.replicates, lambda number: number // size):
        genes = []
        for number in numbers:
            rng, which = np.random.default_rng([task.inference.seed, key, number]), number % len(loaded)
            gene, values = task.cell.replicate(rng, loaded[which], task.pools[which].maf)
            genes.append(gene)
        yield genes, values


def _scan(scanner: ArrayScanner, genes: Sequence[Gene]) -> dict[str, dict[str, np.ndarray]]:
    by_call = [gene.call_grade for gene in genes if gene.call_grade is not None]
    by_site = [gene.site_phred for gene in genes if gene.site_phred is not None]
    return scanner.scan(
        np.concatenate([gene.codes for gene in genes]),
        ragged.offsets(np.array([len(gene.codes) for gene in genes])),
        quality=_QUALITY.take(np.concatenate(by_call)) if by_call else None,
        site_phred=np.concatenate(by_site) if by_site else None,
    )


def _significant(p: Floats, level: float) -> Floats:
    """A gene with nothing to test isn't found. Rounding mustn't exclude a p that is exactly the level."""
    return (p <= level * (1 + 1e-9)).astype(np.float64)


def _causal_found(scanner: ArrayScanner, genes: Sequence[Gene], tested: Floats, level: float) -> Floats:
    """The share of each gene's causal variants that pass Bonferroni's threshold for the gene; NaN without any."""
    counts = np.array([np.count_nonzero(gene.effect) for gene in genes])
    if not counts.any():
        return np.full(len(genes), np.nan)
    alone = [gene.variant(place) for gene in genes for place in np.flatnonzero(gene.effect).tolist()]
    found = _significant(_scan(scanner, alone)["single"]["p"] * np.repeat(tested, counts), level)
    return ragged.sums(ragged.offsets(counts), found) / np.where(counts, counts, np.nan)
