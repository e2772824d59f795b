"""What became of every sample and allele, over all of a scan's pieces."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import chain
from typing import Any

import numpy as np

from gpuamelia.contigs import Interval
from gpuamelia.errors import InputError
from gpuamelia.model.arrays import Flags, Ints
from gpuamelia.model.people import UNKNOWN_SEX, Cohort
from gpuamelia.output import tsv
from gpuamelia.output.carriers import value_cells
from gpuamelia.run.piece_result import PieceResult
from gpuamelia.run.structure import StudyStructure
from gpuamelia.run.study import Study
from gpuamelia.sets.call_values import CallStatus
from gpuamelia.sets.filters import Status
from gpuamelia.sets.ploidy import AUTOSOME

_REMEDIES = {
    Status.NOT_IN_MASK: "Check --mask.",
    Status.EXCLUDED: "Check --exclude-variants.",
    Status.CONDITIONED_ON: "Check --condition.",
    Status.FAILED_FILTER: "--keep-filtered keeps records that failed FILTER.",
    Status.LOW_SITE_QUALITY: "Check --min-quality.",
    Status.TOO_MANY_MISSING: "Check --max-missing and --min-quality.",
    Status.TOO_FEW_CALLED: "Check --min-quality, and who is analysed.",
    Status.NO_CARRIER: "Check who is analysed.",
    Status.TOO_MANY_HETEROZYGOTES: "Check --hwe.",
    Status.ALT_IS_COMMON: "Check that REF and ALT aren't swapped, as PLINK 1 may do.",
    Status.NO_WEIGHT: "Check --weights.",
    Status.TOO_COMMON: "Raise --maf.",
}
# The calls that the file has, but that are analysed as missing.
_MADE_MISSING = {
    CallStatus.HALF_CALL: "half call",
    CallStatus.FAILED_FT: "failed FT",
    CallStatus.LOW_DEPTH: "low depth",
    CallStatus.UNBALANCED: "low allele balance",
    CallStatus.MALE_HETEROZYGOTE: "male heterozygote",
    CallStatus.LOW_QUALITY: "low quality",
}


class Accounts:
    """The sum of what `run.piece_summary` recorded for each piece of the first round."""

    def __init__(self, study: Study, first_round: Sequence[PieceResult], found_at: dict[str, list[Interval]]) -> None:
        """`found_at` is the first round's `found_extents`."""
        self._study = study
        self._pieces = [result.accounts for result in first_round]
        self.alleles_read, self.alleles_in_sets = self._total("alleles", 2).tolist()
        self._statuses = self._total("statuses", len(study.analyses), len(study.masks), len(Status))
        self._without_weight = self._total("without_weight", len(study.analyses)).tolist()
        self._met_x_or_y = bool(self._total("met_x_or_y", 1)[0])
        self._blocked_regions = {
            region for result in first_round for region in result.blocked["ploidy_region"].tolist()
        }

        listed = study.catalog.listed()
        is_absent = np.ones(len(listed), bool)
        for piece in self._pieces:
            is_absent[piece["listed"]] = False
        # The (set, variant) pairs of a group file that no genotype file has.
        self.absent = [listed[index] for index in np.flatnonzero(is_absent).tolist()]
        self._statuses[:, :, Status.NOT_IN_GENOTYPES] = len(self.absent)

        met = np.concatenate([np.zeros(0, int), *(piece.get("exclusions_met", ()) for piece in self._pieces)])
        self._exclusion_notes = study.catalog.exclusion_notes(met, list(chain.from_iterable(found_at.values())))

    def _total(self, name: str, *shape: int) -> Ints:
        """Return the sum, over the pieces, of the array with this name and shape."""
        return sum((piece[name] for piece in self._pieces), np.zeros(shape, np.int64))

    def refuse_if_empty(self) -> None:
        """Raise if some trait has nothing to test, since such a scan must not look like one that found nothing."""
        study = self._study
        files = study.sources[0].name + (" and the other files" if len(study.sources) > 1 else "")
        if not self.alleles_in_sets:
            raise InputError(
                f"No variant of {files} is in any set{self._first_positions()}. "
                "Check that the genotypes and the sets use the same genome build, and any --gene or --region."
            )
        only_ref, with_alt, missing = self._total("call_census", 3).tolist()
        if not only_ref and 0 < with_alt < missing:
            raise InputError(
                f"No call in {files} is 0/0, and most are missing, as when single samples' VCFs are merged. Those who "
                "lack a variant can't be told from those who weren't covered. Call the samples jointly from gVCFs."
            )
        for trait, analysis in enumerate(study.analyses):
            by_mask = self._statuses[trait]
            if by_mask[:, Status.USED].any():
                continue
            counts = by_mask[by_mask[:, Status.NOT_IN_MASK].argmin()]  # of the widest mask
            reasons = _in_words(_by_label(counts))
            remedy = self._remedy(trait, counts)
            raise InputError(f"{analysis.name}: no variant of {files} can be tested ({reasons}). {remedy}")

    def _first_positions(self) -> str:
        """Return, in brackets, where the genotypes and the sets start. That often shows why they don't meet."""
        clues = []
        if example := next((piece["example"][0] for piece in self._pieces if piece["example"][0]), ""):
            clues.append(f"the genotypes start at {example}")
        if listed := self._study.catalog.listed():
            clues.append(f"the first listed variant is {listed[0][1]}")
        elif intervals := self._study.catalog.intervals():
            clues.append(f"the first set at {intervals[0].contig}:{intervals[0].start}")
        return f" ({', and '.join(clues)})" if clues else ""

    def _remedy(self, trait: int, counts: Ints) -> str:
        """Return what to do about the commonest reason for which the trait's variants were left out."""
        reasons = [status for status in Status if status != Status.NOT_IN_GENOTYPES]
        commonest = max(reasons, key=lambda status: int(counts[status]))
        if commonest != Status.NO_NULL_FOR_THIS_CHROMOSOME:
            return _REMEDIES[commonest]
        obstacles = self._study.analyses[trait].obstacles
        remedy = "; ".join(sorted({obstacles[region] for region in self._blocked_regions if region in obstacles}))
        return f"{remedy[0].upper()}{remedy[1:]}."

    def counts(self) -> dict[str, Any]:
        """Return the counts for run.json that all traits share."""
        skipped: Counter[str] = Counter()
        for piece in self._pieces:
            skipped.update(dict(zip(piece["skipped_reasons"].tolist(), piece["skipped"].tolist(), strict=True)))
        calls = self._total("call_statuses", len(CallStatus))
        return {
            "alleles_read": self.alleles_read,
            "alleles_in_no_set": self.alleles_read - self.alleles_in_sets,
            "alleles_skipped": dict(sorted(skipped.items())),
            "calls_made_missing": {
                label: int(calls[status]) for status, label in _MADE_MISSING.items() if calls[status]
            },
        }

    def traits(self, cohort: Cohort) -> list[dict[str, Any]]:
        """Return each trait's entry in run.json."""
        masks = [mask.label for mask in self._study.masks]
        return [
            {
                "name": trait.name,
                "type": "binary" if trait.binary else "quantitative",
                "coding": trait.coding,
                "people": len(trait.people),
                "cases": int(trait.values.sum()) if trait.binary else None,
                "controls": int((trait.values == 0).sum()) if trait.binary else None,
                "covariates": [*trait.covariate_names, *trait.stratified_covariates],
                "variance_note": analysis.nulls[AUTOSOME].variance_note,
                "score_strata": analysis.nulls[AUTOSOME].score_strata,
                "conditional": analysis.nulls[AUTOSOME].conditional,
                "tests": list(analysis.tests),
                "left_out": {reason: len(ids) for reason, ids in trait.left_out.items()},
                "variants": {mask: _by_label(counts) for mask, counts in zip(masks, by_mask, strict=True)},
                "variants_without_weight": without_weight,
            }
            for trait, analysis, by_mask, without_weight in zip(
                cohort.traits, self._study.analyses, self._statuses, self._without_weight, strict=True
            )
        ]

    def _left_out_on_x(self, cohort: Cohort) -> Flags:
        """Return whether each person is left out on X and Y, for unknown sex. Nobody is if no such variant was met."""
        if cohort.sex is None or not self._met_x_or_y:
            return np.zeros(len(cohort.samples), bool)
        return cohort.sex == UNKNOWN_SEX

    def notes(self, cohort: Cohort) -> list[str]:
        """Return sentences for the summary, about what was left out or allowed for."""
        notes = list(self._exclusion_notes)
        counts = self.counts()
        if counts["alleles_skipped"]:
            notes.append(f"Alleles skipped: {_in_words(counts['alleles_skipped'])}.")
        if counts["calls_made_missing"]:
            notes.append(f"Calls analysed as missing: {_in_words(counts['calls_made_missing'])}.")
        if without_weight := max(self._without_weight):
            up_to = "up to " if without_weight > min(self._without_weight) else ""
            notes.append(
                f"--weights has no value for {up_to}{without_weight:,} of the variants that passed the filters. "
                "The tests that take weights leave them out."
            )
        is_empty = self._statuses[:, :, Status.USED].sum(0) == 0
        if empty := [mask.label for mask, flag in zip(self._study.masks, is_empty, strict=True) if flag]:
            notes.append(f"Masks with no variant to test: {', '.join(empty)}.")
        for analysis in self._study.analyses:
            if analysis.nulls[AUTOSOME].score_strata:
                notes.append(
                    f"{analysis.name}: the trait has a floor, a ceiling or a wild value, so the covariates are allowed "
                    "for by strata of their fitted values."
                )
            if note := analysis.nulls[AUTOSOME].variance_note:
                notes.append(f"{analysis.name}: {note}")
            if separated := analysis.nulls[AUTOSOME].separated:
                notes.append(
                    f"{analysis.name}: the covariates predict the status of {separated:,} of the people perfectly, "
                    "so those affect no test."
                )
        if unknown := self._left_out_on_x(cohort).sum():
            notes.append(f"{unknown:,} people of unknown sex are left out on X and Y.")
        return notes

    def sample_lines(self, structure: StudyStructure) -> Iterator[str]:
        """Yield the text of samples.tsv, some whole lines at a time."""
        cohort = structure.cohort
        yield "\t".join(["trait", "sample", "value", "status", *structure.sample_headings]) + "\n"
        samples = np.array(tsv.text_cells(cohort.samples), object)
        statuses = np.array(["used", "used, but not on X or Y"], object)[self._left_out_on_x(cohort).astype(int)]
        for trait in cohort.traits:
            name = tsv.text_cell(trait.name)
            values = value_cells(trait.values, trait.binary)
            used = trait.people
            columns = [[name] * len(used), samples[used].tolist(), values, statuses[used].tolist()]
            yield tsv.lines(columns + structure.used_sample_cells(trait))
            for reason, ids in trait.left_out.items():
                ids = sorted(ids)
                columns = [[name] * len(ids), tsv.text_cells(ids), [tsv.NO_VALUE] * len(ids)]
                yield tsv.lines([*columns, [tsv.text_cell(reason)] * len(ids), *structure.left_out_sample_cells(ids)])


def _in_words(counts: dict[str, int]) -> str:
    """Return the counts as in "12 too common, 3 failed FILTER"."""
    return ", ".join(f"{count:,} {label}" for label, count in counts.items())


def _by_label(counts: Ints) -> dict[str, int]:
    """Return the counts of each Status that aren't 0."""
    return {status.label: int(counts[status]) for status in Status if counts[status]}
