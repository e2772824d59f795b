"""What a call means to the tests. `call_value` is the only place where that is decided.

It depends on few things, so it is worked out once for every combination of them. A combination is a *kind* of call,
and `kind_of` gives its number in the tables at the end of this file, which are what the loops over calls use.
"""

from enum import IntEnum
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from gpuamelia.model import codes
from gpuamelia.model.people import FEMALE, MALE, UNKNOWN_SEX
from gpuamelia.sets.ploidy import AUTOSOME, PAR, X, Y

SEX_NOT_GIVEN = 3  # everyone's, in a study that doesn't know anyone's sex
SEXES = (UNKNOWN_SEX, MALE, FEMALE, SEX_NOT_GIVEN)
_REGIONS = (AUTOSOME, X, Y, PAR)


class CallStatus(IntEnum):
    """Whether a call is used, or else why not."""

    CALLED = 0
    LEFT_OUT = 1  # the person isn't analysed on this chromosome
    NO_CALL = 2  # the file says ./.
    HALF_CALL = 3
    FAILED_FT = 4
    LOW_DEPTH = 5
    UNBALANCED = 6
    MALE_HETEROZYGOTE = 7
    LOW_QUALITY = 8


class CallValue(NamedTuple):
    """A call as the tests see it. The numbers are 0 unless it is CALLED."""

    status: CallStatus
    alleles: int = 0  # the call's ploidy
    copies: int = 0  # of the minor allele
    dose: int = 0  # the copies on a diploid scale, where a haploid carrier counts as a homozygote


_UNCALLED = {
    codes.MISSING: CallStatus.NO_CALL,
    codes.FAILED_FT: CallStatus.FAILED_FT,
    codes.LOW_DEPTH: CallStatus.LOW_DEPTH,
    codes.UNBALANCED: CallStatus.UNBALANCED,
}
_ALLELES_AND_ALT_COPIES = {
    codes.HOM_REF: (2, 0),
    codes.HET: (2, 1),
    codes.HOM_ALT: (2, 2),
    codes.HAPLOID_REF: (1, 0),
    codes.HAPLOID_ALT: (1, 1),
    codes.HALF_REF: (1, 0),
    codes.HALF_ALT: (1, 1),
}


def call_value(region: int, sex: int, low_quality: bool, code: int, *, minor_is_ref: bool) -> CallValue:
    """Return the value of a call with this code, for a person of this sex, in this ploidy region."""
    if (region == X and sex == UNKNOWN_SEX) or (region == Y and sex in (UNKNOWN_SEX, FEMALE)):
        return CallValue(CallStatus.LEFT_OUT)
    if code in _UNCALLED:
        return CallValue(_UNCALLED[code])

    is_hemizygous = region in (X, Y) and sex == MALE
    # Some callers write a male's one X as 0/. or 1/. Anyone else's half call has lost an allele.
    if code in (codes.HALF_REF, codes.HALF_ALT) and not is_hemizygous:
        return CallValue(CallStatus.HALF_CALL)
    if code == codes.HET and is_hemizygous:
        return CallValue(CallStatus.MALE_HETEROZYGOTE)
    if low_quality:
        return CallValue(CallStatus.LOW_QUALITY)

    alleles, alt_copies = _ALLELES_AND_ALT_COPIES[code]
    if is_hemizygous:
        alleles = 1
        alt_copies = min(alt_copies, 1)
    copies = alleles - alt_copies if minor_is_ref else alt_copies
    return CallValue(CallStatus.CALLED, alleles, copies, dose=copies * 2 // alleles)


def kind_of(region: Any, sex: Any, low_quality: Any, code: Any) -> Any:
    """Return the number of a kind of call. The arguments may be numbers or arrays."""
    return ((region * len(SEXES) + sex) * 2 + low_quality) * codes.CODE_COUNT + code


def _tabulate() -> np.ndarray:
    """Return every CallValue, as kinds x (ALT is minor, REF is minor) x fields."""
    table = np.zeros((len(_REGIONS) * len(SEXES) * 2 * codes.CODE_COUNT, 2, len(CallValue._fields)), np.uint8)
    for kind in product(_REGIONS, SEXES, (False, True), range(codes.CODE_COUNT)):
        table[kind_of(*kind)] = call_value(*kind, minor_is_ref=False), call_value(*kind, minor_is_ref=True)
    return table


_TABLE = _tabulate()
# These are indexed by kind.
STATUS = _TABLE[:, 0, 0].copy()
ALLELES = _TABLE[:, 0, 1].copy()
IS_MISSING = STATUS > CallStatus.LEFT_OUT
# These are indexed by kind, and then by whether REF is the minor allele.
COPIES = _TABLE[:, :, 2].copy()
DOSE = _TABLE[:, :, 3].copy()
