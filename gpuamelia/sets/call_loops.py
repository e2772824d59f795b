"""The compiled loops over a block's listed calls. They only look values up: `call_values` decides them.

In each, `rows` are the alleles to work on, and a row's calls run from `offsets[row]` to `offsets[row + 1]`.
"""

import numpy as np

from gpuamelia.jit import jit
from gpuamelia.model.arrays import Flags, Floats, Ints


@jit
def sum_by_group(rows: Ints, offsets: Ints, person: Ints, kind: Ints, group: Ints, table: Ints, totals: Ints) -> None:
    """Add each call's line of `table` to `totals`, which is rows x groups x the table's columns."""
    for k in range(rows.size):
        for call in range(offsets[rows[k]], offsets[rows[k] + 1]):
            its_group = group[person[call]]
            its_kind = kind[call]
            for column in range(table.shape[1]):
                totals[k, its_group, column] += table[its_kind, column]


@jit
def sum_over_people(
    rows: Ints, offsets: Ints, person: Ints, index_in_null: Ints, residual: Floats, variance: Floats, sums: Floats
) -> None:
    """Fill `sums`, which is rows x 2, with the residuals and the variances of each row's analysed people."""
    for k in range(rows.size):
        residual_sum = 0.0
        variance_sum = 0.0
        for call in range(offsets[rows[k]], offsets[rows[k] + 1]):
            index = index_in_null[person[call]]
            if index >= 0:
                residual_sum += residual[index]
                variance_sum += variance[index]
        sums[k, 0] = residual_sum
        sums[k, 1] = variance_sum


@jit
def find_carriers(
    rows: Ints,
    offsets: Ints,
    person: Ints,
    kind: Ints,
    index_in_null: Ints,
    sex: Ints,
    unlisted_kind: Ints,
    minor_is_ref: Flags,
    copies: Ints,
    found: Ints,
) -> None:
    """Fill `found` with a line for each analysed carrier of each row's minor allele.

    The line has the person, the kind of their call, and the call's index, which is -1 for an unlisted 0/0.
    `unlisted_kind` is rows x sexes, and `copies` is `call_values.COPIES`.
    """
    count = 0
    for k in range(rows.size):
        call = offsets[rows[k]]
        stop = offsets[rows[k] + 1]
        minor = 1 if minor_is_ref[k] else 0
        # Where REF is the minor allele, the unlisted people carry it, so everyone is visited.
        for step in range(sex.size if minor else stop - call):
            someone = step if minor else person[call]
            if call < stop and person[call] == someone:
                its_call = call
                its_kind = kind[call]
                call += 1
            else:
                its_call = -1
                its_kind = unlisted_kind[k, sex[someone]]
            if copies[its_kind, minor] > 0 and index_in_null[someone] >= 0:
                found[count, 0] = someone
                found[count, 1] = its_kind
                found[count, 2] = its_call
                count += 1


@jit
def sum_missing_by_carrier(
    variant_offsets: Ints,
    rows: Ints,
    offsets: Ints,
    person: Ints,
    weight: Floats,
    carrier_offsets: Ints,
    carrier: Ints,
    people: int,
) -> Floats:
    """Return carriers x 2: how many of their set's variants each carrier is missing at, and those variants' weight.

    Set s has the variants `rows[variant_offsets[s]:variant_offsets[s + 1]]`, and the carriers from
    `carrier_offsets[s]`. `offsets` and `person` list each row's missing calls, and `weight` follows `rows`.
    """
    # A carrier's sums are kept in one of their lines. Everyone else's go to a spare line, or to an earlier set's.
    running = np.zeros((carrier.size + 1, 2))
    line_of = np.zeros(people, np.int32)
    sums = np.empty((carrier.size, 2))
    for s in range(variant_offsets.size - 1):
        for k in range(carrier_offsets[s], carrier_offsets[s + 1]):
            line_of[carrier[k]] = k + 1
        for k in range(variant_offsets[s], variant_offsets[s + 1]):
            for call in range(offsets[rows[k]], offsets[rows[k] + 1]):
                line = line_of[person[call]]
                running[line, 0] += 1.0
                running[line, 1] += weight[k]
        for k in range(carrier_offsets[s], carrier_offsets[s + 1]):
            sums[k, 0] = running[line_of[carrier[k]], 0]
            sums[k, 1] = running[line_of[carrier[k]], 1]
    return sums
