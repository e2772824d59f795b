"""Writes a workbook's sheet or a pandas DataFrame as tab-separated lines, for the readers of text."""

import datetime
import io
import math
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

from gpuamelia.errors import InputError, first_line

if TYPE_CHECKING:
    from pandas import DataFrame

# A workbook is a ZIP archive or, before Excel 2007, a compound file. Many a ".xls" is really tab-separated text.
WORKBOOK_MAGIC = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_LAST_EXACT_INTEGER = 2**53


def workbook_text(path: Path, data: bytes) -> str:
    """Return the workbook's one sheet of data, with a line for each row. Several such sheets are refused."""
    from python_calamine import CalamineError, SheetTypeEnum, SheetVisibleEnum, load_workbook

    try:
        workbook = load_workbook(io.BytesIO(data))
        sheets = [
            workbook.get_sheet_by_name(sheet.name, load_merged_cells=False)
            for sheet in workbook.sheets_metadata
            if sheet.typ == SheetTypeEnum.WorkSheet and sheet.visible == SheetVisibleEnum.Visible
        ]
    except CalamineError as error:
        raise InputError(
            f"{path} is an archive or a workbook that can't be read ({first_line(error)}). "
            "Unpack it, or save it again with no password."
        ) from None
    sheets = [sheet for sheet in sheets if sheet.height > 0]
    if len(sheets) > 1:
        names = ", ".join(repr(sheet.name) for sheet in sheets[:5])
        raise InputError(f"{path} has {len(sheets)} sheets with data ({names}). Save the one to use as its own file.")
    if not sheets:
        return ""
    # Empty rows at the top are kept, so that a message's line is the sheet's row. Empty columns at the left are not.
    empty_rows, _ = sheets[0].start or (0, 0)
    return "\n" * empty_rows + "".join("\t".join(map(cell_text, row)) + "\n" for row in sheets[0].to_python())


def frame_lines(frame: "DataFrame") -> Iterable[tuple[int, str]]:
    """Return the header as line 0, and then the rows from line 1. The index comes first, unless it only counts rows."""
    import pandas as pd

    columns = [frame.iloc[:, position] for position in range(frame.shape[1])]
    names = list(frame.columns)
    index = frame.index
    if not isinstance(index, pd.RangeIndex) or index.name is not None:
        # An index that was set from a column may have been kept as a column too.
        levels = [level for level, name in enumerate(index.names) if name is None or name not in names]
        columns = [index.get_level_values(level) for level in levels] + columns
        names = [index.names[level] for level in levels] + names
    cells = [map(cell_text, column.to_numpy(object, na_value=None).tolist()) for column in columns]
    header = "\t".join(map(cell_text, names))
    return enumerate([header, *map("\t".join, zip(*cells, strict=True))])


def cell_text(value: object) -> str:
    """Return a cell's value as it would be typed. A number keeps every digit, and the ID 1001 isn't "1001.0"."""
    if isinstance(value, float):
        if value.is_integer() and abs(value) <= _LAST_EXACT_INTEGER:
            return str(int(value))
        return "" if math.isnan(value) else str(value)
    if value is None:
        return ""
    if isinstance(value, datetime.datetime) and value.time() == datetime.time():
        value = value.date()
    text = str(value).replace("\t", " ").replace("\r", " ").replace("\n", " ")
    return '"' + text.replace('"', '""') + '"' if '"' in text else text
