"""Turns covariates and strata into the arrays that the null model takes, for one set of people."""

import numpy as np

from gpuamelia.model.arrays import Flags, Ints
from gpuamelia.model.people import TraitDesign
from gpuamelia.readers.phenotypes.covariates import Covariate

MOST_INDICATORS = 20  # A covariate with more groups than this is better handled as strata.
PEOPLE_PER_EXTRA_STRATUM = 20


def build_design(
    is_included: Flags, is_analysed: Flags, covariates: list[Covariate], strata: list[Covariate]
) -> TraitDesign:
    """Return the design of the included samples. Those who are analysed for any trait make up the cohort."""
    samples = np.flatnonzero(is_included)
    stratum_of: Ints = np.zeros(len(samples), np.int64)
    for column in strata:
        stratum_of = _cross(stratum_of, _groups(column, samples))
    stratum_of, stratified = _stratify_large_factors(stratum_of, covariates, samples)

    names: list[str] = []
    blocks = [np.empty((len(samples), 0))]
    indicator_columns = []
    for covariate in covariates:
        if covariate.name in stratified:
            continue
        column_names, block = covariate.design_columns(samples)
        if covariate.levels is not None:
            indicator_columns.append(range(len(names), len(names) + len(column_names)))
        names += column_names
        blocks.append(block)
    return TraitDesign(
        people=np.flatnonzero(is_included[is_analysed]),
        covariates=np.hstack(blocks),
        covariate_names=tuple(names),
        indicator_columns=tuple(indicator_columns),
        stratified_covariates=tuple(stratified),
        strata=stratum_of,
    )


def _stratify_large_factors(stratum_of: Ints, covariates: list[Covariate], samples: Ints) -> tuple[Ints, list[str]]:
    """Return the strata crossed with the covariates that have many groups, and the names of those covariates.

    An intercept for each group is the same model as indicators, without their people x groups matrix. Beside other
    strata, crossing gives an intercept to each combination, where indicators would need strata + groups - 1
    parameters in all. So it is done only if the extra parameters are few beside the number of people.
    """
    factors = [(covariate.name, _groups(covariate, samples)) for covariate in covariates if covariate.levels]
    stratified = []
    for name, group_of in sorted(factors, key=lambda factor: -_count(factor[1])):
        if _count(group_of) <= MOST_INDICATORS:
            break
        crossed = _cross(stratum_of, group_of)
        extra_parameters = _count(crossed) - (_count(stratum_of) + _count(group_of) - 1)
        if extra_parameters * PEOPLE_PER_EXTRA_STRATUM <= len(samples):
            stratum_of = crossed
            stratified.append(name)
    return stratum_of, stratified


def _groups(column: Covariate, samples: Ints) -> Ints:
    """Return each sample's group, numbered from 0 with no gaps."""
    codes = column.values[samples].astype(np.int64)
    is_present = np.bincount(codes) > 0
    return (is_present.cumsum() - 1)[codes]


def _count(labels: Ints) -> int:
    return int(labels.max()) + 1


def _cross(first: Ints, second: Ints) -> Ints:
    """Return a label for each pair of labels that occurs, numbered from 0 with no gaps."""
    return np.unique(first * _count(second) + second, return_inverse=True)[1]
