"""Call rate and quality, in cases against controls."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from gpuamelia.model.arrays import Floats
from gpuamelia.output.report.variants import GROUPS

_GRID_STEPS = 90  # along each axis of a plot


class CallMeasure(NamedTuple):
    """Call rate or quality over the variants. The next three lists have cases and then controls, or everyone."""

    name: str
    variants: int
    means: list[float]
    fifth_percentiles: list[float]
    shares_lower: list[float]  # of the variants, at which the group is below the other
    axis_start: float  # Both of the plot's axes end at 1.
    cells: list[list[float]]  # the controls' value, the cases' value and the number of variants


def call_measures(sample: pd.DataFrame, trait: dict[str, Any], has_call_quality: bool) -> list[CallMeasure]:
    """Return the trait's call rate, and its mean quality if calls have one, from a sample of variants.tsv."""
    variants = sample[(sample["trait"] == trait["name"]) & (sample["case_called"] > 0)]
    variants = variants.drop_duplicates(["chrom", "pos", "ref", "alt"])
    groups = GROUPS if trait["type"] == "binary" else GROUPS[:1]
    names = {"rate": "Call rate", "quality": "Mean quality"} if has_call_quality else {"rate": "Call rate"}
    measures = []
    for column, name in names.items():
        values = variants[[f"{group}_{column}" for group in groups]].dropna().to_numpy()
        if len(values):
            measures.append(_measure(name, values))
    return measures


def _measure(name: str, values: Floats) -> CallMeasure:
    """Return the measure of variants x groups of values."""
    axis_start = float(min(np.floor(values.min() * 50) / 50, 0.98))
    swapped = values[:, ::-1]
    has_two_groups = values.shape[1] == 2
    return CallMeasure(
        name=name,
        variants=len(values),
        means=values.mean(0).tolist(),
        fifth_percentiles=np.quantile(values, 0.05, axis=0).tolist(),
        shares_lower=(values < swapped).mean(0).tolist(),
        axis_start=axis_start,
        cells=_count_in_cells(swapped, axis_start) if has_two_groups else [],
    )


def _count_in_cells(points: Floats, axis_start: float) -> list[list[float]]:
    """Return [x, y, count] for each cell of a grid that has some of the points, which are rows of x and y."""
    step = (1 - axis_start) / _GRID_STEPS
    column, row = np.round((points - axis_start) / step).astype(int).T
    cells, counts = np.unique(column * (_GRID_STEPS + 1) + row, return_counts=True)
    centres = axis_start + step * np.column_stack(np.divmod(cells, _GRID_STEPS + 1))
    return np.column_stack([centres.round(4), counts]).tolist()
