// Host functions whose verdict turns on the loop that they run in.
#include <chrono>
#include <cublas_v2.h>
#include <cuda_bf16.h>

// The first half needs only the weights, so it can overlap the launch before it.
__global__ void layer(const float* x, float* y, int steps) {
    int i = blockIdx.x * 256 + threadIdx.x;
    float gain = i * 1e-5f;
    for (int s = 0; s < steps; s++) gain = gain * 0.999f + 0.001f;
    cudaGridDependencySynchronize();
    cudaTriggerProgrammaticLaunchCompletion();
    float v = x[i] * gain;
    for (int s = 0; s < steps; s++) v = v * 0.9999f + 0.0001f;
    y[i] = v;
}

template <bool OVERLAP> void layers(const float* x, float* y, int n, int count, cudaStream_t stream) {
    cudaLaunchAttribute attribute = {};
    attribute.id = cudaLaunchAttributeProgrammaticStreamSerialization;
    attribute.val.programmaticStreamSerializationAllowed = 1;
    cudaLaunchConfig_t config = {dim3(n / 256), dim3(256), 0, stream, &attribute, OVERLAP ? 1u : 0u};
    for (int k = 0; k < count; k++) cudaLaunchKernelEx(&config, layer, k ? (const float*)y : x, y, 1500);
}

// The result is the same for any number of rounds.
__global__ void doubles(const float* x, float* y, int rounds) {
    int i = blockIdx.x * 256 + threadIdx.x;
    float settled = x[i];
    for (int round = 0; round < rounds; round++) settled = settled * 0.5f + 1.0f;
    y[i] = settled * x[i];
}

void works(const float* x, float* y, int n, int rounds, int host_us, cudaStream_t stream) {
    auto end = std::chrono::steady_clock::now() + std::chrono::microseconds(host_us);
    while (std::chrono::steady_clock::now() < end) {}
    doubles<<<n / 256, 256, 0, stream>>>(x, y, rounds);
}

void product(const __nv_bfloat16* a, const __nv_bfloat16* b, __nv_bfloat16* c, int n, cudaStream_t stream) {
    static cublasHandle_t handle;
    if (!handle) cublasCreate(&handle);
    cublasSetStream(handle, stream);
    float one = 1, zero = 0;
    cublasGemmEx(handle, CUBLAS_OP_T, CUBLAS_OP_N, n, n, n, &one, a, CUDA_R_16BF, n, b, CUDA_R_16BF, n, &zero, c,
                 CUDA_R_16BF, n, CUBLAS_COMPUTE_32F, CUBLAS_GEMM_DEFAULT);
}
