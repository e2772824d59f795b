"""rvtests' setFile: `ABC1 chr1:10001-19000,chr1:19500-19600`."""

import re

from gpuamelia.contigs import LAST_POSITION
from gpuamelia.readers.genes.lines import Lines, list_items
from gpuamelia.readers.genes.records import Ranges

RANGE = re.compile(r"([^\s,]+):(\d+)(?:-(\d+)?)?")


def read_setfile(lines: Lines) -> Ranges:
    ranges = Ranges(understood_as="an rvtests setFile")
    for number, (name, *cells) in lines:
        texts = list_items(cells) or [""]
        for text in texts:
            match = RANGE.fullmatch(text)
            if not match:
                raise lines.fault(number, f"expected a range such as chr1:10001-19000, and found {text[:40]!r}.")
            start = max(lines.position(number, match[2]), 1)
            # As in rvtests, a range with no end runs to the end of its contig.
            end = lines.position(number, match[3]) if match[3] else LAST_POSITION
            if start > end:
                raise lines.fault(number, f"the range {text} holds no base.")
            ranges.add(name, match[1], start, end, model=texts[0])
    return ranges
