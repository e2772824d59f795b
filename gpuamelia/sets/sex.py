"""What the calls on X say about people's sex."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from gpuamelia.contigs import canonical
from gpuamelia.errors import InputError
from gpuamelia.model.arrays import Flags, Ints
from gpuamelia.model.calls import Calls
from gpuamelia.model.codes import HAPLOID_REF, HET, MISSING
from gpuamelia.model.people import FEMALE, MALE, UNKNOWN_SEX
from gpuamelia.sets.ploidy import OUTSIDE_PARS

_ALLELES = 1000
_CALLS = 50_000_000  # fewer alleles in a very large study, which is quicker


class Evidence(NamedTuple):
    """Each person's calls at the first alleles of X outside the PARs."""

    called: Ints
    haploid: Ints
    heterozygous: Ints

    @classmethod
    def of(cls, blocks: Iterable[Calls], people: int) -> "Evidence":
        counts, wanted = np.zeros((3, people), np.int64), min(_ALLELES, _CALLS // people)
        for calls in blocks:
            pos = calls.sites.pos
            inside = (canonical(calls.sites.chrom) == "X") & (pos >= OUTSIDE_PARS.start) & (pos <= OUTSIDE_PARS.end)
            codes = calls.codes[np.flatnonzero(inside)[:wanted]]
            counts += [(codes != MISSING).sum(0), (codes >= HAPLOID_REF).sum(0), (codes == HET).sum(0)]
            if not (wanted := wanted - len(codes)):
                break
        return cls(*counts)

    @property
    def mostly_haploid(self) -> Flags:
        return 2 * self.haploid > self.called

    def sex(self) -> Ints | None:
        """None if males aren't written as haploid."""
        sex = np.where(self.called == 0, UNKNOWN_SEX, np.where(self.mostly_haploid, MALE, FEMALE))
        return sex if self.mostly_haploid.any() else None

    def check(self, sex: Ints, file: str) -> int:
        """Refuse a coding that the calls contradict as a whole. Returns the number of females who look male."""
        male, female = sex == MALE, (sex == FEMALE) & (self.called > 0)
        haploid_females = int((self.mostly_haploid & female).sum())
        hets, calls = (
            [int(counts[group].sum()) for group in (male, female)] for counts in (self.heterozygous, self.called)
        )
        if 2 * haploid_females > female.sum() and haploid_females > (self.mostly_haploid & male).sum():
            fault = "most of the females are haploid"
        elif hets[0] >= 20 and hets[0] * calls[1] > 3 * (hets[1] + 1) * calls[0]:
            fault = "the males are heterozygous far more often than the females"
        else:
            return haploid_females
        raise InputError(f"On X in {file}, {fault}. Check the sex column: 1 is male and 2 is female.")
