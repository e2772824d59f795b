"""UCSC's refFlat: a transcript a line, with its exons counted from 0. refGene has the same middle columns."""

from itertools import compress, repeat
from operator import lt

from gpuamelia.readers.genes.lines import Lines
from gpuamelia.readers.genes.records import Ranges


def read_refflat(lines: Lines) -> Ranges:
    ranges = Ranges(gene_models=True, understood_as="refFlat (exons)")
    empty_exons = 0
    for number, cells in lines:
        if len(cells) < 11:
            raise lines.fault(number, f"refFlat has 11 columns, and this has {len(cells)}.")
        if cells[9] == "exonStarts":
            continue
        # refGene and its kin start with a bin number, and name the gene in column 13.
        has_bin = cells[0].isdecimal() and len(cells) >= 15
        name = cells[12 if has_bin else 0]
        chrom = cells[2]
        starts = lines.positions(repeat(number), cells[9].rstrip(",").split(","))
        ends = lines.positions(repeat(number), cells[10].rstrip(",").split(","))
        if not len(starts) == len(ends) == lines.position(number, cells[8]):
            raise lines.fault(number, f"{cells[8]} exons are given {len(starts)} starts and {len(ends)} ends.")

        # One accession may align at several loci, so a transcript is known by where it starts.
        transcript = f"{chrom}:{starts[0] + 1}"
        if not all(map(lt, starts, ends)):
            for start, end in zip(starts, ends, strict=True):
                if start > end:
                    raise lines.fault(number, f"the exon from {start} to {end} ends before it starts.")
            has_length = list(map(lt, starts, ends))
            empty_exons += has_length.count(False)
            starts = list(compress(starts, has_length))
            ends = list(compress(ends, has_length))
        ranges.name += [name] * len(starts)
        ranges.chrom += [chrom] * len(starts)
        ranges.model += [transcript] * len(starts)
        ranges.start += [start + 1 for start in starts]
        ranges.end += ends
    ranges.note_skipped(empty_exons)
    return ranges
