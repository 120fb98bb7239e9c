// Each kernel is right with SYNC, and lacks one barrier without it.
#include "common.cuh"

template <bool SYNC> __global__ void gemm(const float* a, const float* b, float* c, int n) {
    __shared__ float a_tile[16][16];
    __shared__ float b_tile[16][16];
    int tx = threadIdx.x;
    int ty = threadIdx.y;
    int row = blockIdx.y * 16 + ty;
    int col = blockIdx.x * 16 + tx;
    float acc = 0.0f;
    for (int base = 0; base < n; base += 16) {
        a_tile[ty][tx] = a[row * n + base + tx];
        b_tile[ty][tx] = b[(base + ty) * n + col];
        __syncthreads();
        for (int k = 0; k < 16; ++k) acc += a_tile[ty][k] * b_tile[k][tx];
        if (SYNC) __syncthreads();
    }
    c[row * n + col] = acc;
}

// An inclusive scan of each block, in place.
template <bool SYNC> __global__ void scan(const int* x, int* y) {
    __shared__ int sums[BLOCK];
    int t = threadIdx.x;
    sums[t] = x[thread_index()];
    __syncthreads();
    for (int reach = 1; reach < blockDim.x; reach *= 2) {
        int earlier = t >= reach ? sums[t - reach] : 0;
        if (SYNC) __syncthreads();
        sums[t] += earlier;
        __syncthreads();
    }
    y[thread_index()] = sums[t];
}

// Blocks are 32 by 8.
template <bool SYNC> __global__ void transpose(const float* x, float* y, int n) {
    __shared__ float tile[32][33];
    int left = blockIdx.x * 32;
    int top = blockIdx.y * 32;
    for (int r = threadIdx.y; r < 32; r += 8) tile[r][threadIdx.x] = x[(top + r) * n + left + threadIdx.x];
    if (SYNC) __syncthreads();
    for (int r = threadIdx.y; r < 32; r += 8) y[(left + r) * n + top + threadIdx.x] = tile[threadIdx.x][r];
}

// Each square plus its mirror image's in the block, which is read back from global memory.
template <bool SYNC> __global__ void fold(const float* x, float* squares, float* y) {
    int i = thread_index();
    float square = x[i] * x[i];
    squares[i] = square;
    if (SYNC) __syncthreads();
    y[i] = square + squares[blockIdx.x * BLOCK + BLOCK - 1 - threadIdx.x];
}

// Subtracts the first element of each row. A block takes several rows, and one slot serves them all.
template <bool SYNC> __global__ void rebase(const float* x, float* y, int rows) {
    __shared__ float first;
    for (int row = blockIdx.x; row < rows; row += gridDim.x) {
        float value = x[row * BLOCK + threadIdx.x];
        if (threadIdx.x == 0) first = value;
        __syncthreads();
        y[row * BLOCK + threadIdx.x] = value - first;
        if (SYNC) __syncthreads();
    }
}

// Keys are below BLOCK.
template <bool SYNC> __global__ void histogram(const int* keys, unsigned* counts) {
    __shared__ unsigned bins[BLOCK];
    int key = keys[thread_index()];
    bins[threadIdx.x] = 0;
    __syncthreads();
    atomicAdd(&bins[key], 1u);
    if (SYNC) __syncthreads();
    atomicAdd(&counts[threadIdx.x], bins[threadIdx.x]);
}
