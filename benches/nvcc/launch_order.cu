// The twins of gpu-kernels/src/launch_order.rs.
#include <initializer_list>

#include "twins.cuh"

constexpr float NINTH = 1.0f / 9.0f;
constexpr int STRIP_ROWS = 8;

KERNEL box_global(const float* __restrict__ image, float* __restrict__ out, unsigned width, unsigned height) {
    unsigned x = index_1d(), y = blockIdx.y * blockDim.y + threadIdx.y;
    if (x >= width || y >= height) return;
    unsigned left = max(x, 1u) - 1, right = min(x + 1, width - 1);
    float sum = -0.0f;
#pragma unroll
    for (unsigned line : {max(y, 1u) - 1, y, min(y + 1, height - 1)}) {
        unsigned row = line * width;
        sum += image[row + left] + image[row + x] + image[row + right];
    }
    out[y * width + x] = sum * NINTH;
}

KERNEL box_texture(cudaTextureObject_t image, float* __restrict__ out, unsigned width, unsigned height) {
    unsigned x = index_1d(), y = blockIdx.y * blockDim.y + threadIdx.y;
    if (x >= width || y >= height) return;
    auto row = [&](float v) {
        return tex2D<float>(image, x - 0.5f, v) + tex2D<float>(image, x + 0.5f, v) + tex2D<float>(image, x + 1.5f, v);
    };
    out[y * width + x] = (row(y - 0.5f) + row(y + 0.5f) + row(y + 1.5f)) * NINTH;
}

KERNEL __launch_bounds__(128)
box_strips(const float* __restrict__ image, float* __restrict__ out, unsigned width, unsigned height) {
    unsigned x = index_1d() * 4, top = blockIdx.y * STRIP_ROWS;
    if (x >= width) return;
    unsigned left = max(x, 1u) - 1, right = min(x + 4, width - 1);
    float4 sums[STRIP_ROWS + 2];
#pragma unroll
    for (int row = 0; row < STRIP_ROWS + 2; row++) {
        unsigned line = min(max(top + row, 1u) - 1, height - 1) * width;
        float4 v = *reinterpret_cast<const float4*>(&image[line + x]);
        float ab = v.x + v.y, cd = v.z + v.w;
        sums[row] = make_float4(image[line + left] + ab, ab + v.z, v.y + cd, cd + image[line + right]);
    }
#pragma unroll
    for (int row = 0; row < STRIP_ROWS; row++) {
        float4 a = sums[row], b = sums[row + 1], c = sums[row + 2];
        if (top + row < height)
            *reinterpret_cast<float4*>(&out[(top + row) * width + x]) = make_float4(
                (a.x + b.x + c.x) * NINTH, (a.y + b.y + c.y) * NINTH, (a.z + b.z + c.z) * NINTH, (a.w + b.w + c.w) * NINTH);
    }
}
