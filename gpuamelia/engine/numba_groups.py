"""Counts the cases in groups of people of equal weight (see equal_weights.py), as Numba functions.

Labels are counted a line of words at a time. A row's last line may run past its end, and that part is never used.
"""

from typing import Any

from llvmlite import ir
from numba.core import cgutils

from gpuamelia.engine.draws import LINE
from gpuamelia.engine.equal_weights import DIGITS
from gpuamelia.engine.llvm import INDEX, INT32, ArrayAddress, Emitter, intrinsic

_LINE = ir.VectorType(INT32, LINE)


@intrinsic()
def count_cases(
    emit: Emitter, arrays: Any, group: Any, draws: ArrayAddress, first_word: Any, digits: ArrayAddress
) -> None:
    """Write a group's numbers of cases to `digits`, which is DIGITS x LINE, for one line of a batch."""
    builder = emit.builder
    start = builder.load(arrays.member_offsets(group))
    stop = builder.load(arrays.member_offsets(builder.add(group, INDEX(1))))
    totals = [cgutils.alloca_once_value(builder, _LINE(None)) for _ in range(DIGITS)]

    def labels_of(index: Any) -> Any:
        """Return a member's line of labels, or zeros past the group's last member."""
        is_member = builder.icmp_signed("<", index, stop)
        person = builder.zext(builder.load(arrays.member(builder.select(is_member, index, start))), INDEX)
        labels = builder.load(builder.bitcast(draws(person, first_word), _LINE.as_pointer()), align=4)
        return builder.select(is_member, labels, _LINE(None))

    def add_two(total: Any, first: Any, second: Any) -> Any:
        """Add two bits to a digit, and return the carry."""
        former = builder.load(total)
        differ = builder.xor(first, second)
        builder.store(builder.xor(former, differ), total)
        return builder.or_(builder.and_(first, second), builder.and_(former, differ))

    # Taking four people at a time saves most of the carries.
    with cgutils.for_range_slice(builder, start, stop, INDEX(4)) as (index, _):
        labels = [labels_of(builder.add(index, INDEX(k))) for k in range(4)]
        twos = add_two(totals[0], *labels[:2]), add_two(totals[0], *labels[2:])
        carry = add_two(totals[1], *twos)
        for total in totals[2:]:
            carry = add_two(total, carry, _LINE(None))
    for digit, total in enumerate(totals):
        builder.store(builder.load(total), builder.bitcast(digits(digit, 0), _LINE.as_pointer()), align=4)


def emit_add_groups(
    emit: Emitter, total: Any, arrays: Any, carrier_list: Any, digits: ArrayAddress, first_group: Any, word: Any
) -> Any:
    """Return a list's carrier sum with its groups added, in one word of a batch.

    `digits` has what `count_cases` wrote for that word's line, for each group from `first_group` on.
    """
    builder = emit.builder
    start = builder.load(arrays.group_offsets(carrier_list))
    stop = builder.load(arrays.group_offsets(builder.add(carrier_list, INDEX(1))))
    word_in_line = builder.urem(word, INDEX(LINE))
    total = cgutils.alloca_once_value(builder, total)
    with cgutils.for_range(builder, start=start, count=stop) as groups:
        group = groups.index
        first_member = builder.load(arrays.member_offsets(group))
        stop_member = builder.load(arrays.member_offsets(builder.add(group, INDEX(1))))
        leading_zeros = builder.ctlz(builder.sub(stop_member, first_member), cgutils.true_bit)
        digit_weight = cgutils.alloca_once_value(builder, emit.spread(arrays.group_weight(group)))
        # Only the digits that the group's size needs can be 1.
        with cgutils.for_range(builder, builder.sub(INDEX(INDEX.width), leading_zeros)) as digit:
            is_one = builder.load(digits(builder.sub(group, first_group), digit.index, word_in_line))
            weight = builder.load(digit_weight)
            builder.store(emit.add_where(is_one, builder.load(total), weight), total)
            builder.store(builder.fadd(weight, weight), digit_weight)
    return builder.load(total)
