"""How a call and its quality are written as numbers."""

import numpy as np

from gpuamelia.model.arrays import Floats

# A call, seen from one ALT allele. "REF" stands for any other allele of the record.
HOM_REF, HET, HOM_ALT, MISSING, HAPLOID_REF, HAPLOID_ALT, HALF_REF, HALF_ALT = range(8)


def phred_to_quality(phred: Floats | float) -> Floats:
    """The chance that a call of this Phred score is right."""
    return 1 - 10.0 ** (np.asarray(phred, np.float64) / -10)
