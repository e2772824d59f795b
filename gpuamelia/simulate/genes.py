"""Genotypes with no trait: populations in linkage disequilibrium, and sequenced genes full of singletons."""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from gpuamelia.model.arrays import Floats
from gpuamelia.model.codes import MISSING

Codes = NDArray[np.uint8]  # variants x people: copies of the minor allele, or MISSING

VARIANTS_A_BLOCK = 30
SINGLETON_SHARE = 0.55
# The scores that a call can have. Whole numbers would make every quality under 0.1 a 0, and so a missing call.
PHREDS: Floats = np.concatenate([np.arange(100) / 10, np.arange(10.0, 100)])


@dataclass(frozen=True)
class Gene:
    """A gene as a study sees it, and the truth about it."""

    codes: Codes
    effect: Floats  # of each variant, as a log odds ratio or a shift of the trait; 0 unless it is causal
    call_grade: Codes | None = None  # places in PHREDS
    site_phred: Floats | None = None

    def variant(self, place: int) -> "Gene":
        """A gene of this variant alone."""
        own = slice(place, place + 1)
        by_call = None if self.call_grade is None else self.call_grade[own]
        return Gene(
            self.codes[own], self.effect[own], by_call, None if self.site_phred is None else self.site_phred[own]
        )


def frequencies(codes: Codes) -> Floats:
    missing = np.count_nonzero(codes == MISSING, axis=1)
    return (codes.sum(axis=1, dtype=np.int64) - MISSING * missing) / np.maximum(2 * (codes.shape[1] - missing), 1)


def log_uniform(rng: Generator, low: float, high: float, size: int) -> Floats:
    """The neutral spectrum: a density proportional to 1 / frequency."""
    return np.exp(rng.uniform(np.log(low), np.log(high), size))


def population(rng: Generator, maf: Floats, people: int) -> Codes:
    """Variants of these frequencies, in Hardy-Weinberg equilibrium and in blocks of linkage disequilibrium.

    In a block the haplotypes lie on a circle, like the leaves of a genealogy, and an allele covers an arc.
    Alleles whose arcs start at one point lie on one lineage: the rarer is nested in the commoner.
    """
    codes, haplotypes = np.zeros((len(maf), people), np.uint8), 2 * people
    copies = np.maximum(np.rint(maf * haplotypes), 1).astype(np.int64)
    for first in range(0, len(maf), VARIANTS_A_BLOCK):
        circle = np.tile(rng.permutation(haplotypes), 2)
        starts = rng.choice(rng.integers(haplotypes, size=VARIANTS_A_BLOCK), VARIANTS_A_BLOCK)
        for row, start, length in zip(codes[first:], starts, copies[first:], strict=False):
            row[:] = np.bincount(circle[start : start + length] // 2, minlength=people)
    return codes


def sequenced_gene(rng: Generator, variants: int, people: int) -> Codes:
    """Unlinked variants: 55% singletons, 33% with up to 1% MAF, and the rest with 1% to 50%."""
    singletons, common = round(SINGLETON_SHARE * variants), round(0.12 * variants)
    most = max(people // 50, 2)
    counts = np.arange(2, most + 1)
    chance = counts**-1.5 / (counts**-1.5).sum()
    rare = rng.choice(counts, variants - singletons - common, p=chance)
    copies = np.concatenate([np.ones(singletons), rare, log_uniform(rng, most + 1, people, common)]).astype(np.int64)
    codes = np.empty((variants, people), np.uint8)
    for row, count in zip(codes, rng.permutation(copies), strict=True):
        row[:] = np.bincount(rng.choice(2 * people, count, replace=False) // 2, minlength=people)
    return codes
