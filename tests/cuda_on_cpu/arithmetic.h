// The arithmetic of PTX that C has no operator for. Every translated kernel includes this.
#pragma once

#include <fenv.h>
#include <float.h>
#include <math.h>

#include "kernel.h"

#define INLINE static inline __attribute__((always_inline))

_Static_assert(LDBL_MANT_DIG >= 64, "a long double must hold any integer of 64 bits");

// Defines an operation that rounds in a given direction. The compiler knows nothing of rounding modes, so the
// call keeps other arithmetic out from between the two changes, and `volatile` keeps this arithmetic in.
#define DIRECTED(name, Result, Source, expression)                             \
    static OUTLINED Result name(int direction, Source x, Source y, Source z) { \
        volatile Source a = x, b = y, c = z;                                   \
        fesetround(direction);                                                 \
        volatile Result result = expression;                                   \
        fesetround(FE_TONEAREST);                                              \
        return result;                                                         \
    }

// Defines the functions of one floating-point type, whose functions in the C library end in `suffix`. The
// extremes pass over a NaN, and rank -0 below +0.
#define FLOAT_FUNCTIONS(T, Bits, suffix)                                                                \
    INLINE Bits bits_of_##T(T a) { return (union { T value; Bits bits; }){a}.bits; }                    \
    INLINE T T##_of_bits(Bits a) { return (union { Bits bits; T value; }){a}.value; }                   \
    INLINE T abs_##T(T a) { return fabs##suffix(a); }                                                   \
    INLINE T copysign_##T(T a, T sign) { return copysign##suffix(a, sign); }                            \
    INLINE T sqrt_##T(T a) { return sqrt##suffix(a); }                                                  \
    INLINE T fma_##T(T a, T b, T c) { return fma##suffix(a, b, c); }                                    \
    static OUTLINED T min_##T(T a, T b) { return a < b || isnan(b) || (a == b && signbit(a)) ? a : b; } \
    static OUTLINED T max_##T(T a, T b) { return a > b || isnan(b) || (a == b && signbit(b)) ? a : b; } \
    DIRECTED(directed_add_##T, T, T, a + b)                                                             \
    DIRECTED(directed_sub_##T, T, T, a - b)                                                             \
    DIRECTED(directed_mul_##T, T, T, a * b)                                                             \
    DIRECTED(directed_div_##T, T, T, a / b)                                                             \
    DIRECTED(directed_fma_##T, T, T, fma_##T(a, b, c))                                                  \
    DIRECTED(directed_rcp_##T, T, T, 1 / a)                                                             \
    DIRECTED(directed_sqrt_##T, T, T, sqrt_##T(a))                                                      \
    DIRECTED(directed_cvt_##T, T, long double, a)

FLOAT_FUNCTIONS(f32, u32, f)
FLOAT_FUNCTIONS(f64, u64, )

static OUTLINED f32 flush_f32(f32 a) { return fabsf(a) < FLT_MIN ? copysignf(0, a) : a; }

// A NaN gives 0.
static OUTLINED f32 saturate(f32 a) { return a > 1 ? 1 : a > 0 ? a : 0; }

static OUTLINED long double clamp(long double a, long double lowest, long double highest) {
    return a < lowest ? lowest : a > highest ? highest : a;
}

// The card multiplies by a reciprocal, which is 0 for a huge divisor.
static OUTLINED f32 approximate_quotient(f32 a, f32 b) {
    return fabsf(b) > 0x1p126f ? a * copysignf(0, b) : a / b;
}

// The coarse float64 instructions read and write only the upper 32 bits, and flush subnormal numbers.
static OUTLINED f64 upper_word(f64 a) {
    return fabs(a) < DBL_MIN ? copysign(0, a) : f64_of_bits(bits_of_f64(a) >> 32 << 32);
}

// A card does not trap on a division by zero, and leaves the result unspecified.
static OUTLINED s128 quotient(s128 a, s128 b) { return b == 0 ? -1 : a / b; }

INLINE u32 bit_length(u64 a) { return a == 0 ? 0 : 64 - __builtin_clzll(a); }

static OUTLINED u64 reverse_bits(u64 a) {
    u64 reversed = 0;
    for (int bit = 0; bit < 64; bit++) reversed |= (a >> bit & 1) << (63 - bit);
    return reversed;
}

// The bits of a field that lie above the top of `a` are copies of its sign, or 0 if it has none.
static OUTLINED u64 extract_field(s128 a, u8 start, u8 length, bool is_signed) {
    if (length == 0) return 0;
    int unused = 128 - (length < 64 ? length : 64);
    u128 at_top = (u128)(a >> (start < 64 ? start : 64)) << unused;
    return is_signed ? (u64)((s128)at_top >> unused) : (u64)(at_top >> unused);
}

static OUTLINED u64 insert_field(u64 field, u64 into, u8 start, u8 length) {
    if (start >= 64) return into;
    u64 mask = (length < 64 ? ((u64)1 << length) - 1 : ~(u64)0) << start;
    return (into & ~mask) | (field << start & mask);
}

// Each of four nibbles picks one of eight bytes, and its top bit asks for that byte's sign instead.
static OUTLINED u32 permute(u32 low, u32 high, u32 nibbles) {
    u64 bytes = (u64)high << 32 | low;
    u32 result = 0;
    for (int place = 0; place < 4; place++, nibbles >>= 4) {
        s8 byte = bytes >> 8 * (nibbles & 7);
        result |= (u32)(u8)(nibbles & 8 ? byte >> 7 : byte) << 8 * place;
    }
    return result;
}

// Applies any function of three bits, given as its truth table, to each position.
static OUTLINED u32 look_up_logic(u32 a, u32 b, u32 c, u8 table) {
    u32 result = 0;
    for (int row = 0; row < 8; row++) {
        if (table >> row & 1) result |= (row & 4 ? a : ~a) & (row & 2 ? b : ~b) & (row & 1 ? c : ~c);
    }
    return result;
}
