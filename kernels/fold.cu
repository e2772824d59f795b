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
__device__ __forceinline__ int permutation_of(int thread, int lane) {
    return BINARY ? thread * LANES + lane : (thread / 32 * LANES + lane) * 32 + thread % 32;
}

// One thread's view of the draws. Lanes past the end of the batch read its last permutation, and aren't counted.
struct Labels {
    const label_t* __restrict__ draws;
    unsigned width;  // of a person's row
    int place[BINARY ? 1 : LANES];

    __device__ __forceinline__ Labels(const label_t* draws, int width, int thread, int size)
        : draws(draws), width(width) {
#pragma unroll
        for (int lane = 0; lane < (BINARY ? 1 : LANES); ++lane)
            place[lane] = permutation_of(thread, lane) < size ? permutation_of(thread, lane) : size - 1;
    }

    __device__ __forceinline__ void add(double (&total)[LANES], double weight, unsigned person) const {
        const label_t* row = draws + (unsigned long long)person * width;
#if BINARY
        // Exact, like a conditional add, and fewer instructions: 1.0 and 0.0 differ in one register only.
        const unsigned word = row[place[0] >> 5] >> (place[0] & 31);
#pragma unroll
        for (int lane = 0; lane < LANES; ++lane)
            total[lane] = fma(weight, word & (1u << lane) ? 1.0 : 0.0, total[lane]);
#else
#pragma unroll
        for (int lane = 0; lane < LANES; ++lane) total[lane] += weight * row[place[lane]];
#endif
    }
};

// The grid is genes x runs of permutations. With `out_width` 0 it counts the scores at or above their thresholds;
// otherwise it writes them to out[gene][part][out_first + permutation].
extern "C" __global__ void fold(
    const double* __restrict__ base, const index_t* __restrict__ first_single, const int* __restrict__ single_person,
    const double* __restrict__ single_change, const index_t* __restrict__ first_row,
    const index_t* __restrict__ first_entry, const int* __restrict__ person, const double* __restrict__ weight,
    const double* __restrict__ row_constants, const double* __restrict__ gene_constants,
    const double* __restrict__ table, const label_t* __restrict__ draws, int draws_width, int size,
    const double* __restrict__ thresholds, unsigned long long* counts, double* out, index_t out_width,
    index_t out_first) {
    const index_t gene = blockIdx.x;
    const int thread = blockIdx.y * blockDim.x + threadIdx.x;
    if (permutation_of(thread / 32 * 32, 0) >= size) return;  // a whole warp, or none of it
    const Labels labels(draws, draws_width, thread, size);

    double state[SUMS + PEAKS][LANES];
#pragma unroll
    for (int k = 0; k < SUMS + PEAKS; ++k)
#pragma unroll
        for (int lane = 0; lane < LANES; ++lane) state[k][lane] = k < SUMS ? base[gene * SUMS + k] : -INFINITE;

    for (index_t single = first_single[gene]; single < first_single[gene + 1]; ++single)
#pragma unroll
        for (int k = 0; k < SUMS; ++k) labels.add(state[k], single_change[single * SUMS + k], single_person[single]);

    for (index_t row = first_row[gene]; row < first_row[gene + 1]; ++row) {
        const index_t* bounds = first_entry + row * TALLIES;
        double tally[TALLIES][LANES] = {};
#pragma unroll
        for (int k = 0; k < TALLIES; ++k)
            for (index_t entry = bounds[k]; entry < bounds[k + 1]; ++entry)
                labels.add(tally[k], weight[entry], person[entry]);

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
        const int permutation = permutation_of(thread, lane);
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
    if (out_width) return;
#pragma unroll
    for (int part = 0; part < PARTS; ++part) {
        for (int step = warpSize / 2; step; step /= 2) hits[part] += __shfl_down_sync(~0u, hits[part], step);
        if (threadIdx.x % warpSize == 0) atomicAdd(counts + gene * PARTS + part, (unsigned long long)hits[part]);
    }
}
