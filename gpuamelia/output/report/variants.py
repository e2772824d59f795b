"""The little that the report needs from variants.tsv, found without parsing all of it."""

import re
from collections.abc import Iterable
from pathlib import Path
from typing import BinaryIO, NamedTuple

import pandas as pd

from gpuamelia.contigs import canonical
from gpuamelia.output import tsv
from gpuamelia.output.report.tables import ReportTables
from gpuamelia.output.saved_table import TEXT_COLUMNS, read_table

SAMPLED_LINES = 8000  # for each trait
GROUPS = ("case", "control")
_BYTES_A_LINE = 200  # more than most lines have


class VariantLines(NamedTuple):
    """Parts of variants.tsv, with the call rates `case_rate` and `control_rate` added."""

    pictured: pd.DataFrame  # every line of the genes that were asked for
    sample: pd.DataFrame  # lines evenly spread over the file
    is_whole: bool  # the sample is the whole file


def read_variants(path: Path, genes: set[tuple[str, str]], tables: ReportTables) -> VariantLines:
    """Return the lines of each (trait, gene), and a sample of all the lines."""
    size = path.stat().st_size
    stride = size // (SAMPLED_LINES * len(tables.traits))
    # A name that holds a tab or a line break is quoted, and only a full parser can then tell where cells end.
    names = "".join(tables.names["trait"] + tables.names["gene"] + tables.names["mask"])
    is_whole = stride < _BYTES_A_LINE or re.search("[\t\r\n]", names) is not None
    with path.open("rb") as file:
        header = file.readline()
        if is_whole:
            candidates = sample = _parse(header, [file.read()], tables)
        else:
            cells = {tsv.text_cell(gene).encode() for _, gene in genes}
            candidates = _parse(header, [line for line in file if line.split(b"\t", 2)[1] in cells], tables)
            sample = _parse(header, _lines_after(file, range(0, size, stride)), tables)
    pairs = zip(candidates["trait"].tolist(), candidates["gene"].tolist(), strict=True)
    return VariantLines(candidates.loc[[pair in genes for pair in pairs]], sample, is_whole)


def _lines_after(file: BinaryIO, offsets: Iterable[int]) -> Iterable[bytes]:
    """Yield the first line that starts after each offset."""
    for offset in offsets:
        file.seek(offset)
        file.readline()
        yield file.readline()


def _parse(header: bytes, lines: Iterable[bytes], tables: ReportTables) -> pd.DataFrame:
    """Return these lines of variants.tsv as a table, with each group's call rate added."""
    table = read_table(header + b"".join(lines))
    text_columns = [name for name in table.columns if name in TEXT_COLUMNS]
    table = table.fillna(dict.fromkeys(text_columns, ""))
    # A table with no lines, as a meta-analysis has, doesn't show which columns hold numbers.
    table = table.astype({name: object if name in text_columns else float for name in table.columns})

    # Y is called in males alone, so a share of everyone would not be its call rate.
    on_y = table["chrom"].isin([name for name in table["chrom"].unique() if canonical(name, tables.autosomes) == "Y"])
    for group in GROUPS:
        sizes = {name: trait[f"{group}s"] or trait["people"] for name, trait in tables.traits.items()}
        rate = table[f"{group}_called"] / table["trait"].map(sizes).astype(float)
        table[f"{group}_rate"] = rate.mask(on_y)
    return table
