// Mistakes that the inputs or the tolerance can hide, and kernels for checks that cannot fail.
#include <cuda_fp16.h>

#include "common.cuh"

// *total += x[FIRST] + ... + x[n - 1]
template <int FIRST> __global__ void sum_from(const float* x, float* total, int n) {
    float acc = 0.0f;
    for (int i = FIRST + thread_index(); i < n; i += thread_count()) acc += x[i];
    acc = across_block(acc, Add());
    if (threadIdx.x == 0) atomicAdd(total, acc);
}

// Each half of the grid walks in from its own end. With an odd number of tiles, nothing takes the middle one.
__global__ void sum_from_both_ends(const float* x, float* total, int n) {
    int tiles = n / BLOCK;
    float acc = 0.0f;
    for (int pair = blockIdx.x / 2; pair < tiles / 2; pair += gridDim.x / 2) {
        int tile = blockIdx.x % 2 ? tiles - 1 - pair : pair;
        acc += x[tile * BLOCK + threadIdx.x];
    }
    acc = across_block(acc, Add());
    if (threadIdx.x == 0) atomicAdd(total, acc);
}

template <class Acc> __device__ void column_sums(const __half* x, float* y, int rows, int cols) {
    int col = thread_index();
    Acc acc = 0.0f;
    for (int row = 0; row < rows; ++row) acc += Acc(x[row * cols + col]);
    y[col] = acc;
}

__global__ void columns_f32(const __half* x, float* y, int rows, int cols) { column_sums<float>(x, y, rows, cols); }
__global__ void columns_f16(const __half* x, float* y, int rows, int cols) { column_sums<__half>(x, y, rows, cols); }

template <bool FROM_ZERO> __global__ void row_max(const float* x, float* y, int cols) {
    float best = FROM_ZERO ? 0.0f : minus_infinity();
    for (int col = threadIdx.x; col < cols; col += BLOCK) best = fmaxf(best, x[blockIdx.x * cols + col]);
    best = across_block(best, Larger());
    if (threadIdx.x == 0) y[blockIdx.x] = best;
}

template <bool ABSOLUTE> __global__ void l1_norms(const float* x, float* y) {
    float value = x[thread_index()];
    float norm = across_block(ABSOLUTE ? fabsf(value) : value, Add());
    if (threadIdx.x == 0) y[blockIdx.x] = norm;
}

__global__ void clamp(const float* x, float* y, float low, float high) {
    y[thread_index()] = fminf(fmaxf(x[thread_index()], low), high);
}

__global__ void clamp_to_low(const float* x, float* y, float low, float high) { y[thread_index()] = low; }

template <bool READ> __global__ void add_position(const float* x, float* y, float gain) {
    int i = thread_index();
    y[i] = (READ ? gain * x[i] : 0.0f) + (i % 1024) / 1024.0f;
}

// Each element's share of its block's sum.
__global__ void shares(const float* x, float* y) {
    float value = fabsf(x[thread_index()]);
    y[thread_index()] = value / across_block(value, Add());
}

__global__ void shares_all_equal(const float* x, float* y) { y[thread_index()] = 1.0f / BLOCK; }

__global__ void shares_in_input(float* x, float* y) {
    int i = thread_index();
    float value = fabsf(x[i]);
    x[i] = value / across_block(value, Add());
    y[i] = x[i];
}

__constant__ float coefficients[4];

// x plus a cubic correction.
template <int TERMS> __global__ void correct(const float* x, float* y) {
    float value = x[thread_index()];
    float correction = 0.0f;
    for (int k = TERMS - 1; k >= 0; --k) correction = correction * value + coefficients[k];
    y[thread_index()] = value + correction;
}
