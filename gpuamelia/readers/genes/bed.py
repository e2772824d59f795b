from pathlib import Path

from gpuamelia.readers.genes.records import Ranges
from gpuamelia.readers.text import open_text


def read_bed(path: Path) -> Ranges:
    ranges = Ranges()
    with open_text(path) as handle:
        for line in handle:
            if line.strip() and not line.startswith(("#", "track", "browser")):
                chrom, start, end, name = line.split()[:4]
                ranges.add(name, chrom, int(start) + 1, int(end))
    return ranges
