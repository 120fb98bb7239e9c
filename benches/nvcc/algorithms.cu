// Twins of gpu-kernels/samples/src/twins.
#include "twins.cuh"

constexpr unsigned THREADS = 256;
constexpr unsigned WARPS = THREADS / 32;

struct Sum {
    DEVICE float operator()(float a, float b) const { return a + b; }
};
struct Max {
    DEVICE float operator()(float a, float b) const { return fmaxf(a, b); }
};

template <unsigned LANES, class Combine> DEVICE float over_lanes(float value, Combine combine) {
#pragma unroll
    for (unsigned step = LANES / 2; step > 0; step /= 2) value = combine(value, __shfl_xor_sync(~0u, value, step));
    return value;
}

template <class Combine> DEVICE float over_block(float value, float* partials, Combine combine) {
    value = over_lanes<32>(value, combine);
    if (threadIdx.x % 32 == 0) partials[threadIdx.x / 32] = value;
    __syncthreads();
    return over_lanes<WARPS>(partials[threadIdx.x % WARPS], combine);
}

DEVICE float sum_of(float4 v) { return (v.x + v.y) + (v.z + v.w); }

KERNEL __launch_bounds__(THREADS) reduction(const float4* __restrict__ x, float* __restrict__ sum) {
    constexpr unsigned LOADS = 8;
    __shared__ float partials[WARPS];
    x += blockIdx.x * THREADS * LOADS + threadIdx.x;
    float own = 0;
#pragma unroll
    for (unsigned load = 0; load < LOADS; load++) own += sum_of(x[load * THREADS]);
    float total = over_block(own, partials, Sum());
    if (threadIdx.x == 0) atomicAdd(sum, total);
}

KERNEL __launch_bounds__(THREADS) softmax(const float4* __restrict__ x, float4* __restrict__ y) {
    constexpr unsigned LOADS = 4;
    __shared__ float maxima[WARPS], sums[WARPS];
    unsigned first = blockIdx.x * THREADS * LOADS + threadIdx.x;
    x += first, y += first;
    float4 values[LOADS];
    float max = -INFINITY;
#pragma unroll
    for (unsigned load = 0; load < LOADS; load++) {
        float4 v = values[load] = x[load * THREADS];
        max = fmaxf(max, fmaxf(fmaxf(v.x, v.y), fmaxf(v.z, v.w)));
    }
    max = over_block(max, maxima, Max());
    float sum = 0;
#pragma unroll
    for (float4& v : values) {
        v = {expf(v.x - max), expf(v.y - max), expf(v.z - max), expf(v.w - max)};
        sum += sum_of(v);
    }
    float scale = 1 / over_block(sum, sums, Sum());
#pragma unroll
    for (unsigned load = 0; load < LOADS; load++) {
        float4 v = values[load];
        y[load * THREADS] = {v.x * scale, v.y * scale, v.z * scale, v.w * scale};
    }
}

KERNEL __launch_bounds__(THREADS) histogram(const uint4* __restrict__ bytes, unsigned* __restrict__ counts,
                                            unsigned rounds) {
    constexpr unsigned LOADS = 4;
    __shared__ unsigned own[256];
    own[threadIdx.x] = 0;
    __syncthreads();
    bytes += size_t(blockIdx.x * rounds * THREADS) * LOADS + threadIdx.x;
    for (unsigned round = 0; round < rounds; round++, bytes += LOADS * THREADS) {
        uint4 vectors[LOADS];
#pragma unroll
        for (unsigned load = 0; load < LOADS; load++) vectors[load] = bytes[load * THREADS];
#pragma unroll
        for (uint4 v : vectors) {
            unsigned words[] = {v.x, v.y, v.z, v.w};
#pragma unroll
            for (unsigned byte = 0; byte < 16; byte++) atomicAdd(&own[words[byte / 4] >> 8 * (byte % 4) & 0xff], 1);
        }
    }
    __syncthreads();
    atomicAdd(&counts[threadIdx.x], own[threadIdx.x]);
}

constexpr unsigned SIDE = 128, HALF = SIDE / 2, DEPTH = 8, A_ROW = SIDE + 4;

DEVICE float4 four(const float* from) { return *reinterpret_cast<const float4*>(from); }

KERNEL __launch_bounds__(THREADS, 2) gemm(const float* __restrict__ a, const float* __restrict__ b,
                                          float* __restrict__ c, unsigned n) {
    __shared__ __align__(16) float tiles_a[2][DEPTH * A_ROW], tiles_b[2][DEPTH * SIDE];
    unsigned me = threadIdx.x, top = blockIdx.y * SIDE, left = blockIdx.x * SIDE;
    unsigned row = me / 16 * 4, column = me % 16 * 4;
    float sums[8][8] = {};
    a += size_t(top + me / 2) * n + me % 2 * 4;
    b += size_t(me / 32) * n + left + me % 32 * 4;
    float4 next_a = four(a), next_b = four(b);
    unsigned slices = n / DEPTH;
    for (unsigned slice = 0; slice < slices; slice++) {
        float *tile_a = tiles_a[slice % 2], *tile_b = tiles_b[slice % 2];
        float* own = tile_a + me % 2 * 4 * A_ROW + me / 2;
        own[0] = next_a.x, own[A_ROW] = next_a.y, own[2 * A_ROW] = next_a.z, own[3 * A_ROW] = next_a.w;
        reinterpret_cast<float4*>(tile_b)[me] = next_b;
        __syncthreads();
        if (slice + 1 < slices) {
            a += DEPTH, b += size_t(DEPTH) * n;
            next_a = four(a), next_b = four(b);
        }
#pragma unroll
        for (unsigned k = 0; k < DEPTH; k++) {
            float4 p = four(tile_a + k * A_ROW + row), q = four(tile_a + k * A_ROW + row + HALF);
            float4 r = four(tile_b + k * SIDE + column), s = four(tile_b + k * SIDE + column + HALF);
            float of_a[] = {p.x, p.y, p.z, p.w, q.x, q.y, q.z, q.w};
            float of_b[] = {r.x, r.y, r.z, r.w, s.x, s.y, s.z, s.w};
#pragma unroll
            for (unsigned i = 0; i < 8; i++)
#pragma unroll
                for (unsigned j = 0; j < 8; j++) sums[i][j] += of_a[i] * of_b[j];
        }
    }
#pragma unroll
    for (unsigned i = 0; i < 8; i++) {
        float4* out = reinterpret_cast<float4*>(c + size_t(top + row + i / 4 * HALF + i % 4) * n + left + column);
        out[0] = {sums[i][0], sums[i][1], sums[i][2], sums[i][3]};
        out[HALF / 4] = {sums[i][4], sums[i][5], sums[i][6], sums[i][7]};
    }
}
