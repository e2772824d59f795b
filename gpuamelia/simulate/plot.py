"""The table of power as a figure: a panel for each design, and a curve for each test."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import PercentFormatter
from pandas import DataFrame

from gpuamelia.simulate.power import grid_columns

_EFFECT_LABELS = {"odds_ratio": "Odds ratio", "effect": "Effect (SD)"}
_TITLE_WORDS = {
    "genotype": "quality per call",
    "site": "quality per site",
    "causal-q10": "causal at Q10",
    "q10": "all filtered at Q10",
    "q1": "all filtered at Q1",
    "one": "one direction",
    "mixed": "mixed directions",
}
_MARKERS = "os^Dv<>"


Style = dict[str, Any]  # Matplotlib's keywords for one test's colour and marker


def save_plot(table: DataFrame, paths: Sequence[Path]) -> None:
    """Draw the table, and save the figure at each path in the format that its suffix names."""
    design_columns, effect_column = grid_columns(table)
    panels = [panel for _, panel in table.groupby(design_columns, sort=False)]
    styles = _styles(list(table["test"].unique()))
    columns = min(len(panels), 6 if len(panels) % 6 == 0 else 4)
    rows = math.ceil(len(panels) / columns)
    figure = Figure(figsize=(max(2.9 * columns, 6), max(2.6 * rows + 0.7, 4.2)), layout="constrained")
    grid = figure.subplots(rows, columns, sharey=True, squeeze=False)
    has_curves = [panel[effect_column].nunique() > 1 for panel in panels]
    for axes, panel, as_curves in zip(grid.flat, panels, has_curves, strict=False):
        draw = _draw_curves if as_curves else _draw_points
        draw(axes, panel, effect_column, styles)
        _decorate(axes, panel)
    for axes in grid.flat[len(panels) :]:
        axes.remove()
    for axes in grid[:, 0]:
        axes.set_ylabel("Power")
    if any(has_curves):
        handles = [Line2D([], [], label=test, **style) for test, style in styles.items()]
        legend_columns = min(len(handles), max(3 * columns - 3, 4))
        figure.legend(handles=handles, loc="outside lower center", ncols=legend_columns, frameon=False)
    first = table.iloc[0]
    figure.suptitle(f"Power at level {first['level']:g}, with 95% intervals from {first['replicates']:,} replicates")
    for path in paths:
        # Without a date, one table gives the same bytes each time.
        figure.savefig(path, dpi=120, metadata={"CreationDate": None} if path.suffix == ".pdf" else None)


def _styles(tests: list[str]) -> dict[str, Style]:
    colours = [*colormaps["tab10"].colors, *colormaps["tab20b"].colors[::2]]  # type: ignore[attr-defined]
    return {
        test: {"color": colours[index % len(colours)], "marker": _MARKERS[index % len(_MARKERS)]}
        for index, test in enumerate(tests)
    }


def _draw_curves(axes: Axes, panel: DataFrame, effect_column: str, styles: dict[str, Style]) -> None:
    """Draw each test's power against the effect, with a band for its interval."""
    for test in panel["test"].unique():
        rows = panel[panel["test"] == test].sort_values(effect_column)
        effect = rows[effect_column]
        colour = styles[test]["color"]
        axes.plot(effect, rows["power"], markersize=3.5, linewidth=1.2, **styles[test])
        axes.fill_between(effect, rows["power_low"], rows["power_high"], color=colour, alpha=0.13, linewidth=0)
    axes.set_xlabel(_EFFECT_LABELS[effect_column])


def _draw_points(axes: Axes, panel: DataFrame, effect_column: str, styles: dict[str, Style]) -> None:
    """Draw the tests side by side, with error bars, for a panel that has just one effect."""
    tests = list(panel["test"].unique())
    for index, test in enumerate(tests):
        row = panel[panel["test"] == test]
        bar_lengths = np.abs(row[["power_low", "power_high"]].to_numpy().T - row["power"].to_numpy())
        axes.errorbar([index], row["power"], bar_lengths, markersize=5, capsize=2, **styles[test])
    axes.set_xticks(range(len(tests)), tests, rotation=45, ha="right", rotation_mode="anchor")
    axes.set_xlabel(f"{_EFFECT_LABELS[effect_column]}: {panel[effect_column].iloc[0]:g}")
    axes.set_xlim(-0.6, len(tests) - 0.4)


def _decorate(axes: Axes, panel: DataFrame) -> None:
    """Add the title, the scale of power, and a dotted line at the significance level."""
    axes.axhline(panel["level"].iloc[0], color="0.5", linewidth=0.7, linestyle=":")
    axes.set_ylim(-0.02, 1.02)
    axes.set_title(_title(panel.iloc[0].to_dict()), fontsize=9)
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    axes.spines[["top", "right"]].set_visible(False)
    axes.tick_params(labelsize=8)
    axes.grid(axis="y", color="0.92")
    axes.set_axisbelow(True)


def _title(cell: dict[str, Any]) -> str:
    """Return two lines that describe a cell of either design."""
    direction = _TITLE_WORDS[cell["direction"]]
    if "cases" in cell:
        calls = "exact calls"
        if cell["quality"] != "none":
            calls = f"{_TITLE_WORDS[cell['quality']]}, {_TITLE_WORDS[cell['scenario']]}"
        return f"{cell['cases']:,} + {cell['controls']:,}, {direction}\n{calls}"
    scenario = "" if cell["scenario"] == "rare" else f", {cell['scenario']}"
    causal = f"{100 * cell['causal_share']:g}% causal, {direction}" if cell["causal_share"] else "nothing causal"
    return f"{cell['people']:,} people, {cell['trait']}{scenario}\n{causal}"
