// Two transposes. One fetches its tiles through a tensor map, which needs sm_90 and has to be made on the host.
#include <cuda.h>

#include <stdexcept>

constexpr int TILE = 32;

__device__ void write_transposed(const float (&tile)[TILE][TILE], float* out, int side) {
    for (int row = threadIdx.y; row < TILE; row += blockDim.y)
        out[(blockIdx.x * TILE + row) * side + blockIdx.y * TILE + threadIdx.x] = tile[threadIdx.x][row];
}

extern "C" __global__ void by_loads(const float* in, float* out, int side) {
    __shared__ float tile[TILE][TILE];
    for (int row = threadIdx.y; row < TILE; row += blockDim.y)
        tile[row][threadIdx.x] = in[(blockIdx.y * TILE + row) * side + blockIdx.x * TILE + threadIdx.x];
    __syncthreads();
    write_transposed(tile, out, side);
}

extern "C" __global__ void by_tensor_map(const __grid_constant__ CUtensorMap in, float* out, int side) {
    __shared__ alignas(128) float tile[TILE][TILE];
    __shared__ alignas(8) unsigned long long arrival;
    unsigned barrier = __cvta_generic_to_shared(&arrival);
    if (threadIdx.x == 0 && threadIdx.y == 0) {
        asm volatile("mbarrier.init.shared::cta.b64 [%0], 1;" ::"r"(barrier) : "memory");
        asm volatile("fence.proxy.async;" ::: "memory");
        asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" ::"r"(barrier), "n"(sizeof tile) : "memory");
        asm volatile("cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1, {%2, %3}], [%4];"
                     ::"r"((unsigned)__cvta_generic_to_shared(tile)), "l"(&in), "r"(blockIdx.x * TILE),
                     "r"(blockIdx.y * TILE), "r"(barrier) : "memory");
    }
    __syncthreads();
    for (unsigned done = 0; !done;)
        asm volatile("{ .reg .pred p; mbarrier.try_wait.parity.shared::cta.b64 p, [%1], 0; selp.u32 %0, 1, 0, p; }"
                     : "=r"(done) : "r"(barrier) : "memory");
    write_transposed(tile, out, side);
}

void with_tensor_map(float* in, float* out, int side) {
    // Asking the runtime for the driver's function spares linking to the driver.
    void* encode = nullptr;
    cudaGetDriverEntryPointByVersion("cuTensorMapEncodeTiled", &encode, 12000, cudaEnableDefault);
    const cuuint64_t sides[] = {cuuint64_t(side), cuuint64_t(side)}, row_bytes[] = {side * sizeof(float)};
    const cuuint32_t box[] = {TILE, TILE}, steps[] = {1, 1};
    CUtensorMap map;
    if (!encode || reinterpret_cast<decltype(&cuTensorMapEncodeTiled)>(encode)(
            &map, CU_TENSOR_MAP_DATA_TYPE_FLOAT32, 2, in, sides, row_bytes, box, steps, CU_TENSOR_MAP_INTERLEAVE_NONE,
            CU_TENSOR_MAP_SWIZZLE_NONE, CU_TENSOR_MAP_L2_PROMOTION_NONE, CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE))
        throw std::runtime_error("the tensor map couldn't be made");
    by_tensor_map<<<dim3(side / TILE, side / TILE), dim3(TILE, 8)>>>(map, out, side);
}
