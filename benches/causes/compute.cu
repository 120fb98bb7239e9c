// Everyday pairs that differ in registers, atomics, arithmetic or launch shape.
#define KERNEL extern "C" __global__ void
__device__ unsigned thread() { return blockIdx.x * blockDim.x + threadIdx.x; }

// Heat spreads round a ring of 48 cells, which need more than 32 registers.
__device__ void diffuse(const float* x, float* y, unsigned steps) {
    constexpr int CELLS = 48;
    unsigned threads = gridDim.x * blockDim.x;
    float cells[CELLS];
#pragma unroll
    for (int k = 0; k < CELLS; k++) cells[k] = x[k * threads + thread()];
#pragma unroll 1
    for (unsigned s = 0; s < steps; s++) {
#pragma unroll
        for (int k = 0; k < CELLS; k++) cells[k] += 0.01f * (cells[(k + 7) % CELLS] - cells[k]);
    }
    float sum = 0;
#pragma unroll
    for (int k = 0; k < CELLS; k++) sum += cells[k] * cells[k];
    y[thread()] = sum;
}
KERNEL __launch_bounds__(256, 8) tight_bounds(const float* x, float* y, unsigned steps) { diffuse(x, y, steps); }
KERNEL __launch_bounds__(256) loose_bounds(const float* x, float* y, unsigned steps) { diffuse(x, y, steps); }

// Each thread throws an eight-sided die, and reports how uneven its counts were.
template <bool INDEXED> __device__ void throw_dice(const unsigned* seeds, unsigned* y, unsigned throws) {
    unsigned counts[8] = {};
    unsigned state = seeds[thread()];
    for (unsigned s = 0; s < throws; s++) {
        state = state * 1664525u + 1013904223u;
        if (INDEXED) {
            counts[state >> 29]++;
        } else {
            for (unsigned face = 0; face < 8; face++) counts[face] += state >> 29 == face;
        }
    }
    unsigned squares = 0;
    for (unsigned face = 0; face < 8; face++) squares += counts[face] * counts[face];
    y[thread()] = squares;
}
KERNEL indexed_array(const unsigned* seeds, unsigned* y, unsigned throws) { throw_dice<true>(seeds, y, throws); }
KERNEL compared_array(const unsigned* seeds, unsigned* y, unsigned throws) { throw_dice<false>(seeds, y, throws); }

// Each byte holds one of four keys, and a weight.
template <unsigned COPIES> __device__ void weigh(const uint4* x, unsigned* totals, unsigned n) {
    __shared__ unsigned bins[4][COPIES];
    if (threadIdx.x < 4 * COPIES) bins[threadIdx.x / COPIES][threadIdx.x % COPIES] = 0;
    __syncthreads();
    for (unsigned i = thread(); i < n / 16; i += gridDim.x * blockDim.x) {
        uint4 loaded = x[i];
        unsigned words[] = {loaded.x, loaded.y, loaded.z, loaded.w};
#pragma unroll
        for (unsigned k = 0; k < 16; k++) {
            unsigned byte = words[k / 4] >> k % 4 * 8 & 255;
            atomicAdd(&bins[byte % 4][threadIdx.x % COPIES], byte / 4);
        }
    }
    __syncthreads();
    if (threadIdx.x < 4) {
        unsigned sum = 0;
        for (unsigned copy = 0; copy < COPIES; copy++) sum += bins[threadIdx.x][copy];
        atomicAdd(&totals[threadIdx.x], sum);
    }
}
KERNEL bins_a_block(const uint4* x, unsigned* totals, unsigned n) { weigh<1>(x, totals, n); }
KERNEL bins_a_lane(const uint4* x, unsigned* totals, unsigned n) { weigh<32>(x, totals, n); }

// The address depends on the data, so the compiler can't aggregate these itself.
KERNEL atomic_a_thread(const unsigned* keys, unsigned* counts) { atomicAdd(&counts[keys[thread()]], 1u); }
KERNEL atomic_a_key(const unsigned* keys, unsigned* counts) {
    unsigned key = keys[thread()];
    unsigned peers = __match_any_sync(~0u, key);
    if (threadIdx.x % 32 == __ffs(peers) - 1) atomicAdd(&counts[key], __popc(peers));
}

KERNEL exact_sines(const float* x, float* y, unsigned terms) {
    float angle = x[thread()];
    float sum = 0;
    for (unsigned k = 0; k < terms; k++, angle += 0.01f) sum += sinf(angle);
    y[thread()] = sum;
}
KERNEL fast_sines(const float* x, float* y, unsigned terms) {
    float angle = x[thread()];
    float sum = 0;
    for (unsigned k = 0; k < terms; k++, angle += 0.01f) sum += __sinf(angle);
    y[thread()] = sum;
}

// Right for any launch shape, so its pairs differ in nothing else.
KERNEL iterate(const float* x, float* y, unsigned n, unsigned steps) {
    for (unsigned i = thread(); i < n; i += gridDim.x * blockDim.x) {
        float c = 0.25f * x[i];
        float v = 0;
        for (unsigned s = 0; s < steps; s++) v = v * v + c;
        y[i] = v;
    }
}

KERNEL add(const float* a, const float* b, float* y) { y[thread()] = a[thread()] + b[thread()]; }
