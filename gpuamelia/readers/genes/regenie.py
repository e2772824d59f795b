"""regenie's annotation file, set list and mask definitions."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from gpuamelia.readers.genes.lines import Lines, is_position, is_score, list_items
from gpuamelia.readers.genes.records import GROUP, Listing
from gpuamelia.readers.text import open_text

UNANNOTATED = "NULL"  # regenie's label, which a mask may name


def read_annotations(lines: Lines) -> Listing:
    """Return the sets in lines of `variant set [domain] label [weight]`. Domains aren't tested apart."""
    width = len(lines.head[0])
    has_domains = width > 3 and not all(is_score(cells[3]) for cells in lines.head if len(cells) > 3)
    label_column = 3 if has_domains else 2
    listing = Listing(understood_as="regenie annotations", by_id=True, whole_labels=True)
    listing.has_weights = width > label_column + 1
    listing.label = []
    weights = []
    for number, cells in lines:
        if len(cells) != max(width, 3):
            raise lines.fault(number, f"expected {max(width, 3)} cells (variant, set, label), and found {len(cells)}.")
        listing.add(cells[1], cells[:1])
        listing.label.append(cells[label_column])
        if listing.has_weights:
            weights.append(lines.score(number, cells[label_column + 1]))
    if listing.has_weights:
        listing.numbers[GROUP] = np.array(weights)
    return listing


def read_set_list(lines: Lines) -> Listing:
    """Return the sets in lines of `set contig position id1,id2`."""
    listing = Listing(by_id=True, understood_as="a regenie set list")
    for number, cells in lines:
        if len(cells) < 4 or not is_position(cells[2]):
            raise lines.fault(number, "expected a set's name, contig, position and comma-separated variant IDs.")
        listing.add(cells[0], list_items(cells[3:]))
    return listing


def annotate_set_list(sets: Listing, annotations: Listing) -> Listing:
    """Return the set list's variants, with the annotation file's labels and weights."""
    wanted = dict.fromkeys(zip(sets.name, sets.variant, strict=True))
    pairs = list(zip(annotations.name, annotations.variant, strict=True))
    annotated = annotations.take([row for row, pair in enumerate(pairs) if pair in wanted])
    found = set(pairs)
    unannotated = [pair for pair in wanted if pair not in found]
    padding = [np.nan] * len(unannotated)
    counts = f"{len(unannotated):,} of its {len(wanted):,} variants have no annotation"
    return replace(
        annotated,
        name=annotated.name + [name for name, _ in unannotated],
        variant=annotated.variant + [variant for _, variant in unannotated],
        label=(annotated.label or []) + [UNANNOTATED] * len(unannotated),
        numbers={key: np.append(values, padding) for key, values in annotated.numbers.items()},
        understood_as=f"a regenie set list ({counts})",
        notes=sets.notes,
    )


def read_mask_definitions(path: Path) -> dict[str, list[str]]:
    """Return each mask's labels, from lines like `M2 LoF,missense`."""
    masks: dict[str, list[str]] = {}
    with open_text(path) as handle:
        lines = Lines(path, enumerate(handle, 1), "masks")
        for number, (name, *cells) in lines:
            labels = list_items(cells)
            if not labels:
                raise lines.fault(number, "expected a mask's name and its labels, as in M2 LoF,missense.")
            if masks.setdefault(name, labels) != labels:
                raise lines.fault(number, f"mask {name!r} is defined twice.")
    return masks
