"""SKAT's SetID file: `ABC1 rs123`."""

from gpuamelia.readers.genes.lines import Lines
from gpuamelia.readers.genes.records import Listing


def read_setid(lines: Lines) -> Listing:
    listing = Listing(by_id=True, understood_as="a SKAT SetID file")
    for number, cells in lines:
        if len(cells) != 2:
            raise lines.fault(number, f"expected a set's name and one variant ID, and found {len(cells)} cells.")
        listing.add(cells[0], cells[1:])
    return listing
