"""How a call and its quality are written as numbers."""

import numpy as np

from gpuamelia.model.arrays import Floats

# A call, seen from one ALT allele. "REF" stands for any other allele of the record. A half call is one such as ./1.
HOM_REF, HET, HOM_ALT, MISSING, HAPLOID_REF, HAPLOID_ALT, HALF_REF, HALF_ALT = range(8)
# Calls that the file has, but that the reader rejected: by FORMAT/FT, --min-depth and --min-allele-balance. They are
# analysed as missing, and counted apart.
FAILED_FT, LOW_DEPTH, UNBALANCED = range(8, 11)
CODE_COUNT = 11


def phred_to_quality(phred: Floats | float) -> Floats:
    """Return the chance that a call of this Phred score is right."""
    return 1 - 10.0 ** (np.asarray(phred, np.float64) / -10)
