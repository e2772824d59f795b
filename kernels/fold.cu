// The one kernel: folds every gene over a batch of permutations.
//
// gpuamelia/engine/cuda_source.py puts these before it:
//   BINARY, LANES, TALLIES, SUMS, PEAKS, PARTS, ROW_COLUMNS, GENE_COLUMNS
//   terms(), lean_terms(), running() and scores(), printed from the tests' Python definitions
// The arrays are described in gpuamelia/engine/packing.py. Arithmetic is done in the same order as on the CPU.

typedef long long index_t;

#if BINARY
typedef unsigned label_t;  // 32 permutations a word
#else
typedef double label_t;
#endif

// A thread takes LANES permutations. Bits are next to each other in one word. Values are a warp apart, so that a
// warp's loads coalesce; a batch's width is a multiple of 32, but not always of 32 * LANES.
__device__ __forceinline__ index_t permutation_of(index_t thread, int lane) {
    return BINARY ? thread * LANES + lane : (thread / 32 * LANES + lane) * 32 + thread % 32;
}

__device__ __forceinline__ void add_labelled(double (&total)[LANES], double weight, const label_t* labels,
                                             index_t thread, index_t size) {
#if BINARY
    const index_t first = permutation_of(thread, 0);
    const unsigned word = labels[first >> 5] >> (first & 31);
#pragma unroll
    for (int lane = 0; lane < LANES; ++lane)
        if (word & (1u << lane)) total[lane] += weight;
#else
#pragma unroll
    for (int lane = 0; lane < LANES; ++lane)
        if (permutation_of(thread, lane) < size) total[lane] += weight * labels[permutation_of(thread, lane)];
#endif
}

// The grid is genes x runs of permutations. With `out_width` 0 it counts the scores at or above their thresholds;
// otherwise it writes them to out[gene][part][out_first + permutation].
extern "C" __global__ void fold(
    const double* __restrict__ base, const index_t* __restrict__ first_single, const int* __restrict__ single_person,
    const double* __restrict__ single_change, const index_t* __restrict__ first_row,
    const index_t* __restrict__ first_entry, const int* __restrict__ person, const double* __restrict__ weight,
    const double* __restrict__ row_constants, const double* __restrict__ gene_constants,
    const double* __restrict__ table, const label_t* __restrict__ draws, index_t draws_width, index_t size,
    const double* __restrict__ thresholds, unsigned long long* counts, double* out, index_t out_width,
    index_t out_first) {
    const index_t gene = blockIdx.x, thread = index_t(blockIdx.y) * blockDim.x + threadIdx.x;
    if (permutation_of(thread, 0) >= size) return;

    double state[SUMS + PEAKS][LANES];
#pragma unroll
    for (int k = 0; k < SUMS + PEAKS; ++k)
#pragma unroll
        for (int lane = 0; lane < LANES; ++lane) state[k][lane] = k < SUMS ? base[gene * SUMS + k] : -INFINITE;

    for (index_t single = first_single[gene]; single < first_single[gene + 1]; ++single)
#pragma unroll
        for (int k = 0; k < SUMS; ++k)
            add_labelled(state[k], single_change[single * SUMS + k], draws + single_person[single] * draws_width,
                         thread, size);

    for (index_t row = first_row[gene]; row < first_row[gene + 1]; ++row) {
        const index_t* bounds = first_entry + row * TALLIES;
        double tally[TALLIES][LANES] = {};
#pragma unroll
        for (int k = 0; k < TALLIES; ++k)
            for (index_t entry = bounds[k]; entry < bounds[k + 1]; ++entry)
                add_labelled(tally[k], weight[entry], draws + person[entry] * draws_width, thread, size);

        const double* constants = row_constants + row * ROW_COLUMNS;
        if (TALLIES > 1 && bounds[TALLIES - 1] == bounds[TALLIES]) {
#pragma unroll
            for (int lane = 0; lane < LANES; ++lane) lean_terms(state, tally, constants, table, lane);
        } else {
#pragma unroll
            for (int lane = 0; lane < LANES; ++lane) terms(state, tally, constants, table, lane);
        }
#pragma unroll
        for (int lane = 0; lane < LANES; ++lane) running(state, constants, table, lane);
    }

    unsigned hits[PARTS] = {};
#pragma unroll
    for (int lane = 0; lane < LANES; ++lane) {
        const index_t permutation = permutation_of(thread, lane);
        double score[PARTS];
        scores(score, state, gene_constants + gene * GENE_COLUMNS, table, lane);
#pragma unroll
        for (int part = 0; part < PARTS; ++part) {
            if (permutation >= size) continue;
            if (out_width)
                out[(gene * PARTS + part) * out_width + out_first + permutation] = score[part];
            else
                hits[part] += score[part] >= thresholds[gene * PARTS + part];
        }
    }
    // Every thread of a warp adds to one address, which the compiler turns into one atomic a warp.
#pragma unroll
    for (int part = 0; part < PARTS; ++part)
        if (!out_width) atomicAdd(counts + gene * PARTS + part, (unsigned long long)hits[part]);
}
