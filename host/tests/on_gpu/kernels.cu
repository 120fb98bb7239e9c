#include <cuda_bf16.h>
#include <cuda_fp16.h>

#define I (blockIdx.x * blockDim.x + threadIdx.x)
#ifndef ROUNDS
#define ROUNDS 2000
#endif

struct Line { char unused; double slope; const float* x; short offset; };
struct Slice { const float* start; size_t len; };
__constant__ float coefficients[2];
__device__ unsigned launches;

template <int FACTOR> __global__ void times(const float* x, float* y) { y[I] = FACTOR * x[I] + 3.0f; }

// Every kernel from here to `by_shared` computes 2x + 3.
extern "C" {
__global__ void plain(const float* x, float* y) { y[I] = 2.0f * x[I] + 3.0f; }
__global__ void by_struct(Line line, float* y) { y[I] = float(line.slope) * line.x[I] + line.offset; }
__global__ void by_slice(Slice x, float* y) { if (I < x.len) y[I] = 2.0f * x.start[I] + 3.0f; }
__global__ void by_halves(const float* x, float* y, __half a, __nv_bfloat16 b) { y[I] = float(a) * x[I] + float(b); }
__global__ void by_integers(const float* x, float* y, signed char a, unsigned long long b) { y[I] = -a * x[I] + (b >> 40); }
__global__ void by_symbol(const float* x, float* y) { y[I] = coefficients[0] * x[I] + coefficients[1]; }
__global__ void by_fetch(cudaTextureObject_t x, float* y) { y[I] = 2.0f * tex1Dfetch<float>(x, I) + 3.0f; }
__global__ void by_image(cudaTextureObject_t x, float* y) { y[I] = 2.0f * tex2D<float>(x, threadIdx.x + 0.5f, blockIdx.x + 0.5f) + 3.0f; }
__global__ void by_shared(const float* x, float* y) {
    extern __shared__ float tile[];
    tile[20000 + threadIdx.x] = x[I ^ 1];
    __syncthreads();
    y[I] = 2.0f * tile[20000 + (threadIdx.x ^ 1)] + 3.0f;
}

__global__ void with_nan(const float* x, float* y) { y[I] = I == 5 ? nanf("") : 2.0f * x[I] + 3.0f; }
__global__ void clobbering(float* x, float* y) { y[I] = 2.0f * x[I] + 3.0f; x[I] = 0.0f; }
__global__ void printing(const float* x, float* y) { if (I == 0) printf("{"); y[I] = 2.0f * x[I] + 3.0f; }
__global__ void late_crash(const float* x, float* y) { if (I == 0 && ++launches == 12) __trap(); y[I] = 2.0f * x[I] + 3.0f; }

// Every byte value is a true result, those of the poison too.
__global__ void all_bytes(unsigned char* y) { y[I] = I; }
__global__ void most_bytes(unsigned char* y) { if (I != 0xa5) y[I] = I; }
__global__ void widen(const __half* a, const __nv_bfloat16* b, const int* c, float* y) { y[I] = float(a[I]) + float(b[I]) + c[I]; }

// The result settles long before the last round, so it is the same for any ROUNDS.
__global__ void settle(const float* x, float* y) {
    float v = x[I];
    for (int round = 0; round < ROUNDS; round++) v = v * 0.5f + 1.0f;
    y[I] = v;
}

__global__ void copy4(const float4* x, float4* y) { y[I] = x[I]; }
}
