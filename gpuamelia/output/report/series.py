"""The p-values that one Manhattan or QQ plot shows."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from gpuamelia.methods.registry import OMNIBUS, find_test
from gpuamelia.model.arrays import Floats, Ints
from gpuamelia.model.p_values import SIGNIFICANCE_LEVEL
from gpuamelia.output.report.qq import Curve, curves
from gpuamelia.output.report.scale import Scale, scale_for
from gpuamelia.output.report.tables import ReportTables
from gpuamelia.structure.inflation import fewest_carriers

_MANHATTAN_KNEE = 10


@dataclass(frozen=True)
class Series:
    """A trait's p-values over the genes: those of genes.tsv, or those of one mask and test."""

    mask: str | None  # None for genes.tsv, whose p is over every mask
    test: str
    rows: Ints  # the tested ones, from the smallest p up
    threshold: float  # Bonferroni's, as -log10 p
    floor: float | None  # the largest -log10 p that the permutations can give, where none is refined
    scale: Scale
    qq_scale: Scale
    curves: list[Curve]


def series_by_trait(tables: ReportTables) -> dict[str, list[Series]]:
    """Return each trait's series that have a tested gene. That of genes.tsv comes first."""
    codes = tables.codes
    mask_or_none = np.where(tables.is_gene_row, 0, codes["mask"] + 1)
    shape = len(tables.names["trait"]), len(tables.names["mask"]) + 1, len(tables.names["test"])
    key = np.ravel_multi_index((codes["trait"], mask_or_none, codes["test"]), shape)
    tested = np.flatnonzero(tables.is_tested)
    tested = tested[np.argsort(key[tested], kind="stable")]
    _, starts = np.unique(key[tested], return_index=True)

    carriers = tables.numbers("case_carriers") + np.nan_to_num(tables.numbers("control_carriers"))
    series: dict[str, list[Series]] = {name: [] for name in tables.traits}
    for rows in np.split(tested, starts)[1:]:
        series[tables.name("trait", rows[0])].append(_series(tables, rows, carriers))
    return series


def _series(tables: ReportTables, rows: Ints, carriers: Floats) -> Series:
    rows = rows[np.argsort(-tables.score[rows], kind="stable")]
    trait = tables.traits[tables.name("trait", rows[0])]
    test = tables.name("test", rows[0])
    floor = _floor(tables.run, trait["tests"] if test == OMNIBUS else [test])
    threshold = math.log10(len(rows) / SIGNIFICANCE_LEVEL)
    largest = max(tables.score[rows[0]], floor or 0)
    case_share = trait["cases"] / trait["people"] if trait["type"] == "binary" else None
    qq_curves = curves(tables.score[rows], carriers[rows], rows, fewest_carriers(case_share))
    if test == OMNIBUS:
        # A harmonic mean of p-values is uniform only in its tail, so its median says nothing of inflation.
        qq_curves = [curve._replace(inflation=None) for curve in qq_curves]
    top_of_band = max(curve.band.max() for curve in qq_curves)
    return Series(
        mask=None if test == OMNIBUS else tables.name("mask", rows[0]),
        test=test,
        rows=rows,
        threshold=threshold,
        floor=floor,
        scale=scale_for(max(largest, threshold + 0.5), _MANHATTAN_KNEE),
        # This one bends just above the null's band, so that inflation shows.
        qq_scale=scale_for(max(largest, top_of_band), int(top_of_band) + 1),
        curves=qq_curves,
    )


def _floor(run: dict[str, Any], test_names: list[str]) -> float | None:
    """Return `Series.floor` for a p that rests on these tests, or None if one of them can go beyond it."""
    if "meta" in run:
        return None
    options = run["options"]
    for test in (find_test(name) for name in test_names if name != OMNIBUS):
        if test.direct or (options["refine"] and not test.array_statistic):
            return None
    return math.log10(options["perms"] + 1)
