"""UCSC's refFlat: a transcript a line, with its exons counted from 0. refGene has the same middle columns."""

from gpuamelia.readers.genes.lines import Lines
from gpuamelia.readers.genes.records import Ranges


def read_refflat(lines: Lines) -> Ranges:
    ranges = Ranges(gene_models=True, understood_as="refFlat (exons)")
    for number, cells in lines:
        if len(cells) < 11:
            raise lines.fault(number, f"refFlat has 11 columns, and this has {len(cells)}.")
        if cells[9] == "exonStarts":
            continue
        # refGene and its kin start with a bin number, and name the gene in column 13.
        binned = cells[0].isdecimal() and len(cells) >= 15
        starts, ends = ([lines.position(number, text) for text in cell.rstrip(",").split(",")] for cell in cells[9:11])
        if not len(starts) == len(ends) == lines.position(number, cells[8]):
            raise lines.fault(number, f"{cells[8]} exons are given {len(starts)} starts and {len(ends)} ends.")
        for start, end in zip(starts, ends, strict=True):
            if start > end:
                raise lines.fault(number, f"the exon from {start} to {end} ends before it starts.")
            if start < end:
                ranges.add(cells[12 if binned else 0], cells[2], start + 1, end)
    return ranges
