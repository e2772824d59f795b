"""The steps of scanning a record that are the same in VCF and BCF.

A scanner first decodes everyone's call as if it had a usual spelling, in loops without branches, and marks the people
for whom that was wrong. The steps here read those people by `call_rules`, apply the filters, and store the record.
A step that can fail returns a fault or OK, and the column of the sample at fault.
"""

from typing import Any

from numba import uint8, uint64

from gpuamelia.model.codes import (
    FAILED_FT,
    HALF_ALT,
    HET,
    HOM_ALT,
    HOM_REF,
    LOW_DEPTH,
    MISSING,
    UNBALANCED,
)
from gpuamelia.readers.genotypes.buffers import SPARE_CALLS, Buffers, Request, Scratch
from gpuamelia.readers.genotypes.call_rules import (
    UNREADABLE,
    call_code,
    failed_filter,
    first_score_key,
    read_allele_balance,
    read_alleles,
    read_depth,
    read_phase_set,
    read_quality,
)
from gpuamelia.readers.genotypes.faults import BAD_DEPTH, BAD_SCORE, NO_SAMPLE, NO_SUCH_ALLELE, OK
from gpuamelia.readers.genotypes.sample_fields import AD, DP, DS, FT, GP, GT, LAD, LGT, FieldIndex, has_field
from gpuamelia.readers.genotypes.simd import (
    VECTOR_BYTES,
    byte_at,
    count_bits,
    inlined,
    lowest_bit,
    matches,
    without_lowest_bit,
)


@inlined
def has_room(buffers: Buffers, request: Request, rows: int, site_bytes: int) -> bool:
    """Return whether the buffers can take a record with so many ALT alleles and bytes of fixed columns."""
    row = buffers.used["rows"]
    return (
        row + rows < len(buffers.offsets)
        and buffers.offsets[row] + rows * len(request.columns) <= len(buffers.code)
        and buffers.used["site_bytes"] + site_bytes <= len(buffers.site_bytes)
    )


@inlined
def has_only_dosages(fields: FieldIndex) -> bool:
    return (has_field(fields, DS) or has_field(fields, GP)) and not (has_field(fields, GT) or has_field(fields, LGT))


@inlined
def needs_heterozygotes(request: Request) -> bool:
    """Return whether more is needed of a heterozygote than its code, so that it must be read by `call_rules`."""
    return request.phase or request.min_allele_balance > 0


@inlined
def is_called(code: int) -> bool:
    """Return whether a call has an allele, and hasn't been rejected."""
    return code != MISSING and code <= HALF_ALT


@inlined
def _list_unusual(scratch: Scratch, people: int, everyone: bool) -> int:
    """Put the people who are marked as unusual, or everyone, in `scratch.listed`. Return their number."""
    if everyone:
        for person in range(people):
            scratch.listed[person] = person
        return people
    count = 0
    for start in range(0, people, VECTOR_BYTES):
        marked = matches(scratch.is_unusual, start, 1)
        while marked:
            scratch.listed[uint64(count)] = start + lowest_bit(marked)
            count += 1
            marked = without_lowest_bit(marked)
    return count


@inlined
def read_unusual_genotypes(
    data: Any, fields: FieldIndex, request: Request, scratch: Scratch, highest_allele: int, everyone: bool
) -> tuple[int, int, int]:
    """Read the genotypes of the marked people, or of everyone, and leave those people in `scratch.listed`.

    Return a fault, its sample's column, and the number of people listed.
    """
    people = len(request.columns)
    if needs_heterozygotes(request):
        for person in range(people):
            scratch.is_unusual[person] |= uint8(scratch.codes[person] == HET)
    # Where GT is missing, LGT may have the call.
    listed = _list_unusual(scratch, people, everyone or has_field(fields, LGT))
    for index in range(listed):
        person = uint64(scratch.listed[index])
        column = request.columns[person]
        fault, first, second, phased = read_alleles(data, fields, column)
        if fault:
            return fault, column, 0
        if max(first, second) > highest_allele:
            return NO_SUCH_ALLELE, column, 0
        scratch.codes[person] = call_code(first, second, 1)
        scratch.first_allele[person] = first
        scratch.second_allele[person] = second
        if request.phase:
            scratch.phase_set[person] = read_phase_set(data, fields, column) if phased else 0
    return OK, NO_SAMPLE, listed


@inlined
def reject_calls(data: Any, fields: FieldIndex, request: Request, scratch: Scratch, listed: int) -> tuple[int, int]:
    """Give each call that fails FT, --min-depth or --min-allele-balance the code of the first that it fails."""
    codes = scratch.codes
    columns = request.columns
    if has_field(fields, FT) and not request.keep_filtered:
        for person in range(len(columns)):
            if is_called(codes[person]) and failed_filter(data, fields, columns[person]):
                codes[person] = FAILED_FT

    has_allele_depths = has_field(fields, AD) or has_field(fields, LAD)
    if request.min_depth > 0 and (has_field(fields, DP) or has_allele_depths):
        for person in range(len(columns)):
            if is_called(codes[person]):
                depth = read_depth(data, fields, columns[person])
                if depth == UNREADABLE:
                    return BAD_DEPTH, columns[person]
                if depth < request.min_depth:
                    codes[person] = LOW_DEPTH

    if request.min_allele_balance > 0 and has_allele_depths:
        for index in range(listed):
            person = scratch.listed[index]
            first = scratch.first_allele[person]
            second = scratch.second_allele[person]
            if is_called(codes[person]) and first != second and min(first, second) >= 0:
                balance = read_allele_balance(data, fields, columns[person], first, second)
                if balance == UNREADABLE:
                    return BAD_DEPTH, columns[person]
                if balance < request.min_allele_balance:
                    codes[person] = UNBALANCED
    return OK, NO_SAMPLE


@inlined
def store_calls(buffers: Buffers, request: Request, scratch: Scratch, rows: int, listed: int) -> None:
    """Store the record's calls that aren't 0/0, in a row for each ALT allele."""
    people = len(request.columns)
    for allele in range(1, rows + 1):
        codes = scratch.codes
        if allele > 1:
            codes = scratch.spare_codes
            _codes_for_later_allele(scratch, people, listed, allele)

        row = buffers.used["rows"] + allele - 1
        stored = _append_calls(buffers, buffers.offsets[row], codes, people)
        buffers.offsets[row + 1] = stored

        if request.phase:
            for call in range(buffers.offsets[row], stored):
                person = buffers.person[call]
                phase_set = scratch.phase_set[person] if buffers.code[call] == HET else 0
                buffers.phase[call] = phase_set if scratch.first_allele[person] == allele else -phase_set


@inlined
def _append_calls(buffers: Buffers, stored: int, codes: Any, people: int) -> int:
    """Add the calls that aren't 0/0 to the `stored` ones in the buffers. Return how many are then stored."""
    first = stored
    for start in range(0, people, VECTOR_BYTES):
        others = ~matches(codes, start, HOM_REF)
        slot = stored
        stored += count_bits(others)
        # A few people are noted at a time, real or not, as a branch for each would often be mispredicted. The next
        # vector's people overwrite the false ones.
        while True:
            for step in range(SPARE_CALLS):
                buffers.person[uint64(slot + step)] = start + lowest_bit(others)
                others = without_lowest_bit(others)
            slot += SPARE_CALLS
            if not others:
                break
    for call in range(first, stored):
        buffers.code[uint64(call)] = byte_at(codes, buffers.person[uint64(call)])
    return stored


@inlined
def _codes_for_later_allele(scratch: Scratch, people: int, listed: int, allele: int) -> None:
    """Fill `scratch.spare_codes` with the calls as an ALT allele after the first sees them."""
    # A usual genotype has only REF and the first ALT, so it has no copy of this allele.
    for person in range(people):
        code = scratch.codes[person]
        scratch.spare_codes[person] = uint8(HOM_REF) if code <= HOM_ALT else code
    for index in range(listed):
        person = scratch.listed[index]
        if is_called(scratch.codes[person]):
            scratch.spare_codes[person] = call_code(scratch.first_allele[person], scratch.second_allele[person], allele)


@inlined
def store_unusual_quality(
    data: Any, fields: FieldIndex, buffers: Buffers, request: Request, scratch: Scratch, rows: int, everyone: bool
) -> tuple[int, int]:
    """Read the quality of the marked people, or of everyone, into the record's first row, and copy it to the rest."""
    people = len(request.columns)
    row = buffers.used["rows"]
    quality = buffers.quality[row]
    first_key = first_score_key(fields)
    for index in range(_list_unusual(scratch, people, everyone)):
        person = uint64(scratch.listed[index])
        column = request.columns[person]
        quality[person] = read_quality(data, fields, column, first_key) if is_called(scratch.codes[person]) else 0.0
        if quality[person] == UNREADABLE:
            return BAD_SCORE, column
    for later_row in range(row + 1, row + rows):
        for person in range(people):
            buffers.quality[later_row, person] = quality[person]
    return OK, NO_SAMPLE


@inlined
def finish_record(data: Any, start: int, site_end: int, data_offset: int, rows: int, buffers: Buffers) -> None:
    """Copy the fixed columns, data[start:site_end], of a record whose rows are stored, and count it."""
    used = buffers.used
    copied = used["site_bytes"]
    for index in range(site_end - start):
        buffers.site_bytes[uint64(copied + index)] = byte_at(data, start + index)
    buffers.record_starts[used["records"]] = data_offset + start
    used["records"] += 1
    used["rows"] += rows
    used["site_bytes"] += site_end - start
