"""Opens a study's files, and settles everything that the pieces of its scan have in common."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np

from gpuamelia.analysis.trait_analysis import TraitAnalysis
from gpuamelia.engine.backend import in_threads
from gpuamelia.errors import InputError, OptionError
from gpuamelia.methods.registry import check_beta, check_weights
from gpuamelia.model.arrays import Ints
from gpuamelia.model.calls import Source
from gpuamelia.model.membership import Catalog
from gpuamelia.model.people import FEMALE, Cohort, Trait
from gpuamelia.options import Build, FilterOptions, InferenceOptions
from gpuamelia.readers.genotypes import open_sources, refuse_unusable_filters
from gpuamelia.readers.phenotypes import read_cohort
from gpuamelia.readers.vcf_header import definitions
from gpuamelia.run.call_blocks import lacks_people
from gpuamelia.run.conditioning import Conditioning, with_doses_as_covariates
from gpuamelia.sets.catalog import open_catalog
from gpuamelia.sets.filters import Mask, masks_of
from gpuamelia.sets.ploidy import OUTSIDE_PARS, detect_build
from gpuamelia.sets.sex import SexEvidence
from gpuamelia.settings import Settings

MAX_PEOPLE = 1_000_000
_MAX_CALL_PHRED = 120
_MOST_FITS_AT_ONCE = 8  # Each needs a few copies of the covariates.
_QUALITY_FIELDS = {"GQ", "PL", "GL", "LPL", "LGL"}


class GroupAnalysis(NamedTuple):
    """One trait within one group of --by."""

    trait: int  # its index in Study.analyses
    label: str
    analysis: TraitAnalysis


@dataclass(frozen=True, eq=False)
class Study:
    """What a worker needs. It is pickled once for each."""

    sources: tuple[Source, ...]
    columns: tuple[Ints, ...]  # for each source, each person's sample; -1 for a female whom a file of Y lacks
    genotyped: int  # the samples in any source, whether or not they are analysed
    catalog: Catalog
    masks: tuple[Mask, ...]
    filters: FilterOptions  # `quality` is no longer "auto"
    inference: InferenceOptions
    build: Build
    sex: Ints | None
    analyses: tuple[TraitAnalysis, ...] = ()  # one for each trait
    subgroups: tuple[GroupAnalysis, ...] = ()  # with --by

    @cached_property
    def every_analysis(self) -> tuple[TraitAnalysis, ...]:
        """Those of the traits, and then those of their groups. A finding's `trait` is an index in this."""
        return self.analyses + tuple(group.analysis for group in self.subgroups)

    @property
    def people(self) -> int:
        """How many are analysed for any trait."""
        return len(self.columns[0])

    @property
    def autosomes(self) -> int:
        return self.sources[0].autosomes


def open_study(settings: Settings, scratch: Path, cores: int = 1) -> tuple[Study, Cohort, list[str]]:
    """Return the study, its people, and notes on how its files were understood."""
    sources = open_sources(settings.genotypes, scratch)
    refuse_unusable_filters(sources, settings.filters)
    genotyped = _all_samples(sources)
    cohort = read_cohort(settings.phenotypes, genotyped, settings.phenotypes.by)
    conditioning = Conditioning(settings.sets.condition, sources, cores) if settings.sets.condition else None
    catalog = open_catalog(
        settings.sets,
        *(source.header for source in sources),
        file_names=[source.name for source in sources],
        build=settings.genotypes.build,
        autosomes=sources[0].autosomes,
        conditioned=conditioning.variants if conditioning else None,
    )
    columns = _columns(sources, cohort.samples)
    notes = list(catalog.notes)

    sex = None
    intervals = catalog.intervals()
    contigs = {interval.contig for interval in intervals or ()} | (conditioning.contigs if conditioning else set())
    if intervals is None or contigs & {"X", "Y"}:
        sex = _settle_sex(cohort.sex, sources, columns, notes)
    for source, sample_of_person in zip(sources, columns, strict=True):
        _refuse_absent_people(source, sample_of_person, cohort.samples, sex)

    filters = settle_quality(
        settings.filters,
        by_call=any(_has_call_quality(source, settings.filters) for source in sources),
        by_site=any(source.has_site_quality for source in sources),
    )
    masks = masks_of(catalog.masks, filters.maf)
    build = settings.genotypes.build
    if build == "auto":
        build = detect_build([line for source in sources for line in source.header])
    study = Study(
        sources=tuple(sources),
        columns=columns,
        genotyped=len(genotyped),
        catalog=catalog,
        masks=masks,
        filters=filters,
        inference=settings.inference,
        build=build,
        sex=sex,
    )
    if conditioning:
        cohort = with_doses_as_covariates(cohort, conditioning.doses(study), notes)
    cohort = replace(cohort, sex=sex)
    analyses = analyses_of(study, cohort, cores)
    tests = {test for analysis in analyses for test in analysis.tests}
    check_beta(tests, settings.inference)
    if settings.sets.weights:
        check_weights(tests)
    return replace(study, analyses=analyses), cohort, notes


def analyses_of(study: Study, cohort: Cohort, cores: int) -> tuple[TraitAnalysis, ...]:
    """Return an analysis of each of the cohort's traits, whose null models are fitted on several cores."""

    def analysis(trait: Trait) -> TraitAnalysis:
        return TraitAnalysis(trait, len(cohort.samples), cohort.sex, study.filters, study.inference, study.masks)

    return tuple(in_threads(analysis, cohort.traits, min(cores, _MOST_FITS_AT_ONCE)))


def settle_quality(filters: FilterOptions, *, by_call: bool, by_site: bool) -> FilterOptions:
    """Return the filters with a definite source of quality, given which scores the genotypes have."""
    quality = filters.quality
    if quality == "auto":
        quality = "genotype" if by_call else "site" if by_site else "none"
    if quality == "genotype" and not by_call:
        raise OptionError("--quality genotype: the calls have no GQ, PL or GL. Use --quality auto.")
    if quality == "site" and not by_site:
        raise OptionError("--quality site: the sites have no QUAL. Use --quality auto.")
    if quality == "none" and filters.min_quality > FilterOptions.min_quality:
        cause = "the genotypes have no quality scores"
        if filters.quality == "none":
            cause = "--quality none reads no scores"
        raise OptionError(f"--min-quality {filters.min_quality:g} can't be honoured: {cause}. Leave it out.")
    if quality == "genotype" and filters.min_quality > _MAX_CALL_PHRED:
        raise OptionError(
            f"--min-quality {filters.min_quality:g}: the limit for a call's Phred score is {_MAX_CALL_PHRED}."
        )
    return replace(filters, quality=quality)


def _has_call_quality(source: Source, filters: FilterOptions) -> bool:
    """Return whether the calls have scores.

    Headers often declare scores that no record has, so they are believed only if the user says the same.
    """
    is_declared = not _QUALITY_FIELDS.isdisjoint(definitions(source.header, "FORMAT"))
    return source.has_call_quality or (is_declared and filters.quality == "genotype")


def _all_samples(sources: Sequence[Source]) -> list[str]:
    """Return the samples of any source, in the order in which they first come."""
    distinct_lists = dict.fromkeys(source.samples for source in sources)
    samples = list(dict.fromkeys(sample for samples in distinct_lists for sample in samples))
    if len(samples) > MAX_PEOPLE:
        raise InputError(f"{sources[0].name} has {len(samples):,} samples, and the limit is {MAX_PEOPLE:,}.")
    return samples


def _columns(sources: Sequence[Source], people: Sequence[str]) -> tuple[Ints, ...]:
    """Return each person's sample in each source, or -1. Files with the same samples share one array."""
    by_samples = {}
    for samples in dict.fromkeys(source.samples for source in sources):
        index = dict(zip(samples, range(len(samples)), strict=True))
        by_samples[samples] = np.array([index.get(person, -1) for person in people], np.int64)
    return tuple(by_samples[source.samples] for source in sources)


def _refuse_absent_people(source: Source, sample_of_person: Ints, people: Sequence[str], sex: Ints | None) -> None:
    """Raise if the file lacks anyone but females. It may hold only Y, which is checked as it is read."""
    absent = sample_of_person < 0
    if sex is not None:
        absent &= sex != FEMALE
    if absent.any():
        raise lacks_people(source, f"{absent.sum():,} of the people analysed, such as {people[int(absent.argmax())]}")


def _settle_sex(
    given: Ints | None, sources: Sequence[Source], columns: Sequence[Ints], notes: list[str]
) -> Ints | None:
    """Return each person's sex: as given and checked against X, or else from the genotypes. Add to `notes` how."""
    for source, sample_of_person in zip(sources, columns, strict=True):
        if (sample_of_person < 0).any():
            continue
        # PLINK files hold males' calls as diploid, and their sex beside them.
        listed = getattr(source, "sex", None)
        if given is None and listed is not None and listed[sample_of_person].any():
            notes.append(f"Sex, for X and Y: from the samples of {source.name}.")
            return listed[sample_of_person]
        blocks = (
            calls
            for span in source.probe(OUTSIDE_PARS)
            for calls in source.read(span, sample_of_person, quality=False, info=False)
        )
        evidence = SexEvidence.of(blocks, len(sample_of_person))
        if given is not None and evidence.called.any():
            if doubtful := evidence.check(given, source.name):
                notes.append(f"{doubtful:,} of the females are haploid on X in {source.name}. Check their sex.")
            break
        if (inferred := evidence.sex()) is not None:
            notes.append(f"Sex, for X and Y: from the ploidy of the calls in {source.name}.")
            return inferred
    return given
