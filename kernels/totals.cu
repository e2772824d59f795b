// Makes plain draws keep the covariates' totals. It is the twin of gpuamelia/engine/totals.py, which explains it and
// its arrays, and it does its arithmetic in the same order.
//
// gpuamelia/engine/cuda_samplers.py puts BINARY, COLUMNS (those of the basis), label_t and the constants in capitals
// before this file. A thread takes one permutation, and touches only that permutation's bits or values.

#include "random.cu"

typedef long long index_t;
typedef unsigned long long bits_t;

__device__ __forceinline__ index_t below(bits_t bits, index_t limit) { return (bits >> 32) * limit >> 32; }

// One permutation's column of the batch.
struct Column {
    label_t* draws;
    index_t permutations;
    index_t permutation;

#if BINARY
    __device__ __forceinline__ unsigned* word(index_t person) const {
        return draws + (person * permutations + permutation) / 32;
    }
    __device__ __forceinline__ double value(index_t person) const { return *word(person) >> permutation % 32 & 1; }
    // Atomic, as the warp's other threads change other bits of the same words.
    __device__ __forceinline__ void swap(index_t person, index_t partner) const {
        atomicXor(word(person), 1u << permutation % 32);
        atomicXor(word(partner), 1u << permutation % 32);
    }
#else
    __device__ __forceinline__ double& value(index_t person) const { return draws[person * permutations + permutation]; }
    __device__ __forceinline__ void swap(index_t person, index_t partner) const {
        const double given = value(person);
        value(person) = value(partner);
        value(partner) = given;
    }
#endif
};

__device__ __forceinline__ double length_of(const double (&drift)[COLUMNS]) {
    double square = 0;
#pragma unroll
    for (int k = 0; k < COLUMNS; ++k) square += drift[k] * drift[k];
    return sqrt(square);
}

extern "C" __global__ void keep_totals(
    const bits_t* __restrict__ keys, index_t permutations, label_t* draws, index_t people,
    const double* __restrict__ basis, const double* __restrict__ observed_totals, const double* __restrict__ half_square,
    const double* __restrict__ reference, const int* __restrict__ tickets, index_t ticket_count,
    const double* __restrict__ bound, const int* __restrict__ strata, const index_t* __restrict__ stratum_offsets,
    const int* __restrict__ people_by_stratum, double radius, index_t most_offers) {
    const index_t permutation = (index_t)blockIdx.x * blockDim.x + threadIdx.x;
    if (permutation >= permutations) return;
    const Column column = {draws, permutations, permutation};

    double drift[COLUMNS];
#pragma unroll
    for (int k = 0; k < COLUMNS; ++k) drift[k] = -observed_totals[k];
    for (index_t person = 0; person < people; ++person) {
        const double value = column.value(person);
#pragma unroll
        for (int k = 0; k < COLUMNS; ++k) drift[k] += basis[person * COLUMNS + k] * value;
    }

    const bits_t offers_key = random_bits(keys[permutation / 32 * 32], OFFERS);
    double length = length_of(drift);
    for (index_t offer = 0; offer < most_offers && length > radius; ++offer) {
        const bits_t offer_bits = random_bits(offers_key, 3 * offer);
        const index_t person = tickets[below(offer_bits, ticket_count)];
        const int* stratum = people_by_stratum + stratum_offsets[strata[person]];
        const index_t stratum_size = stratum_offsets[strata[person] + 1] - stratum_offsets[strata[person]];
#if BINARY
        const bool is_case = column.value(person);
        const double change = is_case ? 1 : -1;
        const double weight = is_case ? 1 - reference[person] : reference[person];
#else
        const index_t partner = stratum[below(random_bits(offers_key, 3 * offer + 2), stratum_size)];
        const double change = column.value(person) - column.value(partner);
        const double weight = fmin(fabs(change), reference[person]);
#endif

        double along = 0;
#pragma unroll
        for (int k = 0; k < COLUMNS; ++k) along += basis[person * COLUMNS + k] * drift[k];
        const double pull = (change > 0 ? along : -along) - fabs(change) * half_square[person];
        const int rotated_lane = (permutation + offer_bits) % 32;
        const double needed = (rotated_lane + random_fraction(offers_key, 3 * offer + 1)) * (bound[person] / 32);
        if (!(weight * pull > needed * length)) continue;

#if BINARY
        const bits_t partner_key = random_bits(random_bits(keys[permutation], PARTNERS), offer);
        index_t partner = -1;
        for (index_t attempt = 0; attempt < PARTNER_TRIES * stratum_size && partner < 0; ++attempt) {
            const bits_t bits = random_bits(partner_key, attempt);
            const index_t candidate = stratum[below(bits, stratum_size)];
            const double chance = is_case ? reference[candidate] : 1 - reference[candidate];
            const bool willing = (index_t)(bits & 0xFFFFFFFFull) * 0x1p-32 < chance;
            if (willing && (bool)column.value(candidate) != is_case) partner = candidate;
        }
        if (partner < 0) continue;
#endif

        column.swap(person, partner);
#pragma unroll
        for (int k = 0; k < COLUMNS; ++k)
            drift[k] -= change * (basis[person * COLUMNS + k] - basis[partner * COLUMNS + k]);
        length = length_of(drift);
    }
}
