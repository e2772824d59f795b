"""A whole study under either design: a few causal genes among null ones."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from gpuamelia.model.transforms import extremes
from gpuamelia.simulate import asimit, ladouceur
from gpuamelia.simulate.asimit import Asimit
from gpuamelia.simulate.files import write_study
from gpuamelia.simulate.genes import Gene, frequencies, sequenced_gene
from gpuamelia.simulate.grid import Cell
from gpuamelia.simulate.ladouceur import Ladouceur

_GQ_TYPE = {"genotype": "Float", "site": None, "none": "Integer"}


def simulate_study(
    folder: Path,
    cell: Cell,
    *,
    causal_genes: int,
    null_genes: int,
    seed: int = 1,
    force: bool = False,
    progress: Callable[[str, int, int], None] = lambda *_: None,
) -> None:
    """Write the study. Its genes are CAUSAL1, CAUSAL2 and so on, then NULL1, NULL2 and so on."""
    names = [f"CAUSAL{n + 1}" for n in range(causal_genes)] + [f"NULL{n + 1}" for n in range(null_genes)]
    rng = np.random.default_rng(seed)

    def counted(genes: Iterator[Gene]) -> Iterator[Gene]:
        for done, gene in enumerate(genes):
            progress("genes", done, len(names))
            yield gene

    if isinstance(cell, Asimit):
        genes = _case_control_genes(rng, cell, causal_genes, null_genes)
        status = {"status": cell.status.astype(int).tolist()}
        write_study(folder, names, counted(genes), status, gq_type=_GQ_TYPE[cell.quality], force=force)
    else:
        values, genes = _quantitative_study(rng, cell, causal_genes, null_genes)
        tails = ["NA" if np.isnan(tail) else int(tail) for tail in extremes(values, ladouceur.TAIL)]
        write_study(folder, names, counted(genes), {"trait": values.tolist(), "status": tails}, force=force)


def _case_control_genes(rng: np.random.Generator, cell: Asimit, causal_genes: int, null_genes: int) -> Iterator[Gene]:
    """Given status, unlinked genes are independent, as they nearly are for a rare disease."""
    for own in [cell] * causal_genes + [replace(cell, odds_ratio=1.0)] * null_genes:
        pool = asimit.region(rng, cell.people)
        yield own.replicate(rng, pool, frequencies(pool))[0]


def _quantitative_study(
    rng: np.random.Generator, cell: Ladouceur, causal_genes: int, null_genes: int
) -> tuple[np.ndarray, Iterator[Gene]]:
    def gene(causal: bool) -> Gene:
        codes = sequenced_gene(rng, int(rng.choice(ladouceur.GENE_SIZES)), cell.people)
        return Gene(codes, cell.effects(rng, frequencies(codes)) if causal else np.zeros(len(codes)))

    causal = [gene(True) for _ in range(causal_genes)]
    codes = np.concatenate([np.zeros((0, cell.people), np.uint8), *(one.codes[one.effect != 0] for one in causal)])
    effect = np.concatenate([[], *(one.effect[one.effect != 0] for one in causal)])
    values = ladouceur.trait_values(rng, Gene(codes, effect), frequencies(codes))
    return values, (causal[n] if n < causal_genes else gene(False) for n in range(causal_genes + null_genes))
