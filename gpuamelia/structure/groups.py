"""Compares the cases with the controls, or the two halves of a quantitative trait, in what should not differ."""

from typing import Any, NamedTuple

import numpy as np
from scipy.special import stdtr

from gpuamelia.model.arrays import Flags, Floats
from gpuamelia.model.people import Trait
from gpuamelia.structure.adjustment import unexplained

_PLOT_BINS = 40


class Difference(NamedTuple):
    """Two groups' means, allowing for the covariates and strata."""

    first: float  # in the cases, or the upper half
    second: float
    p: float


def groups_of(trait: Trait) -> tuple[Flags, tuple[str, str]]:
    """Return who is in the first group, and the names of the two."""
    if trait.binary:
        return trait.values == 1, ("cases", "controls")
    median = np.median(trait.values)
    is_upper = trait.values > median if trait.values.max() > median else trait.values == median
    return is_upper, ("upper half", "lower half")


def compare(trait: Trait, measures: Floats) -> list[Difference]:
    """Return the groups' difference in each column of `measures`, which has a row for each of the trait's people.

    It is the slope on the group in a regression with the covariates and strata. Its variance is the larger of the
    usual one and the sandwich, since a small group's own spread can be much too low by chance.
    """
    is_first, _ = groups_of(trait)
    left = unexplained(np.column_stack([is_first, measures]).astype(np.float64), trait)
    group = left[:, 0]
    information = group @ group
    freedom = len(group) - trait.covariates.shape[1] - trait.strata.max() - 2
    share = is_first.mean()
    differences = []
    for measure, mean in zip(left[:, 1:].T, measures.mean(axis=0), strict=True):
        slope = 0.0
        p = 1.0
        if information > 1e-6 and freedom > 0 and np.abs(measure).max() > 1e-12:
            slope = group @ measure / information
            squares = (measure - slope * group) ** 2
            variance = max(squares.sum() / freedom / information, group**2 @ squares / information**2, 1e-300)
            p = 2 * stdtr(freedom, -abs(slope) / np.sqrt(variance))
        differences.append(Difference(float(mean + slope * (1 - share)), float(mean - slope * share), float(p)))
    return differences


def ancestry_plot(trait: Trait, scores: Floats) -> dict[str, Any]:
    """Return how many of each group lie in each occupied cell of a grid over two components. It names nobody."""
    is_first, names = groups_of(trait)
    ranges = [[float(column.min()) - 0.01, float(column.max()) + 0.01] for column in scores.T]
    x, y = scores.T
    counts = [np.histogram2d(x[members], y[members], _PLOT_BINS, ranges)[0] for members in (is_first, ~is_first)]
    column, row = np.nonzero(counts[0] + counts[1])
    return {
        "x": "PC1",
        "y": "PC2",
        "x_range": ranges[0],
        "y_range": ranges[1],
        "bins": _PLOT_BINS,
        "groups": list(names),
        "column": column.tolist(),
        "row": row.tolist(),
        "counts": [of_group[column, row].astype(int).tolist() for of_group in counts],
    }
