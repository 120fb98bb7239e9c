// Kernels whose blocks wait for each other. Each doubles x into y.

extern "C" __global__ void plain(const float* x, float* y, unsigned* flags, unsigned n, unsigned zero) {
    for (unsigned i = blockIdx.x * 256 + threadIdx.x; i < n; i += gridDim.x * 256) y[i] = 2 * x[i];
}

extern "C" __global__ void locked(const float* x, float* y, unsigned* flags, unsigned n, unsigned zero) {
    unsigned* lock = flags + blockIdx.x % 64;
    if (threadIdx.x == 0) while (atomicCAS(lock, 0, 1) != 0) {}
    __syncthreads();
    for (unsigned i = blockIdx.x * 256 + threadIdx.x; i < n; i += gridDim.x * 256) y[i] = 2 * x[i];
    __syncthreads();
    if (threadIdx.x == 0) atomicExch(lock, 0);
}

// Every block must be resident. `hidden` polls in a way that looks like taking tickets.
template <bool hidden> __device__ void across_a_barrier(const float* x, float* y, unsigned* arrived, unsigned n, unsigned zero) {
    for (unsigned i = blockIdx.x * 256 + threadIdx.x; i < n; i += gridDim.x * 256) y[i] = 2 * x[i];
    __syncthreads();
    if (threadIdx.x == 0) {
        atomicAdd(arrived, 1);
        while ((hidden ? atomicAdd(arrived, zero) : *(volatile unsigned*)arrived) < gridDim.x) {}
    }
    __syncthreads();
}
extern "C" __global__ void grid_barrier(const float* x, float* y, unsigned* flags, unsigned n, unsigned zero) {
    across_a_barrier<false>(x, y, flags, n, zero);
}
extern "C" __global__ void hidden_barrier(const float* x, float* y, unsigned* flags, unsigned n, unsigned zero) {
    across_a_barrier<true>(x, y, flags, n, zero);
}
