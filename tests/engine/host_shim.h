// Lets a C++ compiler build a CUDA kernel's own source, and runs it on the host with 32-thread warps.
//
// Each thread of a block is a coroutine with its own stack. It runs until it ends or reaches a call that needs other
// threads, such as __shfl_sync or __syncthreads. When all have stopped, those whose partners have arrived go on.
// Blocks run one after another.
#include <setjmp.h>
#include <ucontext.h>

#include <cmath>
#include <cstdlib>
#include <cstring>
#include <utility>

#define __global__
#define __device__
#define __host__
#define __constant__
#define __forceinline__ inline
#define __noinline__
#define __launch_bounds__(...)
#define __shared__ static

struct Index3 { unsigned x, y, z; };
static Index3 gridDim, blockDim, blockIdx, threadIdx;
constexpr int warpSize = 32;

namespace shim {

typedef unsigned long long Bits;
enum State { READY, WAITING_FOR_WARP, WAITING_FOR_BLOCK, FINISHED };
enum Outcome { SUCCESS, WRONG_ARGUMENTS, DEADLOCK };
constexpr std::size_t STACK_BYTES = 1 << 18;
constexpr Bits UNDEFINED = 0xDEADBEEFDEADBEEFull;

struct Thread {
    jmp_buf resume;
    State state;
    unsigned mask;  // the lanes that it waits for
    unsigned met;   // those of them that took part, rather than having finished
    Bits offered;
    Bits settled;  // what it offered at its last meeting, for its partners to read
};

static Thread threads[1024];
static jmp_buf scheduler;
static void (*kernel_call)();

// _setjmp and _longjmp switch stacks here, as swapcontext makes a system call each time.
__attribute__((noinline)) static void pause(State state) {
    threads[threadIdx.x].state = state;
    if (!_setjmp(threads[threadIdx.x].resume)) _longjmp(scheduler, 1);
}

__attribute__((noinline)) static void resume(unsigned thread) {
    threadIdx = {thread, 0, 0};
    if (!_setjmp(scheduler)) _longjmp(threads[thread].resume, 1);
}

static void thread_main() {
    for (;;) {
        pause(FINISHED);
        kernel_call();
    }
}

__attribute__((noinline)) static void create(unsigned thread, char* stack) {
    ucontext_t context;
    getcontext(&context);
    context.uc_stack.ss_sp = stack;
    context.uc_stack.ss_size = STACK_BYTES;
    makecontext(&context, thread_main, 0);
    threadIdx = {thread, 0, 0};
    if (!_setjmp(scheduler)) setcontext(&context);
}

// Lets a thread and its partners go on, if they have all arrived.
static bool release_partners(unsigned thread) {
    Thread* warp = threads + thread / 32 * 32;
    const unsigned mask = threads[thread].mask;
    unsigned met = 0;
    for (unsigned lane = 0; lane < 32 && thread / 32 * 32 + lane < blockDim.x; ++lane) {
        if (!(mask >> lane & 1) || warp[lane].state == FINISHED) continue;
        if (warp[lane].state != WAITING_FOR_WARP || warp[lane].mask != mask) return false;
        met |= 1u << lane;
    }
    for (unsigned lane = 0; lane < 32; ++lane) {
        if (!(met >> lane & 1)) continue;
        warp[lane].state = READY;
        warp[lane].met = met;
        warp[lane].settled = warp[lane].offered;
    }
    return met;
}

static Outcome run_block() {
    for (unsigned thread = 0; thread < blockDim.x; ++thread) threads[thread].state = READY;
    for (;;) {
        unsigned in_state[4] = {};
        for (unsigned thread = 0; thread < blockDim.x; ++thread) {
            if (threads[thread].state == READY) resume(thread);
            ++in_state[threads[thread].state];
        }
        if (in_state[FINISHED] == blockDim.x) return SUCCESS;
        bool released = !in_state[WAITING_FOR_WARP];
        for (unsigned thread = 0; thread < blockDim.x; ++thread) {
            if (threads[thread].state == WAITING_FOR_WARP) released |= release_partners(thread);
            if (threads[thread].state == WAITING_FOR_BLOCK && !in_state[WAITING_FOR_WARP]) threads[thread].state = READY;
        }
        if (!released) return DEADLOCK;
    }
}

static Outcome run_grid() {
    char* stacks = static_cast<char*>(std::malloc(STACK_BYTES * blockDim.x));
    for (unsigned thread = 0; thread < blockDim.x; ++thread) create(thread, stacks + STACK_BYTES * thread);
    Outcome outcome = SUCCESS;
    for (blockIdx.x = 0; blockIdx.x < gridDim.x; ++blockIdx.x)
        for (blockIdx.y = 0; blockIdx.y < gridDim.y && outcome == SUCCESS; ++blockIdx.y) outcome = run_block();
    std::free(stacks);
    return outcome;
}

inline int lane() { return threadIdx.x % 32; }

// Offers a value to the lanes in the mask, and waits for them.
template <typename T>
void meet(unsigned mask, T value) {
    Thread& self = threads[threadIdx.x];
    self.mask = mask;
    self.offered = 0;
    std::memcpy(&self.offered, &value, sizeof value);
    pause(WAITING_FOR_WARP);
}

// What a lane offered at this thread's last meeting. As on a GPU, it is rubbish if that lane took no part.
template <typename T>
T offered_by(int source) {
    const bool took_part = threads[threadIdx.x].met >> source & 1;
    const Bits bits = took_part ? threads[threadIdx.x - lane() + source].settled : UNDEFINED;
    T value;
    std::memcpy(&value, &bits, sizeof value);
    return value;
}

template <typename T>
T exchange(unsigned mask, T value, int source) {
    meet(mask, value);
    return offered_by<T>(source >= 0 && source < 32 ? source : lane());
}

template <typename To, typename From>
To same_bits(From value) {
    To converted;
    std::memcpy(&converted, &value, sizeof converted);
    return converted;
}

// As in a real launch, each argument is the bytes at an address, and the kernel decides how to read them.
template <typename... Parameters, std::size_t... k>
Outcome launch(void (*kernel)(Parameters...), void** values, const int* sizes, std::index_sequence<k...>) {
    if (((sizes[k] != sizeof(Parameters)) || ...) || sizes[sizeof...(k)]) return WRONG_ARGUMENTS;
    static void (*chosen)(Parameters...);
    static void** arguments;
    chosen = kernel;
    arguments = values;
    kernel_call = [] { chosen(*static_cast<Parameters*>(arguments[k])...); };
    return run_grid();
}

template <typename... Parameters>
Outcome launch(void (*kernel)(Parameters...), void** values, const int* sizes, const unsigned* shape) {
    gridDim = {shape[0], shape[1], 1};
    blockDim = {shape[2], 1, 1};
    return launch(kernel, values, sizes, std::index_sequence_for<Parameters...>{});
}

}  // namespace shim

#define EXPORT_LAUNCHER(kernel)                                                              \
    extern "C" int launch_##kernel(void** values, const int* sizes, const unsigned* shape) { \
        return shim::launch(kernel, values, sizes, shape);                                   \
    }

inline void __syncthreads() { shim::pause(shim::WAITING_FOR_BLOCK); }
inline void __syncwarp(unsigned mask = ~0u) { shim::meet(mask, 0); }
template <typename T> T __shfl_sync(unsigned mask, T value, int lane) { return shim::exchange(mask, value, lane & 31); }
template <typename T> T __shfl_up_sync(unsigned mask, T value, int by) { return shim::exchange(mask, value, shim::lane() - by); }
template <typename T> T __shfl_down_sync(unsigned mask, T value, int by) { return shim::exchange(mask, value, shim::lane() + by); }
template <typename T> T __shfl_xor_sync(unsigned mask, T value, int by) { return shim::exchange(mask, value, shim::lane() ^ by); }

inline unsigned __ballot_sync(unsigned mask, int predicate) {
    shim::meet(mask, predicate);
    unsigned votes = 0;
    for (int lane = 0; lane < 32; ++lane) votes |= unsigned(shim::offered_by<int>(lane) != 0) << lane;
    return votes & shim::threads[threadIdx.x].met;
}
inline int __any_sync(unsigned mask, int predicate) { return __ballot_sync(mask, predicate) != 0; }
inline int __all_sync(unsigned mask, int predicate) { return __ballot_sync(mask, !predicate) == 0; }

template <typename A, typename B> auto min(A first, B second) { return first < second ? first : second; }
template <typename A, typename B> auto max(A first, B second) { return first > second ? first : second; }
template <typename T, typename V> T atomicExch(T* cell, V value) { return std::exchange(*cell, value); }
template <typename T, typename V> T atomicAdd(T* cell, V value) { return atomicExch(cell, *cell + value); }
template <typename T, typename V> T atomicOr(T* cell, V value) { return atomicExch(cell, *cell | value); }
template <typename T, typename V> T atomicAnd(T* cell, V value) { return atomicExch(cell, *cell & value); }
template <typename T, typename V> T atomicXor(T* cell, V value) { return atomicExch(cell, *cell ^ value); }
template <typename T, typename V> T atomicMin(T* cell, V value) { return atomicExch(cell, min(*cell, T(value))); }
template <typename T, typename V> T atomicMax(T* cell, V value) { return atomicExch(cell, max(*cell, T(value))); }

inline int __popc(unsigned bits) { return __builtin_popcount(bits); }
inline int __popcll(unsigned long long bits) { return __builtin_popcountll(bits); }
inline int __ffs(int bits) { return __builtin_ffs(bits); }
inline int __ffsll(long long bits) { return __builtin_ffsll(bits); }
inline int __clz(int bits) { return bits ? __builtin_clz(bits) : 32; }
inline int __clzll(long long bits) { return bits ? __builtin_clzll(bits) : 64; }
inline double __longlong_as_double(long long bits) { return shim::same_bits<double>(bits); }
inline long long __double_as_longlong(double value) { return shim::same_bits<long long>(value); }
inline float __int_as_float(int bits) { return shim::same_bits<float>(bits); }
using std::isfinite;
using std::isinf;
using std::isnan;
