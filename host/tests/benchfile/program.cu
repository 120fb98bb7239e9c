// A whole program, with helpers, launchers and a main(), for `warpwatch init`.
#include <cstdio>

#define THREADS 128
typedef float real;
__constant__ real taps[5];
__constant__ int radius;

__global__ void fill_ramp(real* x, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) x[i] = i;
}

extern "C" __global__ void smooth(const real* x, real* y, int points) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= points) return;
    real sum = 0;
    for (int t = -radius; t <= radius; t++) sum += taps[(t + radius) % 5] * x[min(max(i + t, 0), points - 1)];
    y[i] = sum;
}

template <int BLOCK> __global__ void smooth_staged(const real* x, real* y, int n) {
    extern __shared__ real staged[];
    int i = blockIdx.x * BLOCK + threadIdx.x;
    staged[threadIdx.x] = x[min(i, n - 1)];
    __syncthreads();
    if (i < n) y[i] = taps[0] * staged[threadIdx.x ^ 1];
}

__global__ void twice(const real* x, real* y, int n) {
    for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += gridDim.x * blockDim.x) y[i] = 2 * x[i];
}

void launch_smooth(const real* x, real* y, int points, cudaStream_t stream = 0) {
    const int blocks = (points + THREADS - 1) / THREADS;
    smooth<<<blocks, THREADS, 0, stream>>>(x, y, points);
}

void launch_twice(const real* x, real* y, int n, cudaStream_t stream) {
    int blocks, threads;
    cudaOccupancyMaxPotentialBlockSize(&blocks, &threads, twice);
    twice<<<blocks, threads, 0, stream>>>(x, y, n);
}

void from_the_host(const real* host, real* y, int n) {
    cudaMemcpy(y, host, n * sizeof(real), cudaMemcpyHostToDevice);
    fill_ramp<<<64, 64>>>(y, n);
}

void print(const real* y, int n) { printf("%p %d {\n", y, n); }

int main() {
    const int n = 1 << 20;
    real *x, *y;
    cudaMalloc(&x, n * sizeof(real));
    cudaMalloc(&y, n * sizeof(real));
    fill_ramp<<<n / 256, 256>>>(x, n);
    dim3 block(2 * THREADS), grid((n + block.x - 1) / block.x);
    smooth_staged<2 * THREADS><<<grid, block, (block.x + 4) * sizeof(real)>>>(x, y, n);
}
