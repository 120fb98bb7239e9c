// The reader's own kernels, as the manual's commands name them.
#define GID (blockIdx.x * blockDim.x + threadIdx.x)

__global__ void scale(const float* x, float* y, float a) { y[GID] = a * x[GID] + 1.0f; }

template <int BLOCK> __global__ void reduce(const float* x, float* total) {
    atomicAdd(total, x[blockIdx.x * BLOCK + threadIdx.x]);
}

__global__ void scale_fused(const float* x, float* y, float a) { y[GID] = fmaf(a, x[GID], 1.0f); }
