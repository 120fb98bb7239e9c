// y += a * x, with ITEMS elements for each thread.
__global__ void saxpy(float a, const float* __restrict__ x, float* __restrict__ y, unsigned n) {
    unsigned first = blockIdx.x * blockDim.x * ITEMS + threadIdx.x;
#pragma unroll
    for (unsigned item = 0; item < ITEMS; item++) {
        unsigned i = first + item * blockDim.x;
        if (i < n) y[i] += a * x[i];
    }
}
