// Each block of 256 brings 1 KiB in with one bulk copy, doubles it, and sends it out with another. Needs sm_90.
extern "C" __global__ void doubled_in_bulk(const float* x, float* y) {
    __shared__ alignas(128) float tile[256];
    __shared__ alignas(8) unsigned long long arrival;
    unsigned to = __cvta_generic_to_shared(tile);
    unsigned barrier = __cvta_generic_to_shared(&arrival);
    if (threadIdx.x == 0) {
        asm volatile("mbarrier.init.shared::cta.b64 [%0], 1;" ::"r"(barrier) : "memory");
        asm volatile("fence.proxy.async;" ::: "memory");
        asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], 1024;" ::"r"(barrier) : "memory");
        asm volatile("cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1], 1024, [%2];"
                     ::"r"(to), "l"(x + blockIdx.x * 256), "r"(barrier) : "memory");
    }
    __syncthreads();
    for (unsigned done = 0; !done;)
        asm volatile("{ .reg .pred p; mbarrier.try_wait.parity.shared::cta.b64 p, [%1], 0; selp.u32 %0, 1, 0, p; }"
                     : "=r"(done) : "r"(barrier) : "memory");
    tile[threadIdx.x] *= 2.0f;
    asm volatile("fence.proxy.async;" ::: "memory");
    __syncthreads();
    if (threadIdx.x == 0) {
        asm volatile("cp.async.bulk.global.shared::cta.bulk_group [%0], [%1], 1024;"
                     ::"l"(y + blockIdx.x * 256), "r"(to) : "memory");
        asm volatile("cp.async.bulk.commit_group;" ::: "memory");
        asm volatile("cp.async.bulk.wait_group 0;" ::: "memory");
    }
}
