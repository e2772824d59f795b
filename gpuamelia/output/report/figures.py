"""The Manhattan and QQ plots as PNG and PDF."""

import warnings
from collections import Counter
from pathlib import Path

import matplotlib
import numpy as np
from matplotlib import font_manager
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.backends.backend_pdf import FigureCanvasPdf
from matplotlib.figure import Figure

from gpuamelia.model import Floats
from gpuamelia.output.report.study import LEVEL, Series, Study

MOST_PANELS = 4
_MOST_LABELS, _LONGEST_LABEL = 12, 24
_INK, _MUTED, _BAND, _HIT, _DARK, _LIGHT = "#1c2530", "#66727f", "#e4e9ef", "#c8401e", "#2b5d8c", "#8fb0cc"
_SCORE = "\N{MINUS SIGN}log₁₀ p"
# The user's own settings might turn on TeX, or crop the figure.
_STYLE = {key: value for key, value in dict.items(matplotlib.rcParamsDefault) if key != "backend"} | {
    "text.parse_math": False,
    "text.color": _INK,
    "font.size": 8,
    "axes.edgecolor": _MUTED,
    "axes.spines.top": False,
    "axes.spines.right": False,
}


def load_font() -> None:
    font_manager.findfont(font_manager.FontProperties(family=["sans-serif"], size=8))


def panels(study: Study) -> list[Series]:
    """The first few series, taking the traits in turn."""
    seen: Counter[str] = Counter()
    turns = []
    for place, series in enumerate(study.series):
        seen[series.trait] += 1
        turns.append((seen[series.trait], place))
    return [study.series[place] for place in sorted(place for _, place in sorted(turns)[:MOST_PANELS])]


def save_figures(study: Study, folder: Path) -> None:
    shown = panels(study)
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():  # type: ignore[arg-type]
        warnings.filterwarnings("ignore", "Glyph .* missing")  # a name in a script that the font lacks
        manhattan, axes = _grid(len(shown), 1, 9.0, 2.1 if len(shown) > 1 else 3.0)
        for panel, series in zip(axes, shown, strict=True):
            _manhattan(panel, study, series)
        qq, axes = _grid(len(shown), 2 if len(shown) > 1 else 1, 3.3, 3.0)
        for panel, series in zip(axes, shown, strict=True):
            _qq(panel, study, series)
        for name, figure in ("manhattan", manhattan), ("qq", qq):
            figure.set_dpi(150)
            FigureCanvasAgg(figure).print_png(folder / f"{name}.png", pil_kwargs={"compress_level": 1})
            FigureCanvasPdf(figure).print_pdf(folder / f"{name}.pdf", metadata={"CreationDate": None})


def _grid(count: int, columns: int, width: float, height: float) -> tuple[Figure, list[Axes]]:
    """Panels of so many inches. Fixed margins spare a layout engine's extra drawing."""
    rows = max(-(-count // columns), 1)
    figure = Figure((columns * width, rows * height))
    if not count:
        figure.text(0.5, 0.5, "No gene could be tested", ha="center")
    boxes = [
        (place % columns * width + 0.6, (rows - 1 - place // columns) * height + 0.42, width - 0.75, height - 0.72)
        for place in range(count)
    ]
    return figure, [figure.add_axes(tuple(box / np.tile(figure.get_size_inches(), 2))) for box in boxes]


def _frame(axes: Axes, title: str, series: Series, right: float, labels: tuple[str, str]) -> None:
    """Ticks are drawn as plain text and one line of marks: matplotlib's own would take most of the time."""
    axes.set(xlim=(0, right), ylim=(0, 1))
    axes.xaxis.set_visible(False)
    axes.yaxis.set_visible(False)
    heights = series.scale(series.scale.ticks)
    axes.plot(np.zeros(len(heights)), heights, ls="", marker=0, ms=3, color=_MUTED, clip_on=False)
    for tick, height in zip(series.scale.ticks, heights, strict=True):
        _write(axes, str(tick), (0, height), (-5, 0), ha="right", va="center_baseline")
    if len(series.scale.scores) > 2:
        axes.plot([0, right], [series.scale.heights[1]] * 2, lw=0.6, color=_BAND, zorder=0)
        labels = labels[0], f"{labels[1]} (squeezed above {series.scale.scores[1]})"
    _write(axes, title, (0, 1), (0, 8), size=9)
    _write(axes, labels[0], (right / 2, 0), (0, -24), ha="center")
    _write(axes, labels[1], (0, 0.5), (-24, 0), ha="right", va="center", rotation=90, size=7)
    if series.floor:
        axes.plot([0, right], [series.scale(series.floor)] * 2, ls=":", lw=0.8, color=_MUTED)


def _write(axes: Axes, text: str, at: tuple[float, float], points: tuple[float, float], **style: object) -> None:
    shift = matplotlib.transforms.offset_copy(axes.transData, axes.get_figure(), *points, units="points")  # type: ignore[arg-type]
    axes.text(*at, text, transform=shift, **style)  # type: ignore[arg-type]


def _dots(axes: Axes, x: Floats, y: Floats, colour: str, size: float) -> None:
    axes.plot(x, y, ls="", marker="o", ms=size, mew=0, color=colour, clip_on=False)


def _manhattan(axes: Axes, study: Study, series: Series) -> None:
    _frame(axes, study.title(series), series, 1, ("Chromosome", _SCORE))
    rows = series.rows[~np.isnan(study.x[study.codes["gene"][series.rows]])]
    x, y, hit = study.x[study.codes["gene"][rows]], series.scale(study.score[rows]), study.fwer[rows] < LEVEL
    distinct = np.unique((x * 400).round() * 100 + (y * 70).round(), return_index=True)[1]
    odd = np.searchsorted([right for *_, right in study.contigs], x[distinct]) % 2 == 1
    size = 2.8 if len(rows) > 300 else 4
    for colour, kept in (_DARK, distinct[~odd]), (_LIGHT, distinct[odd]):
        _dots(axes, x[kept], y[kept], colour, size)
    _dots(axes, x[hit], y[hit], _HIT, size + 1.4)
    axes.plot([0, 1], [series.scale(series.threshold)] * 2, ls="--", lw=0.7, color=_HIT)

    taken = -1.0
    for name, left, right in study.contigs:
        middle, half = (left + right) / 2, 0.0042 * len(name) + 0.001
        if middle - half > taken:
            _write(axes, name, (middle, 0), (0, -11), ha="center", size=7)
            taken = middle + half
    boxes: list[tuple[float, float, float]] = []
    for place in np.flatnonzero(hit)[:_MOST_LABELS]:
        name = study.name("gene", rows[place])
        name = name if len(name) <= _LONGEST_LABEL else name[: _LONGEST_LABEL - 1] + "…"
        width = 0.008 * len(name) + 0.01
        left = x[place] if x[place] + width < 1 else x[place] - width
        if all(abs(y[place] - level) > 0.08 or left > end or left + width < start for start, end, level in boxes):
            boxes.append((left, left + width, y[place]))
            side, shift = ("left", 4) if left == x[place] else ("right", -4)
            _write(axes, name, (x[place], y[place]), (shift, 0), ha=side, va="center_baseline", size=6.5)


def _qq(axes: Axes, study: Study, series: Series) -> None:
    right = max(curve.expected[0] for curve in series.curves) * 1.05
    _frame(axes, study.title(series), series, right, (f"Expected {_SCORE}", f"Observed {_SCORE}"))
    ticks = np.arange(0, right, 1 if right > 2 else 0.5)
    axes.plot(ticks, np.zeros(len(ticks)), ls="", marker=3, ms=3, color=_MUTED, clip_on=False)
    for tick in ticks:
        _write(axes, f"{tick:g}", (tick, 0), (0, -12), ha="center")
    expected, low, high = series.curves[0].band
    axes.fill(np.r_[expected, expected[::-1]], series.scale(np.r_[low, high[::-1]]), color=_BAND, lw=0)
    axes.plot([0, right], series.scale(np.array([0, right])), lw=0.7, color=_MUTED)
    for place, curve in reversed(list(enumerate(series.curves))):
        colour = _LIGHT if curve.few else _DARK
        _dots(axes, curve.expected, series.scale(curve.observed), colour, 3.2)
        _dots(axes, np.array([0.04 * right]), np.array([0.97 - 0.06 * place]), colour, 4.5)
        _write(axes, curve.label, (0.04 * right, 0.97 - 0.06 * place), (5, 0), va="center_baseline", size=6.5)
