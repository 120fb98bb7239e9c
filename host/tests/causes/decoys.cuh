// Costs that look bad in a count and take next to no time. None changes a result.
#define KERNEL extern "C" __global__ void
__device__ unsigned thread() { return blockIdx.x * blockDim.x + threadIdx.x; }
__device__ unsigned threads() { return gridDim.x * blockDim.x; }

// A 32-way bank conflict, in one block of 16.
template <class T> __device__ T rare_conflict(T value) {
    __shared__ volatile T parked[1024];
    if (blockIdx.x % 16 != 0) return value;
    unsigned slot = threadIdx.x % 32 * 32 + threadIdx.x / 32;
    parked[slot] = value;
    return parked[slot];
}

// An element for each thread, with a warp's lanes in 32 sectors.
__device__ unsigned scattered_thread() { return thread() / 256 * 256 + thread() % 32 * 8 + thread() / 32 % 8; }

// Lanes leave this loop at four different times. `zero` is an argument, so the compiler can't drop it.
__device__ unsigned short_branch(unsigned value, unsigned zero) {
#pragma unroll 1
    for (unsigned k = threadIdx.x % 4; k > 0; k--) value += value * value * zero;
    return value;
}

// Arithmetic for a kernel that is waiting for something else.
__device__ float spare_arithmetic(float value, float zero) {
#pragma unroll
    for (int k = 0; k < 12; k++) value += value * zero;
    return value;
}
