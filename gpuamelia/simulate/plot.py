"""The table of power as a figure: a panel for each design, and a curve for each test."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import PercentFormatter
from pandas import DataFrame

_EFFECTS = {"odds_ratio": "Odds ratio", "effect": "Effect (SD)"}
_WORDS = {
    "genotype": "quality per call",
    "site": "quality per site",
    "causal-q10": "causal at Q10",
    "q10": "all filtered at Q10",
    "q1": "all filtered at Q1",
    "one": "one direction",
    "mixed": "mixed directions",
}
_MARKERS = "os^Dv<>"


def save_plot(table: DataFrame, paths: Sequence[Path]) -> None:
    """Each path's suffix gives its format."""
    *design, effect = table.columns[: list(table.columns).index("test")]
    panels = [panel for _, panel in table.groupby(design, sort=False)]
    tests = list(table["test"].unique())
    colours = [*colormaps["tab10"].colors, *colormaps["tab20b"].colors[::2]]  # type: ignore[attr-defined]
    styles = {test: {"color": colours[n], "marker": _MARKERS[n % len(_MARKERS)]} for n, test in enumerate(tests)}
    columns = min(len(panels), 4 if len(panels) % 6 else 6)
    rows = -(-len(panels) // columns)
    figure = Figure(figsize=(max(2.9 * columns, 6), max(2.6 * rows + 0.7, 4.2)), layout="constrained")
    grid = figure.subplots(rows, columns, sharey=True, squeeze=False)
    for axes, panel in zip(grid.flat, panels, strict=False):
        _draw(axes, panel, effect, styles)
    for axes in grid.flat[len(panels) :]:
        axes.remove()
    for axes in grid[:, 0]:
        axes.set_ylabel("Power")
    keys = [Line2D([], [], label=test, **style) for test, style in styles.items()]
    if any(panel[effect].nunique() > 1 for panel in panels):
        across = min(len(keys), max(3 * columns - 3, 4))
        figure.legend(handles=keys, loc="outside lower center", ncols=across, frameon=False)
    first = table.iloc[0]
    figure.suptitle(f"Power at level {first['level']:g}, with 95% intervals from {first['replicates']:,} replicates")
    for path in paths:
        # Without a date, one table gives the same bytes each time.
        figure.savefig(path, dpi=120, metadata={"CreationDate": None} if path.suffix == ".pdf" else None)


def _draw(axes: Axes, panel: DataFrame, effect: str, styles: dict[str, dict]) -> None:
    curves = panel[effect].nunique() > 1
    tests = list(panel["test"].unique())
    for place, test in enumerate(tests):
        own = panel[panel["test"] == test].sort_values(effect)
        if curves:
            axes.plot(own[effect], own["power"], markersize=3.5, linewidth=1.2, **styles[test])
            colour = styles[test]["color"]
            axes.fill_between(own[effect], own["power_low"], own["power_high"], color=colour, alpha=0.13, linewidth=0)
        else:
            reach = np.abs(own[["power_low", "power_high"]].to_numpy().T - own["power"].to_numpy())
            axes.errorbar([place], own["power"], reach, markersize=5, capsize=2, **styles[test])
    if curves:
        axes.set_xlabel(_EFFECTS[effect])
    else:
        axes.set_xticks(range(len(tests)), tests, rotation=45, ha="right", rotation_mode="anchor")
        axes.set(xlabel=f"{_EFFECTS[effect]}: {panel[effect].iloc[0]:g}", xlim=(-0.6, len(tests) - 0.4))
    axes.axhline(panel["level"].iloc[0], color="0.5", linewidth=0.7, linestyle=":")
    axes.set_ylim(-0.02, 1.02)
    axes.set_title(_title(panel.iloc[0].to_dict()), fontsize=9)
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    axes.spines[["top", "right"]].set_visible(False)
    axes.tick_params(labelsize=8)
    axes.grid(axis="y", color="0.92")
    axes.set_axisbelow(True)


def _title(cell: dict) -> str:
    direction = _WORDS[cell["direction"]]
    if "cases" in cell:
        calls = f"{_WORDS[cell['quality']]}, {_WORDS[cell['scenario']]}" if cell["quality"] != "none" else "exact calls"
        return f"{cell['cases']:,} + {cell['controls']:,}, {direction}\n{calls}"
    scenario = "" if cell["scenario"] == "rare" else f", {cell['scenario']}"
    causal = f"{100 * cell['causal_share']:g}% causal, {direction}" if cell["causal_share"] else "nothing causal"
    return f"{cell['people']:,} people, {cell['trait']}{scenario}\n{causal}"
