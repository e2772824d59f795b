"""Lists and numbers as they are written in a sentence."""

from collections.abc import Iterable


def listed(items: Iterable[object], word: str = "and") -> str:
    """Return "a, b and c". There must be at least one item."""
    *others, last = map(str, items)
    return f"{', '.join(others)} {word} {last}" if others else last


def counted(number: int, noun: str, plural: str = "") -> str:
    """Return "1 gene" or "1,200 genes"."""
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def percent(share: float) -> str:
    """Return "2.5%" for 0.025."""
    return f"{100 * share:.6g}%"
