"""carriers.tsv: who carries each variant that is used. It names people, so it is written only on request."""

from collections.abc import Sequence

import numpy as np

from gpuamelia.model.arrays import Floats, Ints
from gpuamelia.model.calls import Sites
from gpuamelia.model.membership import Membership
from gpuamelia.output import tsv
from gpuamelia.output.variants import TraitVariants, site_columns

COLUMNS = ["trait", "gene", "sample", "value", "chrom", "pos", "ref", "alt", "genotype", "quality"]
HEADER = "\t".join(COLUMNS) + "\n"
# A row for each minor allele, ALT and REF. A column for each sum of copies and dose: 2, 3 for a haploid call, and 4.
_GENOTYPES = np.array([["0/1", "1", "1/1"], ["0/1", "0", "0/0"]], object)


def value_cells(values: Floats, binary: bool) -> list[str]:
    """Return the cells for people's values of a trait."""
    if binary:
        return np.array(["control", "case"], object)[values.astype(int)].tolist()
    return tsv.number_cells(values)


def lines(sites: Sites, members: Membership, trait: TraitVariants, samples: Sequence[str], columns: Ints) -> str:
    """Return a line for each carrier of each member that the trait uses. Person i is `samples[columns[i]]`."""
    text = []
    for entries, sets, values in trait.qc.carriers:
        carriers = sets.carriers
        variant = sets.variant_of_carrier
        entry = entries[variant]
        site = site_columns(sites, members.allele[entry])
        minor_is_ref = trait.qc.minor_is_ref[entry].astype(int)
        cells = [
            [tsv.text_cell(trait.name)] * len(carriers),
            tsv.text_cells([members.name[index] for index in entry.tolist()]),
            tsv.text_cells([samples[column] for column in columns[carriers["person"]].tolist()]),
            value_cells(values, trait.binary),
            *(site[name] for name in ("chrom", "pos", "ref", "alt")),
            _GENOTYPES[minor_is_ref, carriers["copies"] + carriers["dose"] - 2].tolist(),
            tsv.number_cells(carriers["quality"] * sets.variants["site_quality"][variant], "%.6f"),
        ]
        text.append(tsv.lines(cells))
    return "".join(text)
