"""The two tables that aren't simply a header and a row for each person: Oxford's .sample, and a scan's samples.tsv."""

import re
from typing import NamedTuple

from gpuamelia.errors import InputError
from gpuamelia.readers.table import Table, plain
from gpuamelia.readers.text import suffix

OXFORD_TYPES = {"0", "D", "C", "P", "B"}  # identifier, discrete, continuous, phenotype and binary phenotype
SCAN_COLUMNS = ["trait", "sample", "value", "status"]
COMPONENT = re.compile(r"PC\d+")


class ColumnRoles(NamedTuple):
    """What a table's format says about its columns, by their indices."""

    not_data: frozenset[int] = frozenset()  # used as a trait or covariate only if an option names them
    categorical: frozenset[int] = frozenset()
    escapes_ids: bool = False  # whether an ID that a spreadsheet would take for a formula has an apostrophe before it


def apply_layout(table: Table) -> ColumnRoles:
    """Drop the rows that describe nobody from a table whose header has been read, and return its columns' roles."""
    if table.names[:4] == SCAN_COLUMNS:
        return _read_scan_samples(table)
    types = [cell.upper() for cell in table.first_row()]
    is_oxford = suffix(table.path) == ".sample" or plain(table.names[0]) in ("id1", "id")
    # Without a letter, the row could be that of a person called 0, unless the header is Oxford's too.
    has_types = set(types) != {"0"} or plain(table.names[0]) == "id1"
    if is_oxford and has_types and types[0] == "0" and set(types) <= OXFORD_TYPES and len(table) > 1:
        table.keep_rows([row > 0 for row in range(len(table))])
        return ColumnRoles(
            not_data=frozenset(index for index, kind in enumerate(types) if kind == "0"),
            categorical=frozenset(index for index, kind in enumerate(types) if kind == "D"),
        )
    return ColumnRoles()


def _read_scan_samples(table: Table) -> ColumnRoles:
    """Keep the rows of the people who were analysed. One who was left out of a trait has NA in that trait's row."""
    was_used = [status.startswith("used") for status in table.column(SCAN_COLUMNS.index("status"))]
    if not any(was_used):
        raise InputError(f"{table.path} has the columns of a scan's samples.tsv, but nobody's status is 'used'.")
    table.keep_rows(was_used)
    not_components = frozenset(index for index, name in enumerate(table.names) if not COMPONENT.fullmatch(name))
    return ColumnRoles(not_data=not_components, escapes_ids=True)
