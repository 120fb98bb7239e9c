// CUDA C++ twins of the experiments' Rust kernels: the same algorithms, parameters and launch shapes.
#include <cuda_pipeline.h>

#define KERNEL extern "C" __global__ void
#define DEVICE __device__ __forceinline__

DEVICE unsigned index_1d() { return blockIdx.x * blockDim.x + threadIdx.x; }

// ---- launch-order ----

constexpr float NINTH = 1.0f / 9.0f;
constexpr int STRIP_ROWS = 8;

KERNEL box_global(const float* __restrict__ image, float* __restrict__ out, int width, int height) {
    int x = index_1d(), y = blockIdx.y * blockDim.y + threadIdx.y;
    if (x >= width || y >= height) return;
    int left = max(x - 1, 0), right = min(x + 1, width - 1);
    float sum = 0.0f;
#pragma unroll
    for (int dy = -1; dy <= 1; dy++) {
        int row = min(max(y + dy, 0), height - 1) * width;
        sum += image[row + left] + image[row + x] + image[row + right];
    }
    out[y * width + x] = sum * NINTH;
}

KERNEL box_texture(cudaTextureObject_t image, float* __restrict__ out, int width, int height) {
    int x = index_1d(), y = blockIdx.y * blockDim.y + threadIdx.y;
    if (x >= width || y >= height) return;
    auto row = [&](float v) {
        return tex2D<float>(image, x - 0.5f, v) + tex2D<float>(image, x + 0.5f, v) + tex2D<float>(image, x + 1.5f, v);
    };
    out[y * width + x] = (row(y - 0.5f) + row(y + 0.5f) + row(y + 1.5f)) * NINTH;
}

KERNEL __launch_bounds__(128)
box_strips(const float* __restrict__ image, float* __restrict__ out, int width, int height) {
    int x = index_1d() * 4, top = blockIdx.y * STRIP_ROWS;
    if (x >= width) return;
    int left = max(x - 1, 0), right = min(x + 4, width - 1);
    float4 sums[STRIP_ROWS + 2];
#pragma unroll
    for (int row = 0; row < STRIP_ROWS + 2; row++) {
        const float* line = image + min(max(top + row - 1, 0), height - 1) * width;
        float4 v = *reinterpret_cast<const float4*>(line + x);
        float ab = v.x + v.y, cd = v.z + v.w;
        sums[row] = make_float4(line[left] + ab, ab + v.z, v.y + cd, cd + line[right]);
    }
#pragma unroll
    for (int row = 0; row < STRIP_ROWS; row++) {
        float4 a = sums[row], b = sums[row + 1], c = sums[row + 2];
        if (top + row < height)
            *reinterpret_cast<float4*>(out + (top + row) * width + x) = make_float4(
                (a.x + b.x + c.x) * NINTH, (a.y + b.y + c.y) * NINTH, (a.z + b.z + c.z) * NINTH, (a.w + b.w + c.w) * NINTH);
    }
}

// ---- dead-code ----

DEVICE double repeated_square(unsigned n) {
    double sum = 0.0;
    for (unsigned i = 0; i < n; i++) sum += tan(0.1) * tan(0.1);
    return sum;
}

__constant__ unsigned keep_key = 0x9e3779b9;
__device__ unsigned keep_sink;

KERNEL tan_unused(const double*, double*, unsigned n) { repeated_square(n); }
KERNEL tan_stored(const double*, double* out, unsigned n) { out[index_1d()] = repeated_square(n); }
KERNEL tan_closed_form(const double*, double* out, unsigned n) { out[index_1d()] = n * (tan(0.1) * tan(0.1)); }

KERNEL tan_kept(const double*, double*, unsigned n) {
    double sum = repeated_square(n);
    unsigned bits = __double2hiint(sum) ^ __double2loint(sum);
    if (bits == keep_key) keep_sink = bits;
}

KERNEL tan_dependent(const double* __restrict__ start, double* __restrict__ out, unsigned n) {
    double sum = start[index_1d()];
    for (unsigned i = 0; i < n; i++) sum += tan(sum) * tan(1.1 * sum);
    out[index_1d()] = sum;
}

// ---- bank-conflicts ----

struct Place {
    unsigned offset, element;
    short addend;
};

// WAYS is 0 for the row-major pattern, and 1 for the permuted one.
template <unsigned WAYS> DEVICE Place locate(unsigned stride, short c) {
    unsigned tx = threadIdx.x, ty = threadIdx.y, linear = ty * 16 + tx;
    unsigned ox = ((tx << 1) & 15) + ((ty >> 3) & 1), oy = ((ty << 1) & 15) + ((tx >> 3) & 1);
    unsigned offset = (blockIdx.y * 16 + ty) * stride + blockIdx.x * 16 + tx;
    if constexpr (WAYS == 0) {
        return {offset, linear, short(c + ox + oy)};
    } else if constexpr (WAYS == 1) {
        return {offset, oy * 16 + ox, short(c + tx + ty)};
    } else {
        unsigned lane = linear % 32, warp = linear / 32;
        return {offset, 2 * ((warp / WAYS * 32 + lane) * WAYS + warp % WAYS), short(c + ox + oy)};
    }
}

#define ONE_PASS(name, WAYS)                                                                          \
    KERNEL name(const short* __restrict__ plane, short* __restrict__ out, unsigned stride, short c) { \
        __shared__ short tile[256];                                                                   \
        Place at = locate<WAYS>(stride, c);                                                           \
        tile[at.element] = plane[at.offset];                                                          \
        out[at.offset] = tile[at.element] + at.addend;                                                \
    }
ONE_PASS(tile_rows, 0)
ONE_PASS(tile_permuted, 1)

#define MANY_ROUNDS(name, WAYS)                                                                                        \
    KERNEL name(const short* __restrict__ plane, short* __restrict__ out, unsigned stride, short c, unsigned rounds) { \
        __shared__ volatile short tile[2048];                                                                          \
        Place at = locate<WAYS>(stride, c);                                                                            \
        tile[at.element] = plane[at.offset];                                                                           \
        for (unsigned r = 0; r < rounds; r++) tile[at.element] = tile[at.element] + at.addend;                         \
        out[at.offset] = tile[at.element];                                                                             \
    }
MANY_ROUNDS(rounds_rows, 0)
MANY_ROUNDS(rounds_permuted, 1)
MANY_ROUNDS(rounds_2_way, 2)
MANY_ROUNDS(rounds_4_way, 4)
MANY_ROUNDS(rounds_8_way, 8)
MANY_ROUNDS(rounds_16_way, 16)
MANY_ROUNDS(rounds_32_way, 32)

// ---- block-size ----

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
    if (depth % (2 * BATCH)) stage_rows<BATCH>(depth - BATCH, load);
}

template <unsigned TIMES> DEVICE float4 fold_batch(float4 sum, unsigned batch, unsigned owner) {
#pragma unroll
    for (unsigned row = 0; row < BATCH; row++) sum = absorb<TIMES>(sum, staging[(batch * BATCH + row) * blockDim.x + owner]);
    return sum;
}

template <unsigned TIMES> DEVICE float fold(unsigned depth, unsigned owner) {
    float4 sum = {};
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
        for (unsigned batch = 0; batch < depth / BATCH; batch++, slot = (slot + 1) % (AHEAD + 1)) {
            __pipeline_wait_prior(AHEAD - 1);
            __syncthreads();
            prefetch((slot + AHEAD) % (AHEAD + 1));
            sum = fold_batch<ROUNDS>(sum, slot, threadIdx.x ^ PARTNER);
        }
        out[column] = total(sum);
    }
}
