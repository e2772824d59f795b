"""BED, and the same columns counted from 1."""

import re
from collections.abc import Sequence

from gpuamelia.readers.genes.headings import CHROM_NAMES, END_NAMES, GENE_NAMES, START_NAMES
from gpuamelia.readers.genes.lines import Lines, is_position
from gpuamelia.readers.genes.records import Ranges
from gpuamelia.readers.table import plain

_STANDARD_COLUMNS = [0, 1, 2, 3]
_BLOCK_LIST = re.compile(r"\d{1,12}(,\d{1,12})*,?")
_IF_ONE_BASED = " If the file's starts count from 1, give --genes-format ranges."


def header_columns(cells: Sequence[str]) -> list[int] | None:
    """Return the columns of the contig, start, end and, if there is one, name. Return None if this isn't a header."""
    names = [plain(cell) for cell in cells]
    columns = []
    for spellings in (CHROM_NAMES, START_NAMES, END_NAMES, (*GENE_NAMES, "name")):
        columns.append(next((names.index(name) for name in spellings if name in names), -1))
    if min(columns[:3]) < 0:
        return None
    if columns[3] >= 0:
        return columns
    others = [column for column, name in enumerate(names) if column not in columns and name not in ("strand", "width")]
    return columns[:3] + others[:1]


def read_bed(lines: Lines) -> Ranges:
    return _read(lines, Ranges(understood_as="BED (starts count from 0)"), zero_based=True)


def read_ranges(lines: Lines) -> Ranges:
    return _read(lines, Ranges(understood_as="ranges (starts count from 1)"), zero_based=False)


def _read(lines: Lines, ranges: Ranges, *, zero_based: bool) -> Ranges:
    columns = header_columns(lines.commented_header) or _STANDARD_COLUMNS
    has_names = None  # as the first line of data decides
    empty_features = 0
    header_width = 0  # of a header that the next line may prove to lack a cell
    for number, cells in lines:
        if header_width and _has_row_number(cells, header_width, columns):
            columns = [column + 1 for column in columns]
        header_width = 0
        if len(cells) <= columns[1] or not is_position(cells[columns[1]]):
            if header := header_columns(cells):
                columns = header
                header_width = len(cells)
                continue
            headings = set(map(plain, cells))
            if len(cells) == 3 and not headings.isdisjoint(GENE_NAMES) and not headings.isdisjoint(START_NAMES):
                raise lines.fault(number, "this header needs columns for the contig, the start and the end.")
            if has_names is None and not any(cell[:1].isdigit() for cell in cells[1:3]):
                continue  # a title, or a header in other words

        values = [cells[column] for column in columns if column < len(cells) and cells[column]]
        if has_names is None:
            has_names = len(values) == 4
        if len(values) != 3 + has_names:
            expected = "contig, start, end and name" if has_names else "contig, start and end, with no name,"
            raise lines.fault(number, f"expected {expected} like the first line, and found {len(cells)} cells.")

        chrom = lines.contig(number, values[0])
        start = lines.position(number, values[1]) + zero_based
        end = lines.position(number, values[2])
        name = values[3] if has_names else ""
        if name == "+":
            raise lines.fault(
                number, "the name is a strand. For Picard's format, give --genes-format interval-list, or add names."
            )
        if zero_based and start == end + 1:  # as BED marks an insertion between two bases
            empty_features += 1
        elif start > end:
            raise lines.fault(number, f"the range from {values[1]} to {values[2]} holds no base.")
        elif zero_based and len(cells) >= 12 and (blocks := _blocks(lines, number, cells, end - start + 1)):
            for offset, size in blocks:
                if size:
                    ranges.add(name, chrom, start + offset, start + offset + size - 1, f"{chrom}:{start}-{end}")
                else:
                    empty_features += 1
        else:
            ranges.add(name, chrom, max(start, 1), max(end, 1))
    ranges.note_skipped(empty_features, _IF_ONE_BASED)
    return ranges


def _has_row_number(cells: list[str], header_width: int, columns: list[int]) -> bool:
    """Return whether the line starts with a row number, which R and pandas write under no heading."""
    if len(cells) != header_width + 1 or not cells[0].isdecimal():
        return False
    return is_position(cells[columns[1] + 1]) and is_position(cells[columns[2] + 1])


def _blocks(lines: Lines, number: int, cells: list[str], length: int) -> list[tuple[int, int]] | None:
    """Return the offset and size of each of BED12's blocks, or None if columns 10 to 12 hold something else."""
    count, sizes_cell, offsets_cell = (cell.replace(" ", "") for cell in cells[9:12])
    if not all(map(_BLOCK_LIST.fullmatch, (count, sizes_cell, offsets_cell))) or cells[5] not in ("+", "-", "."):
        return None
    sizes = [int(size) for size in sizes_cell.rstrip(",").split(",")]
    offsets = [int(offset) for offset in offsets_cell.rstrip(",").split(",")]
    blocks = list(zip(offsets, sizes, strict=False))
    counts_agree = count == str(len(sizes)) == str(len(offsets))
    if counts_agree and min(offsets) == 0 and max(map(sum, blocks)) == length:
        return blocks
    if "," not in sizes_cell + offsets_cell:  # three further columns of numbers
        return None
    raise lines.fault(
        number,
        f"its {count} blocks, with {len(sizes)} sizes and {len(offsets)} starts, don't run from the feature's start to "
        "its end. Correct them, or keep only the first four columns.",
    )
