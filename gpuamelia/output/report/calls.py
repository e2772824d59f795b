"""Call rate and quality, in cases against controls."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from gpuamelia.output.report.variants import GROUPS

_CELLS = 90


class Measure(NamedTuple):
    name: str
    variants: int
    means: list[float]  # cases then controls, or everyone
    lows: list[float]  # 5th percentiles
    lower: list[float]  # the share of variants at which the group is below the other
    start: float  # of the plot's axes, which end at 1
    cells: list[list[float]]  # controls' value, cases' value, number of variants


def measures(sample: pd.DataFrame, trait: dict[str, Any], quality: str) -> list[Measure]:
    own = sample[(sample["trait"] == trait["name"]) & (sample["case_called"] > 0)]
    own = own.drop_duplicates(["chrom", "pos", "ref", "alt"])
    groups = GROUPS if trait["type"] == "binary" else GROUPS[:1]
    kinds = {"rate": "Call rate"} | ({"quality": "Mean quality"} if quality == "genotype" else {})
    tables = {name: own[[f"{group}_{kind}" for group in groups]].dropna().to_numpy() for kind, name in kinds.items()}
    return [_measure(name, values) for name, values in tables.items() if len(values)]


def _measure(name: str, values: np.ndarray) -> Measure:
    start = float(min(np.floor(values.min() * 50) / 50, 0.98))
    step = (1 - start) / _CELLS
    places = np.round((values - start) / step).astype(int)
    cells, counts = np.unique(places[:, -1] * (_CELLS + 1) + places[:, 0], return_counts=True)
    centres = (start + step * np.array(np.divmod(cells, _CELLS + 1))).round(4)
    means, lows, lower = values.mean(0), np.quantile(values, 0.05, axis=0), (values < values[:, ::-1]).mean(0)
    dots = np.column_stack([*centres, counts]).tolist() if values.shape[1] == 2 else []
    return Measure(name, len(values), means.tolist(), lows.tolist(), lower.tolist(), start, dots)
