"""Makes a plain draw keep the covariates' totals, by swapping values within strata. kernels/totals.cu is its twin.

Let z_i be person i's row of the scheme's basis, and v_i the variance of their value y_i. The *drift* of a draw is
T = sum of z_i (y_i - observed y_i), which is 0 if the totals are kept. To first order, a draw given T = 0 is a plain
draw with each y_i lowered by v_i z_i.T, as in a regression. A label can't be lowered a little, so it is done on
average instead, by a few swaps:

1. Pick a person i to *offer* a swap, which would lower their value by some change d.
2. Accept with a chance proportional to w sign(d) z_i.T, if that is positive. For a case, w is the chance that they are
   a control, and the reverse. For a quantitative trait, w is |d|. In both, the mean of w |d| over the draws, on either
   side, is v_i. So y_i falls at a rate proportional to v_i z_i.T, as it should.
3. The partner comes from the same stratum, with no regard to z. On average that moves nothing, as z is centred.

That repeats until T is within the scheme's radius. With N = sum of v_i, a swap shortens T by about 1 / sqrt(N), so it
takes about sqrt(N k) swaps. A swap also adds about 2 k / N to the square of T's length, as noise. Gain and noise
balance at a length near k / sqrt(N), which sets the radius. In a large study that leaves a share of about k / N of T's
variance. In a tiny one the radius is wide and most draws stay as they are, so the labellings don't run out.

The 32 permutations of a word are offered the same people, which makes an offer one vector operation. Their chances are
decided by evenly spaced numbers from one random start, so they don't accept together. Each one's law is what it would
be alone.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros
from numpy import uint64 as u64

from gpuamelia.engine import simd
from gpuamelia.engine.draws import WORD, width_of
from gpuamelia.engine.random import random_bits, random_fraction
from gpuamelia.engine.scheme import PermutationScheme
from gpuamelia.jit import jit
from gpuamelia.model.arrays import Floats, Ints

# The counters that make a permutation's key into keys for these swaps. They are clear of the samplers' counters.
OFFERS = 2**41
PARTNERS = 2**41 + 1
PARTNER_TRIES = 64  # for each person in the stratum
_LARGEST_WEIGHT = 3  # standard deviations. Without a cap, one outlier would make nearly every offer fail.
_PEOPLE_AT_ONCE = 64  # when T is added up, so that their rows stay in the cache
_ROTATED_LANES = np.array([np.roll(np.arange(WORD, dtype=float), -rotation) for rotation in range(WORD)])
_lowest_lane: Any = trailing_zeros


class SwapTables(NamedTuple):
    """What the swaps need to know about a scheme. Arrays follow the people, unless a comment says otherwise."""

    basis: Floats
    observed_totals: Floats  # k: the basis times the observed values
    half_square: Floats  # half the square of the length of the person's row of the basis
    # Binary: the person's chance of being a case. Quantitative: the largest weight w that their offers get.
    reference: Floats
    # People who move T most are offered most: each is in `tickets` in proportion to their `bound`, which is at least
    # w |z_i|. The chance of accepting is divided by the bound, so this saves time and changes no rate.
    tickets: Ints
    bound: Floats
    strata: Ints
    stratum_offsets: Ints
    people_by_stratum: Ints
    radius: float
    most_offers: int  # A draw that hasn't reached the radius by then stays as it is.


class _Offer(NamedTuple):
    """A lane accepts if it beats ((lane + rotation) % 32 + fraction) x spacing, which is uniform below the bound."""

    person: int
    rotation: np.int32
    fraction: float
    spacing: float


def swap_tables(scheme: PermutationScheme) -> SwapTables | None:
    """Return a scheme's tables, or None if it has no totals to keep."""
    basis = scheme.basis
    if not basis.shape[1]:
        return None
    squares = np.einsum("ij,ij->i", basis, basis)
    if scheme.binary:
        reference = scheme.expected
        largest_weight = np.maximum(reference, 1 - reference)
    else:
        reference = largest_weight = _LARGEST_WEIGHT * np.sqrt(scheme.variance)
    needed_bound = largest_weight * np.sqrt(squares)
    # Not a round share, or rounding errors would decide the tickets of people who all have the same bound.
    ticket_value = 0.437 * needed_bound.mean()
    ticket_counts = np.ceil(needed_bound / ticket_value).astype(np.int64)
    bound = ticket_counts * ticket_value
    return SwapTables(
        basis=np.ascontiguousarray(basis),
        observed_totals=scheme.values @ basis,
        half_square=squares / 2,
        reference=np.ascontiguousarray(reference, np.float64),
        tickets=np.repeat(np.arange(len(scheme), dtype=np.int32), ticket_counts),
        bound=bound,
        strata=scheme.strata.astype(np.int32),
        stratum_offsets=scheme.stratum_offsets,
        people_by_stratum=scheme.people_by_stratum.astype(np.int32),
        radius=scheme.radius,
        # It takes about bound.sum() offers to shorten T by 1, and T starts near sqrt(k).
        most_offers=math.ceil(bound.sum() * (2 * math.sqrt(basis.shape[1]) + 16)),
    )


def keep_totals(keys: Ints, tables: SwapTables, draws: np.ndarray) -> None:
    """Change a batch of plain draws, in place, so that each keeps the covariates' totals."""
    drift = simd.aligned(width_of(draws) // WORD, len(tables.observed_totals))  # T: words x k x lanes
    drift -= tables.observed_totals[:, None]
    length = simd.aligned(1)  # of T, in each lane of the word that is being worked on
    if draws.dtype == np.float64:
        _keep_value_totals(keys, tables, draws.reshape(-1, WORD), drift, length)
    else:
        _keep_label_totals(keys, tables, draws, drift, length, np.empty(len(draws), np.uint32))


@jit(_nrt=False)
def _keep_label_totals(
    keys: Ints, tables: SwapTables, labels: Ints, drift: Floats, length: Floats, word_labels: Ints
) -> None:
    """Add up each draw's T, and then make its swaps. `word_labels` is room for a compact copy of one word."""
    basis = tables.basis
    for start in range(0, len(basis), _PEOPLE_AT_ONCE):
        for word in range(len(drift)):
            for column in range(basis.shape[1]):
                total = simd.load(drift[word], column)
                for person in range(u64(start), u64(min(start + _PEOPLE_AT_ONCE, len(basis)))):
                    total = simd.add_where(labels[person, word], total, basis[person, column])
                simd.store(drift[word], column, total)

    for word in range(len(drift)):
        for person in range(len(labels)):
            word_labels[person] = labels[person, word]
        word_drift = drift[word]
        unfinished = _start_swaps(tables, word_drift, length)
        offers_key = random_bits(keys[word * WORD], OFFERS)
        for number in range(tables.most_offers):
            if not unfinished:
                break
            offer = _offer(tables, offers_key, number)
            person = offer.person
            cases = word_labels[u64(person)]
            chance = tables.reference[u64(person)]
            # When cases are rare, most offers can be seen to fail before the person's row of the basis is fetched.
            least_needed = offer.fraction * offer.spacing
            if not cases & unfinished and least_needed**2 > chance**2 * 2 * tables.half_square[u64(person)]:
                continue
            change = simd.where(cases, 1, -1)
            weight = simd.where(cases, 1 - chance, chance)
            accepted = unfinished & _accepted(tables, word_drift, length, offer, change, weight)
            while accepted:
                lane = _lowest_lane(accepted)
                accepted &= accepted - 1
                partner_key = random_bits(random_bits(keys[word * WORD + lane], PARTNERS), number)
                partner = _opposite_partner(tables, word_labels, lane, person, partner_key)
                if partner < 0:
                    continue
                word_labels[person] ^= 1 << lane
                word_labels[partner] ^= 1 << lane
                labels[person, word] = word_labels[person]
                labels[partner, word] = word_labels[partner]
                lowered_by = 1.0 if cases >> lane & 1 else -1.0
                unfinished ^= _record_swap(tables, word_drift, length, lane, person, partner, lowered_by)


@jit(_nrt=False)
def _keep_value_totals(keys: Ints, tables: SwapTables, values: Floats, drift: Floats, length: Floats) -> None:
    """The same for a quantitative trait. Row person x words + word of `values` has a person's values in one word."""
    basis = tables.basis
    words = len(drift)
    for start in range(0, len(basis), _PEOPLE_AT_ONCE):
        for word in range(words):
            for column in range(basis.shape[1]):
                total = simd.load(drift[word], column)
                for person in range(start, min(start + _PEOPLE_AT_ONCE, len(basis))):
                    total += basis[u64(person), column] * simd.load(values, person * words + word)
                simd.store(drift[word], column, total)

    for word in range(words):
        word_drift = drift[word]
        unfinished = _start_swaps(tables, word_drift, length)
        offers_key = random_bits(keys[word * WORD], OFFERS)
        for number in range(tables.most_offers):
            if not unfinished:
                break
            offer = _offer(tables, offers_key, number)
            person = offer.person
            partner = _any_partner(tables, person, random_bits(offers_key, 3 * number + 2))
            person_row = person * words + word
            partner_row = partner * words + word
            change = simd.load(values, person_row) - simd.load(values, partner_row)
            cap = tables.reference[person]
            weight = simd.where(abs(change) < cap, abs(change), cap)
            accepted = unfinished & _accepted(tables, word_drift, length, offer, change, weight)
            while accepted:
                lane = _lowest_lane(accepted)
                accepted &= accepted - 1
                given = values[person_row, lane]
                taken = values[partner_row, lane]
                values[person_row, lane] = taken
                values[partner_row, lane] = given
                unfinished ^= _record_swap(tables, word_drift, length, lane, person, partner, given - taken)


@jit(_nrt=False, inner=True, forceinline=True)
def _start_swaps(tables: SwapTables, drift: Floats, length: Floats) -> int:
    """Work out each lane's length of T, and return the mask of the lanes that are beyond the radius."""
    for lane in range(WORD):
        square = 0.0
        for column in range(len(drift)):
            square += drift[column, lane] * drift[column, lane]
        length[0, lane] = math.sqrt(square)
    return simd.load(length, 0) > tables.radius


@jit(_nrt=False, inner=True, forceinline=True)
def _offer(tables: SwapTables, key: u64, number: int) -> _Offer:
    """Return one of the offers made to a word."""
    bits = random_bits(key, 3 * number)
    person = tables.tickets[_below(bits, len(tables.tickets))]
    rotation = np.int32(bits & u64(WORD - 1))
    spacing = tables.bound[u64(person)] / WORD
    return _Offer(person, rotation, random_fraction(key, 3 * number + 1), spacing)


@jit(_nrt=False, inner=True, forceinline=True)
def _accepted(tables: SwapTables, drift: Floats, length: Floats, offer: _Offer, change: Any, weight: Any) -> int:
    """Return the mask of the lanes that accept an offer to lower the person's value by `change`."""
    person = u64(offer.person)
    along = 0.0
    for column in range(len(drift)):
        along += tables.basis[person, column] * simd.load(drift, column)
    # T is taken halfway through the change. That matters only for a person whose swap would overshoot 0.
    pull = simd.where(change > 0, along, -along) - abs(change) * tables.half_square[person]
    needed = (simd.load(_ROTATED_LANES, offer.rotation) + offer.fraction) * offer.spacing
    return weight * pull > needed * simd.load(length, 0)


@jit(_nrt=False, inner=True, forceinline=True)
def _any_partner(tables: SwapTables, person: int, bits: u64) -> int:
    """Return someone in the person's stratum, chosen evenly by the upper half of some random bits."""
    stratum = u64(tables.strata[u64(person)])
    start = tables.stratum_offsets[stratum]
    size = tables.stratum_offsets[stratum + u64(1)] - start
    return tables.people_by_stratum[u64(start) + _below(bits, size)]


@jit(_nrt=False, inner=True, forceinline=True)
def _opposite_partner(tables: SwapTables, labels: Ints, lane: int, person: int, key: u64) -> int:
    """Return someone in the stratum who has the other label, or -1. Those likely to have the person's are favoured."""
    is_case = labels[person] >> lane & 1
    stratum = tables.strata[person]
    members = tables.people_by_stratum[tables.stratum_offsets[stratum] : tables.stratum_offsets[stratum + 1]]
    for attempt in range(PARTNER_TRIES * len(members)):
        bits = random_bits(key, attempt)
        partner = members[_below(bits, len(members))]
        uniform_number = np.int64(bits & u64(0xFFFFFFFF)) * 2.0**-32
        # Each side first tests what usually fails when cases are few.
        if is_case:
            found = uniform_number < tables.reference[u64(partner)] and not labels[u64(partner)] >> lane & 1
        else:
            found = labels[u64(partner)] >> lane & 1 == 1 and uniform_number < 1 - tables.reference[u64(partner)]
        if found:
            return partner
    return -1


@jit(_nrt=False, inner=True, forceinline=True)
def _record_swap(
    tables: SwapTables, drift: Floats, length: Floats, lane: int, person: int, partner: int, change: float
) -> int:
    """Update a lane's T for a swap that lowered the person's value. Return the lane's bit if it has now finished."""
    square = 0.0
    for column in range(len(drift)):
        difference = tables.basis[u64(person), column] - tables.basis[u64(partner), column]
        moved = drift[column, u64(lane)] - change * difference
        drift[column, u64(lane)] = moved
        square += moved * moved
    length[0, u64(lane)] = math.sqrt(square)
    return 0 if length[0, u64(lane)] > tables.radius else 1 << lane


@jit(inline="always")
def _below(bits: u64, limit: int) -> u64:
    """Return a whole number below the limit, from the upper half of some random bits."""
    return (bits >> u64(32)) * u64(limit) >> u64(32)
