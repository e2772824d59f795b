"""Keeps apart different genes that have one name."""

import re
from pathlib import Path

import numpy as np

from gpuamelia.contigs import canonical, rank
from gpuamelia.errors import InputError
from gpuamelia.intervals import merge_by_group
from gpuamelia.model.arrays import Ints
from gpuamelia.readers.genes.records import Listing, Ranges
from gpuamelia.readers.genes.variant_names import location
from gpuamelia.sets.coordinates import STRIDE, factorize

# Where no gene ID tells, transcripts further apart than this are different genes.
_LOCUS_GAP = 1_000_000
# A spreadsheet turns both MARC1 and MARCH1 into 1-Mar, or into whichever spelling of dates it is set to.
_MONTH = r"(?:jan|feb|mar|mär|mrz|apr|sep|oct|okt|nov|dec|dez)[a-z]*\.?"
_NUMERIC_DATE = r"(?:\d{4}-\d\d-\d\d|\d\d?[/.]\d\d?[/.]\d{2,4})(?:[ T][\d:]+)?"
_DATE = re.compile(rf"\d\d?[-. ]+{_MONTH}(?:[- ]\d{{2,4}})?|{_MONTH}[- ]\d\d|{_NUMERIC_DATE}", re.IGNORECASE)
# Only dates in March are known to stand for two human genes each.
_AMBIGUOUS_DATE = re.compile(rf"0?[12]\W+m.*|m\w+\W+0[12]|{_NUMERIC_DATE}", re.IGNORECASE)


def separate_loci(
    ranges: Ranges, names: list[str], set_index: Ints, contigs: list[str], start: Ints, end: Ints
) -> tuple[list[str], list[str], Ints]:
    """Give each locus of a gene's name a set of its own. `start` and `end` are genome-wide coordinates.

    Return the sets' names, the name that the file has for each, and each range's set. A name's first contig keeps
    the name, and the others are NAME@CONTIG. Several loci on one contig are each NAME@ID.
    """
    # In other formats a set may be a pathway, so only the names that have become dates are taken for genes.
    is_gene = np.array([ranges.gene_models or bool(_DATE.fullmatch(name)) for name in names])
    rows = np.flatnonzero(is_gene[set_index])
    if not len(rows):
        return names, names, set_index
    model_names, model = factorize(ranges.model)
    if model_names[0] == "" and not ranges.has_gene_ids:  # A range that is part of no model is its own.
        model = np.where(model == 0, len(model_names) + np.arange(len(model)), model)
    models = int(model.max()) + 1

    # A model reaches from its first exon to its last, on one contig. Models that overlap are one locus.
    keys, model_of_row = np.unique(set_index[rows] * models + model[rows], return_inverse=True)
    model_index, model_start, model_stop = merge_by_group(model_of_row, start[rows], end[rows] + 1, gap=STRIDE // 2 - 2)
    gap = 0 if ranges.has_gene_ids else _LOCUS_GAP
    locus_set, locus_start, _ = merge_by_group(keys[model_index] // models, model_start, model_stop, gap=gap)

    set_names = list(names)
    file_names = list(names)
    new_set_index = set_index.copy()
    by_set = np.lexsort((start, set_index))
    row_offsets = np.searchsorted(set_index[by_set], np.arange(len(names) + 1))
    locus_offsets = np.searchsorted(locus_set, np.arange(len(names) + 1))
    for index in np.flatnonzero(np.diff(locus_offsets) > 1).tolist():
        set_rows = by_set[row_offsets[index] : row_offsets[index + 1]]
        starts = locus_start[locus_offsets[index] : locus_offsets[index + 1]]
        loci = np.split(set_rows, np.searchsorted(start[set_rows], starts[1:]))
        locus_contigs = [contigs[contig] for contig in (starts // STRIDE).tolist()]
        for number, (contig, locus_rows) in enumerate(zip(locus_contigs, loci, strict=True)):
            neighbours = locus_contigs[max(number - 1, 0) : number + 2]
            if neighbours.count(contig) > 1:
                suffix = ranges.model[locus_rows[0]] or f"{contig}:{starts[number] % STRIDE}"
            elif number > 0:
                suffix = contig
            else:
                continue
            new_set_index[locus_rows] = len(set_names)
            set_names.append(f"{names[index]}@{suffix}")
            file_names.append(names[index])

    order = np.array(sorted(range(len(set_names)), key=set_names.__getitem__))
    indices = order.tolist()
    return [set_names[at] for at in indices], [file_names[at] for at in indices], np.argsort(order)[new_set_index]


def separate_dates(listing: Listing, source: Path, autosomes: int) -> None:
    """Rename the sets that are named by a date, so that their variants on further contigs are in NAME@CONTIG."""
    rows_of: dict[str, list[int]] = {name: [] for name in set(listing.name) if _DATE.fullmatch(name)}
    if not rows_of:
        return
    for row, name in enumerate(listing.name):
        if name in rows_of:
            rows_of[name].append(row)
    for name, rows in sorted(rows_of.items()):
        locations = [location(listing.variant[row]) for row in rows]
        if all(locations):
            contigs = [canonical(found[0], autosomes) for found in locations if found]
            first = min(set(contigs), key=lambda contig: rank(contig, autosomes))
            for row, contig in zip(rows, contigs, strict=True):
                listing.name[row] = name if contig == first else f"{name}@{contig}"
        elif _AMBIGUOUS_DATE.fullmatch(name):
            raise InputError(
                f"{source}: a spreadsheet has turned a gene's name into the date {name!r}, which may stand for two "
                "genes, such as MARC1 and MARCH1. Restore the names."
            )
