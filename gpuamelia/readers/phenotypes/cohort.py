"""Each trait with its own people, and an account of everyone else."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from gpuamelia.errors import InputError, OptionError
from gpuamelia.model.arrays import Flags, Ints
from gpuamelia.model.people import Cohort, Trait
from gpuamelia.options import PhenotypeOptions
from gpuamelia.readers.phenotypes.covariates import Covariate, read_covariate, read_levels, read_sex
from gpuamelia.readers.phenotypes.files import Files
from gpuamelia.readers.phenotypes.outcome import Outcome, holds_named_groups, read_outcome
from gpuamelia.readers.phenotypes.transforms import extremes, rank_normal

FEWEST_IN_GROUP = 2
FEWEST_MEASURED = 3


def read_cohort(options: PhenotypeOptions, genotyped: Sequence[str]) -> Cohort:
    """Join the phenotype and covariate files to the genotype files' sample names."""
    _check(options)
    samples = np.array(list(dict.fromkeys(sorted(genotyped))), object)
    files = Files(options, samples.tolist())
    covariates = [
        read_covariate(files.column(place), categorical=place in files.categorical) for place in files.covariates
    ]
    strata = read_levels(files.column(files.strata)) if files.strata else None
    sexes = (read_sex(files.column(place), asked_for=bool(options.sex)) for place in files.sex)
    sex = next((sex for sex in sexes if sex is not None), None)

    columns = [files.column(place) for place in files.traits]
    named = [holds_named_groups(column, options) for column in columns]
    if not any(named) and (options.case is not None or options.control is not None):
        named[0] = True  # which then says what is wrong
    traits = []
    for column, named_groups in zip(columns, named, strict=True):
        outcome = read_outcome(column, options, named_groups=named_groups)
        traits.append(_trait(column.name, outcome, covariates, strata, files, samples))

    analysed = np.zeros(len(samples), bool)
    for trait in traits:
        analysed[trait.people] = True
    place = analysed.cumsum() - 1
    return Cohort(
        samples=tuple(samples[analysed]),
        sex=None if sex is None else sex[analysed],
        traits=tuple(replace(trait, people=place[trait.people]) for trait in traits),
    )


def _check(options: PhenotypeOptions) -> None:
    if options.extremes is not None:
        if not 0 < options.extremes <= 0.5:
            raise OptionError(f"--extremes {options.extremes:g}: give each tail's share, above 0 and at most 0.5.")
        if options.rank_normal:
            raise OptionError("--extremes makes cases and controls, which --rank-normal can't transform. Choose one.")
    if options.trait_type == "quantitative" and (options.case is not None or options.control is not None):
        raise OptionError("--case and --control make a binary trait, so they can't go with --trait-type quantitative.")


class _Account:
    """Who is still in. Everyone else is listed under the first reason that applied."""

    def __init__(self, samples: np.ndarray, not_genotyped: list[str]) -> None:
        self.samples = samples
        self.remaining = np.ones(len(samples), bool)
        self.left_out = {"not genotyped": not_genotyped} if not_genotyped else {}

    def require(self, passes: Flags, reason: str) -> None:
        if (lost := self.remaining & ~passes).any():
            self.left_out[reason] = self.samples[lost].tolist()
            self.remaining &= passes

    def __str__(self) -> str:
        counts = ", ".join(f"{len(ids):,} {reason}" for reason, ids in self.left_out.items())
        return f" Left out: {counts}." if counts else ""


def _trait(
    name: str,
    outcome: Outcome,
    covariates: list[Covariate],
    strata: Covariate | None,
    files: Files,
    samples: np.ndarray,
) -> Trait:
    options = files.options
    values, binary, coding = outcome
    if binary and (options.rank_normal or options.extremes is not None):
        option = "--rank-normal" if options.rank_normal else "--extremes"
        raise OptionError(f"{option} needs a quantitative trait, and {name!r} is binary ({coding}).")

    account = _Account(samples, files.not_genotyped())
    for reason, passes in files.requirements.items():
        account.require(passes, reason)
    account.require(~np.isnan(values), "missing trait")
    for covariate in covariates:
        account.require(covariate.present, f"missing covariate {covariate.name}")
    if strata:
        account.require(strata.present, f"missing stratum {strata.name}")

    if options.extremes is not None:
        values[account.remaining] = extremes(values[account.remaining], options.extremes)
        account.require(~np.isnan(values), "between the extremes")
        share = f"{100 * options.extremes:g}%"
        binary, coding = True, coding.replace("quantitative", f"highest {share} = case, lowest {share} = control")
    people = np.flatnonzero(account.remaining)
    values = values[people]
    if fault := _shortfall(values, binary):
        raise InputError(f"{options.pheno}: {name!r} ({coding}) has {fault}.{account}")
    if options.rank_normal:
        values, coding = rank_normal(values), coding.replace("quantitative", "quantitative, rank-normal")

    expanded = [covariate.expand(people) for covariate in covariates]
    return Trait(
        name=name,
        binary=binary,
        people=people,
        values=values,
        covariates=np.hstack([np.empty((len(people), 0)), *(columns for _, columns in expanded)]),
        covariate_names=tuple(name for names, _ in expanded for name in names),
        strata=_strata(strata, people),
        coding=coding,
        left_out=account.left_out,
    )


def _shortfall(values: np.ndarray, binary: bool) -> str | None:
    if binary:
        cases, controls = np.count_nonzero(values), np.count_nonzero(values == 0)
        if min(cases, controls) < FEWEST_IN_GROUP:
            return f"{cases:,} cases and {controls:,} controls, and needs at least {FEWEST_IN_GROUP} of each"
    elif len(values) < FEWEST_MEASURED:
        return f"{len(values)} people, and needs at least {FEWEST_MEASURED}"
    elif values.min() == values.max():
        return f"the value {values[0]:g} for all {len(values):,} people"
    return None


def _strata(strata: Covariate | None, people: Ints) -> Ints:
    if strata is None:
        return np.zeros(len(people), np.int64)
    return np.unique(strata.values[people], return_inverse=True)[1]
