"""Opens the phenotype file, the covariate file and the lists of people, and finds the column that each option means."""

import re
from collections.abc import Iterator, Sequence
from os import PathLike
from pathlib import Path
from typing import NamedTuple

import numpy as np

from gpuamelia.errors import InputError, OptionError
from gpuamelia.model.arrays import Flags
from gpuamelia.options import DataFrame, PhenotypeOptions
from gpuamelia.readers.cells import normalised
from gpuamelia.readers.column import TableColumn
from gpuamelia.readers.phenotypes.covariates import SEX_NAMES
from gpuamelia.readers.phenotypes.ids import GenotypedSamples
from gpuamelia.readers.phenotypes.lists import read_list
from gpuamelia.readers.phenotypes.person_table import PersonTable, has_header
from gpuamelia.readers.spreadsheets import frame_lines
from gpuamelia.readers.table import Table, plain
from gpuamelia.readers.text import examples

NUMBERED_RANGE = re.compile(r"(?P<prefix>.*?)(?P<first>\d{1,3})-(?P=prefix)(?P<last>\d{1,3})")  # such as PC1-PC10
SHOWN_COLUMNS = 20


class FileColumn(NamedTuple):
    """Where a column is: in the phenotype file or the covariate file, and at which index."""

    file: PersonTable
    position: int

    @property
    def name(self) -> str:
        return self.file.table.names[self.position]

    @property
    def is_declared_categorical(self) -> bool:
        """Whether the file's format says that it holds groups. Sex is left to its own rule, where 0 is unknown."""
        return self.position in self.file.roles.categorical and plain(self.name) not in SEX_NAMES


class PhenotypeFiles:
    """The files that describe people, joined to the genotyped samples.

    `traits`, `covariates`, `categorical`, `strata`, `sex` and `groups` list the columns in each role.
    `requirements` maps each reason for leaving somebody out of every trait to the samples that pass it.
    """

    def __init__(self, options: PhenotypeOptions, genotyped: GenotypedSamples, by: str | None = None) -> None:
        if options.pheno is None:
            raise OptionError("Give a phenotype file with --pheno.")
        self.options = options
        self.genotyped = genotyped
        self.pheno = self._open("pheno", options.pheno, "PHENO")
        if options.id_column:
            self._find("--id-column", options.id_column, [self.pheno])
        self.covar_file = None
        if options.covar_file is not None and not _is_same(options.covar_file, options.pheno):
            self.covar_file = self._open("covar_file", options.covar_file, "COVAR")
        self._files = [self.covar_file, self.pheno] if self.covar_file else [self.pheno]  # in the order of search
        for file in reversed(self._files):
            file.require_overlap()

        self.requirements = self._list_requirements()
        self.requirements["not in the phenotype file"] = self.pheno.has_sample
        self._chosen = np.logical_and.reduce(list(self.requirements.values()))

        self.strata = self._find_all("--strata", options.strata)
        self.groups = [self._find("--by", by)] if by else []
        self.sex = [self._find("--sex", options.sex)] if options.sex else self._named_like_sex()
        self.covariates = self._find_all("--covar", options.covar)
        self.traits = self._find_all("--trait", options.trait, [self.pheno]) or [self._only_trait()]
        if options.covar_file is not None and not options.covar:
            self.covariates = self._all_covariates()
        self.categorical = self._find_all("--categorical", options.categorical)
        self._check_roles()
        self.categorical += [column for column in self.covariates if column.is_declared_categorical]
        if self.covar_file:
            self._require_covariate_file(self.covar_file)

        used = [*self.traits, *self.covariates, *self.strata, *self.sex, *self.groups]
        for file in self._files:
            indices = [column.position for column in used if column.file is file]
            file.load(indices, self._chosen)

    def read(self, column: FileColumn) -> TableColumn:
        """Return the column's value for each genotyped sample."""
        missing = self.options.missing
        if column not in self.traits:
            # `--missing 0` settles a status. It must not also remove the non-smokers.
            missing = tuple("NA" if normalised(code) in ("0", "1", "2") else code for code in missing)
        return column.file.column(column.position, self._chosen, missing)

    def _open(self, keyword: str, source: Path | DataFrame, prefix: str) -> PersonTable:
        options = self.options
        if isinstance(source, str | PathLike):
            table = Table(Path(source))
            header = has_header(table, self.genotyped, [*options.trait, *options.covar, options.id_column or "IID"])
        else:
            table = Table(f"the {keyword} DataFrame", frame_lines(source), skip_titles=False)
            header = True
        return PersonTable(table, self.genotyped, header=header, id_column=options.id_column, prefix=prefix)

    def _list_requirements(self) -> dict[str, Flags]:
        """Return who passes --keep and who --remove, under the reason that is given for those who don't."""
        options = self.options
        requirements = {}
        if options.keep is not None:
            requirements["not in --keep"] = read_list("--keep", options.keep, self.pheno, options.id_column)
        if options.remove is not None:
            requirements["removed by --remove"] = ~read_list("--remove", options.remove, self.pheno, options.id_column)
        return requirements

    def _find(self, option: str, name: str, files: Sequence[PersonTable] = ()) -> FileColumn:
        """Return the first column of this name in `files`, which by default are both."""
        files = files or self._files
        for file in files:
            index = file.table.find(name)
            if index is not None:
                return FileColumn(file, index)
        choices = "; ".join(f"{file.table.path} has {examples(file.table.names, SHOWN_COLUMNS)}" for file in files)
        raise OptionError(f"{option}: there is no column {name!r}. {choices}.")

    def _find_all(self, option: str, names: Sequence[str], files: Sequence[PersonTable] = ()) -> list[FileColumn]:
        """Return the columns of these names, each once."""
        files = files or self._files
        columns = [self._find(option, name, files) for name in _expand_ranges(names, files)]
        return list(dict.fromkeys(columns))

    def _named_like_sex(self) -> list[FileColumn]:
        """Return the columns headed sex or gender, with those of the phenotype file first."""
        return [FileColumn(file, index) for file in reversed(self._files) for index in file.table.named(SEX_NAMES)]

    def _only_trait(self) -> FileColumn:
        """Return the one column of the phenotype file that has no other role."""
        table = self.pheno.table
        in_other_roles = [*self.covariates, *self.strata, *self.groups, *self.sex, *self._named_like_sex()]
        taken = {column.name for column in in_other_roles}
        candidates = [index for index in self.pheno.data_indices() if table.names[index] not in taken]
        if not candidates:
            raise InputError(f"{table.path} has no column for a trait, only {examples(table.names, SHOWN_COLUMNS)}.")
        if len(candidates) > 1:
            names = examples((table.names[index] for index in candidates), SHOWN_COLUMNS)
            raise OptionError(f"Choose a column of {table.path} with --trait: {names}.")
        return FileColumn(self.pheno, candidates[0])

    def _all_covariates(self) -> list[FileColumn]:
        """Return the columns that --covar-file alone stands for: all its data but the traits and strata."""
        file = self.covar_file or self.pheno
        taken = {column.name.lower() for column in [*self.traits, *self.strata]}
        names = [file.table.names[index] for index in file.data_indices()]
        return [self._find("--covar-file", name, [file]) for name in names if name.lower() not in taken]

    def _check_roles(self) -> None:
        for column in [*self.traits, *self.covariates]:
            if column.position == column.file.id_index:
                raise OptionError(f"Column {column.name!r} of {column.file.table.path} holds the IDs.")
        adjusted_for = {column.name for column in [*self.covariates, *self.strata]}
        for column in self.traits:
            if column.name in adjusted_for:
                raise OptionError(f"{column.name!r} can't be both a trait and a covariate or stratum.")
            if column in self.groups:
                raise OptionError(f"{column.name!r} can't be both a trait and the column of --by.")
        for column in self.categorical:
            if column.name not in adjusted_for:
                raise OptionError(f"--categorical: {column.name!r} isn't a covariate. Add it to --covar.")

    def _require_covariate_file(self, file: PersonTable) -> None:
        """Leave out the people whom the file lacks, if it gives covariates or strata. Refuse it if it gives nothing."""
        if any(column.file is file for column in [*self.covariates, *self.strata]):
            self.requirements["not in the covariate file"] = file.has_sample
            return
        also_asked_for = [*self.sex, *self.groups] if self.options.sex else self.groups
        if not any(column.file is file for column in also_asked_for):
            columns = examples(file.table.names, SHOWN_COLUMNS)
            raise OptionError(f"--covar-file: no covariate comes from {file.table.path}, which has {columns}.")


def _is_same(first: Path | DataFrame, second: Path | DataFrame) -> bool:
    """Return whether two options give one table. DataFrames can't be compared with ==, which works cell by cell."""
    return first == second if isinstance(first, Path) and isinstance(second, Path) else first is second


def _expand_ranges(names: Sequence[str], files: Sequence[PersonTable]) -> Iterator[str]:
    """Yield the names, with `PC1-PC3` as PC1, PC2 and PC3 unless a column has that very name."""
    for name in names:
        parts = NUMBERED_RANGE.fullmatch(name)
        numbers = range(int(parts["first"]), int(parts["last"]) + 1) if parts else range(0)
        if parts and len(numbers) > 1 and all(file.table.find(name) is None for file in files):
            yield from (f"{parts['prefix']}{number}" for number in numbers)
        else:
            yield name
