"""Tables with a row for each person: their header, their ID column, and the join to the genotyped samples."""

from collections.abc import Collection, Mapping, Sequence
from itertools import repeat
from pathlib import Path

import numpy as np

from gpuamelia.errors import InputError, OptionError
from gpuamelia.model.arrays import Flags
from gpuamelia.readers.column import Column, is_value
from gpuamelia.readers.table import Table, plain
from gpuamelia.readers.text import examples, suffix

ID_NAMES: tuple[str, ...] = (
    "iid",
    "indid",
    "individualid",
    "id2",
    "sampleid",
    "sample",
    "samplename",
    "id",
    "individual",
)
ID_NAMES += ("subjectid", "subject", "participantid", "participant", "personid", "patientid", "eid", "feid")
FAMILY_NAMES = ("fid", "famid", "familyid", "id1")
PARENT_NAMES = ("pat", "mat", "fatid", "matid", "motid", "patid", "paternalid", "maternalid", "father", "mother")
PLINK_SUFFIXES = (".fam", ".psam", ".ped")
FAM_COLUMNS = ["FID", "IID", "PAT", "MAT", "SEX"]
SEARCHED_COLUMNS = 8


class People:
    """A table joined to the genotyped samples, which `places` numbers."""

    def __init__(
        self,
        path: Path,
        places: Mapping[str, int],
        *,
        id_column: str | None = None,
        wanted: Collection[str] = (),
        stem: str = "PHENO",
        is_list: bool = False,
    ) -> None:
        self.table = table = Table(path)
        self.places = places
        self.plink = suffix(path) in (".fam", ".psam")
        if self._has_header([*wanted, id_column or "IID"], is_list):
            table.take_header()
        else:
            self._name_by_position(stem)
        named = table.find(id_column) if id_column else None
        self.id_place = self._id_place() if named is None else named
        self.ids = table.column(self.id_place)
        self.sample = self._samples(self.id_place)  # of each row; -1 for someone who isn't genotyped
        self._matched = np.flatnonzero(self.sample >= 0)
        self.row = np.full(len(places), -1)  # of each sample; the first, if there are several
        self.row[self.sample[self._matched[::-1]]] = self._matched[::-1]

    def _has_header(self, wanted: Collection[str], is_list: bool) -> bool:
        first = self.table.first_row()
        if any(cell in self.places for cell in [*first[:2], "_".join(first[:2])] if not is_value(cell)):
            return False
        names = {plain(cell) for cell in first}
        if names & {*ID_NAMES} or first[0].startswith("#") or any(name in first for name in wanted):
            return True
        if is_list or suffix(self.table.path) in PLINK_SUFFIXES or any(map(is_value, filter(None, first))):
            return False
        return not self.table.first_row_recurs()

    def _name_by_position(self, stem: str) -> None:
        """PLINK's names for the columns of a file that has no header."""
        table, width = self.table, len(self.table.first_row())
        table.name_columns([*FAM_COLUMNS[:2], *repeat("", width)][:width])
        leading = ["IID"]
        if width > 1 and (self._matches(1) >= max(1, self._matches(0, joined=False)) or not self._matches(0)):
            leading = FAM_COLUMNS[:2]
        if width == 2 and not self._matches(0, joined=False) < self._matches(1):
            leading = ["IID"]
        looks_like_fam = width == 6 and len(leading) == 2 and all("0" in table.column(place) for place in (2, 3))
        if width >= 5 and (suffix(table.path) in PLINK_SUFFIXES or (looks_like_fam and stem == "PHENO")):
            leading, self.plink = FAM_COLUMNS, True
        table.names = leading + [f"{stem}{number + 1}" for number in range(width - len(leading))]

    def _samples(self, place: int, *, joined: bool = True) -> np.ndarray:
        """The sample that each row names in this column, alone or as PLINK's FID_IID."""
        ids, find = self.table.column(place), self.places.get
        found = np.fromiter(map(find, ids, repeat(-1)), np.int64, len(ids))
        if not joined or "_" not in "".join(self.places):
            return found
        for family in self.table.named(FAMILY_NAMES)[:1]:
            if family != place:
                names = map("_".join, zip(self.table.column(family), ids, strict=True))
                both = np.fromiter(map(find, names, repeat(-1)), np.int64, len(ids))
                found = np.where(both >= 0, both, found)
        if found.max() < 0:
            found = np.array([find(f"{name}_{name}", find(f"0_{name}", -1)) for name in ids])
        return found

    def _matches(self, place: int, *, joined: bool = True) -> int:
        return int(np.count_nonzero(np.bincount(self._samples(place, joined=joined) + 1)[1:]))

    def _id_place(self) -> int:
        table = self.table
        candidates = table.named(ID_NAMES[:1]) or table.named(ID_NAMES)
        candidates = candidates or list(range(min(len(table.names), SEARCHED_COLUMNS)))
        if len(candidates) == 1:
            return candidates[0]
        table.load(candidates)
        matches = {place: self._matches(place) for place in candidates}
        best = max(candidates, key=matches.__getitem__)
        for place in candidates:
            if 2 * matches[place] > matches[best] and not np.array_equal(self._samples(place), self._samples(best)):
                raise OptionError(
                    f"{table.path}: columns {table.names[best]!r} and {table.names[place]!r} both hold names of "
                    "genotyped samples. Choose one with --id-column, or head it IID."
                )
        return best

    def require_overlap(self) -> None:
        if len(self._matched):
            return
        table = self.table
        remedy = "IDs are compared as text, so 007 isn't 7. If they are in another column, give --id-column."
        raise InputError(
            f"{table.path} has no ID in common with the genotypes. Its column {table.names[self.id_place]!r} has "
            f"{examples(self.ids)}; the genotypes have {examples(self.places)}. {remedy}"
        )

    def data_places(self) -> list[int]:
        """The named columns that don't identify anyone."""
        table = self.table
        identifying = {self.id_place, *table.named(ID_NAMES + FAMILY_NAMES + PARENT_NAMES + ("sid",))}
        return [place for place, name in enumerate(table.names) if name and place not in identifying]

    def not_genotyped(self) -> list[str]:
        rows = np.flatnonzero(self.sample < 0).tolist()
        return sorted({self.ids[row] or f"(no ID on line {self.table.numbers[row]})" for row in rows})

    def column(self, place: int, chosen: Flags, missing: Sequence[str]) -> Column:
        """The column, checked to have one value for each of the chosen samples."""
        column = Column(self.table, place, self.row, missing, plink=self.plink)
        samples = self.sample[self._matched]
        for row in self._matched[(self.row[samples] != self._matched) & chosen[samples]].tolist():
            first = self.row[self.sample[row]]
            if column.level(column.cells[first]) != column.level(column.cells[row]):
                raise InputError(
                    f"{self.table.path}, lines {self.table.numbers[first]} and {self.table.numbers[row]}: "
                    f"{self.ids[row]!r} is listed twice, with {column.name} {column.cells[first]!r} and "
                    f"{column.cells[row]!r}. Keep one of the lines."
                )
        return column
