// Right kernels, to be mutated. kernels.toml launches them.
//
// Loops over a run-time count stay rolled. Unrolling adds remainder loops that these sizes never enter, and a
// mutant of code that never runs tests nothing.

#include <cuda_fp16.h>
#include <mma.h>

constexpr int BLOCK = 128;
constexpr int WARP = 32;
constexpr int TILE = 16;
constexpr int RADIUS = 3;
constexpr int BINS = 100;

// y = a x + y, in place, with two elements a thread.
extern "C" __global__ void saxpy(const float* x, float* y, float a, int n) {
    int first = blockIdx.x * 2 * BLOCK + threadIdx.x;
    int second = first + BLOCK;
    if (first < n) y[first] = a * x[first] + y[first];
    if (second < n) y[second] = a * x[second] + y[second];
}

// The first threads also copy the elements that fill no float4.
extern "C" __global__ void copy4(const float* in, float* out, unsigned n) {
    unsigned i = blockIdx.x * BLOCK + threadIdx.x;
    unsigned vectors = n / 4;
    if (i < vectors) reinterpret_cast<float4*>(out)[i] = reinterpret_cast<const float4*>(in)[i];
    unsigned tail = vectors * 4 + i;
    if (tail < n) out[tail] = in[tail];
}

// Five points, with clamped edges.
extern "C" __global__ void stencil(const float* in, float* out, int width, int height) {
    int x = blockIdx.x * TILE + threadIdx.x;
    int y = blockIdx.y * TILE + threadIdx.y;
    if (x >= width || y >= height) return;
    float left = in[y * width + max(x - 1, 0)];
    float right = in[y * width + min(x + 1, width - 1)];
    float up = in[max(y - 1, 0) * width + x];
    float down = in[min(y + 1, height - 1) * width + x];
    out[y * width + x] = 0.5f * in[y * width + x] + 0.125f * (left + right + up + down);
}

extern "C" __global__ void transpose(const float* in, float* out, int width, int height) {
    __shared__ float tile[TILE][TILE + 1];
    int x = blockIdx.x * TILE + threadIdx.x;
    int y = blockIdx.y * TILE + threadIdx.y;
    if (x < width && y < height) tile[threadIdx.y][threadIdx.x] = in[y * width + x];
    __syncthreads();
    x = blockIdx.y * TILE + threadIdx.x;
    y = blockIdx.x * TILE + threadIdx.y;
    if (x < height && y < width) out[y * height + x] = tile[threadIdx.x][threadIdx.y];
}

// c (m by n) = a (m by k) times b (k by n).
extern "C" __global__ void gemm(const float* a, const float* b, float* c, int m, int n, int k) {
    __shared__ float a_tile[TILE][TILE];
    __shared__ float b_tile[TILE][TILE];
    int tx = threadIdx.x;
    int ty = threadIdx.y;
    int row = blockIdx.y * TILE + ty;
    int column = blockIdx.x * TILE + tx;
    float sum = 0.0f;
#pragma unroll 1
    for (int start = 0; start < k; start += TILE) {
        a_tile[ty][tx] = row < m && start + tx < k ? a[row * k + start + tx] : 0.0f;
        b_tile[ty][tx] = start + ty < k && column < n ? b[(start + ty) * n + column] : 0.0f;
        __syncthreads();
        for (int i = 0; i < TILE; i++) sum += a_tile[ty][i] * b_tile[i][tx];
        __syncthreads();
    }
    if (row < m && column < n) c[row * n + column] = sum;
}

extern "C" __global__ void reduce(const float* in, float* total, int n) {
    __shared__ float sums[BLOCK];
    int t = threadIdx.x;
    int i = blockIdx.x * 2 * BLOCK + t;
    float sum = i < n ? in[i] : 0.0f;
    if (i + BLOCK < n) sum += in[i + BLOCK];
    sums[t] = sum;
#pragma unroll
    for (int stride = BLOCK / 2; stride > 0; stride /= 2) {
        __syncthreads();
        if (t < stride) sums[t] += sums[t + stride];
    }
    if (t == 0) atomicAdd(total, sums[0]);
}

// An inclusive scan of each block's elements.
extern "C" __global__ void scan(const int* in, int* out, int n) {
    __shared__ int sums[BLOCK];
    int t = threadIdx.x;
    int i = blockIdx.x * BLOCK + t;
    int sum = i < n ? in[i] : 0;
#pragma unroll
    for (int stride = 1; stride < BLOCK; stride *= 2) {
        sums[t] = sum;
        __syncthreads();
        if (t >= stride) sum += sums[t - stride];
        if (2 * stride < BLOCK) __syncthreads();
    }
    if (i < n) out[i] = sum;
}

// Every value is below BINS.
extern "C" __global__ void histogram(const unsigned* values, unsigned* counts, int n) {
    __shared__ unsigned bins[BINS];
    int t = threadIdx.x;
    if (t < BINS) bins[t] = 0;
    __syncthreads();
#pragma unroll 1
    for (int i = blockIdx.x * BLOCK + t; i < n; i += gridDim.x * BLOCK) atomicAdd(&bins[values[i]], 1);
    __syncthreads();
    if (t < BINS) atomicAdd(&counts[t], bins[t]);
}

// A warp for each row.
extern "C" __global__ void softmax(const float* in, float* out, int rows, int columns) {
    int row = blockIdx.x * (BLOCK / WARP) + threadIdx.x / WARP;
    int lane = threadIdx.x % WARP;
    if (row >= rows) return;
    float peak = -INFINITY;
#pragma unroll 1
    for (int i = lane; i < columns; i += WARP) peak = fmaxf(peak, in[row * columns + i]);
    for (int step = WARP / 2; step > 0; step /= 2) peak = fmaxf(peak, __shfl_xor_sync(~0u, peak, step));
    float sum = 0.0f;
#pragma unroll 1
    for (int i = lane; i < columns; i += WARP) sum += __expf(in[row * columns + i] - peak);
    for (int step = WARP / 2; step > 0; step /= 2) sum += __shfl_xor_sync(~0u, sum, step);
#pragma unroll 1
    for (int i = lane; i < columns; i += WARP) out[row * columns + i] = __expf(in[row * columns + i] - peak) / sum;
}

__device__ __forceinline__ float block_sum(float value, float* warp_sums) {
    for (int step = WARP / 2; step > 0; step /= 2) value += __shfl_down_sync(~0u, value, step);
    if (threadIdx.x % WARP == 0) warp_sums[threadIdx.x / WARP] = value;
    __syncthreads();
    return warp_sums[0] + warp_sums[1] + warp_sums[2] + warp_sums[3];
}

// A block for each row, and a thread for each column.
extern "C" __global__ void layer_norm(const float* in, const float* gain, const float* bias, float* out, int columns) {
    __shared__ float warp_sums[BLOCK / WARP];
    int t = threadIdx.x;
    int i = blockIdx.x * columns + t;
    float value = t < columns ? in[i] : 0.0f;
    float mean = block_sum(value, warp_sums) / columns;
    float centred = t < columns ? value - mean : 0.0f;
    __syncthreads();
    float variance = block_sum(centred * centred, warp_sums) / columns;
    if (t < columns) out[i] = centred * rsqrtf(variance + 1e-5f) * gain[t] + bias[t];
}

// The signal is zero beyond its ends.
extern "C" __global__ void convolve(const float* in, const float* taps, float* out, int n) {
    __shared__ float window[BLOCK + 2 * RADIUS];
    int t = threadIdx.x;
    int i = blockIdx.x * BLOCK + t;
    window[t + RADIUS] = i < n ? in[i] : 0.0f;
    if (t < RADIUS) {
        window[t] = i >= RADIUS ? in[i - RADIUS] : 0.0f;
        window[t + RADIUS + BLOCK] = i + BLOCK < n ? in[i + BLOCK] : 0.0f;
    }
    __syncthreads();
    if (i >= n) return;
    float sum = 0.0f;
    for (int tap = 0; tap <= 2 * RADIUS; tap++) sum += taps[tap] * window[t + tap];
    out[i] = sum;
}

// Looks up a row of the table for each index, adds a bias, and clamps as ReLU6 does.
extern "C" __global__ void gather_relu(
    const float* table, const int* indices, const float* bias, float* out, int rows, int columns) {
    int column = blockIdx.x * TILE + threadIdx.x;
    int row = blockIdx.y * TILE + threadIdx.y;
    if (row >= rows || column >= columns) return;
    float value = table[indices[row] * columns + column] + bias[column];
    out[row * columns + column] = fminf(fmaxf(value, 0.0f), 6.0f);
}

// A product on tensor cores, of floats that are rounded to halves. A block is one warp, and makes one tile.
extern "C" __global__ void tensor_gemm(const float* a, const float* b, float* c, int m, int n, int k) {
    using namespace nvcuda::wmma;
    __shared__ __align__(32) half left[TILE * TILE], right[TILE * TILE];
    __shared__ __align__(32) float product[TILE * TILE];
    fragment<accumulator, TILE, TILE, TILE, float> sum;
    fill_fragment(sum, 0.0f);
#pragma unroll 1
    for (int start = 0; start < k; start += TILE) {
#pragma unroll 1
        for (int i = threadIdx.x; i < TILE * TILE; i += WARP) {
            int y = i / TILE, x = i % TILE, row = blockIdx.y * TILE + y, column = blockIdx.x * TILE + x;
            left[i] = row < m && start + x < k ? a[row * k + start + x] : 0.0f;
            right[i] = start + y < k && column < n ? b[(start + y) * n + column] : 0.0f;
        }
        __syncthreads();
        fragment<matrix_a, TILE, TILE, TILE, half, row_major> rows;
        fragment<matrix_b, TILE, TILE, TILE, half, row_major> columns;
        load_matrix_sync(rows, left, TILE);
        load_matrix_sync(columns, right, TILE);
        mma_sync(sum, rows, columns, sum);
        __syncthreads();
    }
    store_matrix_sync(product, sum, TILE, mem_row_major);
    __syncthreads();
#pragma unroll 1
    for (int i = threadIdx.x; i < TILE * TILE; i += WARP) {
        int row = blockIdx.y * TILE + i / TILE, column = blockIdx.x * TILE + i % TILE;
        if (row < m && column < n) c[row * n + column] = product[i];
    }
}

__device__ unsigned in_shared(const void* pointer) { return __cvta_generic_to_shared(pointer); }

// Sums columns in reverse order. Each row arrives by cp.async while the one before it is added.
extern "C" __global__ void async_columns(const float* in, float* out, int rows) {
    __shared__ float stages[2][BLOCK];
    int t = threadIdx.x;
    float sum = 0.0f;
#pragma unroll 1
    for (int row = 0; row <= rows; row++) {
        if (row < rows) {
            const float* from = in + (row * gridDim.x + blockIdx.x) * BLOCK + t;
            asm volatile("cp.async.ca.shared.global [%0], [%1], 4;" ::"r"(in_shared(&stages[row % 2][t])), "l"(from));
        }
        asm volatile("cp.async.commit_group;\n\tcp.async.wait_group 1;" ::: "memory");
        __syncthreads();
        if (row > 0) sum += stages[(row - 1) % 2][BLOCK - 1 - t];
        __syncthreads();
    }
    out[blockIdx.x * BLOCK + t] = sum;
}

// Takes the differences of neighbours in a tile, which one bulk copy brings in.
extern "C" __global__ void bulk_differences(const float* in, float* out) {
    __shared__ __align__(128) float tile[BLOCK];
    __shared__ unsigned long long arrived;
    int t = threadIdx.x;
    if (t == 0) {
        asm volatile("mbarrier.init.shared.b64 [%0], 1;" ::"r"(in_shared(&arrived)));
        asm volatile("fence.proxy.async;");
        asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], 512;" ::"r"(in_shared(&arrived)));
        asm volatile("cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1], 512, [%2];"
                     ::"r"(in_shared(tile)), "l"(in + blockIdx.x * BLOCK), "r"(in_shared(&arrived)) : "memory");
    }
    __syncthreads();
    for (int is_done = 0; !is_done;) {
        asm volatile("{ .reg .pred done;\n\tmbarrier.try_wait.parity.shared.b64 done, [%1], 0;\n\tselp.b32 %0, 1, 0, done; }"
                     : "=r"(is_done) : "r"(in_shared(&arrived)) : "memory");
    }
    out[blockIdx.x * BLOCK + t] = tile[t] - (t > 0 ? tile[t - 1] : 0.0f);
}

// Not mutated. launch.cpp runs it between mutants, so that none finds the right values left in shared memory.
extern "C" __global__ void clear_shared() {
    constexpr int WORDS = 48 * 1024 / 4;
    __shared__ volatile int words[WORDS];
    for (int i = threadIdx.x; i < WORDS; i += blockDim.x) words[i] = 0;
}
