"""Small gene files and blocks of sites, for the catalog's tests."""

import pickle
from pathlib import Path

import numpy as np

from gpuamelia.contigs import Interval
from gpuamelia.model.calls import Sites
from gpuamelia.options import SetOptions
from gpuamelia.sets.catalog import open_catalog
from gpuamelia.sets.grouping import extents_by_set

VEP = '##INFO=<ID=CSQ,Number=.,Type=String,Description="From Ensembl VEP. Format: Allele|Consequence|SYMBOL|Gene|{}">'


def sites(chrom, *records):
    """Each record is a position, or `POS ID REF ALT [INFO]`."""
    rows = []
    for record in records:
        pos, name, ref, alts, *info = record.split() if isinstance(record, str) else (record, ".", "A", "G")
        for number, alt in enumerate(alts.split(","), 1):
            rows.append((int(pos), name, ref, alt, alts, number, "".join(info) or "."))
    pos, names, refs, alt, alts, allele, info = map(list, zip(*rows, strict=True))
    count = len(rows)
    ones = np.ones(count)
    return Sites(chrom, np.array(pos), names, refs, alt, alts, np.array(allele), ones, ones > 0, info, np.arange(count))


def catalog(folder: Path, text=None, *, name="genes.txt", header=(), more_headers=(), **options):
    """As a worker gets it. The values of the other options that name files are the files' contents."""
    if text is not None:
        options["genes"] = folder / name
        options["genes"].write_bytes(text if isinstance(text, bytes) else text.encode())
    for option in {"anno_file", "set_list", "mask_def", "exclude_variants", "gene_sets"} & options.keys():
        (folder / option).write_text(options[option])
        options[option] = folder / option
    return pickle.loads(pickle.dumps(open_catalog(SetOptions(**options), header, *more_headers)))


def names(catalog, block, source=0):
    """Each member's set, as it would be named if the block were the whole file."""
    membership = catalog.assign(block, source)
    positions = block.pos[membership.allele].tolist()
    places = [(key, Interval(block.contig, pos, pos)) for key, pos in zip(membership.name, positions, strict=True)]
    name_of_key = catalog.settle_names(extents_by_set(places))
    return [name_of_key.get(key, key) for key in membership.name]


def members(catalog, block, mask=0, source=0):
    """Each set's alleles within the mask, as indices in the block."""
    membership = catalog.assign(block, source)
    assert (np.diff(membership.allele) >= 0).all()
    found = {}
    for allele, name, held in zip(
        membership.allele.tolist(), names(catalog, block, source), membership.in_mask[mask], strict=True
    ):
        if held:
            found.setdefault(name, []).append(allele)
    return found
