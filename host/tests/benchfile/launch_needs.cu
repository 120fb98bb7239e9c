// Kernels whose code says how `warpwatch init` must launch them.
#include <cooperative_groups.h>
namespace cg = cooperative_groups;

__global__ void __launch_bounds__(256) row_by_block(const float* x, float* y, int cols) {
    int column = blockIdx.x * blockDim.x + threadIdx.x;
    if (column < cols) y[blockIdx.y * cols + column] = x[blockIdx.y * cols + column];
}

__global__ void tiled(const float* x, float* y, int cols) {
    int column = blockIdx.x * 32 + threadIdx.x, row = blockIdx.y * 32 + threadIdx.y;
    y[column * cols + row] = x[row * cols + column];
}

__global__ void __launch_bounds__(128) rows_in_tiles(const float* x, float* y, int cols) {
    x += blockIdx.y * 64 * cols;
    y += blockIdx.y * 64 * cols + blockIdx.x * 64;
    for (int i = threadIdx.x; i < 64 * 64; i += 128) y[i / 64 * cols + i % 64] = x[i / 64 * cols];
}

__global__ void one_grid(const float* x, float* sums, float* total, int n) {
    float sum = 0;
    for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += gridDim.x * blockDim.x) sum += x[i];
    if (threadIdx.x == 0) sums[blockIdx.x] = sum;
    cg::this_grid().sync();
    if (blockIdx.x || threadIdx.x) return;
    for (int b = 1; b < gridDim.x; b++) sum += sums[b];
    *total = sum;
}

__device__ void swap_blocks(const float* x, float* y) {
    __shared__ float fixed;
    extern __shared__ float staged[];
    cg::cluster_group cluster = cg::this_cluster();
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    staged[threadIdx.x] = fixed = x[i];
    cluster.sync();
    y[i] = fixed + cluster.map_shared_rank(staged, cluster.block_rank() ^ 1)[threadIdx.x];
    cluster.sync();
}
__global__ void any_cluster(const float* x, float* y) { swap_blocks(x, y); }
__global__ void __cluster_dims__(4) own_cluster(const float* x, float* y) { swap_blocks(x, y); }

struct Padded {
    char tag;
    float* data;
    int n;
};
__global__ void padded(Padded p) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < p.n) p.data[i] = p.tag;
}
