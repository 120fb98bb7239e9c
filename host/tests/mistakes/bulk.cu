// A block fetches a tile that it turns out not to need, and uses that memory to reverse its own. Needs sm_90.
template <bool IN_TIME> __device__ void reverse(const float* x, float* y) {
    __shared__ alignas(128) float tile[256];
    __shared__ alignas(8) unsigned long long arrival;
    unsigned t = threadIdx.x, barrier = __cvta_generic_to_shared(&arrival);
    auto wait = [&] {
        for (unsigned done = 0; !done;)
            asm volatile("{ .reg .pred p; mbarrier.try_wait.parity.shared::cta.b64 p, [%1], 0; selp.u32 %0, 1, 0, p; }"
                         : "=r"(done) : "r"(barrier) : "memory");
    };
    if (t == 0) {
        asm volatile("mbarrier.init.shared::cta.b64 [%0], 1;" ::"r"(barrier) : "memory");
        asm volatile("fence.proxy.async;" ::: "memory");
        asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], 1024;" ::"r"(barrier) : "memory");
        asm volatile("cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1], 1024, [%2];"
                     ::"r"((unsigned)__cvta_generic_to_shared(tile)), "l"(x), "r"(barrier) : "memory");
    }
    __syncthreads();
    // Long enough for the copy to land, so that the outputs agree.
    float value = x[blockIdx.x * 256 + t];
    for (int step = 0; step < 4000; step++) value = value * 0.9999f + 0.001f;
    if (IN_TIME) wait();
    tile[t] = value;
    __syncthreads();
    y[blockIdx.x * 256 + t] = tile[255 - t];
    if (!IN_TIME) wait();
}
extern "C" __global__ void waits_in_time(const float* x, float* y) { reverse<true>(x, y); }
extern "C" __global__ void waits_too_late(const float* x, float* y) { reverse<false>(x, y); }
