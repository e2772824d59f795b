"""A study in dense arrays, with its null model and variant filters. Nothing here comes from gpuamelia."""

import itertools
from dataclasses import dataclass, replace

import numpy as np
import statsmodels.api as sm

# (ALT copies, alleles) of 0/0, 0/1, 1/1, ./., 0, 1, and the two half calls, which are missing on an autosome.
CALLS = np.array([(0, 2), (1, 2), (2, 2), (0, 0), (0, 1), (1, 1), (0, 0), (0, 0)])


@dataclass(frozen=True)
class Model:
    binary: bool
    y: np.ndarray
    design: np.ndarray
    strata: np.ndarray
    fitted: np.ndarray
    variance: np.ndarray

    @property
    def residual(self):
        return self.y - self.fitted

    @property
    def observed(self):
        """What a permutation moves."""
        return self.y if self.binary else self.residual

    def residual_of(self, moved):
        return moved - self.fitted if self.binary else moved


def fit_model(trait):
    y, strata = np.asarray(trait.values, float), np.asarray(trait.strata)
    design = np.column_stack([*(strata == level for level in np.unique(strata)), trait.covariates]).astype(float)
    if trait.binary:
        fitted = sm.GLM(y, design, sm.families.Binomial()).fit(tol=1e-14).fittedvalues
        return Model(True, y, design, strata, fitted, fitted * (1 - fitted))
    fit = sm.OLS(y, design).fit()
    return Model(False, y, design, strata, fit.fittedvalues, np.full(y.size, fit.scale))


@dataclass(frozen=True)
class Variant:
    g: np.ndarray  # 0 where missing
    called: np.ndarray
    ploidy: np.ndarray  # 0 where missing
    q: np.ndarray  # the call's own quality; 1 if called, unless qualities are by genotype
    site: float  # the site's quality; 1 unless qualities are by site
    weight: float

    def with_missing_as_non_carriers(self):
        return replace(self, called=np.ones(self.g.size, bool))

    @property
    def copies(self):
        return self.g * self.ploidy / 2

    @property
    def maf(self):
        return self.copies.sum() / self.ploidy.sum()


def read_variant(codes, quality, site_phred, weight, filters):
    alt, ploidy = CALLS[codes].T
    q, site, least = np.ones(codes.size), 1.0, 1 - 10 ** (-filters.min_quality / 10)
    if filters.quality == "genotype":
        q = quality
    if filters.quality == "site" and not np.isnan(site_phred):
        site = 1 - 10 ** (-site_phred / 10)
    called = (ploidy > 0) & (q * site >= least) & (q * site > 0)
    alt, ploidy = alt * called, ploidy * called
    variant = Variant(2.0 * alt / np.maximum(ploidy, 1), called, ploidy, q * called, site, weight)
    return replace(variant, g=(2 - variant.g) * called) if alt.sum() > ploidy.sum() / 2 else variant


def well_called(variant, model, filters):
    groups = [model.y == 1, model.y == 0] if model.binary else [np.ones(model.y.size, bool)]
    return all(
        (~variant.called[group]).sum() <= filters.max_missing * group.sum() + 1e-9 and variant.called[group].sum() >= 2
        for group in groups
    )


def is_rare(variant, limit, model, moved, filters):
    """Whether the variant passes a frequency limit under one labelling. A group's number of alleles is held."""
    if filters.maf_from == "all":
        return variant.maf < limit
    group = int(filters.maf_from == "cases")
    copies, alleles = variant.copies[moved == group].sum(), variant.ploidy[model.y == group].sum()
    return min(copies, alleles - copies) / alleles < limit


def every_labelling(model):
    """Each labelling that keeps the strata's numbers of cases, and its chance."""
    choices = []
    for level in np.unique(model.strata):
        members = np.flatnonzero(model.strata == level)
        choices.append(list(itertools.combinations(members, int(model.y[members].sum()))))
    people = np.arange(model.y.size)
    labels = np.array([np.isin(people, sum(cases, ())) for cases in itertools.product(*choices)], float)
    chance = np.exp(labels @ np.log(model.fitted / (1 - model.fitted)))
    return labels, chance / chance.sum()
