// Compiles with nvcc, and with clang and no CUDA headers.
#ifdef __NVCC__
#define TID threadIdx.x
#else
#define __global__ __attribute__((global))
#define __device__ __attribute__((device))
#define __shared__ __attribute__((shared))
#define TID __nvvm_read_ptx_sreg_tid_x()
#endif

__device__ __attribute__((noinline)) float halve(float x) { return 0.5f * x; }

template <int STRIDE> __global__ void spread(float* data, int rounds) {
    __shared__ float tile[256 * STRIDE];
    tile[TID * STRIDE] = data[TID];
    __syncthreads();
    float value = tile[TID];
#pragma nounroll
    for (int round = 0; round < rounds; round++) value = halve(value);
    data[TID] = value;
}
template __global__ void spread<8>(float*, int);

extern "C" __global__ void forgotten(const float* data) {
    float sum = data[0] + data[1];
    (void)sum;
}
