// The twins of gpu-kernels/src/block_size.rs.
#include <cuda_pipeline.h>

#include "twins.cuh"

constexpr unsigned ROUNDS = 32, PARTNER = 32, BATCH = 4, AHEAD = 3;
constexpr float DECAY = 0.999f;
extern __shared__ float4 staging[];

DEVICE float total(float4 v) { return (v.x + v.y) + (v.z + v.w); }

template <unsigned TIMES> DEVICE float4 absorb(float4 s, float4 v) {
#pragma unroll
    for (unsigned r = 0; r < TIMES; r++)
        s = make_float4(s.x * DECAY + v.x, s.y * DECAY + v.y, s.z * DECAY + v.z, s.w * DECAY + v.w);
    return s;
}

template <unsigned ROWS, class Load> DEVICE void stage_rows(unsigned first, Load load) {
    float4 values[ROWS];
#pragma unroll
    for (unsigned row = 0; row < ROWS; row++) values[row] = load(first + row);
#pragma unroll
    for (unsigned row = 0; row < ROWS; row++) staging[(first + row) * blockDim.x + threadIdx.x] = values[row];
}

// Two batches of loads are in flight at a time.
template <class Load> DEVICE void stage(unsigned depth, Load load) {
#pragma unroll 1
    for (unsigned pair = 0; pair < depth / (2 * BATCH); pair++) stage_rows<2 * BATCH>(pair * 2 * BATCH, load);
    if (depth % (2 * BATCH)) stage_rows<BATCH>(depth / (2 * BATCH) * (2 * BATCH), load);
}

template <unsigned TIMES> DEVICE float4 fold_batch(float4 sum, unsigned batch, unsigned owner) {
#pragma unroll
    for (unsigned row = 0; row < BATCH; row++) sum = absorb<TIMES>(sum, staging[(batch * BATCH + row) * blockDim.x + owner]);
    return sum;
}

template <unsigned TIMES> DEVICE float fold(unsigned depth, unsigned owner) {
    float4 sum = {};
#pragma unroll 1
    for (unsigned batch = 0; batch < depth / BATCH; batch++) sum = fold_batch<TIMES>(sum, batch, owner);
    return total(sum);
}

template <unsigned TIMES, class Load> DEVICE void load_barrier_compute(float* out, unsigned depth, Load load) {
    stage(depth, load);
    __syncthreads();
    out[index_1d()] = fold<TIMES>(depth, threadIdx.x ^ PARTNER);
}

#define BOUNDED KERNEL __launch_bounds__(384, 1)
#define STAGED(name) BOUNDED name(const float4* __restrict__ input, float* __restrict__ out, unsigned columns, unsigned depth)
#define OWN_COLUMN [=](unsigned row) { return input[row * columns + index_1d()]; }

STAGED(staged) { load_barrier_compute<ROUNDS>(out, depth, OWN_COLUMN); }
STAGED(staged_loads_only) { load_barrier_compute<1>(out, depth, OWN_COLUMN); }

STAGED(staged_compute_only) {
    load_barrier_compute<ROUNDS>(out, depth, [](unsigned row) {
        float value = row + index_1d() % 64;
        return make_float4(value, value + 1.0f, value + 2.0f, value + 3.0f);
    });
}

STAGED(staged_no_barrier) {
    stage(depth, OWN_COLUMN);
    out[index_1d() ^ PARTNER] = fold<ROUNDS>(depth, threadIdx.x);
}

BOUNDED staged_texture(cudaTextureObject_t input, float* __restrict__ out, unsigned columns, unsigned depth) {
    load_barrier_compute<ROUNDS>(out, depth, [=](unsigned row) { return tex1Dfetch<float4>(input, row * columns + index_1d()); });
}

STAGED(staged_scattered) {
    const float4* column = input + index_1d() * depth;
    load_barrier_compute<ROUNDS>(out, depth, [=](unsigned row) { return column[row]; });
}

STAGED(staged_interleaved) {
    float4 sum = {};
#pragma unroll 1
    for (unsigned row = 0; row < depth; row++) sum = absorb<ROUNDS>(sum, input[row * columns + index_1d()]);
    out[index_1d() ^ PARTNER] = total(sum);
}

STAGED(staged_pipelined) {
    unsigned stride = gridDim.x * blockDim.x, next_column = index_1d(), next_row = 0;
    auto prefetch = [&](unsigned slot) {
        if (next_column < columns) {
#pragma unroll
            for (unsigned row = 0; row < BATCH; row++)
                __pipeline_memcpy_async(&staging[(slot * BATCH + row) * blockDim.x + threadIdx.x],
                                        &input[(next_row + row) * columns + next_column], sizeof(float4));
        }
        __pipeline_commit();
        next_row += BATCH;
        if (next_row == depth) next_column += stride, next_row = 0;
    };
#pragma unroll
    for (unsigned slot = 0; slot < AHEAD; slot++) prefetch(slot);
    for (unsigned column = index_1d(), slot = 0; column < columns; column += stride) {
        float4 sum = {};
#pragma unroll 1
        for (unsigned batch = 0; batch < depth / BATCH; batch++, slot = (slot + 1) % (AHEAD + 1)) {
            __pipeline_wait_prior(AHEAD - 1);
            __syncthreads();
            prefetch((slot + AHEAD) % (AHEAD + 1));
            sum = fold_batch<ROUNDS>(sum, slot, threadIdx.x ^ PARTNER);
        }
        out[column] = total(sum);
    }
}
