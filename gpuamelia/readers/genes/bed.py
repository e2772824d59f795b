"""BED, and the same columns counted from 1."""

from collections.abc import Sequence

from gpuamelia.readers.genes.lines import Lines, contig_name, is_position
from gpuamelia.readers.genes.records import Ranges
from gpuamelia.readers.table import plain

CHROM_NAMES = (
    "chrom",
    "chr",
    "chromosome",
    "contig",
    "seqnames",
    "seqname",
    "chromosomescaffoldname",
    "chromosomename",
)
START_NAMES = (
    "start",
    "chromstart",
    "txstart",
    "startpos",
    "startposition",
    "genestart",
    "genestartbp",
    "begin",
    "from",
)
END_NAMES = ("end", "chromend", "txend", "endpos", "endposition", "geneend", "geneendbp", "stop", "to")
GENE_NAMES = (
    "genename",
    "symbol",
    "genesymbol",
    "hgncsymbol",
    "gene",
    "generefgene",
    "setid",
    "set",
    "group",
    "geneid",
)


def header_places(cells: Sequence[str]) -> list[int] | None:
    """The columns of the contig, start, end and, if there is one, name; None if this isn't a header."""
    names = [plain(cell) for cell in cells]
    wanted = (CHROM_NAMES, START_NAMES, END_NAMES, (*GENE_NAMES, "name"))
    places = [next((names.index(name) for name in spellings if name in names), -1) for spellings in wanted]
    if min(places[:3]) < 0:
        return None
    others = [place for place in range(len(cells)) if place not in places]
    return places if places[3] >= 0 else places[:3] + others[:1]


def read_bed(lines: Lines) -> Ranges:
    return _read(lines, Ranges(understood_as="BED (starts count from 0)"), 1)


def read_ranges(lines: Lines) -> Ranges:
    return _read(lines, Ranges(understood_as="ranges (starts count from 1)"), 0)


def _read(lines: Lines, ranges: Ranges, shift: int) -> Ranges:
    places = header_places(lines.commented_header) or [0, 1, 2, 3]
    named = None
    for number, cells in lines:
        if len(cells) <= places[1] or not is_position(cells[places[1]]):
            if header := header_places(cells):
                places = header
                continue
            if not ranges.name and not any(cell[:1].isdigit() for cell in cells[1:3]):
                continue  # a title, or a header in other words
        picked = [cells[place] for place in places if place < len(cells) and cells[place]]
        named = len(picked) == 4 if named is None else named
        if len(picked) != 3 + named:
            columns = "contig, start, end and name" if named else "contig, start and end, with no name,"
            raise lines.fault(number, f"expected {columns} like the first line, and found {len(cells)} cells.")
        start, end = lines.position(number, picked[1]) + shift, lines.position(number, picked[2])
        if start > end:
            remedy = " If its starts count from 1, give --genes-format ranges." if shift and start == end + 1 else ""
            raise lines.fault(number, f"the range from {picked[1]} to {picked[2]} holds no base.{remedy}")
        chrom = contig_name(picked[0])
        name = picked[3] if named and picked[3] != "." else f"{chrom}:{start}-{end}"
        ranges.add(name, chrom, max(start, 1), max(end, 1))
    return ranges
