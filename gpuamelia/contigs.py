"""Contig names and stretches of the genome."""

from typing import NamedTuple

LAST_POSITION = 2**40

# PLINK numbers the sex chromosomes, and gives the pseudo-autosomal regions names of their own.
_ALIASES = {"23": "X", "24": "Y", "25": "X", "XY": "X", "PAR1": "X", "PAR2": "X", "26": "MT", "M": "MT"}
_REFSEQ = {f"NC_{number:06}": str(number) for number in range(1, 25)} | {"NC_012920": "MT"}


class Interval(NamedTuple):
    """1-based and inclusive, on a canonical contig."""

    contig: str
    start: int = 1
    end: int = LAST_POSITION


def canonical(name: str) -> str:
    """One spelling for `chr1` and `1`; `chrM` and `MT`; `23`, `NC_000023.11` and `X`."""
    bare = name.upper().removeprefix("CHR")
    if bare.startswith("NC_"):
        bare = _REFSEQ.get(bare.partition(".")[0], bare)
    return _ALIASES.get(bare, bare)


def rank(name: str) -> tuple[int, str]:
    """A sort key for the usual order: numbers, X, Y, MT, then the rest by name."""
    contig = canonical(name)
    if contig.isdecimal():
        return int(contig), ""
    return LAST_POSITION + {"X": 0, "Y": 1, "MT": 2}.get(contig, 3), contig
