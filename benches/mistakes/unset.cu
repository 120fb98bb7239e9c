// Reads of memory that the kernel never wrote.
#include "common.cuh"

// y = a v, with a block for each row and at most BLOCK columns.
template <bool PAD> __global__ void gemv(const float* a, const float* v, float* y, int cols) {
    __shared__ float tile[BLOCK];
    int t = threadIdx.x;
    if (t < cols) tile[t] = v[t];
    else if (PAD) tile[t] = 0.0f;
    __syncthreads();
    float element = t < cols ? a[blockIdx.x * cols + t] : 0.0f;
    float sum = across_block(element * tile[t], Add());
    if (t == 0) y[blockIdx.x] = sum;
}

// Keys are below BINS. Only the first CLEARED of a block's bins start from 0.
constexpr int BINS = 512;

template <int CLEARED> __global__ void histogram(const int* keys, unsigned* counts, int n) {
    __shared__ unsigned bins[BINS];
    for (int b = threadIdx.x; b < CLEARED; b += BLOCK) bins[b] = 0;
    __syncthreads();
    for (int i = thread_index(); i < n; i += thread_count()) atomicAdd(&bins[keys[i]], 1u);
    __syncthreads();
    for (int b = threadIdx.x; b < BINS; b += BLOCK) atomicAdd(&counts[b], bins[b]);
}

// The sum of each element and its two neighbours within the block.
template <bool ZERO_HALO> __global__ void box(const float* x, float* y) {
    __shared__ float tile[BLOCK + 2];
    int t = threadIdx.x;
    tile[t + 1] = x[thread_index()];
    if (ZERO_HALO && t < 2) tile[t * (BLOCK + 1)] = 0.0f;
    __syncthreads();
    y[thread_index()] = tile[t] + tile[t + 1] + tile[t + 2];
}

// Subtracts each block's mean, and keeps the means.
__device__ void centre(const float* x, float* means, float* y) {
    float value = x[thread_index()];
    float mean = across_block(value, Add()) / BLOCK;
    if (threadIdx.x == 0) means[blockIdx.x] = mean;
    y[thread_index()] = value - mean;
}

__global__ void centre_saving(const float* x, float* means, float* y) { centre(x, means, y); }

__global__ void centre_reusing(const float* x, const float* means, float* y) {
    y[thread_index()] = x[thread_index()] - means[blockIdx.x];
}

__device__ float saved_means[4096];

__global__ void centre_saving_variable(const float* x, float* y) { centre(x, saved_means, y); }

__global__ void centre_reusing_variable(const float* x, float* y) {
    y[thread_index()] = x[thread_index()] - saved_means[blockIdx.x];
}
