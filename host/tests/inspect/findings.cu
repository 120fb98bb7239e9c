// Each kernel's name starts with its one finding, or with `live_` or `clean_` if it has none.
#include <cassert>
#include <cstdio>
#define T threadIdx.x
#define KERNEL extern "C" __global__ void

KERNEL dead_shared(const float* in) {
    __shared__ volatile float s[256];
    s[T] = in[T];
    __syncthreads();
    s[T] = s[T ^ 1];
}
KERNEL dead_local(const int* in) { volatile int own[64]; for (int i = 0; i < 64; i++) own[in[i] & 63] = i; }
KERNEL dead_assert(const int* in, int n) { assert(in[T] < n); }
KERNEL dead_trap(const int* in, int n) { if (in[T] >= n) __trap(); }
KERNEL live_atomic(int* total) { atomicAdd(total, 1); }
KERNEL live_guarded(const float* in, float* out, float never) {
    float v = tanf(in[T]);
    if (v == never) *out = v;
}
KERNEL live_printf(int n) { printf("%d %f\n", n, n * 0.5f); }
KERNEL live_spin(long long cycles) { long long start = clock64(); while (clock64() - start < cycles) {} }
KERNEL live_sleep() { __nanosleep(1000); }
KERNEL live_either(float* out, int which) { __shared__ float s[256]; (which ? out : s)[T] = 1.0f; }
KERNEL live_surface(cudaSurfaceObject_t surface) { surf2Dwrite(1.0f, surface, 4 * T, 0); }
KERNEL removed_own(float* data) { __shared__ float s[256]; s[T] = data[T]; data[T] = s[T] + 1.0f; }
KERNEL removed_unread(float* data) { __shared__ float s[256]; s[T] = data[T]; data[T] = 3.0f; }
KERNEL promoted_scale(float* data) { data[T] = data[T] * 0.1; }
KERNEL promoted_compare(float* data) { if (data[T] * 0.3 > 0.1) data[T] = 0.0f; }
KERNEL promoted_exp(float* data) { data[T] = exp(-0.5 * data[T] * data[T]); }
KERNEL promoted_pow(float* data) { data[T] = pow(data[T], 2.5); }
KERNEL promoted_loop(float* data, int n) {
    float v = data[T];
    for (int i = 0; i < n; i++) v = v * 0.999 + 0.25;
    data[T] = v;
}
KERNEL promoted_divide(float* data) { data[T] = 1.0 / (1.0 + data[T] / 3.0); }
KERNEL clean_sine(float* data) {
    data[T] = sinf(data[T]) + cosf(data[0]) + tanf(data[1]) + powf(data[2], data[3]);
}
KERNEL clean_double(double* data, const float* in) { data[T] = data[T] * 0.1 + in[T] * 0.3; }
KERNEL clean_double_sine(double* data, const float* in) { data[T] = sin((double)in[T]); }
KERNEL clean_sum(const float* in, float* out, int n) {
    double sum = 0;
    for (int i = 0; i < n; i++) sum += in[i];
    *out = sum / n;
}
KERNEL clean_mean(const float* in, float* out) {
    double sum = 0;
    for (int i = 0; i < 1000; i++) sum += in[i];
    *out = sum * 0.001;
}
KERNEL clean_product(const float* in, float* out, int n) {
    double all = 1;
    for (int i = 0; i < n; i++) all *= in[i];
    *out = all;
}
KERNEL clean_array(const int* in, int* out) {
    int own[64] = {};
    for (int i = 0; i < 64; i++) own[in[i] & 63]++;
    out[T] = own[T & 63];
}
KERNEL __launch_bounds__(1024, 2) spills_many(float* data, int n) {
    float v[48];
    for (int i = 0; i < 48; i++) v[i] = data[i * n];
    for (int r = 0; r < n; r++) for (int i = 0; i < 48; i++) v[i] = v[i] * v[(i + 7) % 48] + 1.0f;
    for (int i = 0; i < 48; i++) data[i * n] = v[i];
}
