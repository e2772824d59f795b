"""The people of a study, and their traits."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from gpuamelia.errors import InputError
from gpuamelia.model.arrays import Flags, Floats, Ints
from gpuamelia.model.transforms import rank_normal

UNKNOWN_SEX, MALE, FEMALE = range(3)
FEWEST_IN_GROUP = 2  # of cases, and of controls
FEWEST_MEASURED = 3


@dataclass(frozen=True)
class Trait:
    """One outcome, for the people who have it and every covariate.

    Traits with the same people may share their `people`, `covariates` and `strata`, so never write to those.
    """

    name: str
    binary: bool
    people: Ints  # ascending indices into Cohort.samples
    values: Floats  # 1 for a case and 0 for a control, or the measurement
    covariates: Floats  # people x columns, with groups expanded to indicators, and no intercept
    covariate_names: tuple[str, ...]
    strata: Ints  # 0, 1, ...; all 0 without --strata
    coding: str = ""  # how the column was understood, for the summary
    left_out: dict[str, list[str]] = field(default_factory=dict)  # reason -> IDs, for all who aren't in `people`
    indicator_columns: tuple[range, ...] = ()  # for each categorical covariate, its columns in `covariates`
    stratified_covariates: tuple[str, ...] = ()  # covariates with many groups, which are in `strata` instead
    rank_normal: bool = False  # whether `values` are the normal scores of these people's ranks


class TraitDesign(NamedTuple):
    """The fields of a Trait that follow from its people alone."""

    people: Ints
    covariates: Floats
    covariate_names: tuple[str, ...]
    indicator_columns: tuple[range, ...]
    stratified_covariates: tuple[str, ...]
    strata: Ints


@dataclass(frozen=True)
class Subgroups:
    """The groups that --by divides a cohort into."""

    column: str
    labels: tuple[str, ...]
    codes: Ints  # for each of Cohort.samples, an index into `labels`, or -1 for somebody with no label


@dataclass(frozen=True)
class Cohort:
    """The people who are analysed for at least one trait, sorted by ID."""

    samples: tuple[str, ...]  # as the genotype files name them
    sex: Ints | None  # None without a sex column
    traits: tuple[Trait, ...]
    groups: Subgroups | None = None  # None without --by

    def without(self, is_dropped: Flags, reason: str) -> "Cohort":
        """Return the cohort without the flagged samples, who join each trait's `left_out` under `reason`.

        The samples are numbered afresh, and normal scores are worked out again. Covariates that no longer vary
        are dropped. Cases and controls from --extremes stay as they are. InputError is raised if a trait is left
        with too little to test.
        """
        if not is_dropped.any():
            return self
        names = np.array(self.samples, object)
        is_kept = ~is_dropped
        new_index = is_kept.cumsum() - 1
        restricted: dict[tuple[int, int, int], TraitDesign] = {}
        traits = []
        for trait in self.traits:
            stays = is_kept[trait.people]
            values = trait.values[stays]
            left_out = dict(trait.left_out)
            if not stays.all():
                lost = names[trait.people[~stays]].tolist()
                left_out[reason] = sorted([*left_out.get(reason, []), *lost])
                if fault := too_little_to_test(values, trait.binary):
                    raise InputError(f"After leaving out {len(lost):,} ({reason}), {trait.name!r} has {fault}.")
                if trait.rank_normal:
                    values = rank_normal(values)
            # Traits that shared their covariates go on sharing them.
            key = id(trait.people), id(trait.covariates), id(trait.strata)
            if key not in restricted:
                restricted[key] = _restrict_design(trait, stays, new_index)
            traits.append(replace(trait, values=values, left_out=left_out, **restricted[key]._asdict()))
        return Cohort(
            samples=tuple(names[is_kept].tolist()),
            sex=None if self.sex is None else self.sex[is_kept],
            traits=tuple(traits),
            groups=None if self.groups is None else replace(self.groups, codes=self.groups.codes[is_kept]),
        )

    def of_group(self, index: int) -> "Cohort":
        """Return the cohort of those with the label `groups.labels[index]`, as `without` would make it."""
        assert self.groups is not None
        return self.without(self.groups.codes != index, f"{self.groups.column} isn't {self.groups.labels[index]}")

    def with_covariates(self, names: Sequence[str], columns: Floats, traits: Sequence[str] | None = None) -> "Cohort":
        """Return the cohort with more covariates (samples x names), for the named traits or by default for all."""
        extended: dict[tuple[int, int], Floats] = {}
        new_traits = []
        for trait in self.traits:
            if traits is None or trait.name in traits:
                key = id(trait.people), id(trait.covariates)
                if key not in extended:
                    extended[key] = np.hstack([trait.covariates, columns[trait.people]])
                trait = replace(trait, covariates=extended[key], covariate_names=(*trait.covariate_names, *names))
            new_traits.append(trait)
        return replace(self, traits=tuple(new_traits))


def too_little_to_test(values: Floats, binary: bool) -> str | None:
    """Return what a trait has too little of, in words that follow "has", or None if it can be tested."""
    if binary:
        cases = np.count_nonzero(values)
        controls = len(values) - cases
        if min(cases, controls) < FEWEST_IN_GROUP:
            return f"{cases:,} cases and {controls:,} controls, and needs at least {FEWEST_IN_GROUP} of each"
    elif len(values) < FEWEST_MEASURED:
        return f"{len(values)} people, and needs at least {FEWEST_MEASURED}"
    elif values.min() == values.max():
        return f"the value {values[0]:g} for all {len(values):,} people"
    return None


def _restrict_design(trait: Trait, stays: Flags, new_index: Ints) -> TraitDesign:
    """Return the design of the trait's people who stay. `new_index` maps the old sample numbers to the new."""
    covariates = trait.covariates[stays]
    is_needed = (covariates != covariates[0]).any(axis=0)
    for columns in trait.indicator_columns:
        indicators = covariates[:, columns.start : columns.stop]
        if indicators.any(axis=1).all():
            # Nobody is left in the reference level, so the commonest level takes its place.
            is_needed[columns.start + indicators.sum(axis=0).argmax()] = False
    needed_before = np.concatenate([[0], is_needed.cumsum()])
    moved = [range(needed_before[columns.start], needed_before[columns.stop]) for columns in trait.indicator_columns]
    return TraitDesign(
        people=new_index[trait.people[stays]],
        covariates=covariates.compress(is_needed, axis=1),
        covariate_names=tuple(name for name, needed in zip(trait.covariate_names, is_needed, strict=True) if needed),
        indicator_columns=tuple(columns for columns in moved if columns),
        stratified_covariates=trait.stratified_covariates,
        strata=np.unique(trait.strata[stays], return_inverse=True)[1],
    )
