// The reduction ladder. Block b adds its sum to out[b % SUMS], and a thread's elements lie a whole grid apart,
// so every step gives the same output, whatever its number of blocks.
constexpr unsigned BLOCK = 256;
constexpr unsigned SUMS = 1024;

__device__ unsigned thread() { return blockIdx.x * blockDim.x + threadIdx.x; }
__device__ void publish(int* out, int sum) { atomicAdd(&out[blockIdx.x % SUMS], sum); }

extern "C" __global__ void interleaved(const int* in, int* out, unsigned n) {
    __shared__ int part[BLOCK];
    unsigned t = threadIdx.x;
    part[t] = in[thread()];
    __syncthreads();
    for (unsigned s = 1; s < blockDim.x; s *= 2) {
        if (t % (2 * s) == 0) part[t] += part[t + s];
        __syncthreads();
    }
    if (t == 0) publish(out, part[0]);
}

extern "C" __global__ void strided(const int* in, int* out, unsigned n) {
    __shared__ int part[BLOCK];
    unsigned t = threadIdx.x;
    part[t] = in[thread()];
    __syncthreads();
    for (unsigned s = 1; s < blockDim.x; s *= 2) {
        unsigned index = 2 * s * t;
        if (index < blockDim.x) part[index] += part[index + s];
        __syncthreads();
    }
    if (t == 0) publish(out, part[0]);
}

extern "C" __global__ void sequential(const int* in, int* out, unsigned n) {
    __shared__ int part[BLOCK];
    unsigned t = threadIdx.x;
    part[t] = in[thread()];
    __syncthreads();
    for (unsigned s = blockDim.x / 2; s > 0; s /= 2) {
        if (t < s) part[t] += part[t + s];
        __syncthreads();
    }
    if (t == 0) publish(out, part[0]);
}

extern "C" __global__ void first_add(const int* in, int* out, unsigned n) {
    __shared__ int part[BLOCK];
    unsigned t = threadIdx.x;
    part[t] = in[thread()] + in[thread() + n / 2];
    __syncthreads();
    for (unsigned s = blockDim.x / 2; s > 0; s /= 2) {
        if (t < s) part[t] += part[t + s];
        __syncthreads();
    }
    if (t == 0) publish(out, part[0]);
}

// Lanes needn't run in step, so each read is kept apart from the write after it.
__device__ void finish_in_warp(int* part, int* out) {
    unsigned t = threadIdx.x;
    int sum = part[t];
#pragma unroll
    for (unsigned s = 32; s > 0; s /= 2) {
        sum += part[t + s];
        __syncwarp();
        part[t] = sum;
        __syncwarp();
    }
    if (t == 0) publish(out, sum);
}

extern "C" __global__ void last_warp(const int* in, int* out, unsigned n) {
    __shared__ int part[BLOCK];
    unsigned t = threadIdx.x;
    part[t] = in[thread()] + in[thread() + n / 2];
    __syncthreads();
    for (unsigned s = blockDim.x / 2; s > 32; s /= 2) {
        if (t < s) part[t] += part[t + s];
        __syncthreads();
    }
    if (t < 32) finish_in_warp(part, out);
}

__device__ void unrolled_tree(int mine, int* out) {
    __shared__ int part[BLOCK];
    unsigned t = threadIdx.x;
    part[t] = mine;
    __syncthreads();
#pragma unroll
    for (unsigned s = BLOCK / 2; s > 32; s /= 2) {
        if (t < s) part[t] += part[t + s];
        __syncthreads();
    }
    if (t < 32) finish_in_warp(part, out);
}

extern "C" __global__ void unrolled(const int* in, int* out, unsigned n) {
    unrolled_tree(in[thread()] + in[thread() + n / 2], out);
}

__device__ int sum_of_many(const int* in, unsigned n) {
    int sum = 0;
    for (unsigned i = thread(); i < n / 2; i += gridDim.x * BLOCK) sum += in[i] + in[i + n / 2];
    return sum;
}

extern "C" __global__ void many_each(const int* in, int* out, unsigned n) { unrolled_tree(sum_of_many(in, n), out); }

__device__ int warp_sum(int value) {
    for (int s = 16; s > 0; s /= 2) value += __shfl_down_sync(~0u, value, s);
    return value;
}

extern "C" __global__ void shuffles(const int* in, int* out, unsigned n) {
    __shared__ int of_warp[BLOCK / 32];
    unsigned t = threadIdx.x;
    int sum = warp_sum(sum_of_many(in, n));
    if (t % 32 == 0) of_warp[t / 32] = sum;
    __syncthreads();
    if (t < 32) sum = warp_sum(t < BLOCK / 32 ? of_warp[t] : 0);
    if (t == 0) publish(out, sum);
}
