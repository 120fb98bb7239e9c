#pragma once

constexpr int BLOCK = 256;
constexpr unsigned ALL_LANES = 0xffffffff;

struct Add {
    template <class T> __device__ T operator()(T a, T b) const { return a + b; }
};

struct Larger {
    __device__ float operator()(float a, float b) const { return fmaxf(a, b); }
};

__device__ inline int thread_index() { return blockIdx.x * blockDim.x + threadIdx.x; }
__device__ inline int thread_count() { return gridDim.x * blockDim.x; }
__device__ inline float minus_infinity() { return __uint_as_float(0xff800000); }

// Every thread of a block of BLOCK must call it, and gets the result. It may be called again at once.
template <class T, class Op> __device__ T across_block(T value, Op op) {
    __shared__ T of_warp[BLOCK / 32];
    for (int offset = 16; offset > 0; offset >>= 1) value = op(value, __shfl_down_sync(ALL_LANES, value, offset));
    if ((threadIdx.x & 31) == 0) of_warp[threadIdx.x >> 5] = value;
    __syncthreads();
    T result = of_warp[0];
    for (int warp = 1; warp < BLOCK / 32; ++warp) result = op(result, of_warp[warp]);
    __syncthreads();
    return result;
}
