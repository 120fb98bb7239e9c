// Each token takes the output of one of four experts.
__global__ void combine_one_hot(const float4* __restrict__ experts, const int* __restrict__ choice, float4* out, int tokens) {
    __shared__ float gate[4];
    if (threadIdx.x < 4) gate[threadIdx.x] = choice[blockIdx.x] == threadIdx.x;
    __syncthreads();
    float4 s = {0, 0, 0, 0};
#pragma unroll
    for (int e = 0; e < 4; ++e) {
        float4 v = experts[((size_t)e * tokens + blockIdx.x) * blockDim.x + threadIdx.x];
        s.x += gate[e] * v.x; s.y += gate[e] * v.y; s.z += gate[e] * v.z; s.w += gate[e] * v.w;
    }
    out[blockIdx.x * blockDim.x + threadIdx.x] = s;
}
__global__ void combine_chosen(const float4* __restrict__ experts, const int* __restrict__ choice, float4* out, int tokens) {
    out[blockIdx.x * blockDim.x + threadIdx.x] = experts[((size_t)choice[blockIdx.x] * tokens + blockIdx.x) * blockDim.x + threadIdx.x];
}

__device__ __forceinline__ float block_total(float v, float* scratch) {
    for (int d = 16; d; d >>= 1) v += __shfl_xor_sync(~0u, v, d);
    if (threadIdx.x % 32 == 0) scratch[threadIdx.x / 32] = v;
    __syncthreads();
    return scratch[0] + scratch[1] + scratch[2] + scratch[3];
}
// Rows of 1024, blocks of 128. The row is cached in dynamic shared memory.
__global__ void layer_norm(const float* __restrict__ x, const float* __restrict__ gamma, float* __restrict__ y) {
    extern __shared__ float cached[];
    __shared__ float first[4], second[4];
    const size_t base = (size_t)blockIdx.x * 1024;
    float s = 0, q = 0;
#pragma unroll
    for (int k = 0; k < 8; ++k) { int i = k * 128 + threadIdx.x; s += cached[i] = x[base + i]; }
    const float mean = block_total(s, first) / 1024;
    for (int k = 0; k < 8; ++k) { float d = cached[k * 128 + threadIdx.x] - mean; q += d * d; }
    const float inv = rsqrtf(block_total(q, second) / 1024 + 1e-5f);
    for (int k = 0; k < 8; ++k) { int i = k * 128 + threadIdx.x; y[base + i] = (cached[i] - mean) * inv * gamma[i]; }
}

// A running total within each run of 32 values. A thread owns a run.
template <bool CHECK> __global__ void run_scan(const int* __restrict__ in, int* __restrict__ out, int* negatives, int pitch) {
    __shared__ int runs[128 * 33];
    const int base = blockIdx.x * 4096, t = threadIdx.x;
#pragma unroll
    for (int k = 0; k < 32; ++k) runs[(k * 4 + t / 32) * pitch + t % 32] = in[base + k * 128 + t];
    __syncthreads();
    int total = 0;
#pragma unroll
    for (int k = 0; k < 32; ++k) {
        const int at = t * pitch + k;
        runs[at] = total += runs[at];
    }
    if (CHECK && t == 0) atomicAdd(negatives, total < 0);
    __syncthreads();
#pragma unroll
    for (int k = 0; k < 32; ++k) out[base + k * 128 + t] = runs[(k * 4 + t / 32) * pitch + t % 32];
}
