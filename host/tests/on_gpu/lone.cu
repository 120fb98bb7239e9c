// Lone kernels whose time isn't where their counts suggest.
#define I (blockIdx.x * blockDim.x + threadIdx.x)

// Half of the dividends are zero, so every warp takes the slow path. The quotients decide a store.
extern "C" __global__ void ratios(const float* x, float* y) {
    double value = x[I];
    double above = fmax(value - 0.5, 0.0);
    double below = fmax(0.5 - value, 0.0);
    double sum = above / (value + 1) + below / (value + 2) + above / (value + 3) + below / (value + 4);
    y[I] = value;
    if (sum > 0.1) y[I ^ (sum > 9)] = sum;
}

// Seven lanes in eight wait in the outer loop while the eighth runs the inner one.
extern "C" __global__ void leaders(const float* x, float* y, unsigned rounds, unsigned steps) {
    float total = 0;
#pragma unroll 1
    for (unsigned round = 0; round < rounds; round++) {
        total += x[(I + round) % 4096];
        if (threadIdx.x % 8 == 0) {
            unsigned at = I;
#pragma unroll 1
            for (unsigned step = 0; step < steps; step++) at = x[at % 4096] * 4096 + step + round;
            total += at;
        }
    }
    y[I] = total;
}
