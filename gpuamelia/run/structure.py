"""Joins `gpuamelia.structure` to a scan: finds or loads the survey, changes the study, and writes what it found."""

import logging
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import compress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from gpuamelia.analysis.trait_analysis import TraitAnalysis
from gpuamelia.engine.devices import DeviceChoice
from gpuamelia.errors import InputError
from gpuamelia.model.people import Cohort, Trait
from gpuamelia.output import tsv
from gpuamelia.readers.vcf_header import definitions
from gpuamelia.run.pool import WorkerPool
from gpuamelia.run.store import Store
from gpuamelia.run.study import Study, analyses_of
from gpuamelia.settings import Settings
from gpuamelia.structure.adjustment import COVARIATE_PREFIX, adjust
from gpuamelia.structure.components import DECIMALS
from gpuamelia.structure.survey import Survey, survey
from gpuamelia.structure.verdict import TraitEvidence, verdict

if TYPE_CHECKING:
    import pandas as pd

_log = logging.getLogger(__name__)


def stored_or_new_survey(
    settings: Settings,
    study: Study,
    store: Store,
    other_folders: Iterable[Path],
    choice: DeviceChoice | None,
    pool: WorkerPool,
) -> Survey:
    """Return the survey that this run or any of its shards has stored, or else make it. It is then in the store."""
    for folder in store.folder, *other_folders:
        if stored := store.load_survey(folder):
            _log.info("Relatives and ancestry are taken from %s", folder)
            found = Survey.from_bytes(stored)
            break
    else:
        gpu = choice.backend(1).gpu if choice else None
        # Much of the reading holds Python's lock, so workers are better than threads, unless they have yet to start.
        in_workers = pool.map if pool.has_workers else None
        found = survey(
            study.sources,
            study.columns,
            study.filters,
            settings.structure,
            gpu=gpu,
            threads=pool.cores,
            in_workers=in_workers,
        )
        stored = found.to_bytes()
    store.save_survey(stored)
    return found


class StudyStructure:
    """`study` and `cohort` are those to analyse: without the people left out, and with the components added."""

    def __init__(self, settings: Settings, study: Study, cohort: Cohort, found: Survey, cores: int) -> None:
        self._settings = settings
        self._survey = found
        self._adjustment = adjust(cohort, found, settings.structure)
        self.cohort = self._adjustment.cohort
        self.study = study if self.cohort is cohort else self._adjusted_study(study, cores)

    def _adjusted_study(self, study: Study, cores: int) -> Study:
        cohort = self.cohort
        # Files with the same samples go on sharing one array.
        distinct = {id(columns): columns for columns in study.columns}
        kept = {key: columns[self._adjustment.kept] for key, columns in distinct.items()}
        try:
            analyses = analyses_of(study, cohort, cores)
        except InputError as error:
            if COVARIATE_PREFIX + "PC" not in str(error):
                raise
            # The null model's own remedy is for the covariates that the user gave.
            cause, _, _ = str(error).rpartition(". ")
            raise InputError(
                f"{cause}. No test can then tell the trait from ancestry. Use --keep to analyse cases and controls of "
                "like ancestry. --pcs 0 runs the scan, but its findings may be false."
            ) from None
        columns = tuple(kept[id(columns)] for columns in study.columns)
        return replace(study, columns=columns, sex=cohort.sex, analyses=analyses)

    def record(self) -> dict[str, Any]:
        """Return the entry for run.json that all traits share."""
        return self._survey.record()

    def verdicts(self, results: "pd.DataFrame") -> list[dict[str, Any]]:
        """Return each trait's verdict."""
        rows = results.groupby("trait", sort=False).indices
        has_annotations = not {"CSQ", "ANN", "BCSQ"}.isdisjoint(definitions(self.study.sources[0].header, "INFO"))
        needed = results[["chrom", "start", "test", "mask", "p", "case_carriers", "control_carriers"]]
        return [
            verdict(
                TraitEvidence(
                    trait=trait,
                    people=self._adjustment.kept[trait.people],
                    survey=self._survey,
                    components=components,
                    results=needed.iloc[rows[trait.name]],
                    control_masks=_control_masks(analysis),
                    has_annotations=has_annotations,
                    settings=self._settings,
                )
            )
            for trait, analysis, components in zip(
                self.cohort.traits, self.study.analyses, self._adjustment.components, strict=True
            )
        ]

    @property
    def sample_headings(self) -> list[str]:
        return ["call_rate", "singletons", *self._survey.component_names]

    def used_sample_cells(self, trait: Trait) -> list[list[str]]:
        """Return the columns of `sample_headings` for a trait's people."""
        people = self._adjustment.kept[trait.people]
        call_rate, *scores = self._cells_by_person[:, people].tolist()
        singletons = self._survey.singletons(people) if self._survey.variants_sampled else np.full(len(people), np.nan)
        return [call_rate, tsv.number_cells(singletons, "%d"), *scores]

    def left_out_sample_cells(self, samples: Sequence[str]) -> list[list[str]]:
        """Return the columns of `sample_headings` for people whom a trait left out."""
        call_rate, *scores = self._cells_by_person[:, [self._number_of.get(name, -1) for name in samples]].tolist()
        return [call_rate, [tsv.NO_VALUE] * len(samples), *scores]

    @cached_property
    def _number_of(self) -> dict[str, int]:
        return {name: number for number, name in enumerate(self._adjustment.surveyed.samples)}

    @cached_property
    def _cells_by_person(self) -> np.ndarray:
        """The call rate and each component, for each surveyed person, and last for anybody else."""
        columns = [tsv.number_cells(self._survey.call_rate, "%.6g")]
        columns += [tsv.number_cells(scores, f"%.{DECIMALS}f") for scores in self._survey.scores.T]
        return np.array([[*cells, tsv.NO_VALUE] for cells in columns], object)

    def write_relatives(self, path: Path) -> None:
        names = np.array(self._adjustment.surveyed.samples, object)
        first, second, kinship = self._survey.pairs
        tsv.write_table(path, {"sample_1": names[first], "sample_2": names[second], "kinship": kinship.round(6)})


def _control_masks(analysis: TraitAnalysis) -> set[str]:
    """Return the labels of the masks that are negative controls, and so don't count towards a gene's p."""
    return {mask.label for mask in compress(analysis.masks, ~analysis.masks_in_omnibus)}
