// The twin of gpuamelia/engine/random.py: SplitMix64, as a function of a key and a counter.

__device__ __forceinline__ unsigned long long random_bits(unsigned long long key, unsigned long long counter) {
    unsigned long long mixed = key + (counter + 1) * 0x9E3779B97F4A7C15ull;
    mixed = (mixed ^ (mixed >> 30)) * 0xBF58476D1CE4E5B9ull;
    mixed = (mixed ^ (mixed >> 27)) * 0x94D049BB133111EBull;
    return mixed ^ (mixed >> 31);
}

// Uniform on [0, 1).
__device__ __forceinline__ double random_fraction(unsigned long long key, unsigned long long counter) {
    return (long long)(random_bits(key, counter) >> 11) * 0x1p-53;
}
