"""The few pieces of Markdown that the benchmarks write."""

import textwrap
from collections.abc import Iterable, Sequence


def table(heading: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """Return a table."""
    lines = [heading, ["---"] * len(heading), *rows]
    return "\n".join("| " + " | ".join(map(str, cells)) + " |" for cells in lines)


def joined(blocks: Iterable[str]) -> str:
    """Return tables and paragraphs as text, with the paragraphs wrapped."""
    wrapped = [
        block if block.startswith("|") else textwrap.fill(block, 120, break_on_hyphens=False) for block in blocks
    ]
    return "\n\n".join(wrapped)


def rate(value: float | None) -> str:
    """Return a number such as 2.5e9, or nothing for one that wasn't measured."""
    return "" if value is None else f"{value:.1e}".replace("e+0", "e").replace("e+", "e")


def times(ratio: float) -> str:
    """Return a ratio such as 3.1x."""
    if ratio >= 10:
        return f"{ratio:,.0f}x"
    return f"{ratio:.1f}x" if ratio >= 1 else f"{ratio:.2f}x"


def gigabytes(size: float) -> str:
    """Return a number of bytes, such as 0.52 GB."""
    return f"{size / 1e9:.2f} GB"
