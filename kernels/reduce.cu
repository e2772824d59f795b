// Scores every gene under a batch of permutations. It is the twin of gpuamelia/engine/numba_backend.py, and does its
// arithmetic in the same order.
//
// gpuamelia/engine/cuda_source.py puts the sizes in capitals before this file, along with label_t and the functions
// terms(), lean_terms(), running() and scores(), which it prints from the statistics' Python definitions.
// gpuamelia/engine/packing.py describes the arrays, and gpuamelia/engine/draws.py the batch.

typedef long long index_t;

// A thread takes LANES permutations, which are its lanes. Case-control labels are neighbouring bits of one word.
// Quantitative values are a warp apart, so that the 32 threads of a warp read neighbouring values.
__device__ __forceinline__ int permutation_of(int thread, int lane) {
    return BINARY ? thread * LANES + lane : (thread / 32 * LANES + lane) * 32 + thread % 32;
}

// Adds the weight in the lanes whose bit is set. A product with 1 or 0 is exact, so this equals a conditional add, in
// fewer instructions.
__device__ __forceinline__ void add_where(double (&total)[LANES], double weight, unsigned bits) {
#pragma unroll
    for (int lane = 0; lane < LANES; ++lane) total[lane] = fma(weight, bits & (1u << lane) ? 1.0 : 0.0, total[lane]);
}

// Adds two bits to a binary digit in every lane, and returns the carry.
__device__ __forceinline__ unsigned add_two(unsigned& digit, unsigned first, unsigned second) {
    const unsigned carry = (first & second) | (digit & (first ^ second));
    digit ^= first ^ second;
    return carry;
}

// One thread's view of the batch. A lane past the end reads the last permutation, and isn't counted.
struct ThreadLabels {
    const label_t* __restrict__ draws;
    unsigned width;                       // the elements in a person's row
    int permutation[BINARY ? 1 : LANES];  // each lane's, or with bits only the first lane's

    __device__ __forceinline__ ThreadLabels(const label_t* draws, int width, int thread, int size)
        : draws(draws), width(width) {
#pragma unroll
        for (int lane = 0; lane < (BINARY ? 1 : LANES); ++lane)
            permutation[lane] = permutation_of(thread, lane) < size ? permutation_of(thread, lane) : size - 1;
    }

#if BINARY
    // Returns the person's labels, with lane 0's in the lowest bit.
    __device__ __forceinline__ unsigned bits_of(unsigned person) const {
        return draws[(unsigned long long)person * width + (permutation[0] >> 5)] >> (permutation[0] & 31);
    }
#endif

    // Adds weight x the person's label to each lane's total.
    __device__ __forceinline__ void add(double (&total)[LANES], double weight, unsigned person) const {
#if BINARY
        add_where(total, weight, bits_of(person));
#else
        const label_t* row = draws + (unsigned long long)person * width;
#pragma unroll
        for (int lane = 0; lane < LANES; ++lane) total[lane] += weight * row[permutation[lane]];
#endif
    }

#if BINARY
    // Adds a group of people who have one weight. gpuamelia/engine/equal_weights.py explains it.
    __device__ __forceinline__ void add_group(
        double (&total)[LANES], double weight, const int* members, int size) const {
        unsigned digits[DIGITS] = {};
        for (int first = 0; first < size; first += 4) {
            unsigned bits[4];
#pragma unroll
            for (int k = 0; k < 4; ++k) bits[k] = first + k < size ? bits_of(members[first + k]) : 0;
            const unsigned first_two = add_two(digits[0], bits[0], bits[1]);
            const unsigned second_two = add_two(digits[0], bits[2], bits[3]);
            unsigned carry = add_two(digits[1], first_two, second_two);
#pragma unroll
            for (int digit = 2; digit < DIGITS; ++digit) carry = add_two(digits[digit], carry, 0);
        }
#pragma unroll
        for (int digit = 0; digit < DIGITS; ++digit)
            if (size >> digit) add_where(total, weight * (1 << digit), digits[digit]);
    }
#endif
};

// The grid is genes x runs of permutations, and the batch has `size` permutations. If `out_width` is 0, the kernel adds
// to `counts` the scores that reach their thresholds. Otherwise it writes out[gene][statistic][out_first + permutation].
extern "C" __global__ void reduce_genes(
    const double* __restrict__ base, const index_t* __restrict__ single_offsets, const int* __restrict__ single_person,
    const int* __restrict__ single_partner, const double* __restrict__ single_change,
    const index_t* __restrict__ row_offsets, const index_t* __restrict__ entry_offsets, const int* __restrict__ person,
    const double* __restrict__ weight, const index_t* __restrict__ group_offsets,
    const double* __restrict__ group_weight, const index_t* __restrict__ member_offsets, const int* __restrict__ member,
    const bool* __restrict__ is_lean, const double* __restrict__ row_constants,
    const double* __restrict__ gene_constants, const double* __restrict__ table, const label_t* __restrict__ draws,
    int draws_width, int size, const double* __restrict__ thresholds, unsigned long long* counts, double* out,
    index_t out_width, index_t out_first) {
    const index_t gene = blockIdx.x;
    const int thread = blockIdx.y * blockDim.x + threadIdx.x;
    // Only a whole warp may leave, as its threads add up their counts together.
    if (permutation_of(thread / 32 * 32, 0) >= size) return;
    const ThreadLabels labels(draws, draws_width, thread, size);

    double state[SUMS + PEAKS][LANES];
#pragma unroll
    for (int k = 0; k < SUMS + PEAKS; ++k)
#pragma unroll
        for (int lane = 0; lane < LANES; ++lane) state[k][lane] = k < SUMS ? base[gene * SUMS + k] : -INFINITE;

#if BINARY
    for (index_t single = single_offsets[gene]; single < single_offsets[gene + 1]; ++single) {
        const unsigned both_cases = labels.bits_of(single_person[single]) & labels.bits_of(single_partner[single]);
#pragma unroll
        for (int k = 0; k < SUMS; ++k) add_where(state[k], single_change[single * SUMS + k], both_cases);
    }
#endif

    for (index_t row = row_offsets[gene]; row < row_offsets[gene + 1]; ++row) {
        double carrier_sums[CARRIER_SUMS][LANES] = {};
#pragma unroll
        for (int k = 0; k < CARRIER_SUMS; ++k) {
            const index_t list = row * CARRIER_SUMS + k;
#pragma unroll 4
            for (index_t entry = entry_offsets[list]; entry < entry_offsets[list + 1]; ++entry)
                labels.add(carrier_sums[k], weight[entry], person[entry]);
#if BINARY
            for (index_t group = group_offsets[list]; group < group_offsets[list + 1]; ++group) {
                const index_t first = member_offsets[group];
                const int members = member_offsets[group + 1] - first;
                labels.add_group(carrier_sums[k], group_weight[group], member + first, members);
            }
#endif
        }

        const double* constants = row_constants + row * ROW_COLUMNS;
        if (CARRIER_SUMS > 1 && is_lean[row]) {
#pragma unroll
            for (int lane = 0; lane < LANES; ++lane) lean_terms(state, carrier_sums, constants, table, lane);
        } else {
#pragma unroll
            for (int lane = 0; lane < LANES; ++lane) terms(state, carrier_sums, constants, table, lane);
        }
#pragma unroll
        for (int lane = 0; lane < LANES; ++lane) running(state, constants, table, lane);
    }

    unsigned hits[STATISTICS] = {};
#pragma unroll
    for (int lane = 0; lane < LANES; ++lane) {
        const int permutation = permutation_of(thread, lane);
        double score[STATISTICS];
        scores(score, state, gene_constants + gene * GENE_COLUMNS, table, lane);
#pragma unroll
        for (int k = 0; k < STATISTICS; ++k) {
            if (permutation >= size) continue;
            if (out_width)
                out[(gene * STATISTICS + k) * out_width + out_first + permutation] = score[k];
            else
                hits[k] += score[k] >= thresholds[gene * STATISTICS + k];
        }
    }
    if (out_width) return;

    // The warp adds up its hits, so that only one of its threads touches the shared count.
#pragma unroll
    for (int k = 0; k < STATISTICS; ++k) {
        for (int step = warpSize / 2; step; step /= 2) hits[k] += __shfl_down_sync(~0u, hits[k], step);
        if (threadIdx.x % warpSize == 0) atomicAdd(counts + gene * STATISTICS + k, (unsigned long long)hits[k]);
    }
}
