// Everyday pairs that differ in how they use memory. The first of each is meant to be the slower.
#define KERNEL extern "C" __global__ void
__device__ unsigned thread() { return blockIdx.x * blockDim.x + threadIdx.x; }

struct Particle {
    float x, y, z, mass, vx, vy, vz, charge;
};
KERNEL array_of_structs(const Particle* particles, float* next) {
    unsigned i = thread();
    next[i] = particles[i].x + 0.5f * particles[i].vx;
}
KERNEL struct_of_arrays(const float* x, const float* vx, float* next) {
    unsigned i = thread();
    next[i] = x[i] + 0.5f * vx[i];
}

__device__ float warp_sum(float value) {
    for (int s = 16; s > 0; s /= 2) value += __shfl_xor_sync(~0u, value, s);
    return value;
}
KERNEL csr_scalar(const int* starts, const int* columns, const float* values, const float* x, float* y) {
    unsigned row = thread();
    float sum = 0;
    for (int j = starts[row]; j < starts[row + 1]; j++) sum += values[j] * x[columns[j]];
    y[row] = sum;
}
KERNEL csr_vector(const int* starts, const int* columns, const float* values, const float* x, float* y) {
    unsigned row = thread() / 32;
    unsigned lane = threadIdx.x % 32;
    float sum = 0;
    for (int j = starts[row] + lane; j < starts[row + 1]; j += 32) sum += values[j] * x[columns[j]];
    sum = warp_sum(sum);
    if (lane == 0) y[row] = sum;
}

KERNEL gather_by_thread(const float* __restrict__ table, const int* ids, float* __restrict__ out, int width) {
    unsigned row = thread();
    int id = ids[row];
    for (int j = 0; j < width; j++) out[row * width + j] = table[id * width + j];
}
KERNEL gather_by_warp(const float* __restrict__ table, const int* ids, float* __restrict__ out, int width) {
    unsigned row = thread() / 32;
    int id = ids[row];
    for (int j = threadIdx.x % 32; j < width; j += 32) out[row * width + j] = table[id * width + j];
}

// The sum of 9 × 9 neighbours, by blocks of 16 × 16. The input has a border, so its side is 8 longer.
constexpr int SPAN = 9;
KERNEL stencil_global(const float* __restrict__ in, float* __restrict__ out, int side) {
    int x = blockIdx.x * 16 + threadIdx.x;
    int y = blockIdx.y * 16 + threadIdx.y;
    float sum = 0;
    for (int dy = 0; dy < SPAN; dy++)
        for (int dx = 0; dx < SPAN; dx++) sum += in[(y + dy) * (side + SPAN - 1) + x + dx];
    out[y * side + x] = sum;
}
KERNEL stencil_shared(const float* __restrict__ in, float* __restrict__ out, int side) {
    constexpr int WIDE = 16 + SPAN - 1;
    // A pitch of 48 puts a warp's two rows in different banks.
    __shared__ float tile[WIDE][48];
    int left = blockIdx.x * 16;
    int top = blockIdx.y * 16;
    for (int i = threadIdx.y * 16 + threadIdx.x; i < WIDE * WIDE; i += 256)
        tile[i / WIDE][i % WIDE] = in[(top + i / WIDE) * (side + SPAN - 1) + left + i % WIDE];
    __syncthreads();
    float sum = 0;
    for (int dy = 0; dy < SPAN; dy++)
        for (int dx = 0; dx < SPAN; dx++) sum += tile[threadIdx.y + dy][threadIdx.x + dx];
    out[(top + threadIdx.y) * side + left + threadIdx.x] = sum;
}

KERNEL copy_scalar(const float* x, float* y) { y[thread()] = x[thread()]; }
KERNEL copy_float4(const float4* x, float4* y) { y[thread()] = x[thread()]; }

KERNEL softmax_by_thread(const float* __restrict__ x, float* __restrict__ y, int width) {
    unsigned start = thread() * width;
    float most = -INFINITY;
    for (int j = 0; j < width; j++) most = fmaxf(most, x[start + j]);
    float sum = 0;
    for (int j = 0; j < width; j++) sum += expf(x[start + j] - most);
    float scale = 1 / sum;
    for (int j = 0; j < width; j++) y[start + j] = expf(x[start + j] - most) * scale;
}
KERNEL softmax_by_warp(const float* __restrict__ x, float* __restrict__ y, int width) {
    unsigned start = thread() / 32 * width;
    int lane = threadIdx.x % 32;
    float most = -INFINITY;
    for (int j = lane; j < width; j += 32) most = fmaxf(most, x[start + j]);
    for (int s = 16; s > 0; s /= 2) most = fmaxf(most, __shfl_xor_sync(~0u, most, s));
    float sum = 0;
    for (int j = lane; j < width; j += 32) sum += expf(x[start + j] - most);
    float scale = 1 / warp_sum(sum);
    for (int j = lane; j < width; j += 32) y[start + j] = expf(x[start + j] - most) * scale;
}

// Memory bounds both of these, so the division is free.
KERNEL by_division(const float4* x, float4* y, float divisor) {
    float4 v = x[thread()];
    y[thread()] = {v.x / divisor, v.y / divisor, v.z, v.w};
}
KERNEL by_reciprocal(const float4* x, float4* y, float reciprocal) {
    float4 v = x[thread()];
    y[thread()] = {v.x * reciprocal, v.y * reciprocal, v.z, v.w};
}

// A warp touches the same sectors, in whatever order its lanes take them.
KERNEL lanes_reversed(const float* x, float* y) { y[thread() ^ 31] = 2 * x[thread() ^ 31]; }
KERNEL lanes_in_order(const float* x, float* y) { y[thread()] = 2 * x[thread()]; }
