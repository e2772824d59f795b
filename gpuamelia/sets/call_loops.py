"""The loops over a dense block of calls.

`rows` are the block's alleles to work on. `first_other` and `other` list, for each allele of the block, the calls that
aren't HOM_REF, as places in the flattened block: in rare variants that is a few in a hundred.
"""

import numpy as np
from numpy import uint8 as u8
from numpy import uint64 as u64

from gpuamelia.jit import jit
from gpuamelia.model.arrays import Flags, Floats, Ints
from gpuamelia.model.codes import HALF_REF, HAPLOID_ALT, HAPLOID_REF, HET, HOM_ALT, HOM_REF, MISSING
from gpuamelia.sets.ploidy import AUTOSOME, PAR

# By code, once half calls are settled.
_ALLELES = np.array([2, 2, 2, 0, 1, 1], np.int64)
_COPIES = np.array([0, 1, 2, 0, 0, 1], np.int64)


@jit
def settle(codes: Ints, quality: Floats, rows: Ints, ploidy_regions: Ints, male: Flags, least: float) -> None:
    """Apply the rules for half calls, males and --min-quality in place, and give missing calls a quality of 0."""
    for k in range(rows.size):
        row = codes[rows[k]]
        half_is_haploid, hemizygous = (
            ploidy_regions[k] != AUTOSOME,
            ploidy_regions[k] != AUTOSOME and ploidy_regions[k] != PAR,
        )
        for i in range(row.size):
            haploid = u8(row[i] - u8(HALF_REF - HAPLOID_REF)) if half_is_haploid else u8(MISSING)
            row[i] = haploid if row[i] >= u8(HALF_REF) else row[i]
        if hemizygous:
            for i in range(row.size):
                if male[i] and row[i] < MISSING:
                    row[i] = HAPLOID_REF if row[i] == HOM_REF else MISSING if row[i] == HET else HAPLOID_ALT
        if quality.size:
            q = quality[rows[k]]
            for i in range(row.size):
                missing = (row[i] == u8(MISSING)) | (q[i] < least)
                row[i] = u8(MISSING) if missing else row[i]
                q[i] = 0.0 if missing else q[i]


@jit
def add_up(
    codes: Ints,
    rows: Ints,
    first_other: Ints,
    other: Ints,
    group: Ints,
    residual: Floats,
    variance: Floats,
    out: Ints,
    missing: Floats,
) -> None:
    """Count each row's calls by group and code, but for HOM_REF, and sum the missing calls' residual and variance.

    `group` is 0 for a control, 1 for a case and 2 for someone who isn't analysed.
    """
    for k in range(rows.size):
        row, offset = codes[rows[k]], rows[k] * codes.shape[1]
        counts, missing_r, missing_v = out[k], 0.0, 0.0
        for j in range(first_other[rows[k]], first_other[rows[k] + 1]):
            i = u64(other[j] - offset)
            counts[group[i], row[i]] += 1
            missing_r += residual[i] * (row[i] == MISSING)
            missing_v += variance[i] * (row[i] == MISSING)
        missing[k, 0], missing[k, 1] = missing_r, missing_v


@jit(fastmath={"reassoc", "contract"})
def add_up_quality(quality: Floats, rows: Ints, people: Floats, out: Floats) -> None:
    """`people` holds being a control, being a case, the residual and its variance."""
    control, case, residual, variance = people[0], people[1], people[2], people[3]
    for k in range(rows.size):
        q = quality[rows[k]]
        s_0 = s_1 = r_0 = r_1 = q_r = q_v = qq_v = 0.0
        for i in range(q.size):
            square = q[i] * q[i]
            s_0 += q[i] * control[i]
            s_1 += q[i] * case[i]
            r_0 += square * control[i]
            r_1 += square * case[i]
            q_r += q[i] * residual[i]
            q_v += q[i] * variance[i]
            qq_v += square * variance[i]
        out[k, 0], out[k, 1], out[k, 2], out[k, 3], out[k, 4], out[k, 5], out[k, 6] = s_0, s_1, r_0, r_1, q_r, q_v, qq_v


@jit
def list_carriers(
    codes: Ints,
    quality: Floats,
    rows: Ints,
    first_other: Ints,
    other: Ints,
    group: Ints,
    flipped: Flags,
    out: np.ndarray,
) -> Ints:
    """Fill `out` with the carriers of each row's minor allele, and return where each row's start."""
    first, count, people = np.zeros(rows.size + 1, np.int64), 0, codes.shape[1]
    for k in range(rows.size):
        row, start = rows[k], first_other[rows[k]]
        for j in range(people if flipped[k] else first_other[row + 1] - start):
            i = j if flipped[k] else other[start + j] - row * people
            code = codes[row, i]
            copies = _ALLELES[code] - _COPIES[code] if flipped[k] else _COPIES[code]
            if copies and group[i] < 2:
                carrier = out[count]
                carrier.person, carrier.copies = i, copies
                carrier.dose = HOM_ALT if code > MISSING else copies
                carrier.quality = quality[row, i] if quality.size else 1.0
                count += 1
        first[k + 1] = count
    return first


@jit
def add_losses(
    codes: Ints, quality: Floats, rows: Ints, first_other: Ints, other: Ints, site_quality: Floats, lost: Floats
) -> None:
    """Add what each person's sums of q (lost[0]) and of being called (lost[1]) lack at these rows."""
    lost_quality, lost_calls = lost[0], lost[1]
    for k in range(rows.size):
        row = rows[k]
        for j in range(first_other[row], first_other[row + 1]):
            i = u64(other[j] - row * codes.shape[1])
            if codes[row, i] == MISSING:
                lost_calls[i] += 1
                lost_quality[i] += 0.0 if quality.size else site_quality[k]
        if quality.size:
            q = quality[row]
            for person in range(q.size):
                lost_quality[person] += 1 - q[person]
