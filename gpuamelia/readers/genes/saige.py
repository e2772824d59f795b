"""SAIGE's group file: for each set a `var` line, and perhaps an `anno` and a `weight` line."""

import numpy as np

from gpuamelia.readers.genes.lines import Lines
from gpuamelia.readers.genes.records import GROUP, Listing

KINDS = ("var", "anno", "weight")


def read_saige(lines: Lines) -> Listing:
    # A set's k-th anno line goes with its k-th var line, wherever in the file they are.
    found: dict[str, dict[str, list[tuple[int, list[str]]]]] = {kind: {} for kind in KINDS}
    for number, (name, *cells) in lines:
        kind, *values = " ".join(cells).split() or [""]
        if kind not in KINDS:
            raise lines.fault(number, f"expected var, anno or weight after the set's name, and found {kind[:40]!r}.")
        found[kind].setdefault(name, []).append((number, values))

    listing = Listing(has_weights=bool(found["weight"]), understood_as="a SAIGE group file")
    for kind in KINDS[1:]:
        for name, rows in found[kind].items():
            variants = found["var"].get(name, [])
            if len(rows) != len(variants):
                raise lines.fault(rows[-1][0], f"{name} has {len(variants)} var lines and {len(rows)} {kind} lines.")
            for (number, values), (_, listed) in zip(rows, variants, strict=True):
                if len(values) != len(listed):
                    raise lines.fault(number, f"{name} has {len(listed)} variants and {len(values)} {kind} values.")

    labels: list[str] = []
    weights: list[float] = []
    for name, rows in found["var"].items():
        variants_of_set = [variant for _, values in rows for variant in values]
        listing.add(name, variants_of_set)
        blank = [(0, [""] * len(variants_of_set))]
        labels += [label for _, values in found["anno"].get(name, blank) for label in values]
        if listing.has_weights:
            weights += [lines.score(line, cell) for line, values in found["weight"].get(name, blank) for cell in values]
    if found["anno"]:
        listing.label = labels
    if listing.has_weights:
        listing.numbers[GROUP] = np.array(weights)
    return listing
