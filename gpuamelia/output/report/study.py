"""The results, arranged for plots: genes along the genome, and a series for each trait, mask and test."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from gpuamelia.contigs import canonical, rank
from gpuamelia.model.arrays import Floats, Ints
from gpuamelia.output.report.qq import Curve, curves
from gpuamelia.output.report.scale import Scale, scale_for

LEVEL = 0.05
_LABELS = ("trait", "gene", "mask", "test", "method", "note")
_MOST_CONTIGS = 30
_KNEE = 10


@dataclass(frozen=True)
class Series:
    """The p-values of one trait, mask and test, over which `p_fwer` and `q_fdr` adjust."""

    trait: str
    mask: str
    test: str
    rows: Ints  # of the results, from the smallest p up
    threshold: float  # Bonferroni's, as -log10 p
    floor: float | None  # the largest -log10 p that unrefined permutations can give
    scale: Scale
    qq_scale: Scale  # bends just above the null's band, so that inflation shows
    curves: list[Curve]


class Study:
    def __init__(self, results: pd.DataFrame, run: dict[str, Any]) -> None:
        self.results, self.run = results, run
        self.traits: dict[str, dict[str, Any]] = {trait["name"]: trait for trait in run["traits"]}
        self.codes: dict[str, Ints] = {}
        self.names: dict[str, list[str]] = {}
        for column in _LABELS:
            self.codes[column], names = pd.factorize(results[column])
            self.names[column] = names.tolist()
        self.score = np.minimum(self.minus_log("p"), 324)  # finite even where p underflows
        self.fwer = self.numbers("p_fwer")
        self.genes = results[["chrom", "start", "end"]].iloc[self.group("gene")[1]]
        self.pairs = self.group("trait", "gene")[1]  # a row for each
        self.x, self.contigs = _genome_axis(self.genes)
        self.series = self._series()

    def numbers(self, column: str) -> Floats:
        return self.results[column].to_numpy(np.float64, na_value=np.nan)

    def minus_log(self, column: str) -> Floats:
        """-log10, which brings 1e-300 within single precision."""
        with np.errstate(divide="ignore"):
            return np.abs(np.log10(self.numbers(column)))

    def name(self, column: str, row: int) -> str:
        return self.names[column][self.codes[column][row]]

    def group(self, *columns: str) -> tuple[Ints, Ints]:
        """Each row's group, numbered as they appear, and each group's first row."""
        key = np.zeros(len(self.results), np.int64)
        for column in columns:
            key = key * len(self.names[column]) + self.codes[column]
        groups = pd.factorize(key)[0]
        return groups, np.flatnonzero(np.diff(np.maximum.accumulate(groups), prepend=-1))

    def _series(self) -> list[Series]:
        groups, firsts = self.group("trait", "mask", "test")
        carriers = self.numbers("case_carriers") + np.nan_to_num(self.numbers("control_carriers"))
        options, series = self.run["options"], []
        members = np.split(np.argsort(groups, kind="stable"), np.cumsum(np.bincount(groups)))
        for first, rows in zip(firsts, members, strict=False):
            rows = rows[~np.isnan(self.score[rows])]
            if not len(rows):
                continue
            rows = rows[np.argsort(-self.score[rows], kind="stable")]
            trait, mask, test = (self.name(column, first) for column in ("trait", "mask", "test"))
            permuted = self.name("method", rows[0]) == "permutation"
            floor = np.log10(self.results["perms"].iloc[rows[0]] + 1) if permuted and not options["refine"] else None
            qq = curves(self.score[rows], carriers[rows], self.codes["gene"][rows])
            threshold = np.log10(len(rows) / LEVEL)
            largest, band = max(self.score[rows[0]], floor or 0), max(curve.band.max() for curve in qq)
            scales = scale_for(max(largest, threshold + 0.5), _KNEE), scale_for(max(largest, band), int(band) + 1)
            series.append(Series(trait, mask, test, rows, threshold, floor, *scales, qq))
        # The omnibus test leads, as it speaks for the others.
        return sorted(series, key=lambda one: (list(self.traits).index(one.trait), one.test != "omnibus"))

    def tested_rows(self, trait: str) -> Ints:
        return np.concatenate([np.zeros(0, int), *(series.rows for series in self.series if series.trait == trait)])

    def title(self, series: Series) -> str:
        masks = [series.mask] if len(self.names["mask"]) > 1 else []
        return " · ".join([series.trait, *masks, series.test])


def _genome_axis(genes: pd.DataFrame) -> tuple[Floats, list[tuple[str, float, float]]]:
    """Each gene's place in [0, 1], and each contig's name and ends.

    Sets with no one position, and the contigs past the first thirty, share a last stretch in the results' order.
    """
    codes, names = pd.factorize(genes["chrom"])
    middle = genes[["start", "end"]].to_numpy(np.float64, na_value=np.nan).mean(1)
    named = sorted(np.unique(codes[~np.isnan(middle)]), key=lambda code: rank(names[code]))[:_MOST_CONTIGS]
    stretches = [(canonical(names[code]), np.flatnonzero((codes == code) & ~np.isnan(middle))) for code in named]
    # In a small panel of genes, true distances would give most of the axis to the gaps.
    to_scale = len(genes) > 200
    widths = [max(np.ptp(middle[members]), 1.0) if to_scale else len(members) for _, members in stretches]
    others = np.flatnonzero((~np.isin(codes, named) | np.isnan(middle)) & (genes["chrom"] != "").to_numpy())
    if len(others):
        middle[others] = np.arange(len(others))
        stretches.append(("other", others))
        widths.append(max(sum(widths), 1.0) * len(others) / max(len(genes) - len(others), 1))

    edges = np.cumsum([0, *np.maximum(widths, sum(widths) / 70)])
    edges = edges / (edges[-1] or 1)
    x, contigs = np.full(len(genes), np.nan), []
    for (name, members), left, right in zip(stretches, edges, edges[1:], strict=False):
        offsets = middle[members] - middle[members].min()
        shares = offsets / offsets.max() if offsets.max() else 0.5
        margin = max(0.5 / len(members), 0.04)
        x[members] = left + (right - left) * (margin + (1 - 2 * margin) * shares)
        if len(stretches) == 1 and not len(others):
            name += f":{genes['start'].min():,.0f}-{genes['end'].max():,.0f}"
        contigs.append((name, float(left), float(right)))
    return x, contigs
