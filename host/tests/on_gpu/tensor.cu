#include <cuda_bf16.h>
#include <cuda_fp8.h>
#include <mma.h>

using namespace nvcuda;

// Each warp makes one 16×16 tile of c.
extern "C" __global__ void gemm(const __nv_bfloat16* a, const __nv_bfloat16* b, float* c, int n) {
    int tile = (blockIdx.x * blockDim.x + threadIdx.x) / 32;
    int row = tile / (n / 16) * 16;
    int column = tile % (n / 16) * 16;
    wmma::fragment<wmma::matrix_a, 16, 16, 16, __nv_bfloat16, wmma::row_major> from_a;
    wmma::fragment<wmma::matrix_b, 16, 16, 16, __nv_bfloat16, wmma::col_major> from_b;
    wmma::fragment<wmma::accumulator, 16, 16, 16, float> sums;
    wmma::fill_fragment(sums, 0.0f);
    for (int k = 0; k < n; k += 16) {
        wmma::load_matrix_sync(from_a, a + row * n + k, n);
        wmma::load_matrix_sync(from_b, b + column * n + k, n);
        wmma::mma_sync(sums, from_a, from_b, sums);
    }
    wmma::store_matrix_sync(c + row * n + column, sums, n, wmma::mem_row_major);
}

// `narrow` was rounded from `wide` by warpwatch. `agrees` counts up to 99 over and over, if CUDA rounds the same way.
template <class Fp8>
__device__ void round_trip(const float* wide, const Fp8* narrow, Fp8 one, Fp8* back, unsigned char* agrees) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    back[i] = Fp8(float(narrow[i]) * float(one));
    agrees[i] = Fp8(wide[i]).__x == narrow[i].__x && back[i].__x == narrow[i].__x ? i % 100 : 200;
}

extern "C" __global__ void f8e4m3(const float* wide, const __nv_fp8_e4m3* narrow, __nv_fp8_e4m3 one,
                                  __nv_fp8_e4m3* back, unsigned char* agrees) {
    round_trip(wide, narrow, one, back, agrees);
}

extern "C" __global__ void f8e5m2(const float* wide, const __nv_fp8_e5m2* narrow, __nv_fp8_e5m2 one,
                                  __nv_fp8_e5m2* back, unsigned char* agrees) {
    round_trip(wide, narrow, one, back, agrees);
}
