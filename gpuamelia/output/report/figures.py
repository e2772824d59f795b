"""The Manhattan and QQ plots of genes.tsv, as PNG and PDF."""

import io
import math
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.backends.backend_pdf import FigureCanvasPdf
from matplotlib.figure import Figure

from gpuamelia.model.arrays import Floats
from gpuamelia.output.report.genome_axis import ContigSpan
from gpuamelia.output.report.panels import Panel
from gpuamelia.output.report.scale import Scale

_DPI = 150
_POINTS_AN_INCH = 72
_MOST_LABELS = 10
_LONGEST_LABEL = 24

_INK = "#1c2530"
_MUTED = "#66727f"
_BAND = "#e4e9ef"
_SIGNIFICANT = "#c8401e"
_DARK = "#2b5d8c"
_LIGHT = "#8fb0cc"
_SCORE = "\N{MINUS SIGN}log₁₀ p"
# All the defaults, because the user's settings might turn on TeX or name a font that isn't there.
_STYLE: Any = {key: value for key, value in dict.items(matplotlib.rcParamsDefault) if key != "backend"} | {
    "text.parse_math": False,
    "text.color": _INK,
    "font.size": 7,
    "axes.edgecolor": _MUTED,
    "axes.spines.right": False,
    "axes.spines.top": False,
    "path.simplify": False,
}


def warm_up() -> None:
    """Draw a word in both formats, so that Matplotlib loads its font and the modules that it imports on demand."""
    with matplotlib.rc_context(_STYLE):
        figure = Figure((1, 1))
        figure.text(0, 0, "word")
        FigureCanvasAgg(figure).print_png(io.BytesIO())
        FigureCanvasPdf(figure).print_pdf(io.BytesIO())


def save_figures(panels: list[Panel], folder: Path) -> None:
    """Write manhattan and qq in both formats."""
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # A name may be in a script that the font lacks.
        figures = {
            "manhattan": _figure(panels, _manhattan, columns=1, width=650, height=225),
            "qq": _figure(panels, _qq, columns=2 if len(panels) > 1 else 1, width=235, height=235),
        }
        for name, figure in figures.items():
            FigureCanvasAgg(figure).print_png(folder / f"{name}.png", pil_kwargs={"compress_level": 1})
            FigureCanvasPdf(figure).print_pdf(folder / f"{name}.pdf", metadata={"CreationDate": None})


def _figure(
    panels: list[Panel], draw: Callable[[Axes, Panel], None], *, columns: int, width: int, height: int
) -> Figure:
    """Return a grid of panels, each of this width and height in points."""
    rows = max(math.ceil(len(panels) / columns), 1)
    whole_size = np.array([columns * width, rows * height])
    figure = Figure(tuple(whole_size / _POINTS_AN_INCH), _DPI)
    if not panels:
        figure.text(0.5, 0.5, "No gene could be tested", ha="center")
    for index, panel in enumerate(panels):
        # The margins are fixed, because Matplotlib's automatic layouts draw everything twice.
        row, column = divmod(index, columns)
        left, bottom = np.array([column * width + 42, (rows - 1 - row) * height + 32]) / whole_size
        inner_width, inner_height = np.array([width - 52, height - 54]) / whole_size
        axes = figure.add_axes((left, bottom, inner_width, inner_height))
        axes.set_title(panel.trait, loc="left", y=1, size=8.5)
        draw(axes, panel)
    return figure


def _score_axis(axes: Axes, scale: Scale, floor: float | None, label: str) -> None:
    """Set up the vertical axis, on which everything is drawn at the height that the scale gives."""
    axes.set_ylim(0, 1)
    axes.set_yticks(scale(scale.ticks), map(str, scale.ticks))
    if scale.knee:
        axes.axhline(float(scale(scale.knee)), color=_BAND, linewidth=0.7, zorder=0)
        label += f" (squeezed above {scale.knee})"
    if floor:
        axes.axhline(float(scale(floor)), color=_MUTED, linewidth=0.7, linestyle=":")
    axes.set_ylabel(label)


def _dots(axes: Axes, x: Floats, y: Floats, colour: str, size: float) -> None:
    """Draw dots as one path of tiny round strokes. The PDF backend would write markers one by one, far more slowly."""
    strokes_x = np.add.outer(x, [0, 1e-4, np.nan]).ravel()
    strokes_y = np.repeat(y, 3)
    axes.plot(strokes_x, strokes_y, color=colour, linewidth=size, solid_capstyle="round", snap=False, clip_on=False)


def _manhattan(axes: Axes, panel: Panel) -> None:
    series = panel.series
    _score_axis(axes, series.scale, series.floor, _SCORE)
    _chromosome_axis(axes, panel.contigs)
    placed = np.flatnonzero(~np.isnan(panel.x))
    x = panel.x[placed]
    y = series.scale(panel.score[placed])

    # Of the dots in one cell of a 400 x 70 grid, one is enough.
    _, distinct = np.unique((x * 400).round() * 100 + (y * 70).round(), return_index=True)
    contig = np.searchsorted([span.right for span in panel.contigs], x[distinct])
    size = 2.8 if len(placed) > 300 else 4
    for parity, colour in enumerate((_DARK, _LIGHT)):
        shown = distinct[contig % 2 == parity]
        _dots(axes, x[shown], y[shown], colour, size)
    axes.axhline(float(series.scale(series.threshold)), color=_SIGNIFICANT, linewidth=0.7, linestyle="--")
    significant = panel.is_significant[placed]
    _dots(axes, x[significant], y[significant], _SIGNIFICANT, size + 1.4)
    _name_genes(axes, [panel.gene[index] for index in placed[significant]], x[significant], y[significant])


def _chromosome_axis(axes: Axes, contigs: list[ContigSpan]) -> None:
    """Name each contig whose name doesn't run into the one before."""
    axes.set_xlim(0, 1)
    axes.set_xticks([])
    axes.set_xlabel("Chromosome", labelpad=15)
    free_from = -1.0
    for span in contigs:
        middle = (span.left + span.right) / 2
        half_width = 0.004 * len(span.name)
        if middle - half_width > free_from:
            axes.text(middle, -0.03, span.name, ha="center", va="top")
            free_from = middle + half_width


def _name_genes(axes: Axes, genes: list[str], x: Floats, y: Floats) -> None:
    """Write the names of the first few genes beside their dots, wherever they cover no other name."""
    written: list[tuple[float, float, float]] = []  # the left end, right end and height of each name
    for gene, dot_x, dot_y in zip(genes, x.tolist(), y.tolist(), strict=True):
        if len(written) == _MOST_LABELS:
            return
        name = gene if len(gene) <= _LONGEST_LABEL else gene[: _LONGEST_LABEL - 1] + "…"
        width = 0.008 * (len(name) + 1)
        fits_on_right = dot_x + width < 1
        left = dot_x if fits_on_right else dot_x - width
        if all(abs(dot_y - height) > 0.05 or left > end or left + width < start for start, end, height in written):
            written.append((left, left + width, dot_y))
            axes.text(dot_x, dot_y, f"  {name}  ", ha="left" if fits_on_right else "right", va="center")


def _qq(axes: Axes, panel: Panel) -> None:
    series = panel.series
    scale = series.qq_scale
    _score_axis(axes, scale, series.floor, f"Observed {_SCORE}")
    right = 1.05 * max(1, *(curve.expected[0] for curve in series.curves))
    axes.set_xlim(0, right)
    axes.set_xticks(np.arange(0, right, 1 if right > 2 else 0.5))
    axes.set_xlabel(f"Expected {_SCORE}")

    expected, low, high = series.curves[0].band
    axes.fill_between(expected, scale(low), scale(high), color=_BAND, linewidth=0)
    axes.plot([0, right], scale([0, right]), color=_MUTED, linewidth=0.7)
    for index, curve in reversed(list(enumerate(series.curves))):
        # The curve's last dot is its key in the legend.
        key_x = 0.04 * right
        key_y = 0.97 - 0.06 * index
        colour = _LIGHT if curve.few_carriers else _DARK
        _dots(axes, np.append(curve.expected, key_x), np.append(scale(curve.observed), key_y), colour, 3.2)
        axes.text(key_x, key_y, f"   {curve.label}", size=6.5, va="center")
