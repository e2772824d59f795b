"""EPACTS' group file: `ABC1 1:10248_A/G 1:10313_A/G`."""

from gpuamelia.readers.genes.lines import Lines, list_items
from gpuamelia.readers.genes.records import Listing
from gpuamelia.readers.genes.variant_names import LOCATION


def read_epacts(lines: Lines) -> Listing:
    listing = Listing(understood_as="an EPACTS group file")
    for number, (name, *cells) in lines:
        variants = list_items(cells)
        for variant in variants:
            if not LOCATION.fullmatch(variant):
                raise lines.fault(number, f"expected a variant such as 1:10248_A/G, and found {variant[:40]!r}.")
        listing.add(name, variants)
    return listing
