"""Builds the cohort: each trait with its people, and the reason why everyone else was left out."""

from collections.abc import Sequence

import numpy as np

from gpuamelia.errors import InputError, OptionError
from gpuamelia.model.arrays import Flags, Ints
from gpuamelia.model.people import Cohort, Trait, TraitDesign, too_little_to_test
from gpuamelia.model.transforms import extremes, rank_normal
from gpuamelia.options import PhenotypeOptions
from gpuamelia.readers.phenotypes.coding import CodedTrait, holds_named_groups, read_trait
from gpuamelia.readers.phenotypes.covariates import (
    Covariate,
    read_categorical,
    read_covariate,
    read_sex,
    read_subgroups,
)
from gpuamelia.readers.phenotypes.design import build_design
from gpuamelia.readers.phenotypes.files import PhenotypeFiles
from gpuamelia.readers.phenotypes.ids import GenotypedSamples


def read_cohort(options: PhenotypeOptions, genotyped: Sequence[str], by: str | None = None) -> Cohort:
    """Join the phenotype and covariate files to the sample names of the genotype files, and return the cohort.

    `by` names a column of group labels, in either file, for `Cohort.groups`.
    """
    _check_options(options)
    files = PhenotypeFiles(options, GenotypedSamples(genotyped), by)
    covariates = [
        read_covariate(files.read(column), categorical=column in files.categorical) for column in files.covariates
    ]
    strata = [read_categorical(files.read(column)) for column in files.strata]
    sex = _read_sex(files)
    selected = _select_traits(files, covariates, strata)
    is_analysed = np.logical_or.reduce([selection.is_included for _, _, selection in selected])

    # Traits with the same people share one copy of their covariates.
    designs: dict[bytes, TraitDesign] = {}
    traits = []
    for name, trait, selection in selected:
        key = np.packbits(selection.is_included).tobytes()
        if key not in designs:
            designs[key] = build_design(selection.is_included, is_analysed, covariates, strata)
        traits.append(
            Trait(
                name=name,
                binary=trait.binary,
                values=trait.values,
                coding=trait.coding,
                left_out=selection.left_out,
                rank_normal=options.rank_normal,
                **designs[key]._asdict(),
            )
        )
    return Cohort(
        samples=tuple(files.genotyped.names[is_analysed].tolist()),
        sex=None if sex is None else sex[is_analysed],
        traits=tuple(traits),
        groups=read_subgroups(files.read(files.groups[0]), is_analysed) if files.groups else None,
    )


def _check_options(options: PhenotypeOptions) -> None:
    if options.extremes is not None:
        if not 0 < options.extremes <= 0.5:
            raise OptionError(f"--extremes {options.extremes:g}: give each tail's share, above 0 and at most 0.5.")
        if options.rank_normal:
            raise OptionError("--extremes makes cases and controls, which --rank-normal can't transform. Choose one.")
    if options.trait_type == "quantitative" and _names_groups(options):
        raise OptionError("--case and --control make a binary trait, so they can't go with --trait-type quantitative.")


def _names_groups(options: PhenotypeOptions) -> bool:
    return options.case is not None or options.control is not None


def _read_sex(files: PhenotypeFiles) -> Ints | None:
    """Return each sample's sex from the first column that clearly gives it, or None if none does."""
    for column in files.sex:
        sex = read_sex(files.read(column), asked_for=bool(files.options.sex))
        if sex is not None:
            return sex
    return None


class _Selection:
    """The samples that are still included. Everyone else is listed under the first reason that applied."""

    def __init__(self, names: np.ndarray, is_included: Flags, left_out: dict[str, list[str]]) -> None:
        self.names = names
        self.is_included = is_included
        self.left_out = left_out

    def copy(self) -> "_Selection":
        return _Selection(self.names, self.is_included.copy(), dict(self.left_out))

    def require(self, passes: Flags, reason: str) -> None:
        """Leave out the samples that don't pass."""
        is_lost = self.is_included & ~passes
        if is_lost.any():
            self.left_out[reason] = self.names[is_lost].tolist()
            self.is_included &= passes

    def describe_left_out(self) -> str:
        counts = ", ".join(f"{len(ids):,} {reason}" for reason, ids in self.left_out.items())
        return f" Left out: {counts}." if counts else ""


def _select_traits(
    files: PhenotypeFiles, covariates: list[Covariate], strata: list[Covariate]
) -> list[tuple[str, CodedTrait, _Selection]]:
    """Return each trait's name, its values for the people who can be analysed, and who those people are."""
    options = files.options
    not_genotyped = files.pheno.not_genotyped()
    everyone = np.ones(len(files.genotyped), bool)
    eligible = _Selection(files.genotyped.names, everyone, {"not genotyped": not_genotyped} if not_genotyped else {})
    for reason, passes in files.requirements.items():
        eligible.require(passes, reason)

    columns = [files.read(column) for column in files.traits]
    uses_named_groups = [holds_named_groups(column, options) for column in columns]
    if _names_groups(options) and not any(uses_named_groups):
        uses_named_groups[0] = True  # Reading the first trait will then say what is wrong.

    selected = []
    for column, use_named_groups in zip(columns, uses_named_groups, strict=True):
        trait = read_trait(column, options, use_named_groups=use_named_groups)
        if trait.binary and (options.rank_normal or options.extremes is not None):
            option = "--rank-normal" if options.rank_normal else "--extremes"
            raise OptionError(f"{option} needs a quantitative trait, and {column.name!r} is binary ({trait.coding}).")
        selection = eligible.copy()
        selection.require(~np.isnan(trait.values), "missing trait")
        for covariate in covariates:
            selection.require(covariate.has_value, f"missing covariate {covariate.name}")
        for stratum in strata:
            selection.require(stratum.has_value, f"missing stratum {stratum.name}")
        if options.extremes is not None:
            trait = _compare_extremes(trait, selection.is_included, options.extremes)
            selection.require(~np.isnan(trait.values), "between the extremes")

        trait = trait._replace(values=trait.values[selection.is_included])
        if fault := too_little_to_test(trait.values, trait.binary):
            raise InputError(
                f"{files.pheno.table.path}: {column.name!r} ({trait.coding}) has {fault}."
                f"{selection.describe_left_out()}"
            )
        if options.rank_normal:
            coding = trait.coding.replace("quantitative", "quantitative, rank-normal")
            trait = CodedTrait(rank_normal(trait.values), False, coding)
        selected.append((column.name, trait, selection))
    return selected


def _compare_extremes(trait: CodedTrait, is_included: Flags, share: float) -> CodedTrait:
    """Return a binary trait that sets the highest share of the included samples against the lowest."""
    status = np.full(len(is_included), np.nan)
    status[is_included] = extremes(trait.values[is_included], share)
    percent = f"{100 * share:g}%"
    coding = trait.coding.replace("quantitative", f"highest {percent} = case, lowest {percent} = control")
    return CodedTrait(status, True, coding)
