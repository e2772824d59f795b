"""Seeded cohorts for the tests and for bench/: small awkward ones, and null genes with batch effects."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from scipy.stats import hypergeom

from gpuamelia import ragged
from gpuamelia.analysis.arrays import ArrayScanner
from gpuamelia.engine.devices import open_backend
from gpuamelia.model.codes import HALF_ALT, HALF_REF, HAPLOID_ALT, HAPLOID_REF, HET, HOM_ALT, MISSING, phred_to_quality
from gpuamelia.model.people import Trait
from gpuamelia.options import FilterOptions, InferenceOptions


@dataclass(frozen=True)
class Genes:
    codes: np.ndarray  # variants x people
    first: np.ndarray
    quality: np.ndarray | None = None
    site_phred: np.ndarray | None = None
    weights: np.ndarray | None = None

    def __len__(self):
        return len(self.first) - 1

    def rows(self):
        return [np.arange(start, stop) for start, stop in pairwise(self.first)]

    def regroup(self, rows):
        """New genes, each made of the variants at some rows."""
        order = np.concatenate(rows)
        extras = (None if column is None else column[order] for column in (self.quality, self.site_phred, self.weights))
        return Genes(self.codes[order], ragged.offsets(np.array([len(own) for own in rows])), *extras)

    def take(self, genes):
        rows = self.rows()
        return self.regroup([rows[gene] for gene in genes])


class Scanner:
    """ArrayScanner, with the two groups of options given as one."""

    def __init__(self, trait, *, device="cpu", **options):
        options = {"quality": "genotype", "refine": False} | options
        filtering = {name: options.pop(name) for name in FilterOptions.__dataclass_fields__ if name in options}
        self.trait, self.filters, self.inference = trait, FilterOptions(**filtering), InferenceOptions(**options)
        self._arrays = ArrayScanner(trait, len(trait.values), self.filters, self.inference, open_backend(device, 1))

    def __call__(self, genes):
        return self._arrays.scan(
            genes.codes, genes.first, quality=genes.quality, site_phred=genes.site_phred, weights=genes.weights
        )


def trait_of(values, *, covariates=None, strata=None):
    values = np.asarray(values, float)
    covariates = np.empty((values.size, 0)) if covariates is None else np.reshape(covariates, (values.size, -1))
    names = tuple(f"x{k}" for k in range(covariates.shape[1]))
    strata = np.zeros(values.size, int) if strata is None else np.asarray(strata)
    return Trait("y", bool(np.isin(values, (0, 1)).all()), np.arange(values.size), values, covariates, names, strata)


def case_control(cases, controls):
    return trait_of(np.arange(cases + controls) < cases)


def awkward_trait(rng, people, *, binary=True, covariates=0, strata=1):
    """Unequal groups or a skewed measurement, which the covariates and strata affect."""
    x, stratum = rng.normal(size=(people, covariates)), rng.permutation(people) % strata
    mean = 0.7 * x.sum(1) + 0.6 * stratum
    values = mean + rng.logistic(size=people) > 0.8 if binary else 10 + 3 * (mean + rng.exponential(size=people))
    return trait_of(values, covariates=x, strata=stratum)


def awkward_genes(rng, people, sizes, *, most=0.2, missing=0.04):
    """Genes with shared carriers, homozygotes, missing, half, haploid and poor calls, and REF as the rarer allele.

    `most` is the largest allele frequency, and `missing` each person's chance of having no call.
    """
    shape = variants, _ = sum(sizes), people
    frequency = np.exp(rng.uniform(np.log(0.5 / people), np.log(most), (variants, 1)))
    codes = rng.binomial(2, np.minimum(frequency * rng.choice([0.6, 2.6], people, p=[0.8, 0.2]), 1), shape)
    codes[np.arange(variants), rng.integers(people, size=variants)] = HET
    codes[(codes == HET) & (rng.random(shape) < 0.1)] = HOM_ALT
    codes = np.where(rng.random((variants, 1)) < 0.2, 2 - codes, codes)
    haploid = (rng.random((variants, 1)) < 0.3) & (rng.random(people) < 0.3)
    codes = np.where(haploid, np.where(codes == HOM_ALT, HAPLOID_ALT, HAPLOID_REF), codes)
    codes = np.where(rng.random(shape) < missing, rng.choice([MISSING, MISSING, HALF_REF, HALF_ALT], shape), codes)
    phred = rng.choice([0, 0.5, 1, 2.5, 6, 12, 30, 99], shape, p=[0.004, 0.004, 0.012, 0.08, 0.1, 0.2, 0.3, 0.3])
    site_phred = rng.choice([np.nan, 0.5, 2, 5, 13, 60], variants, p=[0.1, 0.05, 0.2, 0.25, 0.2, 0.2])
    return Genes(codes.astype(np.uint8), ragged.offsets(np.array(sizes)), phred_to_quality(phred), site_phred)


class NullGenes:
    """Genes with no effect, in a study where some people were sequenced to a lower depth and have more missing calls.

    The poor batch has a fifth of the depth. Its share of missing calls is up to 12%, against 1% for the others:
    near the top at every variant of half the genes, and anywhere in that range in the rest.
    """

    def __init__(self, rng, poor, *, lost=1.0, ancestry=None, frequency_ratio=3, pool=192):
        """`lost` is how often a carrier's call goes missing, against a non-carrier's: 1 at random, 0 for never.

        `ancestry` is 0 or 1 for each person. One of the two then has `frequency_ratio` times the other's frequency.
        """
        self._rng, self._lost, self._people, shape = rng, lost, poor.size, (pool, poor.size)
        depth = 1 + rng.poisson(rng.lognormal(np.log(25), 0.4, (pool, 1)) * np.where(poor, 0.2, 1))
        self._reference, self._carrier = (phred_to_quality(np.minimum(gain * depth, 99)) for gain in (3, 9))
        rate = np.where(poor, np.linspace(0.01, 0.12, pool)[:, None], 0.01)
        self._codes = (MISSING * (rng.random(shape) < rate)).astype(np.uint8)
        self._ancestry, self._frequency_ratio = ancestry, frequency_ratio

    def draw(self, genes, *, sizes=None, common=0.2):
        """Mostly small genes, and 2% with 20 to 60 variants. A share `common` of variants has MAF up to 0.05."""
        rng, people, pool = self._rng, self._people, len(self._codes)
        if sizes is None:
            sizes = np.where(rng.random(genes) < 0.02, rng.integers(20, 61, genes), rng.geometric(0.25, genes))
        gene = np.repeat(np.arange(genes), sizes)
        alleles = np.exp(rng.uniform(np.log(8), np.log(0.1 * people), gene.size))
        alleles = np.where(rng.random(gene.size) < common, alleles, np.minimum(rng.zipf(2.1, gene.size), 0.1 * people))
        variant = np.repeat(np.arange(gene.size), alleles.astype(int))
        person = rng.integers(people, size=variant.size)
        if self._ancestry is not None:
            favoured = rng.integers(2, size=genes)[gene[variant]] == self._ancestry[person]
            kept = favoured | (rng.random(variant.size) < 1 / self._frequency_ratio)
            variant, person = variant[kept], person[kept]
        call, copies = np.unique(variant * people + person, return_counts=True)
        variant, person = np.divmod(call, people)

        row = rng.integers(rng.choice([0, pool * 3 // 4], genes)[gene], pool)
        codes, quality = self._codes[row], self._reference[row]
        seen = (codes[variant, person] != MISSING) | (rng.random(call.size) >= self._lost)
        codes[variant[seen], person[seen]] = np.minimum(copies[seen], 2)
        quality[variant, person] = self._carrier[row[variant], person]
        return Genes(codes, ragged.offsets(np.asarray(sizes)), quality)


class OneVariant:
    """A gene for each way in which one variant's carriers can divide between the cases and the controls."""

    def __init__(self, cases, controls, carriers, *, missing=(0, 0), quality=(1, 1), least=1e-10):
        """`missing` and `quality` are for non-carriers, in (cases, controls). No outcome is rarer than `least`."""
        self._sizes, self._carriers = np.array([cases, controls]), carriers
        self._missing = np.rint(self._sizes * missing).astype(int)
        self.in_cases = np.arange(carriers + 1)
        self.in_cases = self.in_cases[np.max([self.chance(lost) for lost in (0, 0.5, 1)], axis=0) > least]
        codes = np.zeros((len(self.in_cases), cases + controls), np.uint8)
        codes[:, : self._missing[0]] = codes[:, cases : cases + self._missing[1]] = MISSING
        for row, inside in zip(codes, self.in_cases, strict=True):
            row[cases - inside : cases] = row[row.size - (carriers - inside) :] = HET
        self.genes = Genes(codes, np.arange(len(codes) + 1), np.where(codes, 1.0, np.repeat(quality, self._sizes)))

    def chance(self, lost):
        """Of each outcome, when a carrier's call goes missing `lost` times as often as a non-carrier's."""
        seen = self._sizes - np.rint(lost * self._missing).astype(int)
        return hypergeom.pmf(self.in_cases, seen.sum(), seen[0], self._carriers)

    def size(self, p, level, lost):
        """The chance that p is at most the level. The outcomes that were left out count as rejections."""
        return max(1 - self.chance(lost)[~(p <= level)].sum(), 0)
