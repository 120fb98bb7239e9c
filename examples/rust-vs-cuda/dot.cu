// Adds the dot product of x and y to *sum.
__global__ void __launch_bounds__(256) dot(const float* x, const float* y, size_t n, float* sum) {
    float own = 0.0f;
    for (size_t i = blockIdx.x * 256 + threadIdx.x; i < n; i += gridDim.x * 256) own += x[i] * y[i];
    for (int lanes = 16; lanes > 0; lanes /= 2) own += __shfl_xor_sync(~0u, own, lanes);
    __shared__ float warp_sums[8];
    if (threadIdx.x % 32 == 0) warp_sums[threadIdx.x / 32] = own;
    __syncthreads();
    if (threadIdx.x == 0) {
        float block_sum = 0.0f;
        for (int warp = 0; warp < 8; warp++) block_sum += warp_sums[warp];
        atomicAdd(sum, block_sum);
    }
}
