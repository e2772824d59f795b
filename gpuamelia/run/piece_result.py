"""What one piece of a scan found, and its stored form: a NumPy .npz archive of named columns, with no pickles."""

from dataclasses import dataclass, field, fields
from io import BytesIO

import numpy as np

Table = dict[str, np.ndarray]


@dataclass
class PieceResult:
    """Each field is a table of named columns, and is empty until the step that fills it."""

    # The findings of every test, with the gene's name, the test's name, and the indices of the trait and the mask.
    results: Table = field(default_factory=dict)
    # A row for each gene and contig: the positions and file addresses of its records in this piece.
    gene_extents: Table = field(default_factory=dict)
    # The trait, gene and ploidy region of each set that needed a null model which could not be fitted.
    blocked: Table = field(default_factory=dict)
    # What became of the piece's alleles. run.piece_summary writes this, and run.accounts adds it up.
    accounts: Table = field(default_factory=dict)
    # The piece's lines of an output table, as bytes. They stay on disk until that table is written.
    text: Table = field(default_factory=dict)
    # The seconds that each step took.
    effort: Table = field(default_factory=dict)

    def to_bytes(self) -> bytes:
        """Return the archive, whose arrays are named `table.column`."""
        columns = {}
        for table in fields(self):
            for name, column in getattr(self, table.name).items():
                columns[f"{table.name}.{name}"] = column.astype(str) if column.dtype == object else column
        archive = BytesIO()
        np.savez(archive, **columns)
        return archive.getvalue()

    @classmethod
    def from_bytes(cls, stored: bytes, *tables: str) -> "PieceResult":
        """Return the result in an archive. If any tables are named, the others are left empty."""
        result = cls()
        with np.load(BytesIO(stored), allow_pickle=False) as archive:
            for key in archive.files:
                table, name = key.split(".")
                if table in tables or not tables:
                    column = archive[key]
                    getattr(result, table)[name] = column.astype(object) if column.dtype.kind == "U" else column
        return result


def table_of(rows: list[tuple], *names: str) -> Table:
    """Return rows of text and whole numbers as columns with these names."""
    columns = list(zip(*rows, strict=True)) or [()] * len(names)
    return {
        name: np.array(column, object if column and isinstance(column[0], str) else np.int64)
        for name, column in zip(names, columns, strict=True)
    }
