// Draws permutations. Each kernel is the twin of a loop in gpuamelia/engine/samplers.py, which explains it.
//
// A thread takes one permutation of one group of people. The grid is groups x runs of permutations. The number of
// permutations is a multiple of 32, so a warp is either all in use or all past the end, and its labels fill one word.

#include "random.cu"

typedef long long index_t;
typedef unsigned long long bits_t;

__device__ __forceinline__ index_t thread_permutation() { return (index_t)blockIdx.y * blockDim.x + threadIdx.x; }

// Writes a person's labels in the 32 permutations of this thread's warp.
__device__ __forceinline__ void write_label(unsigned* labels, index_t permutations, index_t person, bool is_case) {
    const unsigned word = __ballot_sync(~0u, is_case);
    if (threadIdx.x % 32 == 0) labels[(person * permutations + thread_permutation()) / 32] = word;
}

// A group is a stratum.
extern "C" __global__ void choose_evenly(
    const bits_t* __restrict__ keys, index_t permutations, const index_t* __restrict__ people,
    const index_t* __restrict__ offsets, const index_t* __restrict__ cases, unsigned* __restrict__ labels) {
    if (thread_permutation() >= permutations) return;
    const bits_t key = keys[thread_permutation()];
    const index_t stop = offsets[blockIdx.x + 1];
    bits_t cases_left = cases[blockIdx.x];
    for (index_t index = offsets[blockIdx.x]; index < stop; ++index) {
        const bits_t rank = (random_bits(key, people[index]) >> 32) * (stop - index) >> 32;
        const bool is_case = rank < cases_left;
        cases_left -= is_case;
        write_label(labels, permutations, people[index], is_case);
    }
}

__device__ __forceinline__ int left_share(
    const double* left_chances, int left_size, const double* right_chances, int right_size, int total, int likely,
    double target) {
    const int lowest = max(0, total - right_size + 1);
    const int highest = min(left_size - 1, total);
    int down = min(max(likely, lowest), highest);
    int up = down + 1;
    int chosen = down;
    while (target >= 0 && (down >= lowest || up <= highest)) {
        if (down >= lowest) {
            target -= left_chances[down] * right_chances[total - down];
            chosen = down--;
        }
        if (target >= 0 && up <= highest) {
            target -= left_chances[up] * right_chances[total - up];
            chosen = up++;
        }
    }
    return chosen;
}

// There is one group: the whole forest. It fills node_cases, which is nodes x permutations.
extern "C" __global__ void share_cases(
    const bits_t* __restrict__ keys, index_t permutations, const index_t* __restrict__ roots,
    const index_t* __restrict__ root_cases, index_t root_count, const index_t* __restrict__ splits, index_t split_count,
    const index_t* __restrict__ chance_offsets, const double* __restrict__ chances, const index_t* __restrict__ fewest,
    const double* __restrict__ mean, const double* __restrict__ variance, int* node_cases) {
    if (thread_permutation() >= permutations) return;
    const bits_t key = keys[thread_permutation()];
    int* column = node_cases + thread_permutation();
    for (index_t stratum = 0; stratum < root_count; ++stratum)
        column[roots[stratum] * permutations] = root_cases[stratum];
    for (index_t split = 0; split < split_count; ++split) {
        const index_t node = splits[4 * split];
        const index_t left = splits[4 * split + 1];
        const index_t right = splits[4 * split + 2];
        const index_t counter = splits[4 * split + 3];
        const int cases = column[node * permutations];
        const double slope = variance[left] / (variance[left] + variance[right] + 1e-300);
        const double target = random_fraction(key, counter) * chances[chance_offsets[node] + cases - fewest[node]];
        const int likely = (index_t)(mean[left] + slope * (cases - mean[node])) - fewest[left];
        const int share = left_share(
            chances + chance_offsets[left], chance_offsets[left + 1] - chance_offsets[left],
            chances + chance_offsets[right], chance_offsets[right + 1] - chance_offsets[right],
            cases - fewest[left] - fewest[right], likely, target);
        column[left * permutations] = fewest[left] + share;
        column[right * permutations] = cases - fewest[left] - share;
    }
}

// A group is a leaf of the forest. It runs after share_cases.
extern "C" __global__ void choose_in_blocks(
    const bits_t* __restrict__ keys, index_t permutations, const index_t* __restrict__ people,
    const index_t* __restrict__ block_offsets, const unsigned* __restrict__ cutoff, int cutoff_width,
    const int* __restrict__ node_cases, unsigned* __restrict__ labels) {
    if (thread_permutation() >= permutations) return;
    const bits_t key = keys[thread_permutation()];
    int cases_left = node_cases[blockIdx.x * permutations + thread_permutation()];
    for (index_t index = block_offsets[blockIdx.x]; index < block_offsets[blockIdx.x + 1]; ++index) {
        const bool is_case = random_bits(key, people[index]) >> 33 < cutoff[index * cutoff_width + cases_left];
        cases_left -= is_case;
        write_label(labels, permutations, people[index], is_case);
    }
}

// A group is a stratum. The values are shuffled where they will stay, in this thread's column of the batch.
extern "C" __global__ void shuffle(
    const bits_t* __restrict__ keys, index_t permutations, const index_t* __restrict__ people,
    const index_t* __restrict__ offsets, const double* __restrict__ values, double* draws) {
    if (thread_permutation() >= permutations) return;
    const bits_t key = keys[thread_permutation()];
    const index_t* members = people + offsets[blockIdx.x];
    const index_t size = offsets[blockIdx.x + 1] - offsets[blockIdx.x];
    double* column = draws + thread_permutation();
    for (index_t index = 0; index < size; ++index) {
        const index_t person = members[index];
        const index_t partner = members[(index_t)(random_fraction(key, person) * (index + 1))];
        if (partner != person) column[person * permutations] = column[partner * permutations];
        column[partner * permutations] = values[person];
    }
}
