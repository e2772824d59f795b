// Calls one function of lanes in every warp, each with its own arguments. A block is one warp.
//
// gpuamelia/engine/cuda_warps.py puts the function before this file, along with the struct Arguments and call().

extern "C" __global__ void call_in_warps(const long long* __restrict__ arguments_of_warps) {
    call(reinterpret_cast<const Arguments*>(arguments_of_warps)[blockIdx.x]);
}
