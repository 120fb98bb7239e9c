__global__ void grade_rows_on_x(const float* __restrict__ in, float* __restrict__ out, int w, int h) {
    int row = blockIdx.x * blockDim.x + threadIdx.x, col = blockIdx.y * blockDim.y + threadIdx.y;
    if (row >= h || col >= w) return;
    float v = __ldg(in + row * w + col);
    v = v * 1.25 + 0.0625;
    out[row * w + col] = fminf(v, 1.0f);
}
__global__ void grade_cols_on_x(const float* __restrict__ in, float* __restrict__ out, int w, int h) {
    int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
    if (y >= h || x >= w) return;
    out[y * w + x] = fminf(fmaf(__ldg(in + y * w + x), 1.25f, 0.0625f), 1.0f);
}

// Only the flagged pixels get the costly treatment.
__device__ __forceinline__ float refine(float v) {
    float z = v;
#pragma unroll 16
    for (int it = 0; it < 512; ++it) z = fmaf(fmaf(z, -0.25f, 0.5f), z, v);
    return z;
}
__global__ void refine_in_place(const float* in, const unsigned char* flag, float* out) {
    int i = blockIdx.x * 512 + threadIdx.x;
    float v = in[i];
    if (flag[i] < 12) v = refine(v);
    out[i] = v;
}
__global__ void refine_queued(const float* in, const unsigned char* flag, float* out) {
    __shared__ int queue[512], queued;
    if (threadIdx.x == 0) queued = 0;
    __syncthreads();
    int i = blockIdx.x * 512 + threadIdx.x;
    if (flag[i] < 12) queue[atomicAdd(&queued, 1)] = i; else out[i] = in[i];
    __syncthreads();
    if (threadIdx.x < queued) { int j = queue[threadIdx.x]; out[j] = refine(in[j]); }
}

// A 64-tap filter. Each block makes 128 * 7 outputs.
__constant__ float taps[64];
__device__ __forceinline__ void stage(float* line, const float* in) {
    for (int i = threadIdx.x; i < 896 + 64; i += 128) line[i] = in[blockIdx.x * 896 + i];
    __syncthreads();
}
__global__ void fir_plain(const float* __restrict__ in, float* __restrict__ out) {
    __shared__ float line[960];
    stage(line, in);
    for (int o = threadIdx.x; o < 896; o += 128) {
        float y = 0;
#pragma unroll
        for (int t = 0; t < 64; ++t) y += taps[t] * line[o + t];
        out[blockIdx.x * 896 + o] = y;
    }
}
__global__ void fir_sliding(const float* __restrict__ in, float* __restrict__ out) {
    __shared__ float line[960], done[896];
    stage(line, in);
    float y[7] = {};
#pragma unroll
    for (int t = 0; t < 70; ++t) {
        float s = line[threadIdx.x * 7 + t];
#pragma unroll
        for (int k = 0; k < 7; ++k) if (t - k >= 0 && t - k < 64) y[k] += taps[t - k] * s;
    }
    for (int k = 0; k < 7; ++k) done[threadIdx.x * 7 + k] = y[k];
    __syncthreads();
    for (int o = threadIdx.x; o < 896; o += 128) out[blockIdx.x * 896 + o] = done[o];
}
