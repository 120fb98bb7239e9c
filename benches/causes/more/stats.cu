// Sums the points of each of 16 clusters.
__global__ void centroids_global(const float2* __restrict__ pts, const int* __restrict__ label, float* sums, int n) {
    for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += gridDim.x * blockDim.x) {
        const float2 p = pts[i];
        const double length = sqrt((double)p.x * p.x + (double)p.y * p.y);
        atomicAdd(sums + label[i] * 2, (float)(p.x / length));
        atomicAdd(sums + label[i] * 2 + 1, (float)(p.y / length));
    }
}
__global__ void centroids_private(const float2* __restrict__ pts, const int* __restrict__ label, float* sums, int n) {
    __shared__ float mine[8][32];
    const int warp = threadIdx.x / 32;
    mine[warp][threadIdx.x % 32] = 0;
    __syncthreads();
    for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += gridDim.x * blockDim.x) {
        const float2 p = pts[i];
        const float inv = rsqrtf(p.x * p.x + p.y * p.y);
        atomicAdd(&mine[warp][label[i] * 2], p.x * inv);
        atomicAdd(&mine[warp][label[i] * 2 + 1], p.y * inv);
    }
    __syncthreads();
    if (threadIdx.x < 32) {
        float s = 0;
        for (int w = 0; w < 8; ++w) s += mine[w][threadIdx.x];
        atomicAdd(sums + threadIdx.x, s);
    }
}

// The first 16 moments of each column. With ORDER = 0 the order is a run-time value.
template <int ORDER> __global__ void moments(const float* __restrict__ x, float* __restrict__ out, int rows, int cols, int order) {
    const int col = blockIdx.x * blockDim.x + threadIdx.x, count = ORDER ? ORDER : order;
    float moment[ORDER ? ORDER : 64];
    for (int k = 0; k < count; ++k) moment[k] = 0;
    for (int r = 0; r < rows; ++r) {
        const float v = x[r * cols + col];
        float power = v;
        for (int k = 0; k < count; ++k) {
            moment[k] += power;
            power *= v;
        }
    }
    for (int k = 0; k < count; ++k) out[k * cols + col] = moment[k];
}

// Persistent blocks stream their input through a ring of STAGES asynchronous copies.
__device__ __forceinline__ void copy_async(void* to, const void* from) {
    asm volatile("cp.async.ca.shared.global [%0], [%1], 8;" ::"r"((unsigned)__cvta_generic_to_shared(to)), "l"(from) : "memory");
}
template <int STAGES> __global__ void energy(const float2* __restrict__ signal, float* out, int steps) {
    __shared__ float2 ring[STAGES][256];
    const int t = threadIdx.x, i = blockIdx.x * 256 + t, stride = gridDim.x * 256;
    float e = 0;
    for (int s = 1 - STAGES; s < steps; ++s) {
        const int ahead = s + STAGES - 1;
        if (ahead < steps) copy_async(&ring[ahead % STAGES][t], signal + ahead * stride + i);
        asm volatile("cp.async.commit_group;" ::: "memory");
        asm volatile("cp.async.wait_group %0;" ::"n"(STAGES - 1) : "memory");
        if (s >= 0) { const float2 z = ring[s % STAGES][t]; e += z.x * z.x + z.y * z.y; }
    }
    out[i] = e;
}
