// With blocks of 32×8, `waysN_` kernels conflict N ways at worst, and `unknown_` kernels can't be judged.
#include <cuda_pipeline.h>
#define X threadIdx.x
#define Y threadIdx.y
#define KERNEL extern "C" __global__ void

KERNEL ways32_checked_transpose(const float* in, float* out, size_t width, size_t height) {
    __shared__ float tile[32][32];
    size_t x = blockIdx.x * 32 + X, y = blockIdx.y * 32 + Y;
    for (int j = 0; j < 32; j += 8)
        if (x < width && y + j < height) tile[Y + j][X] = in[(y + j) * width + x];
    __syncthreads();
    for (int j = 0; j < 32; j += 8)
        if (x < height && y + j < width) out[(y + j) * height + x] = tile[X][Y + j];
}

KERNEL ways1_swizzle(const float* in, float* out, int rows) {
    __shared__ float tile[32][32];
    for (int j = Y; j < rows; j += 8) tile[j][X ^ j] = in[j * 32 + X];
    __syncthreads();
    for (int j = Y; j < rows; j += 8) out[j * 32 + X] = tile[X][(X ^ j) & 31];
}

// Fewer lanes take part as the stride grows, so the degree peaks at 8.
KERNEL ways8_reduction(const float* in, float* out) {
    extern __shared__ float part[];
    int thread = Y * 32 + X, threads = blockDim.x * blockDim.y;
    part[thread] = in[thread];
    for (int step = 1; step < threads; step *= 2) {
        __syncthreads();
        int at = 2 * step * thread;
        if (at < threads) part[at] += part[at + step];
    }
    if (thread == 0) *out = part[0];
}

KERNEL ways1_matrix_product(const float* a, const float* b, float* c, int n) {
    __shared__ float rows[32][32], columns[32][32];
    float sum = 0;
    for (int start = 0; start < n; start += 32) {
        rows[Y][X] = start + X < n ? a[Y * n + start + X] : 0;
        columns[Y][X] = b[(start + Y) * n + X];
        __syncthreads();
        for (int k = 0; k < 32; k++) sum += rows[Y][k] * columns[k][X];
        __syncthreads();
    }
    c[Y * n + X] = sum;
}

// Each of these runs its statements on a shared array, and then reads the array in order.
#define PROBE(name, type, ...)                        \
    KERNEL name(type* data, const int* index, int n) { \
        __shared__ __align__(16) type s[2048];         \
        type v = data[X];                              \
        __VA_ARGS__;                                   \
        __syncthreads();                               \
        data[X] = s[X];                                \
    }

PROBE(ways1_merged_by_ptxas, float, for (int i = 0; i < 4; i++) s[X * 4 + i] = data[X + i * 99])
PROBE(ways1_doubles, double, s[31 - X] = v)
PROBE(ways2_strided_doubles, double, s[2 * X] = v)
PROBE(ways1_shared_words, short, s[X] = v)
PROBE(ways2_shorts_in_a_loop, short, for (int i = 0; i < n; i++) s[X * 4 + i * 128] = v + i)
PROBE(ways1_ring, float, for (int i = 0; i < n; i++) s[(X + i) % 256] += v)
PROBE(ways4_division, float, int t = Y * 32 + X; s[t / blockDim.y * 32 + t % blockDim.y] = v)
PROBE(ways4_few_lanes, float, if (X < 4 && X < n) s[X * 32] = v)
PROBE(ways1_one_lane, float, if (X == 5) s[Y * 32] = v)
PROBE(ways32_last_warp_only, float, s[X * (Y == 7 ? 32 : 1)] = v)
PROBE(ways16_uniform_offset, float, s[X * 16 + index[0] + n] = v)
PROBE(ways32_after_a_data_loop, float, while (v > 1) v = sinf(v) / data[1]; s[X * 32] = v)
PROBE(ways8_after_a_long_loop, float, for (int i = 0; i < 5000; i++) v = v * v + 1; s[X * 8] = v)
PROBE(ways8_async_copy, float4, __pipeline_memcpy_async(&s[X * 8], data + X, 16); __pipeline_commit();
      __pipeline_wait_prior(0); s[X + 512] = v)
PROBE(unknown_index, float, s[index[X] * 32] = v)
PROBE(unknown_stride, float, s[X * n] = v)
PROBE(unknown_lanes, float, if (v > 0) s[X * 32] = v)
PROBE(unknown_leader, float, if ((blockIdx.x * blockDim.x + X) % 32 == 0) s[X * 32] = v)
PROBE(unknown_histogram, int, atomicAdd(&s[v], 1))
