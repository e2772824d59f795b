"""Which file and column each option means, and who is left in."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from gpuamelia.errors import InputError, OptionError
from gpuamelia.model.arrays import Flags
from gpuamelia.options import PhenotypeOptions
from gpuamelia.readers.column import Column, spelling
from gpuamelia.readers.phenotypes.covariates import SEX_NAMES
from gpuamelia.readers.phenotypes.people import People
from gpuamelia.readers.table import EmptyTable
from gpuamelia.readers.text import examples

NUMBERED = re.compile(r"(.*?)(\d{1,3})-\1(\d{1,3})")
SHOWN_COLUMNS = 20


class Place(NamedTuple):
    people: People
    column: int

    @property
    def name(self) -> str:
        return self.people.table.names[self.column]


class Files:
    """The phenotype file, the covariate file and the lists of people, joined to the genotyped samples."""

    def __init__(self, options: PhenotypeOptions, samples: Sequence[str]) -> None:
        if options.pheno is None:
            raise OptionError("Give a phenotype file with --pheno.")
        self.options = options
        self._places = dict(zip(samples, range(len(samples)), strict=True))
        wanted = [*options.trait, *options.covar]
        self.pheno = People(options.pheno, self._places, id_column=options.id_column, wanted=wanted)
        if options.id_column:
            self._find("--id-column", options.id_column, [self.pheno])
        self._tables = [self.pheno]  # in the order that they are searched
        if options.covar_file and options.covar_file != options.pheno:
            extra = People(options.covar_file, self._places, id_column=options.id_column, wanted=wanted, stem="COVAR")
            self._tables.insert(0, extra)
        for people in self._tables[::-1]:
            people.require_overlap()

        self.requirements: dict[str, Flags] = {}  # reason for leaving someone out -> who passes
        if options.keep:
            self.requirements["not in --keep"] = self._listed(options.keep, "--keep")
        if options.remove:
            self.requirements["removed by --remove"] = ~self._listed(options.remove, "--remove")
        self.requirements["not in the phenotype file"] = self.pheno.row >= 0
        self._chosen = np.logical_and.reduce(list(self.requirements.values()))

        self.strata = self._find("--strata", options.strata) if options.strata else None
        found_sex = [Place(people, place) for people in self._tables[::-1] for place in people.table.named(SEX_NAMES)]
        self.sex = [self._find("--sex", options.sex)] if options.sex else found_sex  # the first clear one counts
        self.covariates = self._find_all("--covar", options.covar, self._tables)
        self.traits = self._find_all("--trait", options.trait, [self.pheno]) or [self._only_trait(found_sex)]
        if options.covar_file and not options.covar:
            self.covariates = self._all_covariates()
        self.categorical = self._find_all("--categorical", options.categorical, self._tables)
        self._check_roles()
        used = [place for place in [*self.traits, *self.covariates, self.strata, *self.sex] if place]
        for extra in self._tables[:-1]:
            if any(place and place.people is extra for place in [*self.covariates, self.strata]):
                self.requirements["not in the covariate file"] = extra.row >= 0
            elif not (options.sex and self.sex[0].people is extra):
                columns = examples(extra.table.names, SHOWN_COLUMNS)
                raise OptionError(f"--covar-file: no covariate comes from {extra.table.path}, which has {columns}.")
        for people in self._tables:
            people.table.load(place.column for place in used if place.people is people)

    def column(self, place: Place) -> Column:
        missing = self.options.missing
        if place not in self.traits:
            # `--missing 0` settles a status. It must not also remove the non-smokers.
            missing = tuple("NA" if spelling(code) in ("0", "1", "2") else code for code in missing)
        return place.people.column(place.column, self._chosen, missing)

    def not_genotyped(self) -> list[str]:
        return self.pheno.not_genotyped()

    def _listed(self, path: Path, option: str) -> Flags:
        try:
            people = People(path, self._places, id_column=self.options.id_column, is_list=True)
        except EmptyTable:
            if option == "--keep":
                raise
            return np.zeros(len(self._places), bool)
        if people.row.max() < 0 and set(people.ids).isdisjoint(self.pheno.ids):
            raise InputError(
                f"{option}: nobody in {path} is in the study. It has {examples(people.ids)}; "
                f"the genotypes have {examples(self._places)}."
            )
        return people.row >= 0

    def _find(self, option: str, name: str, tables: Sequence[People] = ()) -> Place:
        tables = tables or self._tables
        for people in tables:
            if (column := people.table.find(name)) is not None:
                return Place(people, column)
        columns = (f"{people.table.path} has {examples(people.table.names, SHOWN_COLUMNS)}" for people in tables)
        raise OptionError(f"{option}: there is no column {name!r}. {'; '.join(columns)}.")

    def _find_all(self, option: str, names: Sequence[str], tables: Sequence[People]) -> list[Place]:
        return list(dict.fromkeys(self._find(option, name, tables) for name in _spelled_out(names, tables)))

    def _only_trait(self, sex: list[Place]) -> Place:
        places = [Place(self.pheno, column) for column in self.pheno.data_places()]
        taken = {place.name for place in [*self.covariates, *sex, self.strata, *self.sex] if place}
        candidates = [place for place in places if place.name not in taken]
        if len(candidates) != 1:
            names = examples((place.name for place in candidates), SHOWN_COLUMNS)
            if not names:
                columns = examples(self.pheno.table.names, SHOWN_COLUMNS)
                raise InputError(f"{self.pheno.table.path} has no column for a trait, only {columns}.")
            raise OptionError(f"Choose a column of {self.pheno.table.path} with --trait: {names}.")
        return candidates[0]

    def _all_covariates(self) -> list[Place]:
        people = self._tables[0]
        taken = {place.name.lower() for place in [*self.traits, self.strata] if place}
        names = [people.table.names[column] for column in people.data_places()]
        return [self._find("--covar-file", name, [people]) for name in names if name.lower() not in taken]

    def _check_roles(self) -> None:
        for place in [*self.traits, *self.covariates]:
            if place.column == place.people.id_place:
                raise OptionError(f"Column {place.name!r} of {place.people.table.path} holds the IDs.")
        adjusting = {place.name for place in [*self.covariates, self.strata] if place}
        for place in self.traits:
            if place.name in adjusting:
                raise OptionError(f"{place.name!r} can't be both a trait and a covariate or stratum.")
        for place in self.categorical:
            if place.name not in adjusting:
                raise OptionError(f"--categorical: {place.name!r} isn't a covariate. Add it to --covar.")


def _spelled_out(names: Sequence[str], tables: Sequence[People]) -> Iterator[str]:
    """The names, with `PC1-PC3` as PC1, PC2, PC3 unless a column is called that."""
    for name in names:
        run = NUMBERED.fullmatch(name)
        if run and int(run[2]) < int(run[3]) and all(people.table.find(name) is None for people in tables):
            yield from (f"{run[1]}{number}" for number in range(int(run[2]), int(run[3]) + 1))
        else:
            yield name
