#include <cuda_fp16.h>
#include <mma.h>
using namespace nvcuda;

// C = A B^T on tensor cores. Four warps make a 64 x 64 tile.
template <int LD> __global__ void __launch_bounds__(128) hgemm(const half* __restrict__ A, const half* __restrict__ B, float* C, int n, int depth) {
    __shared__ __align__(32) half sa[64 * LD], sb[64 * LD];
    const int wm = threadIdx.x / 64 * 32, wn = threadIdx.x / 32 % 2 * 32;
    wmma::fragment<wmma::accumulator, 16, 16, 16, float> c[2][2];
    for (int i = 0; i < 2; ++i) for (int j = 0; j < 2; ++j) wmma::fill_fragment(c[i][j], 0.f);
    for (int k0 = 0; k0 < depth; k0 += 64) {
#pragma unroll
        for (int q = 0; q < 4; ++q) {
            int r = q * 16 + threadIdx.x / 8, k = threadIdx.x % 8 * 8;
            *(uint4*)&sa[r * LD + k] = *(const uint4*)&A[(blockIdx.y * 64 + r) * depth + k0 + k];
            *(uint4*)&sb[r * LD + k] = *(const uint4*)&B[(blockIdx.x * 64 + r) * depth + k0 + k];
        }
        __syncthreads();
#pragma unroll
        for (int k = 0; k < 64; k += 16) {
            wmma::fragment<wmma::matrix_a, 16, 16, 16, half, wmma::row_major> a[2];
            wmma::fragment<wmma::matrix_b, 16, 16, 16, half, wmma::col_major> b[2];
            for (int i = 0; i < 2; ++i) wmma::load_matrix_sync(a[i], sa + (wm + 16 * i) * LD + k, LD);
            for (int j = 0; j < 2; ++j) wmma::load_matrix_sync(b[j], sb + (wn + 16 * j) * LD + k, LD);
            for (int i = 0; i < 2; ++i) for (int j = 0; j < 2; ++j) wmma::mma_sync(c[i][j], a[i], b[j], c[i][j]);
        }
        __syncthreads();
    }
    for (int i = 0; i < 2; ++i) for (int j = 0; j < 2; ++j)
        wmma::store_matrix_sync(C + (blockIdx.y * 64 + wm + 16 * i) * n + blockIdx.x * 64 + wn + 16 * j, c[i][j], n, wmma::mem_row_major);
}

struct __align__(16) Half8 { half2 h[4]; };
__device__ __forceinline__ float dot8(Half8 a, Half8 b) {
    float s = 0;
    for (int i = 0; i < 4; ++i) { float2 p = __half22float2(a.h[i]), q = __half22float2(b.h[i]); s += p.x * q.x + p.y * q.y; }
    return s;
}
// One warp for each row of W, and BATCH vectors for each pass over it.
template <int BATCH> __global__ void gemv(const Half8* __restrict__ W, const Half8* __restrict__ x, float* y, int rows, int chunks) {
    const int row = blockIdx.x * blockDim.y + threadIdx.y, first = blockIdx.y * BATCH;
    float acc[BATCH] = {};
#pragma unroll 4
    for (int c = threadIdx.x; c < chunks; c += 32) {
        const Half8 w = W[(size_t)row * chunks + c];
        for (int b = 0; b < BATCH; ++b) acc[b] += dot8(w, x[(first + b) * chunks + c]);
    }
    for (int b = 0; b < BATCH; ++b) {
        for (int d = 16; d; d /= 2) acc[b] += __shfl_down_sync(~0u, acc[b], d);
        if (threadIdx.x == 0) y[(first + b) * rows + row] = acc[b];
    }
}
