// Right kernels whose use of shared memory and barriers looks wrong.
#include <cuda_fp16.h>

#include "common.cuh"

__global__ void row_sums(const float* x, float* y, int cols) {
    float acc = 0.0f;
    for (int col = threadIdx.x; col < cols; col += BLOCK) acc += x[blockIdx.x * cols + col];
    acc = across_block(acc, Add());
    if (threadIdx.x == 0) y[blockIdx.x] = acc;
}

__global__ void row_sums_volatile(const float* x, float* y) {
    __shared__ float partial[BLOCK];
    int t = threadIdx.x;
    partial[t] = x[thread_index()];
    __syncthreads();
    for (int width = BLOCK / 2; width > 32; width >>= 1) {
        if (t < width) partial[t] += partial[t + width];
        __syncthreads();
    }
    if (t >= 32) return;
    volatile float* last = partial;
#pragma unroll
    for (int width = 32; width > 0; width >>= 1) last[t] += last[t + width];
    if (t == 0) y[blockIdx.x] = last[0];
}

// Rows of at most BLOCK. Slots past the row are never written: they are loaded, and then passed over.
__global__ void row_sums_discarding(const float* x, float* y, int cols) {
    __shared__ volatile float row[BLOCK];
    int t = threadIdx.x;
    if (t < cols) row[t] = x[blockIdx.x * cols + t];
    __syncthreads();
    int slot = BLOCK - 1 - t;
    float loaded = row[slot];
    float sum = across_block(slot < cols ? loaded : 0.0f, Add());
    if (t == 0) y[blockIdx.x] = sum;
}

// Copies four floats, or writes four zeros where the row has ended. cols is a multiple of 4.
__device__ void start_copy(float4* to, const float* row, int col, int cols) {
    unsigned address = __cvta_generic_to_shared(to);
    size_t from = __cvta_generic_to_global(col < cols ? row + col : row);
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(address), "l"(from), "r"(col < cols ? 16 : 0)
                 : "memory");
}

__global__ void row_sums_async(const float* x, float* y, int cols) {
    constexpr int TILE = 4 * BLOCK;
    __shared__ float4 stages[2][BLOCK];
    const float* row = x + blockIdx.x * cols;
    int t = threadIdx.x;
    int tiles = (cols + TILE - 1) / TILE;
    float acc = 0.0f;
    start_copy(&stages[0][t], row, 4 * t, cols);
    asm volatile("cp.async.commit_group;" ::: "memory");
    for (int tile = 0; tile < tiles; ++tile) {
        if (tile + 1 < tiles) start_copy(&stages[(tile + 1) & 1][t], row, (tile + 1) * TILE + 4 * t, cols);
        asm volatile("cp.async.commit_group;" ::: "memory");
        asm volatile("cp.async.wait_group 1;" ::: "memory");
        __syncthreads();
        const float* ready = reinterpret_cast<const float*>(stages[tile & 1]);
        for (int k = t; k < TILE; k += BLOCK) acc += ready[k];
        __syncthreads();
    }
    acc = across_block(acc, Add());
    if (t == 0) y[blockIdx.x] = acc;
}

__global__ void any_above_by_vote(const float* x, int* y, float limit) {
    int found = __syncthreads_or(x[thread_index()] > limit);
    if (threadIdx.x == 0) y[blockIdx.x] = found != 0;
}

__global__ void any_above_by_flag(const float* x, int* y, float limit) {
    __shared__ int found;
    if (threadIdx.x == 0) found = 0;
    __syncthreads();
    if (x[thread_index()] > limit) found = 1;
    __syncthreads();
    y[blockIdx.x] = found;
}

__global__ void block_max(const float* x, float* y) {
    float best = across_block(x[thread_index()], Larger());
    if (threadIdx.x == 0) y[blockIdx.x] = best;
}

__global__ void block_max_by_cas(const float* x, float* y) {
    __shared__ int best;
    if (threadIdx.x == 0) best = __float_as_int(minus_infinity());
    __syncthreads();
    float mine = x[thread_index()];
    int seen = best;
    while (mine > __int_as_float(seen)) {
        int before = atomicCAS(&best, seen, __float_as_int(mine));
        if (before == seen) break;
        seen = before;
    }
    __syncthreads();
    if (threadIdx.x == 0) y[blockIdx.x] = __int_as_float(best);
}

// Reverses each run of elements, whose length is a power of two.
template <class T> __global__ void reverse(const T* x, T* y, int run) { y[thread_index()] = x[thread_index() ^ (run - 1)]; }

constexpr int HALF_BLOCK = BLOCK / 2;

__device__ void wait_at(int barrier, int threads) {
    asm volatile("bar.sync %0, %1;" ::"r"(barrier), "r"(threads) : "memory");
}

__device__ void arrive_at(int barrier, int threads) {
    asm volatile("bar.arrive %0, %1;" ::"r"(barrier), "r"(threads) : "memory");
}

// Each half of the block has its own run and its own barrier.
__global__ void reverse_in_halves(const float* x, float* y) {
    __shared__ float runs[BLOCK];
    runs[threadIdx.x] = x[thread_index()];
    wait_at(1 + threadIdx.x / HALF_BLOCK, HALF_BLOCK);
    y[thread_index()] = runs[threadIdx.x ^ (HALF_BLOCK - 1)];
}

// Half of the block loads each run, and the other half stores it.
__global__ void reverse_by_roles(const float* x, float* y, int runs_each) {
    constexpr int FULL = 1;
    constexpr int EMPTY = 2;
    __shared__ float run[HALF_BLOCK];
    int lane = threadIdx.x % HALF_BLOCK;
    int start = blockIdx.x * runs_each * HALF_BLOCK + lane;
    if (threadIdx.x < HALF_BLOCK) {
        for (int r = 0; r < runs_each; ++r) {
            float value = x[start + r * HALF_BLOCK];
            if (r > 0) wait_at(EMPTY, BLOCK);
            run[lane] = value;
            arrive_at(FULL, BLOCK);
        }
    } else {
        for (int r = 0; r < runs_each; ++r) {
            wait_at(FULL, BLOCK);
            y[start + r * HALF_BLOCK] = run[HALF_BLOCK - 1 - lane];
            if (r + 1 < runs_each) arrive_at(EMPTY, BLOCK);
        }
    }
}

// Four warps write the four bytes of each word, which is then read whole.
__global__ void reverse_bytes(const unsigned char* x, unsigned* y) {
    __shared__ __align__(4) unsigned char bytes[BLOCK];
    int t = threadIdx.x;
    int slot = t % 64 * 4 + t / 64;
    bytes[slot] = x[blockIdx.x * BLOCK + BLOCK - 1 - slot];
    __syncthreads();
    if (t < BLOCK / 4) y[blockIdx.x * (BLOCK / 4) + t] = reinterpret_cast<unsigned*>(bytes)[t];
}

// Two warps write the two halves of each word.
__global__ void reverse_f16(const __half* x, __half* y) {
    __shared__ __half halves[BLOCK];
    int slot = threadIdx.x % HALF_BLOCK * 2 + threadIdx.x / HALF_BLOCK;
    halves[slot] = x[blockIdx.x * BLOCK + slot];
    __syncthreads();
    y[thread_index()] = halves[BLOCK - 1 - threadIdx.x];
}

// Shared memory is 13 bytes a thread. The sign and size of each element travel apart.
__global__ void reverse_carved(const float* x, float* y) {
    extern __shared__ __align__(8) unsigned char pool[];
    double* sizes = reinterpret_cast<double*>(pool);
    int* sources = reinterpret_cast<int*>(sizes + BLOCK);
    bool* negative = reinterpret_cast<bool*>(sources + BLOCK);
    int t = threadIdx.x;
    float value = x[thread_index()];
    sizes[t] = fabsf(value);
    negative[t] = value < 0.0f;
    sources[BLOCK - 1 - t] = t;
    __syncthreads();
    int from = sources[t];
    y[thread_index()] = negative[from] ? -sizes[from] : sizes[from];
}

// The same bytes hold indices first and values later.
__global__ void reverse_in_union(const float* x, float* y) {
    __shared__ union {
        unsigned short targets[BLOCK];
        float values[BLOCK];
    } storage;
    int t = threadIdx.x;
    storage.targets[BLOCK - 1 - t] = t;
    __syncthreads();
    int to = storage.targets[t];
    __syncthreads();
    storage.values[to] = x[thread_index()];
    __syncthreads();
    y[thread_index()] = storage.values[t];
}
