"""What each part of the calibration gives back."""

from collections.abc import Iterable
from typing import NamedTuple

from bench import markdown

EXOME_WIDE = 2.5e-6


class Section(NamedTuple):
    blocks: list[str]  # Headings and tables, in Markdown.
    failures: list[str]


def table(heading: Iterable[str], rows: Iterable[Iterable[object]]) -> str:
    """Return a Markdown table whose fractions have two decimals."""
    shown = ([f"{cell:.2f}" if isinstance(cell, float) else cell for cell in row] for row in rows)
    return markdown.table(list(heading), shown)
