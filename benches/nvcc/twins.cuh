// CUDA C++ twins of the experiments' Rust kernels: the same algorithms, unrolling, parameters and launch shapes.
// Each file is the twin of one Rust module. A module's variables lengthen all its launches, so they are kept apart.
#pragma once

#define KERNEL extern "C" __global__ void
#define DEVICE __device__ __forceinline__

DEVICE unsigned index_1d() { return blockIdx.x * blockDim.x + threadIdx.x; }
