// The twins of gpu-kernels/src/bank_conflicts.rs.
#include "twins.cuh"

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
