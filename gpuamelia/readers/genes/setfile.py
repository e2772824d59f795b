"""rvtests' setFile: `ABC1 chr1:10001-19000,chr1:19500-19600`."""

import re

from gpuamelia.readers.genes.lines import Lines, list_items
from gpuamelia.readers.genes.records import Ranges

RANGE = re.compile(r"([^\s,]+):(\d+)(?:-(\d+))?")


def read_setfile(lines: Lines) -> Ranges:
    ranges = Ranges(understood_as="an rvtests setFile")
    for number, (name, *cells) in lines:
        for text in list_items(cells) or [""]:
            if not (found := RANGE.fullmatch(text)):
                raise lines.fault(number, f"expected a range such as chr1:10001-19000, and found {text[:40]!r}.")
            start, end = lines.position(number, found[2]), lines.position(number, found[3] or found[2])
            if max(start, 1) > end:
                raise lines.fault(number, f"the range {text} holds no base.")
            ranges.add(name, found[1], max(start, 1), end)
    return ranges
