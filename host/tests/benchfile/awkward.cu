// Names and signatures that `warpwatch init` has to get through.
#include <cuda_bf16.h>
#include <cuda_fp16.h>

extern "C" __global__ void __launch_bounds__(256)
matmul(const float *A, const float *B, float *C, int M, int N, int K, float alpha) {
    int row = blockIdx.y * blockDim.y + threadIdx.y, col = blockIdx.x * blockDim.x + threadIdx.x;
    if (row >= M || col >= N) return;
    float sum = 0;
    for (int k = 0; k < K; k++) sum += A[row * K + k] * B[k * N + col];
    C[row * N + col] = alpha * sum;
}

namespace sums {
__global__ void partial(const int* in, int* out, size_t n) {
    extern __shared__ int staged[];
    size_t i = blockIdx.x * blockDim.x + threadIdx.x;
    staged[threadIdx.x] = i < n ? in[i] : 0;
    __syncthreads();
    if (i < n) out[i] = staged[threadIdx.x] + staged[threadIdx.x ^ 1];
}
}

__global__ void overloaded(__half* y, const __half* x, __half a, bool own, unsigned char block) {
    y[threadIdx.x] = own ? a : x[block];
}
__global__ void overloaded(__nv_bfloat16* null, double2 v) { *null = (float)(v.x + v.y); }

namespace {
__global__ void hidden(float* p) { *p = 1; }
}
void launch_hidden(float* p) { hidden<<<1, 1>>>(p); }

struct Empty {};
__global__ void nothing() {}
__global__ void empty(Empty, char* c) { *c = 1; }

template <typename T, unsigned AT> __global__ void put(T* out, T value) { out[AT] = value; }
template __global__ void put<double, 3>(double*, double);
