// The kernels that docs/bench-file.md's examples name.
#ifndef REAL
#define REAL float
#endif
#ifndef PER_THREAD
#define PER_THREAD 1
#endif

__global__ void scale(const float* __restrict__ in, float* out, unsigned n) {
    unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) out[i] = 2.0f * in[i];
}

extern "C" __global__ void scale_by_four(const float4* x, /* twice x, */ float4* y, unsigned n) {
    unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= n / 4) return;
    float4 v = x[i];
    y[i] = make_float4(2.0f * v.x, 2.0f * v.y, 2.0f * v.z, 2.0f * v.w);
}

__constant__ float weights[3], gain;

struct Plane {
    float* data;
    int width, height;
};

__global__ void blur(cudaTextureObject_t image, Plane out) {
    int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
    float sum = 0.0f;
    for (int tap = 0; tap < 3; tap++) sum += weights[tap] * tex2D<float>(image, x + tap - 1, y);
    if (x < out.width && y < out.height) out.data[y * out.width + x] = gain * sum;
}

template <int BLOCK> __global__ void reduce(const REAL* in, REAL* total) {
    static_assert(BLOCK >= 32, "a block must hold a warp");
    REAL sum = 0;
    for (int i = 0; i < PER_THREAD; i++) sum += in[(blockIdx.x * PER_THREAD + i) * BLOCK + threadIdx.x];
    atomicAdd(total, sum);
}
