// Kernels whose work depends on earlier launches. A thread takes one of N elements.
#include "common.cuh"

constexpr int N = 1 << 18;

// The cube root of 1 + |x|, by Newton's method.
__device__ float cube_root(float x) {
    float target = 1.0f + fabsf(x);
    float root = target;
    for (int step = 0; step < 40; ++step) root = (2.0f * root + target / (root * root)) / 3.0f;
    return root;
}

__global__ void roots(const float* x, float* y) { y[thread_index()] = cube_root(x[thread_index()]); }

__device__ float cached[N];
__device__ const float* cached_for[N];

__global__ void roots_cached(const float* x, float* y) {
    int i = thread_index();
    if (cached_for[i] != x) {
        cached[i] = cube_root(x[i]);
        cached_for[i] = x;
    }
    y[i] = cached[i];
}

__global__ void roots_unless_written(const float* x, float* y) {
    int i = thread_index();
    if (y[i] >= 1.0f && y[i] < 2.0f) return;
    y[i] = cube_root(x[i]);
}

__device__ unsigned visits[N];

__global__ void roots_ten_times(const float* x, float* y) {
    int i = thread_index();
    if (visits[i] >= 10) return;
    ++visits[i];
    y[i] = cube_root(x[i]);
}

__global__ void peaks(const float* x, float* y) {
    float peak = across_block(fabsf(x[thread_index()]), Larger());
    if (threadIdx.x == 0) y[blockIdx.x] = peak;
}

__device__ float running_peak[N / BLOCK];

__global__ void peaks_never_reset(const float* x, float* y) {
    float peak = across_block(fabsf(x[thread_index()]), Larger());
    if (threadIdx.x != 0) return;
    running_peak[blockIdx.x] = fmaxf(running_peak[blockIdx.x], peak);
    y[blockIdx.x] = running_peak[blockIdx.x];
}
