"""What a unit of work found, and its stored form: a NumPy .npz archive of named columns, with no pickles."""

from dataclasses import dataclass, field, fields
from io import BytesIO

import numpy as np

Table = dict[str, np.ndarray]


@dataclass
class Outcome:
    results: Table = field(default_factory=dict)  # findings, with the trait's and mask's places, gene and test
    sightings: Table = field(default_factory=dict)  # a row for each set and contig: where its records are
    blocked: Table = field(default_factory=dict)  # trait, gene and zone of the sets that needed a null there isn't
    accounts: Table = field(default_factory=dict)  # see run.reading
    text: Table = field(default_factory=dict)  # "variants": the lines of variants.tsv, as bytes
    effort: Table = field(default_factory=dict)  # the seconds of each stage

    def to_bytes(self) -> bytes:
        columns = {
            f"{table.name}.{name}": column.astype(str) if column.dtype == object else column
            for table in fields(self)
            for name, column in getattr(self, table.name).items()
        }
        np.savez(file := BytesIO(), **columns)
        return file.getvalue()

    @classmethod
    def from_bytes(cls, stored: bytes, *tables: str) -> "Outcome":
        """Only the tables named, if any are."""
        outcome = cls()
        with np.load(BytesIO(stored), allow_pickle=False) as archive:
            for key in archive.files:
                table, name = key.split(".")
                if table in tables or not tables:
                    column = archive[key]
                    getattr(outcome, table)[name] = column.astype(object) if column.dtype.kind == "U" else column
        return outcome


def table_of(rows: list[tuple], *names: str) -> Table:
    columns = list(zip(*rows, strict=True)) or [()] * len(names)
    return {
        name: np.array(column, object if column and isinstance(column[0], str) else np.int64)
        for name, column in zip(names, columns, strict=True)
    }
