"""Opens a study's files and settles everything that its units of work have in common."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from gpuamelia.analysis.trait_analysis import TraitAnalysis
from gpuamelia.errors import InputError, OptionError
from gpuamelia.methods.registry import check_weights
from gpuamelia.model.arrays import Ints
from gpuamelia.model.calls import Source
from gpuamelia.model.membership import Catalog
from gpuamelia.model.people import FEMALE, Cohort
from gpuamelia.options import Build, FilterOptions
from gpuamelia.readers.genotypes import open_sources
from gpuamelia.readers.phenotypes import read_cohort
from gpuamelia.sets.catalog import open_catalog
from gpuamelia.sets.filters import Mask, masks_of
from gpuamelia.sets.ploidy import OUTSIDE_PARS, detect_build
from gpuamelia.sets.sex import Evidence
from gpuamelia.settings import Settings

MAX_PEOPLE = 1_000_000
_SCORES = tuple(f"##FORMAT=<ID={key}," for key in ("GQ", "PL", "GL"))


@dataclass(frozen=True, eq=False)
class Study:
    """What a worker needs. It is pickled once for each."""

    sources: tuple[Source, ...]
    columns: tuple[Ints, ...]  # for each source, each person's sample; -1 for a female whom a file of Y lacks
    catalog: Catalog
    masks: tuple[Mask, ...]
    filters: FilterOptions  # with `quality` settled
    build: Build
    sex: Ints | None
    analyses: tuple[TraitAnalysis, ...]  # one a trait


def open_study(settings: Settings, scratch: Path) -> tuple[Study, Cohort, list[str]]:
    """The study, its people, and notes on how its files were understood."""
    sources = open_sources(settings.genotypes, scratch)
    genotyped = list(dict.fromkeys(sample for source in sources for sample in source.samples))
    if len(genotyped) > MAX_PEOPLE:
        raise InputError(f"{sources[0].name} has {len(genotyped):,} samples, and the limit is {MAX_PEOPLE:,}.")
    cohort = read_cohort(settings.phenotypes, genotyped)
    catalog = open_catalog(settings.sets, sources[0].header)
    columns = tuple(_columns(source, cohort.samples) for source in sources)
    notes = list(catalog.notes)

    sex, intervals = None, catalog.intervals()
    if intervals is None or any(interval.contig in ("X", "Y") for interval in intervals):
        sex = _sex(cohort.sex, sources, columns, notes)
    for source, own in zip(sources, columns, strict=True):
        absent = own < 0 if sex is None else (own < 0) & (sex != FEMALE)
        if absent.any():
            raise lacks_people(
                source, f"{absent.sum():,} of the people analysed, such as {cohort.samples[absent.argmax()]}"
            )

    filters = settle_quality(
        settings.filters,
        by_call=any(_has_call_quality(source, settings.filters) for source in sources),
        by_site=any(source.has_site_quality for source in sources),
    )
    analyses = tuple(
        TraitAnalysis(trait, len(cohort.samples), sex, filters, settings.inference) for trait in cohort.traits
    )
    if settings.sets.weights:
        check_weights({test for analysis in analyses for test in analysis.tests})
    study = Study(
        sources=tuple(sources),
        columns=columns,
        catalog=catalog,
        masks=masks_of(catalog.masks, filters.maf),
        filters=filters,
        build=_build(settings.genotypes.build, sources),
        sex=sex,
        analyses=analyses,
    )
    return study, replace(cohort, sex=sex), notes


def lacks_people(source: Source, whom: str) -> InputError:
    return InputError(f"{source.name} lacks {whom}. Use --keep or --remove to analyse those who are in every file.")


def settle_quality(filters: FilterOptions, *, by_call: bool, by_site: bool) -> FilterOptions:
    quality = filters.quality
    if quality == "auto":
        quality = "genotype" if by_call else "site" if by_site else "none"
    if quality == "genotype" and not by_call:
        raise OptionError("--quality genotype: the calls have no GQ, PL or GL. Use --quality auto.")
    if quality == "site" and not by_site:
        raise OptionError("--quality site: the sites have no QUAL. Use --quality auto.")
    if quality == "none" and filters.min_quality > FilterOptions.min_quality:
        cause = (
            "--quality none reads no scores" if filters.quality == "none" else "the genotypes have no quality scores"
        )
        raise OptionError(f"--min-quality {filters.min_quality:g} can't be honoured: {cause}. Leave it out.")
    if quality == "genotype" and filters.min_quality > 120:
        raise OptionError(f"--min-quality {filters.min_quality:g}: the limit for a call's Phred score is 120.")
    return replace(filters, quality=quality)


def _has_call_quality(source: Source, filters: FilterOptions) -> bool:
    """Headers often declare scores that no record has, so they are believed only if the user says the same."""
    declared = any(line.startswith(_SCORES) for line in source.header)
    return source.has_call_quality or (declared and filters.quality == "genotype")


def _columns(source: Source, people: Sequence[str]) -> Ints:
    column = {sample: place for place, sample in enumerate(source.samples)}
    return np.array([column.get(person, -1) for person in people], np.int64)


def _sex(given: Ints | None, sources: Sequence[Source], columns: Sequence[Ints], notes: list[str]) -> Ints | None:
    for source, own in zip(sources, columns, strict=True):
        if (own < 0).any():
            continue
        # PLINK files hold males' calls as diploid, and their sex beside them.
        if given is None and (listed := getattr(source, "sex", None)) is not None and listed[own].any():
            notes.append(f"Sex, for X and Y: from the samples of {source.name}.")
            return listed[own]
        spans = source.probe(OUTSIDE_PARS)
        blocks = (calls for span in spans for calls in source.read(span, own, quality=False, info=False))
        evidence = Evidence.of(blocks, len(own))
        if given is not None and evidence.called.any():
            if doubtful := evidence.check(given, source.name):
                notes.append(f"{doubtful:,} of the females are haploid on X in {source.name}. Check their sex.")
            break
        if (inferred := evidence.sex()) is not None:
            notes.append(f"Sex, for X and Y: from the ploidy of the calls in {source.name}.")
            return inferred
    return given


def _build(given: Build, sources: Sequence[Source]) -> Build:
    return given if given != "auto" else detect_build([line for source in sources for line in source.header])
