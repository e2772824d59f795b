"""Chooses the variants that each top gene's picture shows."""

from collections import Counter
from typing import Any

import numpy as np
import pandas as pd

from gpuamelia.contigs import rank
from gpuamelia.sets.filters import Status

MOST_VARIANTS = 300  # in a picture
DRIVER_LEVEL = 0.05  # A variant whose own p is below this is shaded and listed.


def choose_variants(variants: pd.DataFrame, autosomes: int) -> tuple[pd.DataFrame, list[dict[str, Any]]]:
    """Return the lines of variants.tsv to draw, and a description of each trait, gene and mask's picture.

    A picture's variants are the `drawn` lines from `offset` on, in genome order.
    """
    status = variants["status"].to_numpy()
    p = variants["p"].to_numpy()
    position = variants["pos"].to_numpy()
    chromosomes = sorted(variants["chrom"].unique(), key=lambda name: rank(name, autosomes))
    chromosome = pd.Index(chromosomes).get_indexer(variants["chrom"])

    chosen: list[int] = []
    pictures = []
    for (trait, gene, mask), lines in variants.groupby(["trait", "gene", "mask"], sort=False).indices.items():
        is_used = status[lines] == Status.USED.label
        used = lines[is_used]
        drawn = used[np.argsort(p[used], kind="stable")[:MOST_VARIANTS]]
        picture = {
            "trait": trait,
            "gene": gene,
            "mask": mask,
            "offset": len(chosen),
            "drawn": len(drawn),
            "used": len(used),
            "drivers": int((p[used] < DRIVER_LEVEL).sum()),
            "leftOut": Counter(status[lines[~is_used]]).most_common(),
        }
        pictures.append(picture)
        chosen += drawn[np.lexsort((position[drawn], chromosome[drawn]))].tolist()
    return variants.iloc[chosen], pictures
