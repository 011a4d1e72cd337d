// The operators on one cell, where C has no operator or function that means the same.
//
// Functions are the device library's accurate ones. The fast intrinsics are wrong for large arguments.

// Unlike fmin and fmax, these pass NaN on.
INLINE cell minimum(cell a, cell b) { return (a < b || a != a) ? a : b; }
INLINE cell maximum(cell a, cell b) { return (a > b || a != a) ? a : b; }

INLINE cell signum(cell a) { return a > ZERO ? ONE : a < ZERO ? -ONE : a == a ? ZERO : a; }

// a**0.5, which unlike sqrt takes -0 to +0 and -inf to +inf. Zero is selected, since Mesa drops a `fabs`
// around a root.
INLINE cell half_power(cell a) {
    const cell infinity = (cell)((real)FLOAT_FROM_BITS(0x7f800000u));
    return a == -infinity ? infinity : a == ZERO ? ZERO : sqrt(a);
}

// acc**n by squaring. `top` is the highest set bit of n.
INLINE void whole_power(cell *acc, uint n, uint top) {
    cell base[CELLS];
    EACH_CELL base[i] = acc[i];
    uint bit = top >> 1;
    do {
        EACH_CELL acc[i] *= acc[i];
        if (n & bit) {
            EACH_CELL acc[i] *= base[i];
        }
    } while (bit >>= 1);
}

#if FUNCTIONS

#if PACKED_CELLS
OUTLINED real one_trigonometric(uint op, real a) {
    return op == OP_SIN ? sin(a) : op == OP_COS ? cos(a) : tan(a);
}

// In PoCL 3.1, one huge or non-finite lane spoils the other lanes of these functions. So such lanes are
// kept out of the vector, and worked out one by one.
INLINE cell trigonometric(uint op, cell a) {
    const cell limit = (cell)((real)(1 << 22));
    const cell tame = fabs(a) < limit ? a : ZERO;
    union { cell whole; real lanes[PACK]; } argument = {a}, result;
    result.whole = op == OP_SIN ? sin(tame) : op == OP_COS ? cos(tame) : tan(tame);
    result.whole = fabs(a) < limit ? result.whole : a - a;
    if (any(fabs(a) >= limit)) {
        for (int lane = 0; lane < PACK; lane++) {
            if (fabs(argument.lanes[lane]) >= limit.s0 && isfinite(argument.lanes[lane])) {
                result.lanes[lane] = one_trigonometric(op, argument.lanes[lane]);
            }
        }
    }
    return result.whole;
}
#endif

// `formulas/operators.rs` generates FUNCTION_CASES and OWN_CALLS from the operator table.
INLINE cell function_of(uint op, cell a, cell b) {
    switch (op) {
    FUNCTION_CASES
#if PACKED_CELLS
    case OP_SIN: case OP_COS: case OP_TAN: return trigonometric(op, a);
#else
    case OP_SIN: return sin(a);
    case OP_COS: return cos(a);
    case OP_TAN: return tan(a);
#endif
    case OP_POW: return pow(a, b);
    // An operator without a case here must fail the self-test, not pass for another.
    default: return ZERO;
    }
}

// Out of line, so that a kernel holds one copy of each long function and not one for each cell. Where the
// operator is known, a call of its own leaves the other functions out of the kernel.
OUTLINED cell call_function(uint op, cell a, cell b) { return function_of(op, a, b); }
OUTLINED cell call_POW(cell a, cell b) { return pow(a, b); }
#define OWN_CALL(name) OUTLINED cell call_##name(cell a) { return function_of(OP_##name, a, ZERO); }
OWN_CALLS

// The log loss of the log odds `f`, as `evolute_core::Loss` defines it. It also gives the odds of the less
// likely class, in terms of which nothing overflows or cancels.
INLINE cell log_loss(cell f, cell y, cell *odds) {
    *odds = call_EXP(-fabs(f));
    return fabs(f) * (f > ZERO ? ONE - y : y) + call_LOG(ONE + *odds);
}

#endif
