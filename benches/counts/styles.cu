// Everyday kernels that reach memory in the forms that benches/causes lacks.
#include <cuda_fp16.h>
#include <cuda_pipeline.h>
#include <mma.h>

#define KERNEL extern "C" __global__ void
__device__ unsigned thread() { return blockIdx.x * blockDim.x + threadIdx.x; }

// Blelloch's exclusive scan of 512 elements a block. Its strides double, and so do its bank conflicts.
KERNEL scan(const unsigned* x, unsigned* y) {
    __shared__ unsigned tree[512];
    unsigned t = threadIdx.x;
    unsigned first = blockIdx.x * 512;
    tree[t] = x[first + t];
    tree[t + 256] = x[first + t + 256];
    for (unsigned step = 1; step < 2 * blockDim.x; step *= 2) {
        __syncthreads();
        unsigned right = 2 * step * (t + 1) - 1;
        if (right < 512) tree[right] += tree[right - step];
    }
    if (t == 0) tree[511] = 0;
    for (unsigned step = blockDim.x; step > 0; step /= 2) {
        __syncthreads();
        unsigned right = 2 * step * (t + 1) - 1;
        if (right < 512) {
            unsigned left = tree[right - step];
            tree[right - step] = tree[right];
            tree[right] += left;
        }
    }
    __syncthreads();
    y[first + t] = tree[t];
    y[first + t + 256] = tree[t + 256];
}

// Each block sorts its own 64-bit keys. Which lanes store depends on the data.
KERNEL bitonic_sort(const unsigned long long* x, unsigned long long* y) {
    extern __shared__ unsigned long long keys[];
    unsigned t = threadIdx.x;
    keys[t] = x[thread()];
    for (unsigned run = 2; run <= blockDim.x; run *= 2) {
        for (unsigned gap = run / 2; gap > 0; gap /= 2) {
            __syncthreads();
            unsigned other = t ^ gap;
            if (other < t) continue;
            unsigned long long low = keys[t];
            unsigned long long high = keys[other];
            if ((low > high) == ((t & run) == 0)) {
                keys[t] = high;
                keys[other] = low;
            }
        }
    }
    __syncthreads();
    y[thread()] = keys[t];
}

// Lanes leave the loop one by one, and blocks differ widely in their work.
KERNEL mandelbrot(unsigned* y, unsigned side, unsigned most) {
    float re = 3.0f * (thread() % side) / side - 2.0f;
    float im = 3.0f * (thread() / side) / side - 1.5f;
    float a = 0;
    float b = 0;
    unsigned steps = 0;
    for (; steps < most && a * a + b * b < 4.0f; steps++) {
        float next = a * a - b * b + re;
        b = 2.0f * a * b + im;
        a = next;
    }
    y[thread()] = steps;
}

// Its callers pass pointers into three spaces, so it can only use generic addresses.
__device__ __noinline__ float strided_sum(const float* from, unsigned stride, unsigned count) {
    float sum = 0;
    for (unsigned i = 0; i < count; i++) sum += from[i * stride];
    return sum;
}
KERNEL generic_pointers(const float* x, float* y, unsigned count) {
    __shared__ float staged[512];
    float own[8];
    for (unsigned i = 0; i < 8; i++) own[i] = x[thread()] * i;
    staged[threadIdx.x] = own[1];
    staged[threadIdx.x + 256] = own[2];
    __syncthreads();
    float from_global = strided_sum(x + thread() / 2, 32, count);
    float from_shared = strided_sum(staged + threadIdx.x % 32 * 2, 64, count);
    y[thread()] = from_global + from_shared + strided_sum(own, 1, count);
}

// Variables that are addressed by name, and a pointer that is not a multiple of a sector.
__device__ float gain = 1.5f;
__device__ float offsets[64] = {1, 2, 3};
KERNEL named_variables(const float* x, float* y, unsigned n) {
    __shared__ float first;
    if (threadIdx.x == 0) first = x[thread()];
    __syncthreads();
    if (thread() + 3 < n) y[thread()] = gain * x[thread() + 3] + offsets[threadIdx.x % 64] - first;
    else y[thread()] = 0;
}

// Three bytes a pixel.
KERNEL to_grey(const uchar3* pixels, unsigned char* grey) {
    uchar3 pixel = pixels[thread()];
    grey[thread()] = (77 * pixel.x + 150 * pixel.y + 29 * pixel.z) >> 8;
}

KERNEL rotate_texture(cudaTextureObject_t image, float* y, unsigned side) {
    float u = thread() % side - side / 2.0f;
    float v = thread() / side - side / 2.0f;
    y[thread()] = tex2D<float>(image, 0.8f * u - 0.6f * v + side / 2.0f, 0.6f * u + 0.8f * v + side / 2.0f);
}

// One tile arrives by cp.async while the other is summed.
KERNEL double_buffered(const float4* x, float* y, unsigned tiles) {
    __shared__ float4 stages[2][256];
    x += blockIdx.x * tiles * 256 + threadIdx.x;
    __pipeline_memcpy_async(&stages[0][threadIdx.x], x, 16);
    __pipeline_commit();
    float sum = 0;
    for (unsigned tile = 0; tile < tiles; tile++) {
        if (tile + 1 < tiles) __pipeline_memcpy_async(&stages[~tile & 1][threadIdx.x], x + (tile + 1) * 256, 16);
        __pipeline_commit();
        __pipeline_wait_prior(1);
        __syncthreads();
        float4 four = stages[tile & 1][255 - threadIdx.x];
        sum += four.x * four.y + four.z * four.w;
        __syncthreads();
    }
    y[thread()] = sum;
}

// Four warps make 32 × 32 results, from fragments in global memory. `b` is stored by columns.
KERNEL wmma_gemm(const half* a, const half* b, float* c, unsigned n) {
    using namespace nvcuda::wmma;
    unsigned top = blockIdx.y * 32 + threadIdx.x / 64 * 16;
    unsigned left = blockIdx.x * 32 + threadIdx.x / 32 % 2 * 16;
    fragment<matrix_a, 16, 16, 16, half, row_major> from_a;
    fragment<matrix_b, 16, 16, 16, half, col_major> from_b;
    fragment<accumulator, 16, 16, 16, float> sums;
    fill_fragment(sums, 0.0f);
    for (unsigned k = 0; k < n; k += 16) {
        load_matrix_sync(from_a, a + top * n + k, n);
        load_matrix_sync(from_b, b + left * n + k, n);
        mma_sync(sums, from_a, from_b, sums);
    }
    store_matrix_sync(c + top * n + left, sums, n, mem_row_major);
}

__device__ void load_matrices(unsigned (&to)[4], const half* row) {
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
                 : "=r"(to[0]), "=r"(to[1]), "=r"(to[2]), "=r"(to[3])
                 : "r"(unsigned(__cvta_generic_to_shared(row)))
                 : "memory");
}
__device__ void multiply(float (&sums)[4], const unsigned (&a)[4], unsigned b_low, unsigned b_high) {
    asm("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, "
        "{%0, %1, %2, %3};"
        : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])
        : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b_low), "r"(b_high));
}
// The same through shared tiles and ldmatrix. Only the tile of `b` is padded, so that of `a` has conflicts.
KERNEL ldmatrix_gemm(const half* a, const half* b, float* c, unsigned n) {
    __shared__ __align__(16) half a_tile[32][32];
    __shared__ __align__(16) half b_tile[32][40];
    unsigned t = threadIdx.x;
    unsigned lane = t % 32;
    unsigned top = t / 64 * 16;
    unsigned left = t / 32 % 2 * 16;
    float sums[2][4] = {};
    for (unsigned start = 0; start < n; start += 32) {
        *(uint4*)&a_tile[t / 4][t % 4 * 8] = *(const uint4*)&a[(blockIdx.y * 32 + t / 4) * n + start + t % 4 * 8];
        *(uint4*)&b_tile[t / 4][t % 4 * 8] = *(const uint4*)&b[(blockIdx.x * 32 + t / 4) * n + start + t % 4 * 8];
        __syncthreads();
        for (unsigned k = 0; k < 32; k += 16) {
            unsigned from_a[4];
            unsigned from_b[4];
            load_matrices(from_a, &a_tile[top + lane % 16][k + lane / 16 * 8]);
            load_matrices(from_b, &b_tile[left + lane % 16][k + lane / 16 * 8]);
            multiply(sums[0], from_a, from_b[0], from_b[2]);
            multiply(sums[1], from_a, from_b[1], from_b[3]);
        }
        __syncthreads();
    }
    c += (blockIdx.y * 32 + top + lane / 4) * n + blockIdx.x * 32 + left + lane % 4 * 2;
    for (unsigned side = 0; side < 2; side++) {
        *(float2*)&c[side * 8] = {sums[side][0], sums[side][1]};
        *(float2*)&c[8 * n + side * 8] = {sums[side][2], sums[side][3]};
    }
}
