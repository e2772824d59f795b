"""Contig names and stretches of the genome."""

from typing import NamedTuple

LAST_POSITION = 2**40
HUMAN_AUTOSOMES = 22
MOST_AUTOSOMES = 95  # that PLINK allows; a contig with a higher number is a scaffold
# In place of a species' number of autosomes, where that is unknown but isn't 22. No number then stands for X, Y or MT.
ALL_NUMBERS_ARE_AUTOSOMES = 999

# PLINK numbers these four chromosomes on from the last autosome. XY is the pseudo-autosomal part of X.
_AFTER_THE_AUTOSOMES = ("X", "Y", "XY", "MT")
_PSEUDO_AUTOSOMAL_NAMES = ("XY", "PAR1", "PAR2")
_HUMAN_REFSEQ = {f"NC_{number:06}": str(number) for number in range(1, 25)} | {"NC_012920": "MT"}


class Interval(NamedTuple):
    """A stretch of a contig that has its canonical name. Positions count from 1, and both ends are included."""

    contig: str
    start: int = 1
    end: int = LAST_POSITION


def canonical(name: str, autosomes: int = HUMAN_AUTOSOMES) -> str:
    """Return one spelling for `chr1` and `1`; for `chrM` and `MT`; and, in people, for `23`, `NC_000023.11` and `X`.

    `autosomes` is the number of pairs that the species has, which `Source.autosomes` gives. In cattle, with 29, `23`
    is an autosome and `30` is X.
    """
    chromosome = _chromosome(name, autosomes)
    return "X" if chromosome in _PSEUDO_AUTOSOMAL_NAMES else chromosome


def names_pseudo_autosomal_region(name: str, autosomes: int = HUMAN_AUTOSOMES) -> bool:
    """Return whether this is one of PLINK's names for the pseudo-autosomal part of X, such as `XY`, `PAR1` or `25`."""
    return _chromosome(name, autosomes) in _PSEUDO_AUTOSOMAL_NAMES


def rank(name: str, autosomes: int = HUMAN_AUTOSOMES) -> tuple[int, str]:
    """Return a sort key for the usual order: numbers, X, Y, MT, and then the rest by name."""
    contig = canonical(name, autosomes)
    if contig.isdecimal():
        return int(contig), ""
    return LAST_POSITION + {"X": 0, "Y": 1, "MT": 2}.get(contig, 3), contig


def _chromosome(name: str, autosomes: int) -> str:
    """Return the canonical name, except that the pseudo-autosomal regions keep theirs."""
    bare = name.upper().removeprefix("CHR")
    if bare.startswith("NC_"):
        bare = _HUMAN_REFSEQ.get(bare.partition(".")[0], bare)
    if bare.isdecimal() and len(bare) < 4 and 0 < int(bare) - autosomes <= len(_AFTER_THE_AUTOSOMES):
        return _AFTER_THE_AUTOSOMES[int(bare) - autosomes - 1]
    return "MT" if bare == "M" else bare
