"""What became of every sample and allele, over all of a scan's tasks."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from gpuamelia.errors import InputError
from gpuamelia.model.arrays import Flags
from gpuamelia.model.people import UNKNOWN_SEX, Cohort
from gpuamelia.run.piece_result import PieceResult
from gpuamelia.run.study import Study
from gpuamelia.sets.filters import Status

_REMEDIES = {
    Status.NOT_IN_MASK: "Check --mask.",
    Status.FAILED_FILTER: "--keep-filtered keeps records that failed FILTER.",
    Status.LOW_SITE_QUALITY: "Check --min-quality.",
    Status.TOO_MANY_MISSING: "Check --max-missing and --min-quality.",
    Status.TOO_FEW_CALLED: "Check --min-quality, and who is analysed.",
    Status.NO_CARRIER: "Check who is analysed.",
    Status.NO_WEIGHT: "Check --weights.",
    Status.TOO_COMMON: "Raise --maf.",
}


class Accounts:
    def __init__(self, study: Study, first: Sequence[PieceResult]) -> None:
        self._study, books = study, [outcome.accounts for outcome in first]
        self.alleles_read, self.alleles_in_sets = sum((own["alleles"] for own in books), np.zeros(2, int)).tolist()
        shape = len(study.analyses), len(study.masks), len(Status)
        self._statuses = sum((own["statuses"] for own in books), np.zeros(shape, int))
        self._example = next((own["example"][0] for own in books if own["example"][0]), "")
        self._zones = {
            ploidy_region for outcome in first for ploidy_region in outcome.blocked["ploidy_region"].tolist()
        }
        self._met_x_or_y = any(own["met_x_or_y"][0] for own in books)
        listed = study.catalog.listed()
        absent = np.ones(len(listed), bool)
        for own in books:
            absent[own["listed"]] = False
        self.absent = [listed[place] for place in np.flatnonzero(absent).tolist()]
        self._statuses[:, :, Status.NOT_IN_GENOTYPES] = len(self.absent)

    def refuse_if_empty(self) -> None:
        """A scan that tested nothing must not look like one that found nothing."""
        study = self._study
        files = study.sources[0].name + (" and the other files" if len(study.sources) > 1 else "")
        if not self.alleles_in_sets:
            clues = [f"the genotypes start at {self._example}"] if self._example else []
            if listed := study.catalog.listed():
                clues.append(f"the first listed variant is {listed[0][1]}")
            elif intervals := study.catalog.intervals():
                clues.append(f"the first set at {intervals[0].contig}:{intervals[0].start}")
            raise InputError(
                f"No variant of {files} is in any set{f' ({clue})' if (clue := ', and '.join(clues)) else ''}. "
                "Check that the genotypes and the sets use the same genome build, and any --gene or --region."
            )
        for analysis, statuses in zip(study.analyses, self._statuses, strict=True):
            if statuses[:, Status.USED].any():
                continue
            counts = statuses[statuses[:, Status.NOT_IN_MASK].argmin()]
            reasons = ", ".join(f"{counts[status]:,} {status.label}" for status in Status if counts[status])
            remedy = _REMEDIES.get(Status(counts[: Status.NOT_IN_GENOTYPES].argmax()))
            remedy = (
                remedy
                or "; ".join(sorted({analysis.obstacles.get(ploidy_region, "") for ploidy_region in self._zones})) + "."
            )
            raise InputError(
                f"{analysis.name}: no variant of {files} can be tested ({reasons}). {remedy[0].upper()}{remedy[1:]}"
            )

    def traits(self, cohort: Cohort) -> list[dict[str, Any]]:
        """For run.json."""
        return [
            {
                "name": trait.name,
                "type": "binary" if trait.binary else "quantitative",
                "coding": trait.coding,
                "people": len(trait.people),
                "cases": int(trait.values.sum()) if trait.binary else None,
                "controls": int((trait.values == 0).sum()) if trait.binary else None,
                "covariates": list(trait.covariate_names),
                "tests": list(analysis.tests),
                "left_out": {reason: len(ids) for reason, ids in trait.left_out.items()},
                "variants": {
                    mask.label: {status.label: int(counts[status]) for status in Status if counts[status]}
                    for mask, counts in zip(self._study.masks, statuses, strict=True)
                },
            }
            for trait, analysis, statuses in zip(cohort.traits, self._study.analyses, self._statuses, strict=True)
        ]

    def _lost_on_x(self, cohort: Cohort) -> Flags:
        if cohort.sex is None or not self._met_x_or_y:
            return np.zeros(len(cohort.samples), bool)
        return cohort.sex == UNKNOWN_SEX

    def notes(self, cohort: Cohort) -> list[str]:
        unknown = self._lost_on_x(cohort).sum()
        return [f"{unknown:,} people of unknown sex are left out on X and Y."] if unknown else []

    def sample_lines(self, cohort: Cohort) -> Iterator[str]:
        """samples.tsv."""
        yield "trait\tsample\tvalue\tstatus\n"
        statuses = np.where(self._lost_on_x(cohort), "used, but not on X or Y", "used").tolist()
        for trait in cohort.traits:
            for person, value in zip(trait.people.tolist(), trait.values.tolist(), strict=True):
                shown = ("control", "case")[int(value)] if trait.binary else f"{value:.10g}"
                yield f"{trait.name}\t{cohort.samples[person]}\t{shown}\t{statuses[person]}\n"
            for reason, samples in trait.left_out.items():
                yield from (f"{trait.name}\t{sample}\tNA\t{reason}\n" for sample in sorted(samples))
