// Not a twin: the dependent loop with CUDA's own `tan`, which is another algorithm.
#include "twins.cuh"

KERNEL tan_dependent(const double* __restrict__ start, double* __restrict__ out, unsigned n) {
    double sum = start[index_1d()];
    for (unsigned i = 0; i < n; i++) sum += tan(sum) * tan(1.1 * sum);
    out[index_1d()] = sum;
}
