"""Genotypes with no trait: populations in linkage disequilibrium, and sequenced genes full of singletons."""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from gpuamelia.model.arrays import Floats, Ints
from gpuamelia.model.codes import MISSING, phred_to_quality

Codes = NDArray[np.uint8]  # variants x people: copies of the minor allele, or MISSING

VARIANTS_PER_LD_BLOCK = 30
SINGLETON_SHARE = 0.55
COMMON_SHARE = 0.12
# The scores that a call can have. With whole numbers alone, every quality under 0.1 would be 0, and so a missing call.
PHREDS: Floats = np.concatenate([np.arange(100) / 10, np.arange(10.0, 100)])
QUALITY_OF_GRADE = phred_to_quality(PHREDS)  # A call's grade is the index of its score in PHREDS.


@dataclass(frozen=True)
class SimulatedGene:
    """A gene as a study sees it, and the truth about it."""

    codes: Codes
    effect: Floats  # of each variant, as a log odds ratio or a shift of the trait; 0 unless it is causal
    call_grade: Codes | None = None  # each call's score, as an index into PHREDS
    site_phred: Floats | None = None  # each variant's score

    def variant(self, index: int) -> "SimulatedGene":
        """Return a gene that has this variant alone."""
        row = slice(index, index + 1)
        return SimulatedGene(
            codes=self.codes[row],
            effect=self.effect[row],
            call_grade=None if self.call_grade is None else self.call_grade[row],
            site_phred=None if self.site_phred is None else self.site_phred[row],
        )


def frequencies(codes: Codes) -> Floats:
    """Return each variant's allele frequency among the people who were called."""
    missing_calls = np.count_nonzero(codes == MISSING, axis=1)
    copies = codes.sum(axis=1, dtype=np.int64) - MISSING * missing_calls
    called_alleles = 2 * (codes.shape[1] - missing_calls)
    return copies / np.maximum(called_alleles, 1)


def log_uniform(rng: Generator, low: float, high: float, size: int) -> Floats:
    """Return draws from the neutral spectrum, whose density is proportional to 1 / frequency."""
    return np.exp(rng.uniform(np.log(low), np.log(high), size))


def population(rng: Generator, maf: Floats, people: int) -> Codes:
    """Return variants of these frequencies, in Hardy-Weinberg equilibrium and in blocks of linkage disequilibrium.

    In a block the haplotypes lie on a circle, like the leaves of a genealogy, and an allele covers an arc.
    Alleles whose arcs start at one point lie on one lineage: the rarer is nested in the commoner.
    """
    haplotypes = 2 * people
    copies = np.maximum(np.rint(maf * haplotypes), 1).astype(np.int64)
    codes = np.zeros((len(maf), people), np.uint8)
    for block_start in range(0, len(maf), VARIANTS_PER_LD_BLOCK):
        circle = np.tile(rng.permutation(haplotypes), 2)  # twice round, so that an arc can pass the start
        lineages = rng.integers(haplotypes, size=VARIANTS_PER_LD_BLOCK)
        arc_starts = rng.choice(lineages, VARIANTS_PER_LD_BLOCK)
        for variant, arc_start in zip(range(block_start, len(maf)), arc_starts, strict=False):
            codes[variant] = _genotypes(circle[arc_start : arc_start + copies[variant]], people)
    return codes


def sequenced_gene(rng: Generator, variants: int, people: int) -> Codes:
    """Return unlinked variants: 55% singletons, 33% with up to 1% MAF, and the rest with 1% to 50%."""
    singleton_count = round(SINGLETON_SHARE * variants)
    common_count = round(COMMON_SHARE * variants)
    copies_at_one_percent = max(people // 50, 2)
    possible_copies = np.arange(2, copies_at_one_percent + 1)
    weights = possible_copies**-1.5
    rare = rng.choice(possible_copies, variants - singleton_count - common_count, p=weights / weights.sum())
    common = log_uniform(rng, copies_at_one_percent + 1, people, common_count)
    copies = np.concatenate([np.ones(singleton_count), rare, common]).astype(np.int64)
    codes = np.empty((variants, people), np.uint8)
    for variant, count in enumerate(rng.permutation(copies)):
        codes[variant] = _genotypes(rng.choice(2 * people, count, replace=False), people)
    return codes


def _genotypes(carrier_haplotypes: Ints, people: int) -> Ints:
    """Return each person's number of copies. Person i has haplotypes 2i and 2i + 1."""
    return np.bincount(carrier_haplotypes // 2, minlength=people)
