template <bool TEXTBOOK> __global__ void gravity(const float4* __restrict__ bodies, float4* accel, int sources) {
    constexpr int SPREAD = TEXTBOOK ? 2 : 1;
    __shared__ float4 tile[256 * SPREAD];
    const int i = blockIdx.x * 256 + threadIdx.x;
    const float4 me = bodies[i];
    float3 a = {0, 0, 0};
    for (int start = 0; start < sources; start += 256) {
        tile[threadIdx.x * SPREAD] = bodies[start + threadIdx.x];
        __syncthreads();
#pragma unroll 4
        for (int j = 0; j < 256; ++j) {
            const float4 o = tile[j * SPREAD];
            const float dx = o.x - me.x, dy = o.y - me.y, dz = o.z - me.z, r2 = dx * dx + dy * dy + dz * dz + 0.01f;
            float f;
            if (TEXTBOOK) f = o.w / powf(r2, 1.5f);
            else { float inv = rsqrtf(r2); f = o.w * inv * inv * inv; }
            a.x += f * dx; a.y += f * dy; a.z += f * dz;
        }
        __syncthreads();
    }
    accel[i] = make_float4(a.x, a.y, a.z, 0);
}

struct Spring { float x, v; };
__global__ void springs_literals(const Spring* in, float* out, int steps) {
    const int i = blockIdx.x * blockDim.x + threadIdx.x;
    Spring s = in[i];
    for (int t = 0; t < steps; ++t) {
        s.v = 0.995 * s.v - 0.01 * s.x;
        s.x += 0.01 * s.v;
    }
    if (i % 2) out[i] = s.x; else out[i] = sqrtf(fabsf(s.x) + 1.0f);
}
__global__ void springs_floats(const Spring* in, float* out, int steps) {
    const int i = blockIdx.x * blockDim.x + threadIdx.x;
    Spring s = in[i];
    for (int t = 0; t < steps; ++t) {
        s.v = 0.995f * s.v - 0.01f * s.x;
        s.x += 0.01f * s.v;
    }
    out[i] = i % 2 ? s.x : sqrtf(fabsf(s.x) + 1.0f);
}

// Four species, stored in turn, each with its own law of growth.
template <class Law> __device__ __forceinline__ float evolve(float p, Law law) {
#pragma unroll 8
    for (int t = 0; t < 256; ++t) p = law(p);
    return p;
}
template <bool GROUPED> __global__ void populations(const float* __restrict__ in, float* __restrict__ out) {
    const int t = threadIdx.x, i = blockIdx.x * 128 + (GROUPED ? t % 32 * 4 + t / 32 : t);
    float p = in[i];
    switch (i % 4) {
    case 0: p = evolve(p, [](float u) { return u + 0.01f * u * (1.0f - u); }); break;
    case 1: p = evolve(p, [](float u) { return fminf(u * 1.002f + 0.001f, 3.0f); }); break;
    case 2: p = evolve(p, [](float u) { return fmaxf(u * 0.999f - 0.0001f, 0.1f); }); break;
    default: p = evolve(p, [](float u) { return u - 0.002f * u * u + 0.001f; });
    }
    out[i] = p;
}
