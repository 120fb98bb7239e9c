typedef unsigned u32; typedef unsigned long long u64;
__device__ __forceinline__ u32 rotl(u32 v, int n) { return __funnelshift_l(v, v, n); }
__device__ __forceinline__ void quarter(u32& a, u32& b, u32& c, u32& d) {
    a += b; d = rotl(d ^ a, 16); c += d; b = rotl(b ^ c, 12); a += b; d = rotl(d ^ a, 8); c += d; b = rotl(b ^ c, 7);
}
template <bool UNROLL> __global__ void chacha(const u32* __restrict__ seeds, u32* out) {
    const int i = blockIdx.x * blockDim.x + threadIdx.x;
    u32 st[16];
    for (int k = 0; k < 16; ++k) st[k] = seeds[i] * (2 * k + 1) + i;
    for (int round = 0; round < 10; ++round) {
#pragma unroll(UNROLL ? 8 : 1)
        for (int q = 0; q < 8; ++q) {
            const int ia = q & 3, diag = q >> 2, ib = 4 + ((q + diag) & 3), ic = 8 + ((q + 2 * diag) & 3), id = 12 + ((q + 3 * diag) & 3);
            u32 a = st[ia], b = st[ib], c = st[ic], d = st[id];
            quarter(a, b, c, d);
            st[ia] = a; st[ib] = b; st[ic] = c; st[id] = d;
        }
    }
    u32 folded = 0;
    for (int k = 0; k < 16; ++k) folded ^= st[k];
    out[i] = folded;
}

// MinHash over 32 hash functions. The number of buckets is a power of two.
__global__ void minhash_modulo(const u32* __restrict__ keys, const u64* __restrict__ salts, u32* out, u64 buckets) {
    __shared__ u64 salt[32];
    if (threadIdx.x < 32) salt[threadIdx.x] = salts[threadIdx.x * 16];
    __syncthreads();
    const int i = blockIdx.x * blockDim.x + threadIdx.x;
    const u64 key = keys[i] * 0x9E3779B97F4A7C15ull;
    u32 best = ~0u;
    for (int h = 0; h < 32; ++h) {
        const u64 mixed = key ^ (key >> 29) ^ salt[h];
        best = min(best, (u32)(mixed % buckets));
    }
    out[i] = best;
}
__global__ void minhash_mask(const u32* __restrict__ keys, const u64* __restrict__ salts, u32* out, u64 buckets) {
    const int i = blockIdx.x * blockDim.x + threadIdx.x;
    const u64 key = keys[i] * 0x9E3779B97F4A7C15ull;
    u32 best = ~0u;
    for (int h = 0; h < 32; ++h) best = min(best, (u32)((key ^ (key >> 29) ^ salts[h * 16]) & (buckets - 1)));
    out[i] = best;
}

// Each warp stretches its own keys, stage by stage. A few stages take many more rounds than the rest.
template <bool LOCKSTEP> __global__ void stretch(const u32* __restrict__ keys, u32* out, int stages) {
    const u32 i = blockIdx.x * blockDim.x + threadIdx.x, warp = i / 32;
    u32 h = keys[i];
    for (int s = 0; s < stages; ++s) {
        const int rounds = (warp + s) % 32 == 0 ? 256 : 4;
#pragma unroll 4
        for (int r = 0; r < rounds; ++r) h = (h ^ (h >> 15)) * 0x2C1B3C6Du + 1;
        h += __shfl_xor_sync(~0u, h, 1) >> 3;
        if (LOCKSTEP) __syncthreads();
    }
    out[i] = h;
}
