// A pair for each cause. The first kernel is the slower, and also has a decoy that the second lacks.
#include "decoys.cuh"

KERNEL run_a_thread(const float* __restrict__ x, float* __restrict__ y, float gain) {
    gain = rare_conflict(gain);
    for (unsigned k = 0; k < 32; k++) y[thread() * 32 + k] = gain * x[thread() * 32 + k];
}
KERNEL run_a_warp(const float* __restrict__ x, float* __restrict__ y, float gain) {
    unsigned first = thread() / 32 * 1024 + threadIdx.x % 32;
    for (unsigned k = 0; k < 32; k++) y[first + k * 32] = gain * x[first + k * 32];
}

__device__ unsigned total(uint4 v) { return v.x + v.y + v.z + v.w; }
__device__ unsigned largest(uint4 v) { return max(max(v.x, v.y), max(v.z, v.w)); }
KERNEL two_passes(const uint4* x, unsigned* y, unsigned n, unsigned zero) {
    unsigned sum = 0;
    unsigned most = 0;
    for (unsigned i = thread(); i < n / 4; i += threads()) sum += total(x[i]);
    for (unsigned i = thread(); i < n / 4; i += threads()) most = max(most, largest(x[i]));
    y[thread()] = short_branch(sum ^ most, zero);
}
KERNEL one_pass(const uint4* x, unsigned* y, unsigned n, unsigned zero) {
    unsigned sum = 0;
    unsigned most = 0;
    for (unsigned i = thread(); i < n / 4; i += threads()) {
        uint4 v = x[i];
        sum += total(v);
        most = max(most, largest(v));
    }
    y[thread()] = sum ^ most;
}

// Each of 128 threads has a delay line of 32 words, STRIDE apart.
template <unsigned START, unsigned STRIDE> __device__ unsigned echo(unsigned v, unsigned steps, unsigned lag) {
    __shared__ unsigned lines[128 * 32];
    unsigned* line = lines + threadIdx.x * START;
    for (unsigned s = 0; s < 32; s++) line[s * STRIDE] = s;
    for (unsigned s = 0; s < steps; s++) line[s % 32 * STRIDE] = v = v * 5 + line[(s + lag) % 32 * STRIDE];
    return v;
}
KERNEL lines_in_rows(const unsigned* x, unsigned* y, unsigned steps, unsigned lag) {
    y[scattered_thread()] = echo<32, 1>(x[scattered_thread()], steps, lag);
}
KERNEL lines_in_columns(const unsigned* x, unsigned* y, unsigned steps, unsigned lag) {
    y[thread()] = echo<1, 128>(x[thread()], steps, lag);
}

// Each lane has a polynomial of its own, and evaluates it at 8 points, AT_ONCE to a read of a coefficient.
template <unsigned AT_ONCE> __device__ void horner(const float* table, const float* x, float* y, unsigned terms) {
    __shared__ float coefficients[128 * 32];
    for (unsigned i = threadIdx.x; i < terms * 32; i += blockDim.x) coefficients[i] = table[i];
    __syncthreads();
#pragma unroll 1
    for (unsigned first = thread(); first < 8 * threads(); first += AT_ONCE * threads()) {
        float points[AT_ONCE];
        float sums[AT_ONCE] = {};
        for (unsigned j = 0; j < AT_ONCE; j++) points[j] = x[first + j * threads()];
#pragma unroll 16
        for (unsigned k = 0; k < terms; k++) {
            float coefficient = coefficients[k * 32 + threadIdx.x % 32];
            for (unsigned j = 0; j < AT_ONCE; j++) sums[j] = sums[j] * points[j] + coefficient;
        }
        for (unsigned j = 0; j < AT_ONCE; j++) y[first + j * threads()] = sums[j];
    }
}
KERNEL point_by_point(const float* table, const float* x, float* y, unsigned terms, unsigned zero) {
    horner<1>(table, x, y, short_branch(terms, zero));
}
KERNEL eight_points(const float* table, const float* x, float* y, unsigned terms, unsigned zero) {
    horner<8>(table, x, y, terms);
}

// The state stays in registers only if the compiler knows `tap`.
__device__ __forceinline__ unsigned stir(unsigned seed, unsigned rounds, unsigned tap) {
    unsigned state[16];
    for (unsigned k = 0; k < 16; k++) state[k] = seed + k;
#pragma unroll 1
    for (unsigned r = 0; r < rounds; r++)
        for (unsigned k = 0; k < 16; k++) state[k] += 3 * state[(k + tap) % 16];
    unsigned folded = 0;
    for (unsigned k = 0; k < 16; k++) folded ^= state[k];
    return folded;
}
KERNEL tap_as_argument(const unsigned* x, unsigned* y, unsigned rounds, unsigned tap) {
    y[thread()] = stir(rare_conflict(x[thread()]), rounds, tap);
}
KERNEL tap_as_constant(const unsigned* x, unsigned* y, unsigned rounds, unsigned tap) {
    y[thread()] = stir(x[thread()], rounds, 5);
}

KERNEL add_a_thread(const float* x, float* all, unsigned n, float zero) {
    float sum = 0;
    for (unsigned i = thread(); i < n; i += threads()) sum += spare_arithmetic(x[i], zero);
    atomicAdd(all, sum);
}
KERNEL add_a_warp(const float* x, float* all, unsigned n, float zero) {
    float sum = 0;
    for (unsigned i = thread(); i < n; i += threads()) sum += x[i];
    for (int s = 16; s > 0; s /= 2) sum += __shfl_down_sync(~0u, sum, s);
    if (threadIdx.x % 32 == 0) atomicAdd(all, sum);
}

__device__ unsigned scramble(unsigned v, unsigned steps) {
    for (unsigned s = 0; s < steps; s++) v = (v ^ v >> 15) * 2654435761u;
    return v;
}
// Only every fourth element is scrambled.
KERNEL element_a_thread(const unsigned* x, unsigned* y, unsigned steps) {
    unsigned v = rare_conflict(x[thread()]);
    if (thread() % 4 == 0) v = scramble(v, steps);
    y[thread()] = v;
}
KERNEL four_a_thread(const uint4* x, uint4* y, unsigned steps) {
    uint4 v = x[thread()];
    v.x = scramble(v.x, steps);
    y[thread()] = v;
}

// The decoy is in the bench file: shared memory that leaves room for three blocks.
KERNEL bit_by_bit(const unsigned* x, unsigned* y, unsigned steps) {
    unsigned v = x[thread()];
    for (unsigned s = 0; s < steps; s++) {
        unsigned ones = 0;
        for (unsigned bit = 0; bit < 32; bit++) ones += v >> bit & 1;
        v = v * 1664525u + ones;
    }
    y[thread()] = v;
}
KERNEL by_popc(const unsigned* x, unsigned* y, unsigned steps) {
    unsigned v = x[thread()];
    for (unsigned s = 0; s < steps; s++) v = v * 1664525u + __popc(v);
    y[thread()] = v;
}

KERNEL double_literals(const float* x, float* y, unsigned steps) {
    float c = x[scattered_thread()];
    float v = 0;
    for (unsigned s = 0; s < steps; s++) v = 0.2 * v * v + c;
    y[scattered_thread()] = v;
}
KERNEL float_literals(const float* x, float* y, unsigned steps) {
    float c = x[thread()];
    float v = 0;
    for (unsigned s = 0; s < steps; s++) v = 0.2f * v * v + c;
    y[thread()] = v;
}

// `y` might overlap `x`, so no load can start before the store ahead of it.
KERNEL load_then_store(const unsigned* x, unsigned* y, unsigned n, unsigned zero) {
    unsigned offset = short_branch(7, zero);
    for (unsigned i = thread(); i < n; i += threads()) y[i] = x[i] + offset;
}
KERNEL loads_first(const unsigned* x, unsigned* y, unsigned n, unsigned zero) {
    for (unsigned i = thread(); i < n; i += 16 * threads()) {
        unsigned held[16];
        for (unsigned k = 0; k < 16; k++) held[k] = x[i + k * threads()];
        for (unsigned k = 0; k < 16; k++) y[i + k * threads()] = held[k] + 7;
    }
}

// The cause is in the bench file: shared memory that leaves room for two blocks.
__device__ float4 scaled(float4 v, float gain) { return {gain * v.x, gain * v.y, gain * v.z, gain * v.w}; }
KERNEL crowded_out(const float4* x, float4* y, float gain) { y[thread()] = scaled(x[thread()], rare_conflict(gain)); }
KERNEL scale_by_fours(const float4* x, float4* y, float gain) { y[thread()] = scaled(x[thread()], gain); }

// The 32 warps take turns at the long job, and share nothing.
KERNEL in_step(const unsigned* x, unsigned* y, unsigned rounds, unsigned steps) {
    unsigned v = x[scattered_thread()];
    for (unsigned r = 0; r < rounds; r++) {
        v = scramble(v, r % 32 == threadIdx.x / 32 ? steps : 1);
        __syncthreads();
    }
    y[scattered_thread()] = v;
}
KERNEL at_own_pace(const unsigned* x, unsigned* y, unsigned rounds, unsigned steps) {
    unsigned v = x[thread()];
    for (unsigned r = 0; r < rounds; r++) v = scramble(v, r % 32 == threadIdx.x / 32 ? steps : 1);
    y[thread()] = v;
}

// Each block takes `share` elements, and the last takes whatever is left.
__device__ void take_share(const unsigned* x, unsigned* y, unsigned n, unsigned share, unsigned steps) {
    unsigned end = blockIdx.x + 1 == gridDim.x ? n : (blockIdx.x + 1) * share;
    for (unsigned i = blockIdx.x * share + threadIdx.x; i < end; i += blockDim.x) y[i] = scramble(x[i], steps);
}
KERNEL rest_to_the_last(const unsigned* x, unsigned* y, unsigned n, unsigned share, unsigned steps) {
    take_share(x, y, n, rare_conflict(share), steps);
}
KERNEL equal_shares(const unsigned* x, unsigned* y, unsigned n, unsigned share, unsigned steps) {
    take_share(x, y, n, share, steps);
}

// The first is launched with 16 times the blocks that it needs.
KERNEL spare_blocks(const float4* x, float4* y, unsigned n, float gain, float zero) {
    if (thread() < n / 4) y[thread()] = scaled(x[thread()], spare_arithmetic(gain, zero));
}
KERNEL enough_blocks(const float4* x, float4* y, unsigned n, float gain, float zero) {
    if (thread() < n / 4) y[thread()] = scaled(x[thread()], gain);
}
