// The tangent of gpu-kernels/device/src/math, step for step. The comments there explain it.
#pragma once
#include "twins.cuh"

namespace rational {

constexpr double TURN_0 = 1.5707963267948966, TURN_1 = 6.123233995736766e-17, TURN_2 = -1.4973849048591698e-33;
constexpr double P0 = -0.12828249079840834, P1 = 0.0028058090823782638, P2 = -7.482577003994416e-06;
constexpr double Q0 = -0.4616158241317397, Q1 = 0.023344417126232524, Q2 = -0.00020843236918997014;

__constant__ long long unknown_zero = 0;

__device__ const unsigned long long TWO_OVER_PI[20] = {
    0, 0xa2f9836e4e441529, 0xfc2757d1f534ddc0, 0xdb6295993c439041, 0xfe5163abdebbc561,
    0xb7246e3a424dd2e0, 0x06492eea09d1921c, 0xfe1deb1cb129a73e, 0xe88235f52ebb4484, 0xe99c7026b45f7e41,
    0x3991d639835339f4, 0x9c845f8bbdf9283b, 0x1ff897ffde05980f, 0xef2f118b5a0a6d1f, 0x6d367ecf27cb09b7,
    0x4f463f669e5fea2d, 0x7527bac7ebe5f17b, 0x3d0739f78a5292ea, 0x6bfb5fb11f8d5d08, 0x56033046fc7b6bab,
};

struct Reduced {
    bool odd_quarter;
    double head, tail;
};

struct Quadratic {
    double c0, c1, c2;
    DEVICE double at(double z) const { return fma(fma(c2, z, c1), z, c0); }
};

struct Coefficients {
    Quadratic p, q, p_less_q;
};

// With HELD, a constant stays in a register across a loop.
template <bool HELD> DEVICE double hold(double constant) {
    return HELD ? __longlong_as_double(__double_as_longlong(constant) ^ unknown_zero) : constant;
}

template <bool HELD> DEVICE Coefficients coefficients() {
    auto held = [](double c0, double c1, double c2) { return Quadratic{hold<HELD>(c0), hold<HELD>(c1), hold<HELD>(c2)}; };
    return {held(P0, P1, P2), held(Q0, Q1, Q2), held(P0 - Q0, P1 - Q1, P2 - Q2)};
}

template <bool ROUGH> DEVICE double invert(double x) {
    if (!ROUGH) return 1.0 / x;
    double reciprocal;
    asm("rcp.approx.ftz.f64 %0, %1;" : "=d"(reciprocal) : "d"(x));
    return reciprocal;
}

DEVICE float order(double x) { return fabsf(__int_as_float(__double_as_longlong(x) >> 32)); }

template <bool HELD> DEVICE Reduced reduce(double x) {
    constexpr double ROUNDER = 3ull << 51;
    double shifted = fma(x, hold<HELD>(0.6366197723675814), ROUNDER);
    double quarters = shifted - ROUNDER;
    double exact = fma(quarters, hold<HELD>(-TURN_0), x);
    double head = fma(quarters, hold<HELD>(-TURN_1), exact);
    double rounded_up = fma(-quarters, hold<HELD>(-TURN_1), head - exact);
    double excess = order(head) * 64.0f > order(x) ? rounded_up : 0.0;
    return {bool(__double_as_longlong(shifted) & 1), head, -fma(quarters, hold<HELD>(TURN_2), excess)};
}

template <bool ROUGH> DEVICE double evaluate(Reduced angle, Coefficients of) {
    double r = angle.head;
    double z = r * r;
    double q = of.q.at(z);
    double tail = angle.tail * fma(z, 0.625, 1.0);
    double cosine = fma(z, q, 1.0);
    if (angle.odd_quarter) {
        double sine_rest = fma(r * z, of.p.at(z), tail);
        double sine = r + sine_rest;
        double rough = invert<ROUGH>(sine);
        double reciprocal = fma(rough, fma(-sine, rough, 1.0), rough);
        double estimate = -cosine * reciprocal;
        double residual = fma(z, q, fma(estimate, sine_rest, fma(estimate, r, 1.0)));
        return fma(-residual, reciprocal, estimate);
    }
    double rough = invert<ROUGH>(cosine);
    double error = fma(-cosine, rough, 1.0);
    return fma(fma(r * z, of.p_less_q.at(z), tail), fma(rough, fma(error, error, error), rough), r);
}

DEVICE double2 two_sum(double larger, double smaller) {
    double sum = __dadd_rn(larger, smaller);
    return {sum, __dsub_rn(smaller, __dsub_rn(sum, larger))};
}

DEVICE Reduced reduce_large(double x) {
    using u128 = unsigned __int128;
    unsigned long long bits = __double_as_longlong(x);
    u128 mantissa = (bits & ((1ull << 52) - 1)) | 1ull << 52;
    unsigned first_bit = min(max(unsigned(bits >> 52), 1023u), 2046u) - 1012;
    auto window = [&](unsigned word) {
        unsigned at = first_bit / 64 + word;
        unsigned shift = first_bit % 64;
        return mantissa * (TWO_OVER_PI[at] << shift | TWO_OVER_PI[at + 1] >> 1 >> (63 - shift));
    };
    u128 half_turns = (window(0) << 64) + window(1) + (window(2) >> 64);
    __int128 fraction = half_turns << 1;
    auto piece = [&](unsigned shift) { return double((long long)(fraction >> shift) & ((1ll << 43) - 1)); };
    double2 rough = two_sum(double((long long)(fraction >> 86)) * 0x1p-42, piece(43) * 0x1p-85);
    double2 fine = two_sum(rough.x, fma(piece(0), 0x1p-128, rough.y));
    double head = fine.x * TURN_0;
    double tail = fma(fine.y, TURN_0, fma(fine.x, TURN_1, fma(fine.x, TURN_0, -head)));
    return {(half_turns >> 127 == 1) != (fraction < 0), head, tail};
}

__device__ __noinline__ double large(double x) {
    if (!isfinite(x)) return nan("");
    return evaluate<true>(reduce_large(fabs(x)), coefficients<false>()) * copysign(1.0, x);
}

DEVICE double tan(double x) {
    Reduced angle = reduce<true>(x);
    Coefficients held = coefficients<true>();
    return __builtin_expect(order(x) < order(1 << 30), 1) ? evaluate<true>(angle, held) : large(x);
}

// For a small constant, which the compiler works out.
DEVICE double tan_of_constant(double x) { return evaluate<false>(reduce<false>(x), coefficients<false>()); }

}  // namespace rational
