"""EPACTS' group file: `ABC1 1:10248_A/G 1:10313_A/G`. SAIGE before version 1 adds weights: `1:10248_A/G;0.5`."""

import numpy as np

from gpuamelia.readers.genes.lines import Lines, list_items
from gpuamelia.readers.genes.records import GROUP, Listing
from gpuamelia.readers.genes.variant_names import LOCATION


def read_epacts(lines: Lines) -> Listing:
    listing = Listing(understood_as="an EPACTS group file")
    weights: dict[int, float] = {}  # by entry
    for number, (name, *cells) in lines:
        variants = list_items(cells)
        for index, item in enumerate(variants):
            if ";" in item:
                variants[index], _, weight = item.partition(";")
                weights[len(listing.variant) + index] = lines.score(number, weight)
            # With weights, a variant may also be named by its ID.
            elif not LOCATION.fullmatch(item):
                raise lines.fault(number, f"expected a variant such as 1:10248_A/G, and found {item[:40]!r}.")
        listing.add(name, variants)
    if weights:
        listing.has_weights = True
        listing.numbers[GROUP] = np.full(len(listing.variant), np.nan)
        listing.numbers[GROUP][list(weights)] = list(weights.values())
    return listing
