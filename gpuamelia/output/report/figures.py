"""The Manhattan and QQ plots as PNG and PDF."""

import warnings
from collections import Counter
from pathlib import Path
from typing import Any

import matplotlib
import numpy as np
from matplotlib import font_manager
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.backends.backend_pdf import FigureCanvasPdf
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Polygon
from matplotlib.text import Text
from matplotlib.transforms import Affine2D
from numpy.typing import ArrayLike

from gpuamelia.output.report.scale import Scale
from gpuamelia.output.report.study import LEVEL, Series, Study

MOST_PANELS = 4
_DPI = 150
_MOST_LABELS, _LONGEST_LABEL = 10, 24
_INK, _MUTED, _BAND, _HIT, _DARK, _LIGHT = "#1c2530", "#66727f", "#e4e9ef", "#c8401e", "#2b5d8c", "#8fb0cc"
_SCORE = "\N{MINUS SIGN}log₁₀ p"
# All the defaults, because the user's own settings might turn on TeX or name a font that isn't there.
_STYLE: Any = {key: value for key, value in dict.items(matplotlib.rcParamsDefault) if key != "backend"} | {
    "text.parse_math": False,
    "text.color": _INK,
    "font.size": 7,
    "path.simplify": False,
}


def load_font() -> None:
    font_manager.get_font(font_manager.findfont(font_manager.FontProperties(family=["DejaVu Sans"])))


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
    layouts = [("manhattan", _manhattan, 1, 650, 205 if len(shown) < 2 else 140), ("qq", _qq, 2, 235, 215)]
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # a name in a script that the font lacks
        for name, draw, columns, width, height in layouts:
            columns, rows = min(columns, len(shown)) or 1, -(-len(shown) // columns) or 1
            figure = Figure((columns * width / 72, (rows * height + 22) / 72), _DPI)
            if not shown:
                figure.text(0.5, 0.5, "No gene could be tested", ha="center")
            for place, series in enumerate(shown):
                left, bottom = place % columns * width + 42, (rows - 1 - place // columns) * height + 32
                panel = _Panel(figure, (left, bottom, width - 52, height - 32), place + columns >= len(shown))
                draw(panel, study, series)
            FigureCanvasAgg(figure).print_png(folder / f"{name}.png", pil_kwargs={"compress_level": 1})
            FigureCanvasPdf(figure).print_pdf(folder / f"{name}.pdf", metadata={"CreationDate": None})


class _Panel:
    """A box whose coordinates run from 0 to 1. Axes, with their ticks, would double the report's time."""

    def __init__(self, figure: Figure, points: tuple[float, float, float, float], lowest: bool) -> None:
        left, bottom, self.width, self.height = points
        self.figure, self.lowest = figure, lowest
        inches = Affine2D().scale(self.width, self.height).translate(left, bottom).scale(1 / 72)
        self.transform = inches + figure.dpi_scale_trans

    def line(self, x: ArrayLike, y: ArrayLike, colour: str, width: float = 0.7, **style: Any) -> None:
        self.figure.add_artist(Line2D(x, y, linewidth=width, color=colour, transform=self.transform, **style))

    def dashes(self, x: ArrayLike, y: ArrayLike, points: tuple[float, float], colour: str, **style: Any) -> None:
        """A short stroke from each point, all in one path."""
        x, y = np.broadcast_arrays(x, y)
        ends = (
            np.add.outer(x, [0, points[0] / self.width, np.nan]),
            np.add.outer(y, [0, points[1] / self.height, np.nan]),
        )
        self.line(ends[0].ravel(), ends[1].ravel(), colour, **style)

    def dots(self, x: ArrayLike, y: ArrayLike, colour: str, size: float) -> None:
        """Not markers, which the PDF backend writes one by one."""
        self.dashes(x, y, (0.02, 0), colour, width=size, solid_capstyle="round", snap=False)

    def write(self, text: str, x: float, y: float, points: tuple[float, float], **style: Any) -> None:
        x, y = x + points[0] / self.width, y + points[1] / self.height
        self.figure.add_artist(Text(x, y, text, transform=self.transform, **style))

    def frame(self, title: str, scale: Scale, floor: float | None, across: str, up: str) -> None:
        if len(scale.scores) > 2:
            self.line([0, 1], [scale.heights[1]] * 2, _BAND)
            up += f" (squeezed above {scale.scores[1]})"
        if floor:
            self.line([0, 1], scale([floor] * 2), _MUTED, linestyle=":")
        self.line([0, 0, 1], [1, 0, 0], _MUTED)
        self.dashes(0, scale(scale.ticks), (-2.5, 0), _MUTED)
        for tick, height in zip(scale.ticks, scale(scale.ticks), strict=True):
            self.write(str(tick), 0, height, (-5, -2.5), ha="right")
        self.write(title, 0, 1, (0, 7), size=8.5)
        self.write(up, 0, 0.5, (-23, 0), ha="right", va="center", rotation=90)
        if self.lowest:
            self.write(across, 0.5, 0, (0, -24), ha="center")


def _manhattan(panel: _Panel, study: Study, series: Series) -> None:
    panel.frame(study.title(series), series.scale, series.floor, "Chromosome", _SCORE)
    rows = series.rows[~np.isnan(study.x[study.codes["gene"][series.rows]])]
    x, y, hit = study.x[study.codes["gene"][rows]], series.scale(study.score[rows]), study.fwer[rows] < LEVEL
    distinct = np.unique((x * 400).round() * 100 + (y * 70).round(), return_index=True)[1]
    odd = np.searchsorted([right for *_, right in study.contigs], x[distinct]) % 2 == 1
    size = 2.8 if len(rows) > 300 else 4
    for colour, kept in (_DARK, distinct[~odd]), (_LIGHT, distinct[odd]):
        panel.dots(x[kept], y[kept], colour, size)
    panel.line([0, 1], series.scale([series.threshold] * 2), _HIT, linestyle="--")
    panel.dots(x[hit], y[hit], _HIT, size + 1.4)

    taken = -1.0
    for name, left, right in study.contigs if panel.lowest else ():
        middle, half = (left + right) / 2, (2.25 * len(name) + 0.5) / panel.width
        if middle - half > taken:
            panel.write(name, middle, 0, (0, -11), ha="center")
            taken = middle + half
    boxes: list[tuple[float, float, float]] = []
    for place in np.flatnonzero(hit):
        if len(boxes) == _MOST_LABELS:
            break
        name = study.name("gene", rows[place])
        name = name if len(name) <= _LONGEST_LABEL else name[: _LONGEST_LABEL - 1] + "…"
        width = (4.8 * len(name) + 6) / panel.width
        left, side, shift = (x[place], "left", 4) if x[place] + width < 1 else (x[place] - width, "right", -4)
        if all(abs(y[place] - at) * panel.height > 8 or left > end or left + width < start for start, end, at in boxes):
            boxes.append((left, left + width, y[place]))
            panel.write(name, x[place], y[place], (shift, -2.5), ha=side)


def _qq(panel: _Panel, study: Study, series: Series) -> None:
    right, scale = max(1, *(curve.expected[0] for curve in series.curves)) * 1.05, series.qq_scale
    panel.frame(study.title(series), scale, series.floor, f"Expected {_SCORE}", f"Observed {_SCORE}")
    ticks = np.arange(0, right, 1 if right > 2 else 0.5)
    panel.dashes(ticks / right, 0, (0, -2.5), _MUTED)
    for tick in ticks:
        panel.write(f"{tick:g}", tick / right, 0, (0, -11), ha="center")
    expected, low, high = series.curves[0].band
    outline = np.column_stack([np.r_[expected, expected[::-1]] / right, scale(np.r_[low, high[::-1]])])
    panel.figure.add_artist(Polygon(outline, color=_BAND, linewidth=0, transform=panel.transform))
    panel.line([0, 1], scale([0, right]), _MUTED)
    for place, curve in reversed(list(enumerate(series.curves))):
        key = 0.97 - 0.06 * place
        x, y = np.r_[curve.expected / right, 0.04], np.r_[scale(curve.observed), key]
        panel.dots(x, y, _LIGHT if curve.few else _DARK, 3.2)
        panel.write(curve.label, 0.04, key, (5, -2.5), size=6.5)
