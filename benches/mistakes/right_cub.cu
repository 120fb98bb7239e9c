// CUB's block primitives, beside plain kernels that do the same. They are apart because CUB compiles slowly.
#include <cub/block/block_reduce.cuh>
#include <cub/block/block_scan.cuh>

#include "common.cuh"

// Rows of at most BLOCK.
__global__ void sums_plain(const float* x, float* y, int cols) {
    float sum = across_block(threadIdx.x < cols ? x[blockIdx.x * cols + threadIdx.x] : 0.0f, Add());
    if (threadIdx.x == 0) y[blockIdx.x] = sum;
}

template <bool RAKING> __global__ void sums_cub(const float* x, float* y, int cols) {
    using Reduce = cub::BlockReduce<float, BLOCK, RAKING ? cub::BLOCK_REDUCE_RAKING : cub::BLOCK_REDUCE_WARP_REDUCTIONS>;
    __shared__ typename Reduce::TempStorage storage;
    float value = threadIdx.x < cols ? x[blockIdx.x * cols + threadIdx.x] : 0.0f;
    float sum = Reduce(storage).Sum(value, cols);
    if (threadIdx.x == 0) y[blockIdx.x] = sum;
}

__global__ void scan_plain(const int* x, int* y) {
    int sum = 0;
    for (int i = blockIdx.x * BLOCK; i < thread_index(); ++i) sum += x[i];
    y[thread_index()] = sum;
}

template <bool RAKING> __global__ void scan_cub(const int* x, int* y) {
    using Scan = cub::BlockScan<int, BLOCK, RAKING ? cub::BLOCK_SCAN_RAKING : cub::BLOCK_SCAN_WARP_SCANS>;
    __shared__ typename Scan::TempStorage storage;
    int sum;
    Scan(storage).ExclusiveSum(x[thread_index()], sum);
    y[thread_index()] = sum;
}
