"""A table with a row for each person: its header, its column of IDs, and the join to the genotyped samples."""

from collections.abc import Collection, Iterator, Sequence

import numpy as np

from gpuamelia.errors import InputError, OptionError
from gpuamelia.model.arrays import Flags, Ints
from gpuamelia.readers.cells import is_value
from gpuamelia.readers.column import TableColumn
from gpuamelia.readers.phenotypes.ids import FAMILY_NAMES, ID_NAMES, PARENT_NAMES, GenotypedSamples, count_matched
from gpuamelia.readers.phenotypes.layouts import ColumnRoles, apply_layout
from gpuamelia.readers.table import Table, plain
from gpuamelia.readers.text import examples, suffix

PLINK_SUFFIXES = (".fam", ".psam", ".ped")
FAM_COLUMNS = ["FID", "IID", "PAT", "MAT", "SEX"]
SEARCHED_COLUMNS = 8  # If no heading says which column has the IDs, this many are tried.


def has_header(table: Table, genotyped: GenotypedSamples, expected: Collection[str], *, is_list: bool = False) -> bool:
    """Return whether the first row is a header. `expected` has the column names that the user's options gave."""
    cells = table.first_row()
    possible_ids = [*cells[:2], "_".join(cells[:2])]
    if any(name in genotyped and not is_value(name) for name in possible_ids):
        return False
    if cells[0].startswith("#") or any(plain(cell) in ID_NAMES or cell in expected for cell in cells):
        return True
    if is_list or suffix(table.path) in PLINK_SUFFIXES:
        return False
    if any(is_value(cell) for cell in cells if cell):
        return False
    return not table.first_row_recurs()


class PersonTable:
    """A table joined to the genotyped samples."""

    def __init__(
        self, table: Table, genotyped: GenotypedSamples, *, header: bool, id_column: str | None, prefix: str = "PHENO"
    ) -> None:
        """Without a `header`, the columns after the IDs are named with `prefix` and a number, as PLINK names them."""
        self.table = table
        self.genotyped = genotyped
        self.plink = suffix(table.path) in (".fam", ".psam")
        if header:
            table.take_header()
            self.roles = apply_layout(table)
        else:
            self.roles = ColumnRoles()
            self._name_by_position(prefix)
        named_index = table.find(id_column) if id_column else None
        self.id_index = self._find_id_column() if named_index is None else named_index
        self.ids = table.column(self.id_index)

        self.sample_of_row = self._match(self.id_index)  # -1 for someone who isn't genotyped
        matched_rows = np.flatnonzero(self.sample_of_row >= 0)
        matched_samples = self.sample_of_row[matched_rows]
        self.row_of_sample = np.full(len(genotyped), -1)  # -1 for a sample that the table lacks
        # Assigning from the last row to the first leaves the first row of someone who is listed twice.
        self.row_of_sample[matched_samples[::-1]] = matched_rows[::-1]
        self._repeated_rows = matched_rows[self.row_of_sample[matched_samples] != matched_rows]

    @property
    def has_sample(self) -> Flags:
        """For each genotyped sample, whether the table has a row for it."""
        return self.row_of_sample >= 0

    def _name_by_position(self, prefix: str) -> None:
        table = self.table
        width = len(table.first_row())
        # Matching by FID_IID needs these two names, so they stand until the layout is known.
        table.name_columns((["FID", "IID"] + [""] * width)[:width])
        leading = ["FID", "IID"] if width > 1 and self._ids_are_second(width) else ["IID"]
        # In a .fam under another name, the two parents are unknown for somebody.
        looks_like_fam = width == 6 and len(leading) == 2 and "0" in table.column(2) and "0" in table.column(3)
        if width >= 5 and (suffix(table.path) in PLINK_SUFFIXES or (looks_like_fam and prefix == "PHENO")):
            leading = FAM_COLUMNS
            self.plink = True
        table.names = leading + [f"{prefix}{number + 1}" for number in range(width - len(leading))]

    def _ids_are_second(self, width: int) -> bool:
        """Return whether a table with no header starts with FID and IID, and not with IID alone."""
        matches_in_first = count_matched(self.genotyped.match_exactly(self.table.column(0)))
        matches_in_second = count_matched(self._match(1))
        if width == 2:
            return matches_in_second > matches_in_first  # Otherwise the second column is the data.
        return matches_in_second >= max(1, matches_in_first) or count_matched(self._match(0)) == 0

    def _match(self, index: int) -> Ints:
        """Return the sample that each row names in this column, or -1."""
        ids = self.table.column(index)
        if self.roles.escapes_ids:
            ids = [name if name in self.genotyped else name.removeprefix("'") for name in ids]
        return self.genotyped.match(ids, self._families(index))

    def _families(self, id_index: int) -> Iterator[str] | None:
        """Return each row's family ID, if there is such a column. It is cut out only if the iterator is used."""
        indices = self.table.named(FAMILY_NAMES)[:1]
        if indices in ([], [id_index]):
            return None
        return (cell for index in indices for cell in self.table.column(index))

    def _find_id_column(self) -> int:
        """Return the index of the column of IDs: by its heading, or else by how many samples it names."""
        table = self.table
        candidates = table.named(["iid"]) or table.named(ID_NAMES) or range(min(len(table.names), SEARCHED_COLUMNS))
        if len(candidates) == 1:
            return candidates[0]
        samples = {index: self._match(index) for index in candidates}
        counts = {index: count_matched(samples[index]) for index in candidates}
        best = max(candidates, key=counts.__getitem__)
        for index in candidates:
            if 2 * counts[index] > counts[best] and not np.array_equal(samples[index], samples[best]):
                raise OptionError(
                    f"{table.path}: columns {table.names[best]!r} and {table.names[index]!r} both hold names of "
                    "genotyped samples. Choose one with --id-column, or head it IID."
                )
        return best

    def require_overlap(self) -> None:
        """Refuse a table that names none of the genotyped samples."""
        if not self.has_sample.any():
            raise InputError(
                f"{self.table.path} has no ID in common with the genotypes. Its column "
                f"{self.table.names[self.id_index]!r} has {examples(self.ids)}; the genotypes have "
                f"{examples(self.genotyped.names)}. IDs are compared as text, so 007 isn't 7. "
                "If they are in another column, give --id-column."
            )

    def data_indices(self) -> list[int]:
        """Return the indices of the named columns that don't identify anyone."""
        identifying = {self.id_index, *self.roles.not_data}
        identifying |= {*self.table.named((*ID_NAMES, *FAMILY_NAMES, *PARENT_NAMES, "sid"))}
        return [index for index, name in enumerate(self.table.names) if name and index not in identifying]

    def not_genotyped(self) -> list[str]:
        """Return the sorted IDs that match no sample."""
        rows = np.flatnonzero(self.sample_of_row < 0).tolist()
        return sorted({self.ids[row] or f"(no ID on line {self.table.line_numbers[row]})" for row in rows})

    def load(self, indices: Collection[int], chosen: Flags) -> None:
        """Cut out these columns, and check that they can't have shifted in the rows of the `chosen` samples."""
        is_used = np.append(chosen, False)[self.sample_of_row]  # Sample -1 takes the appended value.
        self.table.load(indices, parse_measurements=True, is_used=is_used)

    def column(self, index: int, chosen: Flags, missing: Sequence[str]) -> TableColumn:
        """Return a column's value for each sample. A `chosen` sample that is listed twice must have one value."""
        column = TableColumn(self.table, index, self.row_of_sample, missing, plink=self.plink)
        repeated_rows = self._repeated_rows[chosen[self.sample_of_row[self._repeated_rows]]]
        first_rows = self.row_of_sample[self.sample_of_row[repeated_rows]]
        for first_row, row in zip(first_rows.tolist(), repeated_rows.tolist(), strict=True):
            first_cell = self.table.cell(first_row, index)
            cell = self.table.cell(row, index)
            if cell != first_cell and column.level_of(cell) != column.level_of(first_cell):
                line_numbers = self.table.line_numbers
                raise InputError(
                    f"{self.table.path}, lines {line_numbers[first_row]} and {line_numbers[row]}: {self.ids[row]!r} "
                    f"is listed twice, with {column.name} {first_cell!r} and {cell!r}. Keep one of the lines."
                )
        return column
