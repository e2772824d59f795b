"""What the calls on X say about people's sex."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from gpuamelia import ragged
from gpuamelia.errors import InputError
from gpuamelia.model import codes
from gpuamelia.model.arrays import Flags, Ints
from gpuamelia.model.calls import Calls
from gpuamelia.model.people import FEMALE, MALE, UNKNOWN_SEX
from gpuamelia.sets.ploidy import OUTSIDE_PARS

_MOST_ALLELES = 1000
_MOST_CALLS = 50_000_000  # so that a very large study reads fewer alleles
_UNCALLED = (codes.MISSING, codes.FAILED_FT, codes.LOW_DEPTH, codes.UNBALANCED)
_ONE_ALLELE = (codes.HAPLOID_REF, codes.HAPLOID_ALT, codes.HALF_REF, codes.HALF_ALT)


class SexEvidence(NamedTuple):
    """How many calls of each sort each person has, at the first alleles of X outside the PARs."""

    called: Ints
    haploid: Ints
    heterozygous: Ints

    @classmethod
    def of(cls, blocks: Iterable[Calls], people: int) -> "SexEvidence":
        """Return the counts, reading no more blocks than they need."""
        called, haploid, heterozygous = np.zeros((3, people), np.int64)
        wanted = min(_MOST_ALLELES, _MOST_CALLS // people)
        for calls in blocks:
            pos = calls.sites.pos
            inside = (calls.sites.contig == "X") & (pos >= OUTSIDE_PARS.start) & (pos <= OUTSIDE_PARS.end)
            alleles = np.flatnonzero(inside)[:wanted]
            _, listed = ragged.take(calls.offsets, alleles)
            person = calls.person[listed]
            code = calls.code[listed]
            called += len(alleles) - np.bincount(person[np.isin(code, _UNCALLED)], minlength=people)
            haploid += np.bincount(person[np.isin(code, _ONE_ALLELE)], minlength=people)
            heterozygous += np.bincount(person[code == codes.HET], minlength=people)
            wanted -= len(alleles)
            if not wanted:
                break
        return cls(called, haploid, heterozygous)

    @property
    def mostly_haploid(self) -> Flags:
        return 2 * self.haploid > self.called

    def sex(self) -> Ints | None:
        """Return each person's sex as their ploidy shows it, or None if males aren't written as haploid."""
        if not self.mostly_haploid.any():
            return None
        return np.where(self.called == 0, UNKNOWN_SEX, np.where(self.mostly_haploid, MALE, FEMALE))

    def check(self, sex: Ints, file: str) -> int:
        """Refuse a coding of sex that the calls contradict as a whole. Return the number of females who look male."""
        male = sex == MALE
        female = (sex == FEMALE) & (self.called > 0)
        haploid_females = int((self.mostly_haploid & female).sum())
        haploid_males = int((self.mostly_haploid & male).sum())
        male_hets = int(self.heterozygous[male].sum())
        male_het_rate = male_hets / max(self.called[male].sum(), 1)
        female_het_rate = (self.heterozygous[female].sum() + 1) / max(self.called[female].sum(), 1)

        if 2 * haploid_females > female.sum() and haploid_females > haploid_males:
            fault = "most of the females are haploid"
        elif male_hets >= 20 and male_het_rate > 3 * female_het_rate:
            fault = "the males are heterozygous far more often than the females"
        else:
            return haploid_females
        raise InputError(f"On X in {file}, {fault}. Check the sex column: 1 is male and 2 is female.")
