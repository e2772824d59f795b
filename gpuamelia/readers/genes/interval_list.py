"""Picard's interval list: a SAM header, and then `chr1 10001 19000 + ABC1`, counted from 1."""

from gpuamelia.readers.genes.lines import Lines
from gpuamelia.readers.genes.records import Ranges

STRANDS = ("+", "-")


def read_interval_list(lines: Lines) -> Ranges:
    ranges = Ranges(understood_as="a Picard interval list (starts count from 1)")
    empty_features = 0
    for number, cells in lines:
        if cells[0].startswith("@"):
            ranges.header.append("\t".join(cells))
            continue
        if len(cells) < 4 or cells[3] not in STRANDS:
            raise lines.fault(number, "expected a contig, start, end, strand (+ or -) and name.")
        start = lines.position(number, cells[1])
        end = lines.position(number, cells[2])
        if start == end + 1:
            empty_features += 1
        elif 0 < start <= end:
            ranges.add(" ".join(cells[4:]), cells[0], start, end)
        else:
            raise lines.fault(number, f"the range from {start} to {end} holds no base.")
    ranges.note_skipped(empty_features)
    return ranges
