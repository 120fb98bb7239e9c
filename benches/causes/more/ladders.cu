#include <cooperative_groups.h>
namespace cg = cooperative_groups;

template <class T> struct Matrix {
    T* data; int rows, cols;
    __device__ T& operator()(int r, int c) const { return data[(size_t)r * cols + c]; }
};

__global__ void flip_direct(Matrix<const float> src, Matrix<float> dst) {
    const int c = blockIdx.x * 64 + threadIdx.x;
#pragma unroll
    for (int k = 0; k < 8; ++k) {
        const int r = blockIdx.y * 64 + threadIdx.y + 8 * k;
        const float v = src(r, c);
        dst(c, r) = v;
    }
}
__global__ void flip_swizzled(Matrix<const float> src, Matrix<float> dst) {
    __shared__ float patch[64][64];
    const int r0 = blockIdx.y * 64, c0 = blockIdx.x * 64, x = threadIdx.x;
#pragma unroll
    for (int k = 0; k < 8; ++k) { int y = threadIdx.y + 8 * k; patch[y][x ^ y] = src(r0 + y, c0 + x); }
    cg::this_thread_block().sync();
#pragma unroll
    for (int k = 0; k < 8; ++k) { int y = threadIdx.y + 8 * k; dst(c0 + y, r0 + x) = patch[x][x ^ y]; }
}

// The sum of each colour channel over runs of 256 pixels.
template <bool Folded> __global__ void channel_sums(const uchar4* __restrict__ pixels, unsigned* sums) {
    __shared__ unsigned acc[4][256];
    auto block = cg::this_thread_block();
    const unsigned me = threadIdx.x;
    const uchar4 p = pixels[blockIdx.x * 256 + me];
    acc[0][me] = p.x; acc[1][me] = p.y; acc[2][me] = p.z; acc[3][me] = p.w;
    block.sync();
#pragma unroll
    for (unsigned level = 0; level < 8; ++level) {
        const unsigned pairs = 128 >> level;
        const unsigned left = Folded ? me : me << (level + 1);
        const unsigned right = left + (Folded ? pairs : 1u << level);
        if (me < pairs)
            for (int ch = 0; ch < 4; ++ch) acc[ch][left] += acc[ch][right];
        block.sync();
    }
    if (me < 4) sums[blockIdx.x * 4 + me] = acc[me][0];
}

// C = alpha A B, in 32 x 32 tiles, with TM x TN results for each thread.
template <int TM, int TN> __global__ void gemm(Matrix<const float> A, Matrix<const float> B, Matrix<float> C, float alpha) {
    constexpr int THREADS = 1024 / (TM * TN);
    __shared__ __align__(16) float As[32][32], Bs[32][32];
    const int tid = threadIdx.y * (32 / TN) + threadIdx.x, m0 = blockIdx.y * 32, n0 = blockIdx.x * 32;
    float acc[TM][TN] = {};
    for (int k0 = 0; k0 < A.cols; k0 += 32) {
#pragma unroll
        for (int q = 0; q < TM * TN; ++q) {
            const int e = tid + q * THREADS;
            As[e / 32][e % 32] = __ldg(&A(m0 + e / 32, k0 + e % 32));
            Bs[e / 32][e % 32] = __ldg(&B(k0 + e / 32, n0 + e % 32));
        }
        __syncthreads();
#pragma unroll
        for (int k = 0; k < 32; ++k)
            for (int i = 0; i < TM; ++i)
                for (int j = 0; j < TN; ++j)
                    acc[i][j] = fmaf(As[threadIdx.y * TM + i][k], Bs[k][threadIdx.x * TN + j], acc[i][j]);
        __syncthreads();
    }
    for (int i = 0; i < TM; ++i)
        for (int j = 0; j < TN; ++j) C(m0 + threadIdx.y * TM + i, n0 + threadIdx.x * TN + j) = alpha * acc[i][j];
}
