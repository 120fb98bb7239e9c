// Right kernels whose pointers, indices or order of work look wrong.
#include "common.cuh"

__device__ float strided_sum(const float* x, int n) {
    float acc = 0.0f;
    for (int i = thread_index(); i < n; i += thread_count()) acc += x[i];
    return across_block(acc, Add());
}

__global__ void sum_tree(const float* x, float* total, int n) {
    float sum = strided_sum(x, n);
    if (threadIdx.x == 0) atomicAdd(total, sum);
}

// Each thread takes a stretch of its own, from the back.
__global__ void sum_stretches(const float* x, float* total, int n) {
    int each = (n + thread_count() - 1) / thread_count();
    int start = thread_index() * each;
    float acc = 0.0f;
    for (int i = min(start + each, n) - 1; i >= start; --i) acc += x[i];
    acc = across_block(acc, Add());
    if (threadIdx.x == 0) atomicAdd(total, acc);
}

__global__ void sum_atomics(const float* x, float* total, int n) {
    if (thread_index() < n) atomicAdd(total, x[thread_index()]);
}

__device__ volatile float block_sums[BLOCK];
__device__ unsigned blocks_done;

// The grid has at most BLOCK blocks.
__global__ void sum_last_block(const float* x, float* total, int n) {
    __shared__ bool is_last;
    float sum = strided_sum(x, n);
    if (threadIdx.x == 0) {
        block_sums[blockIdx.x] = sum;
        __threadfence();
        is_last = atomicAdd(&blocks_done, 1) == gridDim.x - 1;
        __threadfence();
    }
    __syncthreads();
    if (!is_last) return;
    sum = across_block(threadIdx.x < gridDim.x ? block_sums[threadIdx.x] : 0.0f, Add());
    if (threadIdx.x == 0) {
        *total += sum;
        blocks_done = 0;
    }
}

__global__ void mark_atomically(const int* keys, int* seen) { atomicExch(&seen[keys[thread_index()]], 1); }
__global__ void mark_plainly(const int* keys, int* seen) { seen[keys[thread_index()]] = 1; }

// The sum of each four elements.
__global__ void quads(const float4* x, float* y) {
    float4 v = x[thread_index()];
    y[thread_index()] = v.x + v.y + v.z + v.w;
}

__device__ __noinline__ void copy_range(const float* first, const float* last, float* to) {
    while (first != last) *to++ = *first++;
}

// The same function moves data from global memory to shared, and from there to local.
__global__ void quads_by_calls(const float* x, float* y) {
    __shared__ float staged[4 * BLOCK];
    const float* mine = x + 4 * thread_index();
    copy_range(mine, mine + 4, staged + 4 * (BLOCK - 1 - threadIdx.x));
    __syncthreads();
    float own[4];
    copy_range(staged + 4 * threadIdx.x, staged + 4 * threadIdx.x + 4, own);
    y[blockIdx.x * BLOCK + BLOCK - 1 - threadIdx.x] = own[0] + own[1] + own[2] + own[3];
}

// y[i] is the next element of a or b, as pick[i] says. The last has no next, and gives 0.
__global__ void choose_value(const int* pick, const float* a, const float* b, float* y, int n) {
    int i = thread_index();
    y[i] = i + 1 == n ? 0.0f : pick[i] ? a[i + 1] : b[i + 1];
}

__global__ void choose_pointer(const int* pick, const float* a, const float* b, float* y, int n) {
    __shared__ float a_tile[BLOCK];
    __shared__ float b_tile[BLOCK];
    int i = thread_index();
    a_tile[threadIdx.x] = a[i];
    b_tile[threadIdx.x] = b[i];
    __syncthreads();
    const float* tile = pick[i] ? a_tile : b_tile;
    const float* whole = pick[i] ? a : b;
    const float* next = threadIdx.x + 1 < BLOCK ? tile + threadIdx.x + 1 : whole + i + 1;
    y[i] = i + 1 == n ? 0.0f : *next;
}

__global__ void add_bias(const float* x, const float* bias, float* y, int rows, int cols) {
    int i = thread_index();
    if (i < rows * cols) y[i] = x[i] + bias[i % cols];
}

struct Matrix {
    float* data;
    int rows;
    int cols;
    // Counts from 1, as Fortran does.
    __device__ float& operator()(int row, int col) const { return data[(row - 1) * cols + col - 1]; }
};

struct Operands {
    Matrix in;
    const float* bias;
    const float* optional_scale;
};

__global__ void add_bias_by_structs(Operands operands, Matrix out) {
    int row = blockIdx.x + 1;
    for (int col = threadIdx.x + 1; col <= out.cols; col += BLOCK) {
        float value = operands.in(row, col) + operands.bias[col - 1];
        out(row, col) = operands.optional_scale ? value * *operands.optional_scale : value;
    }
}

// x is in [0, 1), and there are BLOCK bins.
__global__ void bin_globally(const float* x, unsigned* counts) { atomicAdd(&counts[int(x[thread_index()] * BLOCK)], 1u); }

__global__ void bin_privately(const float* x, unsigned* counts, int n) {
    __shared__ unsigned bins[BLOCK];
    bins[threadIdx.x] = 0;
    __syncthreads();
    for (int i = thread_index(); i < n; i += thread_count()) atomicAdd(&bins[int(x[i] * BLOCK)], 1u);
    __syncthreads();
    atomicAdd(&counts[threadIdx.x], bins[threadIdx.x]);
}

__global__ void compact(const float* x, float* kept, unsigned* count, float limit) {
    float value = x[thread_index()];
    if (value > limit) kept[atomicAdd(count, 1u)] = value;
}

__global__ void gather(const int* table, const int* indices, int* y) { y[thread_index()] = table[indices[thread_index()]]; }

__global__ void gather_by_four(const int* __restrict__ table, const int4* indices, int4* y) {
    int4 at = indices[thread_index()];
    y[thread_index()] = make_int4(table[at.x], table[at.y], table[at.z], table[at.w]);
}
