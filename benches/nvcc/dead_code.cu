// The twins of gpu-kernels/src/dead_code.rs.
#include "tan.cuh"
#include "twins.cuh"

// rustc unrolls this loop 64 times, then 8 times for what is left.
DEVICE double repeated_square(unsigned n) {
    double square = rational::tan_of_constant(0.1) * rational::tan_of_constant(0.1);
    double sum = 0.0;
    auto add = [&](unsigned count, unsigned at_once) {
#pragma unroll 1
        for (; count > 0; count--) {
#pragma unroll
            for (unsigned i = 0; i < at_once; i++) sum = __dadd_rn(sum, square);
        }
    };
    add(n / 64, 64);
    add(n / 8 % 8, 8);
    add(n % 8, 1);
    return sum;
}

__constant__ unsigned keep_key = 0x9e3779b9;
__device__ unsigned keep_sink;

KERNEL tan_unused(const double*, double*, unsigned n) { repeated_square(n); }
KERNEL tan_stored(const double*, double* out, unsigned n) { out[index_1d()] = repeated_square(n); }

KERNEL tan_closed_form(const double*, double* out, unsigned n) {
    out[index_1d()] = n * (rational::tan_of_constant(0.1) * rational::tan_of_constant(0.1));
}

KERNEL tan_kept(const double*, double*, unsigned n) {
    double sum = repeated_square(n);
    unsigned bits = __double2hiint(sum) ^ __double2loint(sum);
    if (bits == keep_key) keep_sink = bits;
}

KERNEL tan_dependent(const double* __restrict__ start, double* __restrict__ out, unsigned n) {
    double sum = start[index_1d()];
    for (unsigned i = 0; i < n; i++) sum = fma(rational::tan(sum), rational::tan(__dmul_rn(1.1, sum)), sum);
    out[index_1d()] = sum;
}
