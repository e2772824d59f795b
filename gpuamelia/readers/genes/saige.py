"""SAIGE's group file: for each set a `var` line, and perhaps an `anno` and a `weight` line."""

import numpy as np

from gpuamelia.readers.genes.lines import Lines
from gpuamelia.readers.genes.records import GROUP, Listing

LINE_KINDS = ("var", "anno", "weight")

_LinesBySet = dict[str, list[tuple[int, list[str]]]]  # each line's number and values


def read_saige(lines: Lines) -> Listing:
    # A set's k-th anno line goes with its k-th var line, wherever in the file they are.
    by_kind: dict[str, _LinesBySet] = {kind: {} for kind in LINE_KINDS}
    for number, (name, *cells) in lines:
        kind, *values = " ".join(cells).split() or [""]
        if kind not in LINE_KINDS:
            raise lines.fault(number, f"expected var, anno or weight after the set's name, and found {kind[:40]!r}.")
        by_kind[kind].setdefault(name, []).append((number, values))
    for kind in ("anno", "weight"):
        _check_lengths(lines, kind, by_kind[kind], by_kind["var"])

    listing = Listing(understood_as="a SAIGE group file", has_weights=bool(by_kind["weight"]), whole_labels=True)
    labels: list[str] = []
    weights: list[float] = []
    for name, var_lines in by_kind["var"].items():
        variants = [variant for _, values in var_lines for variant in values]
        listing.add(name, variants)
        blank_line = [(0, [""] * len(variants))]
        for _, values in by_kind["anno"].get(name, blank_line):
            labels += values
        if listing.has_weights:
            for number, values in by_kind["weight"].get(name, blank_line):
                weights += [lines.score(number, value) for value in values]
    if by_kind["anno"]:
        listing.label = labels
    if listing.has_weights:
        listing.numbers[GROUP] = np.array(weights)
    return listing


def _check_lengths(lines: Lines, kind: str, lines_by_set: _LinesBySet, var_lines_by_set: _LinesBySet) -> None:
    """Refuse any `anno` or `weight` line that doesn't have one value for each variant."""
    for name, set_lines in lines_by_set.items():
        var_lines = var_lines_by_set.get(name, [])
        if len(set_lines) != len(var_lines):
            last_number = set_lines[-1][0]
            raise lines.fault(last_number, f"{name} has {len(var_lines)} var lines and {len(set_lines)} {kind} lines.")
        for (number, values), (_, variants) in zip(set_lines, var_lines, strict=True):
            if len(values) != len(variants):
                raise lines.fault(number, f"{name} has {len(variants)} variants and {len(values)} {kind} values.")
