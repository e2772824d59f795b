"""A whole study under either design: a few causal genes among null ones."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path
from string import ascii_uppercase

import numpy as np
from numpy.random import Generator

from gpuamelia.model.arrays import Floats
from gpuamelia.model.transforms import extremes
from gpuamelia.run.stages import Progress
from gpuamelia.simulate import asimit, ladouceur
from gpuamelia.simulate.asimit import Asimit
from gpuamelia.simulate.files import write_study
from gpuamelia.simulate.genes import SimulatedGene, frequencies, sequenced_gene
from gpuamelia.simulate.grid import Cell
from gpuamelia.simulate.ladouceur import Ladouceur

# With quality for each site there is no GQ, so that a scan uses QUAL.
_GQ_TYPE = {"genotype": "Float", "site": None, "none": "Integer"}


def simulate_study(
    folder: Path,
    cell: Cell,
    *,
    causal_genes: int,
    null_genes: int,
    annotate: bool = False,
    cohorts: int = 1,
    seed: int = 1,
    force: bool = False,
    progress: Progress = lambda *_: None,
) -> None:
    """Write the study. Its genes are CAUSAL1, CAUSAL2 and so on, then NULL1, NULL2 and so on.

    `annotate` adds a CSQ field, and several `cohorts` add a column of their names. Neither changes anything else.
    """
    names = [f"CAUSAL{number + 1}" for number in range(causal_genes)]
    names += [f"NULL{number + 1}" for number in range(null_genes)]
    rng = np.random.default_rng(seed)
    phenotypes: dict[str, Sequence[object]]
    if isinstance(cell, Asimit):
        genes = _case_control_genes(rng, cell, causal_genes, null_genes)
        phenotypes = {"status": cell.status.astype(int).tolist()}
    else:
        genes, values = _quantitative_study(rng, cell, causal_genes, null_genes)
        status = ["NA" if np.isnan(tail) else int(tail) for tail in extremes(values, ladouceur.TAIL)]
        phenotypes = {"trait": values.tolist(), "status": status}
    if cohorts > 1:
        # People of one status are in random order, so dealing them out in turn gives random cohorts of equal size.
        phenotypes["cohort"] = [ascii_uppercase[person % cohorts] for person in range(cell.people)]

    def with_progress() -> Iterator[SimulatedGene]:
        for done, gene in enumerate(genes):
            progress("genes", done, len(names))
            yield gene

    write_study(
        folder,
        names,
        with_progress(),
        phenotypes,
        gq_type=_GQ_TYPE[cell.filters.quality],
        annotation_rng=rng.spawn(1)[0] if annotate else None,
        force=force,
    )


def _case_control_genes(rng: Generator, cell: Asimit, causal_genes: int, null_genes: int) -> Iterator[SimulatedGene]:
    """Yield genes that are drawn one by one. Given status, unlinked genes are nearly independent in a rare disease."""
    no_effect = replace(cell, odds_ratio=1.0)
    for design in [cell] * causal_genes + [no_effect] * null_genes:
        pool = asimit.region(rng, cell.people)
        gene, _ = design.replicate(rng, pool, frequencies(pool))
        yield gene


def _quantitative_study(
    rng: Generator, cell: Ladouceur, causal_genes: int, null_genes: int
) -> tuple[Iterator[SimulatedGene], Floats]:
    """Return the genes, and the trait that the causal ones give. The null genes are drawn as they are needed."""

    def draw_gene(*, is_causal: bool) -> SimulatedGene:
        variants = int(rng.choice(ladouceur.GENE_SIZES))
        codes = sequenced_gene(rng, variants, cell.people)
        effect = cell.effects(rng, frequencies(codes)) if is_causal else np.zeros(variants)
        return SimulatedGene(codes, effect)

    causal = [draw_gene(is_causal=True) for _ in range(causal_genes)]
    # The trait follows from the causal variants of all genes together. There may be none.
    codes = np.concatenate([np.zeros((0, cell.people), np.uint8), *(gene.codes[gene.effect != 0] for gene in causal)])
    effect = np.concatenate([np.zeros(0), *(gene.effect[gene.effect != 0] for gene in causal)])
    values = ladouceur.trait_values(rng, SimulatedGene(codes, effect), frequencies(codes))
    null = (draw_gene(is_causal=False) for _ in range(null_genes))
    return chain(causal, null), values
