// Accesses just outside a buffer or a shared array. Most leave the output as it should be.
#include "common.cuh"

// y[i] = x[i] - x[i - 1], with 0 before the start.
__global__ void delta(const float* x, float* y, int n) {
    int i = thread_index();
    if (i < n) y[i] = x[i] - (i > 0 ? x[i - 1] : 0.0f);
}

__global__ void delta_unguarded(const float* x, float* y, int n) {
    int i = thread_index();
    if (i < n) y[i] = x[i] - x[i - 1];
}

// y[i] = x[i + 1] - x[i], and 0 at the end.
__global__ void slope(const float* x, float* y, int n) {
    int i = thread_index();
    if (i < n) y[i] = i + 1 < n ? x[i + 1] - x[i] : 0.0f;
}

// n is a multiple of BLOCK, and shared memory holds BLOCK + 1 floats.
template <bool GUARD_HALO> __global__ void slope_tiled(const float* x, float* y, int n) {
    extern __shared__ float window[];
    int i = thread_index();
    int t = threadIdx.x;
    window[t] = x[i];
    if (t == BLOCK - 1 && (!GUARD_HALO || i + 1 < n)) window[BLOCK] = x[i + 1];
    __syncthreads();
    y[i] = i + 1 < n ? window[t + 1] - window[t] : 0.0f;
}

// y[i] = x[i - 1], and 0 at the start.
template <bool GUARD> __global__ void delay(const float* x, float* y, int n) {
    int i = thread_index();
    if (i >= n) return;
    if (i == 0) y[0] = 0.0f;
    if (!GUARD || i + 1 < n) y[i + 1] = x[i];
}

// y[i] = x[i + 1], and 0 at the end.
template <bool GUARD> __global__ void advance(const float* x, float* y, int n) {
    int i = thread_index();
    if (i >= n) return;
    if (i == n - 1) y[i] = 0.0f;
    if (!GUARD || i > 0) y[i - 1] = x[i];
}

template <bool TERMINATE> __global__ void upper_case(const unsigned char* text, unsigned char* out, int n) {
    int i = thread_index();
    if (i < n) out[i] = text[i] >= 'a' && text[i] <= 'z' ? text[i] - 32 : text[i];
    if (TERMINATE && i == 0) out[n] = 0;
}

__global__ void square_inclusive(const float* x, float* y, int n) {
    for (int i = thread_index(); i <= n; i += thread_count()) y[i] = x[i] * x[i];
}

// The kernels below treat each block's elements as one row.
constexpr int ROW = 240;

// Each element less the one STEP along, or less nothing where the row has none.
template <int STEP> __global__ void row_difference(const float* x, float* y) {
    int i = thread_index();
    int other = int(threadIdx.x) + STEP;
    y[i] = x[i] - (other >= 0 && other < ROW ? x[i + STEP] : 0.0f);
}

template <int STEP> __global__ void row_difference_weighted(const float* x, float* y) {
    __shared__ float row[ROW];
    int other = int(threadIdx.x) + STEP;
    row[threadIdx.x] = x[thread_index()];
    __syncthreads();
    float weight = other >= 0 && other < ROW;
    y[thread_index()] = row[threadIdx.x] - weight * row[other];
}

// Moves each row STEP places along, which is 1 or -1, and fills the gap with 0.
template <int STEP, bool GUARD> __global__ void row_shift(const float* x, float* y) {
    __shared__ float row[ROW];
    int to = int(threadIdx.x) + STEP;
    if (threadIdx.x == 0) row[STEP > 0 ? 0 : ROW - 1] = 0.0f;
    if (!GUARD || (to >= 0 && to < ROW)) row[to] = x[thread_index()];
    __syncthreads();
    y[thread_index()] = row[threadIdx.x];
}

// Counts each block's keys, which are below BINS. It writes each count plus the next, wrapping round.
constexpr int BINS = 64;

template <int LAST_CLEARED> __global__ void paired_counts(const int* keys, int* y) {
    __shared__ int counts[BINS];
    __shared__ int pairs[BINS];
    int t = threadIdx.x;
    if (t <= LAST_CLEARED) counts[t] = 0;
    __syncthreads();
    atomicAdd(&counts[keys[thread_index()]], 1);
    __syncthreads();
    if (t < BINS) pairs[BINS - 1 - t] = counts[t] + counts[(t + 1) % BINS];
    __syncthreads();
    if (t < BINS) y[blockIdx.x * BINS + t] = pairs[BINS - 1 - t];
}
