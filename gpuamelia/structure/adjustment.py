"""Applies a survey to each trait: leaves out relatives and poorly called people, and adds components as covariates."""

from dataclasses import dataclass, replace

import numpy as np

from gpuamelia.errors import OptionError
from gpuamelia.model.arrays import Flags, Floats, Ints
from gpuamelia.model.people import Cohort, Trait
from gpuamelia.options import StructureOptions
from gpuamelia.regression.basis import centred, orthonormal
from gpuamelia.structure.kinship import DUPLICATE
from gpuamelia.structure.pruning import among, flags_of, to_leave_out
from gpuamelia.structure.survey import Survey

TOO_MISSING = "too many missing calls"
CONFLICTING = "duplicate with another status"
RELATED = "related"
COVARIATE_PREFIX = "ancestry "  # The user's own covariates may be called PC1 too.


@dataclass(frozen=True)
class Adjustment:
    """A cohort before and after its survey is allowed for."""

    surveyed: Cohort
    cohort: Cohort  # as it is analysed; the same object as `surveyed` if nothing changed
    kept: Ints  # the index in `surveyed` of each of its samples
    components: tuple[tuple[str, ...], ...]  # the names of those that were added, for each trait


def adjust(surveyed: Cohort, survey: Survey, options: StructureOptions) -> Adjustment:
    """Return the cohort to analyse. Each trait is pruned by itself, as its people and its cases are its own."""
    traits = list(surveyed.traits)
    traits = _without(surveyed, traits, [survey.is_too_missing] * len(traits), TOO_MISSING)
    if options.relatives == "prune" and len(survey.kinship):
        traits = _without(surveyed, traits, [_conflicting(trait, survey) for trait in traits], CONFLICTING)
        traits = _without(surveyed, traits, [_related(trait, survey) for trait in traits], RELATED)
    is_unused = np.ones(len(surveyed.samples), bool)
    for trait in traits:
        is_unused[trait.people] = False
    kept = np.flatnonzero(~is_unused)
    cohort = surveyed
    if any(new is not old for new, old in zip(traits, surveyed.traits, strict=True)):
        cohort = replace(surveyed, traits=tuple(traits)).without(is_unused, RELATED)

    scores = survey.scores[kept]
    wanted = [_wanted_components(trait, scores, survey.strength, options) for trait in cohort.traits]
    names = survey.component_names
    for indices in sorted(set(wanted) - {()}):
        cohort = cohort.with_covariates(
            [COVARIATE_PREFIX + names[index] for index in indices],
            scores[:, indices],
            [trait.name for trait, of_trait in zip(cohort.traits, wanted, strict=True) if of_trait == indices],
        )
    return Adjustment(surveyed, cohort, kept, tuple(tuple(names[index] for index in indices) for indices in wanted))


def unexplained(columns: Floats, trait: Trait) -> Floats:
    """Return what the trait's covariates and strata leave of these columns, which have a row for each of its people."""
    weight = np.ones(len(trait.people))
    basis, _ = orthonormal(trait.covariates, trait.strata, weight)
    within = centred(columns, trait.strata, weight)
    return within - basis @ (basis.T @ within)


def _without(cohort: Cohort, traits: list[Trait], dropped: list[Flags], reason: str) -> list[Trait]:
    """Return each trait without its flagged people. Everyone keeps their number in the cohort."""
    alike: dict[bytes, list[int]] = {}  # Traits that lose the same people go on sharing their covariates.
    for index, is_dropped in enumerate(dropped):
        if is_dropped.any():
            alike.setdefault(np.packbits(is_dropped).tobytes(), []).append(index)
    traits = traits.copy()
    for indices in alike.values():
        is_dropped = dropped[indices[0]]
        smaller = replace(cohort, traits=tuple(traits[index] for index in indices)).without(is_dropped, reason)
        old_number = np.flatnonzero(~is_dropped)
        renumbered = {id(trait.people): old_number[trait.people] for trait in smaller.traits}
        for index, trait in zip(indices, smaller.traits, strict=True):
            traits[index] = replace(trait, people=renumbered[id(trait.people)])
    return traits


def _cases(trait: Trait, size: int) -> Flags:
    """Return a flag for each of the cohort's `size` people, set for the trait's cases. A measurement has none."""
    return flags_of(trait.people[trait.binary & (trait.values == 1)], size)


def _conflicting(trait: Trait, survey: Survey) -> Flags:
    """Return the duplicates of whom one is a case and another a control. Nothing says which is right."""
    size = len(survey.call_rate)
    is_case = _cases(trait, size)
    pairs = among(survey.pairs, flags_of(trait.people, size))
    conflicts = (pairs.kinship > DUPLICATE) & (is_case[pairs.first] != is_case[pairs.second])
    return flags_of(np.concatenate([pairs.first[conflicts], pairs.second[conflicts]]), size)


def _related(trait: Trait, survey: Survey) -> Flags:
    """Return who to leave out so that no two of the trait's people are related."""
    size = len(survey.call_rate)
    return to_leave_out(among(survey.pairs, flags_of(trait.people, size)), _cases(trait, size), survey.call_rate)


def _wanted_components(trait: Trait, scores: Floats, strength: Floats, options: StructureOptions) -> tuple[int, ...]:
    """Return the components to add: all that were asked for, or those that stand out even after the covariates."""
    if not len(strength):
        return ()
    if options.component_count is None:
        # Scores have a variance of 1, so this is the eigenvalue of what is left, as a multiple of the noise's.
        strength_left = strength * unexplained(scores[trait.people], trait).var(axis=0)
        # One that only just stands out must not be lost to the little that any covariate explains by chance.
        is_wanted = strength_left > np.minimum(strength / 2, 1)
        return tuple(np.flatnonzero(is_wanted).tolist())
    if len(trait.people) <= len(strength) + trait.covariates.shape[1] + trait.strata.max() + 2:
        raise OptionError(f"--pcs {options.pcs}: {trait.name!r} has only {len(trait.people)} people. Ask for fewer.")
    return tuple(range(len(strength)))
