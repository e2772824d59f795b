"""The few pieces of Markdown that the benchmarks write."""

import textwrap
from collections.abc import Iterable, Sequence

NOT_MEASURED = "not measured"


def table(heading: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    return "\n".join("| " + " | ".join(map(str, row)) + " |" for row in [heading, ["---"] * len(heading), *rows])


def section(title: str, *blocks: str) -> str:
    """Blocks are tables, or paragraphs, which are wrapped."""
    wrapped = (
        text if text.startswith("|") else textwrap.fill(text, 120, break_on_hyphens=False) for text in blocks if text
    )
    return "\n\n".join([f"## {title}", *wrapped]) + "\n"


def rate(value: float | None) -> str:
    return NOT_MEASURED if value is None else f"{value:.1e}".replace("e+0", "e").replace("e+", "e")


def times(ratio: float) -> str:
    return f"{ratio:,.0f}x" if ratio >= 10 else f"{ratio:.1f}x" if ratio >= 1 else f"{ratio:.2f}x"


def goal(target: str, met: bool) -> str:
    return f"{target}: {'met' if met else '**missed**'}"


def gigabytes(size: float) -> str:
    return f"{size / 1e9:.2f} GB"
