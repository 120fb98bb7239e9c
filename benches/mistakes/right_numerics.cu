// Right kernels that round differently from each other. Unless it says otherwise, a block takes a row.
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <mma.h>

#include "common.cuh"

using f16 = __half;
using bf16 = __nv_bfloat16;

template <class T> __global__ void softmax_three_pass(const T* x, T* y, int cols) {
    const T* row = x + blockIdx.x * cols;
    float peak = minus_infinity();
    for (int c = threadIdx.x; c < cols; c += BLOCK) peak = fmaxf(peak, float(row[c]));
    peak = across_block(peak, Larger());
    float mass = 0.0f;
    for (int c = threadIdx.x; c < cols; c += BLOCK) mass += expf(float(row[c]) - peak);
    mass = across_block(mass, Add());
    for (int c = threadIdx.x; c < cols; c += BLOCK) y[blockIdx.x * cols + c] = T(expf(float(row[c]) - peak) / mass);
}

template <class T> __global__ void softmax_online(const T* x, T* y, int cols) {
    const T* row = x + blockIdx.x * cols;
    float own_peak = minus_infinity();
    float own_mass = 0.0f;
    for (int c = threadIdx.x; c < cols; c += BLOCK) {
        float value = row[c];
        float raised = fmaxf(own_peak, value);
        own_mass = own_mass * __expf(own_peak - raised) + __expf(value - raised);
        own_peak = raised;
    }
    float peak = across_block(own_peak, Larger());
    float scale = 1.0f / across_block(own_mass * __expf(own_peak - peak), Add());
    for (int c = threadIdx.x; c < cols; c += BLOCK) y[blockIdx.x * cols + c] = T(__expf(float(row[c]) - peak) * scale);
}

// Rows of BLOCK, each of which sees the columns up to its own number, wrapping round.
__device__ bool is_visible() { return threadIdx.x <= blockIdx.x % BLOCK; }

template <bool FINITE> __global__ void causal_softmax(const float* x, float* y) {
    float score = x[thread_index()];
    if (!is_visible()) score = FINITE ? score - 1e30f : minus_infinity();
    float weight = expf(score - across_block(score, Larger()));
    y[thread_index()] = weight / across_block(weight, Add());
}

template <bool ADDITIVE> __global__ void causal_scores(const float* x, float* y) {
    float score = x[thread_index()];
    if (ADDITIVE) y[thread_index()] = score * (1.0f / 11.3137085f) + (is_visible() ? 0.0f : -1e30f);
    else y[thread_index()] = is_visible() ? score / 11.3137085f : -1e30f;
}

struct Moments {
    float mean;
    float variance;
};

template <class T> __device__ Moments two_pass(const T* row, int cols) {
    float sum = 0.0f;
    for (int c = threadIdx.x; c < cols; c += BLOCK) sum += float(row[c]);
    float mean = across_block(sum, Add()) / cols;
    float squares = 0.0f;
    for (int c = threadIdx.x; c < cols; c += BLOCK) squares += (float(row[c]) - mean) * (float(row[c]) - mean);
    return {mean, across_block(squares, Add()) / cols};
}

template <class T> __device__ Moments welford(const T* row, int cols) {
    float count = 0.0f;
    float own_mean = 0.0f;
    float squares = 0.0f;
    for (int c = threadIdx.x; c < cols; c += BLOCK) {
        float value = row[c];
        float step = value - own_mean;
        count += 1.0f;
        own_mean += step / count;
        squares += step * (value - own_mean);
    }
    float mean = across_block(own_mean * count, Add()) / cols;
    squares += count * (own_mean - mean) * (own_mean - mean);
    return {mean, across_block(squares, Add()) / cols};
}

template <bool WELFORD> __global__ void variances(const float* x, float* y, int cols) {
    const float* row = x + blockIdx.x * cols;
    Moments moments = WELFORD ? welford(row, cols) : two_pass(row, cols);
    if (threadIdx.x == 0) y[blockIdx.x] = moments.variance;
}

template <class T, bool WELFORD> __global__ void layer_norm(const T* x, const T* gain, const T* bias, T* y, int cols) {
    const T* row = x + blockIdx.x * cols;
    Moments moments = WELFORD ? welford(row, cols) : two_pass(row, cols);
    float scale = WELFORD ? rsqrtf(moments.variance + 1e-5f) : 1.0f / sqrtf(moments.variance + 1e-5f);
    for (int c = threadIdx.x; c < cols; c += BLOCK)
        y[blockIdx.x * cols + c] = T((float(row[c]) - moments.mean) * scale * float(gain[c]) + float(bias[c]));
}

// A thread takes a row. Of equal elements the first wins.
__global__ void argmax_serial(const float* x, int* y, int cols) {
    const float* row = x + thread_index() * cols;
    int best = 0;
    for (int c = 1; c < cols; ++c)
        if (row[c] > row[best]) best = c;
    y[thread_index()] = best;
}

// A warp takes a row, of at least 32.
__global__ void argmax_by_warp(const float* x, int* y, int cols) {
    const float* row = x + thread_index() / 32 * cols;
    int best = threadIdx.x % 32;
    for (int c = best + 32; c < cols; c += 32)
        if (row[c] > row[best]) best = c;
    for (int offset = 16; offset > 0; offset >>= 1) {
        int rival = __shfl_down_sync(ALL_LANES, best, offset);
        if (row[rival] > row[best] || (row[rival] == row[best] && rival < best)) best = rival;
    }
    if (threadIdx.x % 32 == 0) y[thread_index() / 32] = best;
}

// A thread takes an element of c.
__global__ void gemm_scalar(const f16* a, const f16* b, float* c, int n) {
    int row = thread_index() / n;
    int col = thread_index() % n;
    float acc = 0.0f;
    for (int k = 0; k < n; ++k) acc += float(a[row * n + k]) * float(b[k * n + col]);
    c[row * n + col] = acc;
}

// Four warps take a 32 by 32 tile of c, and write it out together from padded shared memory.
__global__ void gemm_wmma(const f16* a, const f16* b, float* c, int n) {
    namespace wmma = nvcuda::wmma;
    constexpr int PITCH = 40;
    __shared__ __align__(32) float staged[32][PITCH];
    int top = threadIdx.x / 64 * 16;
    int left = threadIdx.x / 32 % 2 * 16;
    wmma::fragment<wmma::matrix_a, 16, 16, 16, f16, wmma::row_major> a_part;
    wmma::fragment<wmma::matrix_b, 16, 16, 16, f16, wmma::row_major> b_part;
    wmma::fragment<wmma::accumulator, 16, 16, 16, float> acc;
    wmma::fill_fragment(acc, 0.0f);
    for (int k = 0; k < n; k += 16) {
        wmma::load_matrix_sync(a_part, a + (blockIdx.y * 32 + top) * n + k, n);
        wmma::load_matrix_sync(b_part, b + k * n + blockIdx.x * 32 + left, n);
        wmma::mma_sync(acc, a_part, b_part, acc);
    }
    wmma::store_matrix_sync(&staged[top][left], acc, PITCH, wmma::mem_row_major);
    __syncthreads();
    int col = threadIdx.x % 32;
    for (int row = threadIdx.x / 32; row < 32; row += 4)
        c[(blockIdx.y * 32 + row) * n + blockIdx.x * 32 + col] = staged[row][col];
}
