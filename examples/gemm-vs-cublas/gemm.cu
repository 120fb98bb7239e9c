#include <cublas_v2.h>

constexpr int TILE = 32;

// c = a b, for square matrices in row-major order whose side is a multiple of TILE.
extern "C" __global__ void my_gemm(const float* a, const float* b, float* c, int n) {
    __shared__ float rows[TILE][TILE], columns[TILE][TILE];
    int x = threadIdx.x, y = threadIdx.y;
    int row = blockIdx.y * TILE + y, column = blockIdx.x * TILE + x;
    float sum = 0;
    for (int start = 0; start < n; start += TILE) {
        rows[y][x] = a[row * n + start + x];
        columns[y][x] = b[(start + y) * n + column];
        __syncthreads();
        for (int k = 0; k < TILE; k++) sum += rows[y][k] * columns[k][x];
        __syncthreads();
    }
    c[row * n + column] = sum;
}

// cuBLAS works in column-major order, so the operands change places.
void with_cublas(const float* a, const float* b, float* c, int n, cudaStream_t stream) {
    static cublasHandle_t handle;
    if (!handle) cublasCreate(&handle);
    const float alpha = 1, beta = 0;
    cublasSetStream(handle, stream);
    cublasSgemm(handle, CUBLAS_OP_N, CUBLAS_OP_N, n, n, n, &alpha, b, n, a, n, &beta, c, n);
}
