"""Says whether a trait's results can be trusted, and if not, what to do.

A check finds trouble only if what it sees is both beyond chance and large enough to matter, so that a sound study is
rarely flagged, however large it is.
"""

from collections.abc import Collection
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

import numpy as np

from gpuamelia.methods.registry import OMNIBUS
from gpuamelia.model.arrays import Ints
from gpuamelia.model.people import Trait
from gpuamelia.settings import Settings
from gpuamelia.structure.adjustment import CONFLICTING, RELATED
from gpuamelia.structure.groups import Difference, ancestry_plot, compare
from gpuamelia.structure.inflation import FEWEST_GENES, Inflation, inflations
from gpuamelia.structure.kinship import SECOND_DEGREE
from gpuamelia.structure.pruning import among, flags_of
from gpuamelia.structure.survey import Survey
from gpuamelia.wording import counted

if TYPE_CHECKING:
    import pandas as pd

_HARMLESS_INFLATION = 1.1
_HARMLESS_RELATED_SHARE = 0.02  # pairs a person
_GROUP_LEVEL = 1e-4
# Differences between the groups below these are harmless. The first is a share of the mean.
_HARMLESS_SINGLETONS = 0.1
_HARMLESS_CALL_RATE = 0.005
_HARMLESS_QUALITY = 0.005

_GIVE_BATCHES = "Give batches or centres as --strata, or tighten --min-quality, --min-depth and --max-sample-missing."


class Check(NamedTuple):
    """One line of the verdict."""

    name: str
    outcome: Literal["passed", "not checked", "caution", "trouble"]
    text: str
    remedy: str = ""


@dataclass(frozen=True)
class TraitEvidence:
    """All that a trait's verdict rests on."""

    trait: Trait  # as it was analysed
    people: Ints  # its people's numbers in the survey
    survey: Survey
    components: tuple[str, ...]  # those that were added
    results: "pd.DataFrame"  # its rows
    control_masks: Collection[str]  # the synonymous ones, if there are others too
    has_annotations: bool
    settings: Settings


def verdict(evidence: TraitEvidence) -> dict[str, Any]:
    """Return the trait's verdict for run.json. `trusted` is False if its genes must not be called associated."""
    trait = evidence.trait
    tested, control = _largest_inflations(evidence)
    checks = [_relatives(evidence), _ancestry(evidence), _inflation(evidence, tested, control)]
    if evidence.control_masks or evidence.has_annotations:
        checks.append(_control(evidence, control))
    checks.append(_groups(evidence))
    scores = np.hstack([evidence.survey.scores[:, :2], evidence.survey.next_scores])[evidence.people]
    return {
        "trusted": all(check.outcome != "trouble" for check in checks),
        "checks": [check._asdict() for check in checks],
        "pruned": len(trait.left_out.get(RELATED, ())) + len(trait.left_out.get(CONFLICTING, ())),
        "components": list(evidence.components),
        "inflation": tested.record() if tested else None,
        "control": control.record() if control else None,
        "ancestry_plot": ancestry_plot(trait, scores) if scores.shape[1] == 2 else None,
    }


def _relatives(evidence: TraitEvidence) -> Check:
    """Return the check that no related pair is left among the trait's people."""
    survey = evidence.survey
    trait = evidence.trait
    if survey.kinship_threshold is None:
        return Check("Relatives", "not checked", f"Not checked: {survey.kinship_limitation}.")
    above = f"a kinship above {survey.kinship_threshold:.3g}"
    missed = ""
    if survey.kinship_limitation:
        missed = f" Some pairs above {SECOND_DEGREE} may be missed: {survey.kinship_limitation}."

    remaining = among(survey.pairs, flags_of(evidence.people, len(survey.call_rate)))
    if pairs := len(remaining.kinship):
        # Permuting within families is valid, so strata that hold the pairs are a remedy.
        stratum = np.zeros(len(survey.call_rate), np.int64)
        stratum[evidence.people] = trait.strata
        share_a_stratum = stratum[remaining.first] == stratum[remaining.second]
        stratum_is_small = np.bincount(trait.strata)[stratum[remaining.first]] <= len(trait.people) / 10
        is_in_family = share_a_stratum & stratum_is_small
        is_serious = np.count_nonzero(~is_in_family) > _HARMLESS_RELATED_SHARE * len(trait.people)
        text = f"{counted(pairs, 'pair')} with {above} stayed in, and the tests take them as unrelated."
        return Check("Relatives", "trouble" if is_serious else "caution", text + missed, "Use --relatives prune.")

    related = len(trait.left_out.get(RELATED, ()))
    conflicting = len(trait.left_out.get(CONFLICTING, ()))
    text = f"No pair has {above}."
    if related:
        text = f"{counted(related, 'person was', 'people were')} left out, so that no pair has {above}."
    if conflicting:
        text += f" {conflicting:,} samples were left out as duplicates of which one is a case and another a control."
        return Check("Relatives", "caution", text + missed, "Look in relatives.tsv for samples that were mixed up.")
    return Check("Relatives", "passed", text + missed)


def _ancestry(evidence: TraitEvidence) -> Check:
    """Return the line that says which components were found, and which were added."""
    survey = evidence.survey
    if survey.component_obstacle:
        return Check("Ancestry", "not checked", f"Not checked: {survey.component_obstacle}.")
    source = f"{survey.component_variants:,} common variants"
    explained = [name for name in survey.component_names if name not in evidence.components]
    sentences = []
    if evidence.components:
        sentences.append(f"Adjusted for {', '.join(evidence.components)}, from {source}.")
    if explained:
        sentences.append(f"The covariates, strata or choice of people already account for {', '.join(explained)}.")
    return Check("Ancestry", "passed", " ".join(sentences) or f"No component of {source} stands out from noise.")


def _largest_inflations(evidence: TraitEvidence) -> tuple[Inflation | None, Inflation | None]:
    """Return the lambda that is furthest up its range, among the tested masks and among the controls."""
    trait = evidence.trait
    sets = evidence.settings.sets
    if sets.gene or sets.region:
        return None, None
    # A combination of p-values is uniform only in its tail, so its median says nothing.
    results = evidence.results[evidence.results["test"] != OMNIBUS]
    found = inflations(results, trait.values.mean() if trait.binary else None)
    found.sort(key=lambda inflation: -inflation.factor / inflation.high)
    tested = (inflation for inflation in found if inflation.mask not in evidence.control_masks)
    controls = (inflation for inflation in found if inflation.mask in evidence.control_masks)
    return next(tested, None), next(controls, None)


def _why_no_lambda(evidence: TraitEvidence) -> str:
    if evidence.settings.sets.gene or evidence.settings.sets.region:
        return "genes that were picked may well be associated"
    return f"fewer than {FEWEST_GENES} genes have enough carriers"


def _is_inflated(inflation: Inflation) -> bool:
    return inflation.factor > max(inflation.high, _HARMLESS_INFLATION)


def _described(inflation: Inflation) -> str:
    return (
        f"Lambda is {inflation.factor:.2f}, where {inflation.low:.2f} to {inflation.high:.2f} is expected "
        f"({inflation.test}, mask {inflation.mask}, {inflation.genes:,} genes with enough carriers)."
    )


def _inflation(evidence: TraitEvidence, tested: Inflation | None, control: Inflation | None) -> Check:
    """Return the check that the tested masks' lambda is within its range."""
    if tested is None:
        return Check("Inflation", "not checked", f"Not checked: {_why_no_lambda(evidence)}.")
    text = _described(tested)
    if tested.factor < tested.low:
        return Check("Inflation", "passed", f"{text} The p-values are on the cautious side.")
    if not _is_inflated(tested):
        return Check("Inflation", "passed", text)
    # Confounding would inflate the control as much. This one is lower by more than its own uncertainty.
    if control and not _is_inflated(control) and max(control.factor, 1) * control.high < tested.factor:
        return Check("Inflation", "caution", f"{text} The control isn't inflated, so many genes may have real effects.")
    return Check("Inflation", "trouble", f"{text} Too many genes have small p-values.", _inflation_remedy(evidence))


def _control(evidence: TraitEvidence, control: Inflation | None) -> Check:
    """Return the check that the synonymous mask shows no association."""
    if not evidence.control_masks:
        return Check("Control", "not checked", "Not checked.", "Add --mask synonymous beside the masks that you test.")
    if control is None:
        return Check("Control", "not checked", f"Not checked: {_why_no_lambda(evidence)}.")
    if _is_inflated(control):
        text = f"{_described(control)} Synonymous variants should show no association."
        return Check("Control", "trouble", text, _inflation_remedy(evidence))
    return Check("Control", "passed", _described(control))


def _inflation_remedy(evidence: TraitEvidence) -> str:
    options = evidence.settings.structure
    survey = evidence.survey
    remedies = []
    if evidence.settings.inference.null == "literal":
        remedies.append("Use --null held.")
    if options.relatives == "keep":
        remedies.append("Use --relatives prune.")
    elif survey.kinship_threshold is None:
        remedies.append("Leave out any relatives with --remove.")
    if options.component_count == 0:
        remedies.append("Use --pcs auto.")
    elif survey.component_obstacle:
        remedies.append("Give ancestry components with --covar, or add a genotype file that covers the genome.")
    elif len(survey.strength):
        remedies.append("Try more --pcs, or one ancestry at a time.")
    remedies.append(_GIVE_BATCHES)
    return " ".join(remedies)


def _groups(evidence: TraitEvidence) -> Check:
    """Return the check that the two groups are alike in singletons, call rate and call quality."""
    survey = evidence.survey
    people = evidence.people
    if not survey.variants_sampled:
        return Check("Groups", "not checked", "Not checked: the genotypes have no autosomal variants.")
    quality = survey.quality[people]
    has_quality = not np.isnan(quality).all()
    quality = np.nan_to_num(quality, nan=float(np.nanmean(quality)) if has_quality else 0)
    measures = np.column_stack([survey.singletons(people), survey.call_rate[people], quality])
    singletons, call_rate, mean_quality = compare(evidence.trait, measures)
    who = "Cases and controls" if evidence.trait.binary else "The trait's upper and lower halves"

    def differs(difference: Difference, harmless: float) -> bool:
        return difference.p < _GROUP_LEVEL and abs(difference.first - difference.second) > harmless

    found = []
    mean_singletons = measures[:, 0].mean()
    if differs(singletons, _HARMLESS_SINGLETONS * mean_singletons):
        found.append(f"singletons ({singletons.first:.3g} a person against {singletons.second:.3g})")
    if differs(call_rate, _HARMLESS_CALL_RATE):
        found.append(f"call rate ({call_rate.first:.1%} against {call_rate.second:.1%})")
    if differs(mean_quality, _HARMLESS_QUALITY):
        found.append(f"call quality ({mean_quality.first:.1%} against {mean_quality.second:.1%})")
    if not found:
        compared = "singletons, call rate and call quality" if has_quality else "singletons and call rate"
        return Check("Groups", "passed", f"{who} are alike in {compared}.")

    text = f"{who} differ in {' and '.join(found)}."
    # In a few genes an excess of singletons may be the finding. Over the genome it biases every burden test.
    is_genome_wide = bool(survey.kinship_variants or survey.component_variants)
    if is_genome_wide and differs(singletons, 2 * _HARMLESS_SINGLETONS * mean_singletons):
        return Check("Groups", "trouble", text, _GIVE_BATCHES)
    differs_in_calls = differs(call_rate, _HARMLESS_CALL_RATE) or differs(mean_quality, _HARMLESS_QUALITY)
    if differs_in_calls and evidence.settings.inference.null == "literal":
        return Check("Groups", "trouble", text, "Use --null held, which allows for that.")
    if differs_in_calls:
        text += " The p-values allow for missing and uncertain calls, at some cost in power."
    return Check("Groups", "caution", text, _GIVE_BATCHES)
