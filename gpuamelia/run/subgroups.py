"""--by: each trait is also analysed within each group of people, from the same reading of the genotypes."""

from dataclasses import replace

import numpy as np

from gpuamelia.analysis.trait_analysis import TraitAnalysis
from gpuamelia.errors import InputError
from gpuamelia.model.people import Cohort, Trait
from gpuamelia.run.study import GroupAnalysis, Study


def with_subgroups(study: Study, cohort: Cohort, notes: list[str]) -> Study:
    """Return the study with an analysis of each trait in each group. `notes` gains the groups that can't be tested."""
    groups = cohort.groups
    if groups is None:
        return study
    if unlabelled := np.count_nonzero(groups.codes < 0):
        notes.append(f"{unlabelled:,} people have no {groups.column}. They are in the whole study, and in no group.")
    subgroups = []
    for index, trait in enumerate(cohort.traits):
        tested = []
        obstacles = []
        for code, label in enumerate(groups.labels):
            try:
                analysis = _analysis_in_group(study, cohort, trait, code)
            except InputError as error:
                obstacles.append(f"The group {label} is not tested for {trait.name}. {error}")
            else:
                tested.append(GroupAnalysis(index, label, analysis))
        if len(tested) < 2:
            raise InputError(
                f"--by {groups.column}: fewer than two groups can be tested. {' '.join(obstacles[:1])}".strip()
            )
        notes += obstacles
        subgroups += tested
    return replace(study, subgroups=tuple(subgroups))


def _analysis_in_group(study: Study, cohort: Cohort, trait: Trait, code: int) -> TraitAnalysis:
    """Return the trait's analysis among the people whose group has this code."""
    assert cohort.groups is not None
    (in_group,) = replace(cohort, traits=(trait,)).of_group(code).traits
    # The group numbers its people afresh, but its calls will come numbered as in the whole cohort.
    members = np.flatnonzero(cohort.groups.codes == code)
    in_group = replace(in_group, people=members[in_group.people])
    return TraitAnalysis(in_group, study.people, study.sex, study.filters, study.inference, study.masks)
