"""Where each gene lies along the Manhattan plot."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from gpuamelia.contigs import canonical, rank
from gpuamelia.model.arrays import Floats

_MOST_CONTIGS = 33
_NARROWEST_CONTIG = 1 / 70  # of the axis
# In a smaller panel of genes, true distances would give most of the axis to the gaps.
_FEWEST_GENES_TO_SCALE = 200


class ContigSpan(NamedTuple):
    name: str
    left: float
    right: float


class GenomeAxis(NamedTuple):
    """The axis runs from 0 to 1."""

    x: Floats  # of each gene; NaN for one with no chromosome
    contigs: list[ContigSpan]


def genome_axis(genes: pd.DataFrame, autosomes: int) -> GenomeAxis:
    """Return the axis for genes with a `chrom`, `start` and `end`.

    Sets with no one position, and those on contigs past the first few dozen, share a last span called "other".
    """
    contig, names = pd.factorize(genes["chrom"])
    middle = genes[["start", "end"]].to_numpy(np.float64, na_value=np.nan).mean(1)
    has_position = ~np.isnan(middle)
    shown = sorted(np.unique(contig[has_position]), key=lambda code: rank(names[code], autosomes))[:_MOST_CONTIGS]
    labels = [canonical(names[code], autosomes) for code in shown]
    members = [np.flatnonzero((contig == code) & has_position) for code in shown]
    if len(genes) > _FEWEST_GENES_TO_SCALE:
        widths = [max(float(np.ptp(middle[indices])), 1.0) for indices in members]
    else:
        widths = [float(len(indices)) for indices in members]

    is_placed = np.isin(contig, shown) & has_position
    others = np.flatnonzero(~is_placed & (genes["chrom"] != "").to_numpy())
    if len(others):
        middle[others] = np.arange(len(others))
        labels.append("other")
        members.append(others)
        widths.append(max(sum(widths), 1.0) * len(others) / max(len(genes) - len(others), 1))
    elif len(labels) == 1:
        labels[0] += f":{genes['start'].min():,.0f}-{genes['end'].max():,.0f}"

    edges = np.cumsum([0, *np.maximum(widths, _NARROWEST_CONTIG * sum(widths))])
    edges = (edges / (edges[-1] or 1)).tolist()
    spans = [ContigSpan(label, edges[index], edges[index + 1]) for index, label in enumerate(labels)]
    x = np.full(len(genes), np.nan)
    for span, indices in zip(spans, members, strict=True):
        x[indices] = _spread_over(span, middle[indices])
    return GenomeAxis(x, spans)


def _spread_over(span: ContigSpan, positions: Floats) -> Floats:
    """Return the positions scaled to fill the span, less a margin that keeps neighbouring contigs apart."""
    offsets = positions - positions.min()
    shares = offsets / offsets.max() if offsets.max() else np.full(len(offsets), 0.5)
    margin = max(0.5 / len(positions), 0.04)
    return span.left + (span.right - span.left) * (margin + (1 - 2 * margin) * shares)
