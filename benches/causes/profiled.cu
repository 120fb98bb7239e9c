// Launches both kernels of one pair once, as its bench file does, for Nsight Compute to profile.
#include <cstdio>
#include <initializer_list>

#if defined(TRANSPOSE)
#include "transpose.cu"
#elif defined(REDUCTION)
#include "reduction.cu"
#else
#include "sgemm.cu"
#endif

template <class T> T* zeros(size_t count) {
    T* buffer = nullptr;
    cudaMalloc(&buffer, count * sizeof(T));
    cudaMemset(buffer, 0, count * sizeof(T));
    return buffer;
}

int main() {
#if defined(TRANSPOSE)
    int side = 4096;
    float* in = zeros<float>(side * side);
    float* out = zeros<float>(side * side);
    for (auto kernel : {naive, tiled}) kernel<<<dim3(side / 32, side / 32), dim3(32, 8)>>>(in, out, side);
#elif defined(REDUCTION)
    unsigned n = 1 << 25;
    int* in = zeros<int>(n);
    int* out = zeros<int>(SUMS);
    for (auto kernel : {strided, sequential}) kernel<<<n / BLOCK, BLOCK>>>(in, out, n);
#else
    int n = 1024;
    float* a = zeros<float>(n * n);
    float* b = zeros<float>(n * n);
    float* c = zeros<float>(n * n);
    for (auto kernel : {coalesced, shared_tiles}) kernel<<<dim3(n / 32, n / 32), dim3(32, 32)>>>(a, b, c, n);
#endif
    cudaDeviceSynchronize();
    cudaError_t error = cudaGetLastError();
    if (error != cudaSuccess) std::fprintf(stderr, "%s\n", cudaGetErrorString(error));
    return error != cudaSuccess;
}
