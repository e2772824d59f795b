// Lets a C++ compiler build kernels/fold.cu, and runs its threads one after another. A warp is one thread wide.
#include <cmath>
#include <cstring>
#include <utility>

#define __global__
#define __device__
#define __forceinline__ inline

struct Place { unsigned x, y; };
static thread_local Place blockIdx, blockDim, threadIdx;
constexpr int warpSize = 1;

inline unsigned __shfl_down_sync(unsigned, unsigned, int) { return 0; }
inline void atomicAdd(unsigned long long* total, unsigned long long value) { *total += value; }
inline double __longlong_as_double(long long bits) {
    double value;
    std::memcpy(&value, &bits, sizeof value);
    return value;
}

// As in a real launch, each argument is the bytes at a pointer, and the kernel decides how to read them.
template <typename... Parameters, std::size_t... k>
bool run_grid(void (*kernel)(Parameters...), void** values, const int* sizes, const unsigned* shape,
              std::index_sequence<k...>) {
    if (((sizes[k] != sizeof(Parameters)) || ...) || sizes[sizeof...(k)]) return false;
    blockDim = {shape[2], 1};
    for (blockIdx.x = 0; blockIdx.x < shape[0]; ++blockIdx.x)
        for (blockIdx.y = 0; blockIdx.y < shape[1]; ++blockIdx.y)
            for (threadIdx.x = 0; threadIdx.x < shape[2]; ++threadIdx.x) kernel(*static_cast<Parameters*>(values[k])...);
    return true;
}

template <typename... Parameters>
bool run_grid(void (*kernel)(Parameters...), void** values, const int* sizes, const unsigned* shape) {
    return run_grid(kernel, values, sizes, shape, std::index_sequence_for<Parameters...>{});
}

#define EXPORT_LAUNCHER(kernel)                                                  \
    extern "C" bool launch(void** values, const int* sizes, const unsigned* shape) { \
        return run_grid(kernel, values, sizes, shape);                           \
    }
