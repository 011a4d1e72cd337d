// Reverse-mode differentiation of one formula over one strip of rows. `tape.rs` writes the plan.
//
// The forward sweep is an accumulator machine that leaves an operator's partial derivatives in slots of
// the tape. The backward sweep multiplies each by its parent's, in place, which turns the slots of the
// constants into the columns of the Jacobian. A derivative that is infinite at a zero base counts as 0.

// The tape is in local memory, unless it is too long for that.
#if LOCAL_TAPE
#define TAPE LOCAL
#else
#define TAPE GLOBAL
#endif

// It is followed by the instructions of both sweeps, and then by three lists: the slots of the Jacobian's
// columns and of the residual, the owner of each parameter, and the slots of the divisors.
typedef struct {
    uint forward, backward, parameters, linear;
    uint moving;   // the first parameters, which a step may change
    uint divisors;
    uint sums;     // how many numbers a pass over some rows writes
    uint unused;
} plan;

INLINE GLOBAL const uint4 *instructions_of(GLOBAL const plan *formula) {
    return (GLOBAL const uint4 *)(formula + 1);
}

INLINE GLOBAL const uint *columns_of(GLOBAL const plan *formula) {
    return (GLOBAL const uint *)(instructions_of(formula) + formula->forward + formula->backward);
}

INLINE GLOBAL const uint *owners_of(GLOBAL const plan *formula) {
    return columns_of(formula) + formula->parameters + 2;
}

INLINE GLOBAL const uint *divisors_of(GLOBAL const plan *formula) {
    return owners_of(formula) + formula->parameters;
}

// `mine` points at the thread's first pack of slot 0.
INLINE void get(cell *cells, TAPE const pack *mine, uint slot) {
    EACH_PACK unpack(cells + p * PACK_CELLS, (mine + slot * SLOT_PACKS)[p * WARP]);
}

#define PUT(slot, value)                                                                     \
    do {                                                                                     \
        TAPE pack *place = mine + (slot) * SLOT_PACKS;                                       \
        EACH_PACK {                                                                          \
            cell part[PACK_CELLS];                                                           \
            UNROLLED for (int i = p * PACK_CELLS; i < (p + 1) * PACK_CELLS; i++) {           \
                part[i - p * PACK_CELLS] = value;                                            \
            }                                                                                \
            STORE_PACK(TAPE, place + p * WARP, part);                                        \
        }                                                                                    \
    } while (0)

// An instruction names slot 0 where it wants nothing kept.
#define KEEP(slot, value) if (slot) PUT(slot, value)

#define IS(flag) (now.x & (1u << (TAPE_FIRST_FLAG + TAPE_##flag)))
#define FLAG(holds) ((holds) ? ONE : ZERO)

OUTLINED cell rare_value(uint op, cell a, cell b) {
    switch (op) {
    case OP_MIN: return minimum(a, b);
    case OP_MAX: return maximum(a, b);
    case OP_LESS: return FLAG(a < b);
    case OP_LESSEQUAL: return FLAG(a <= b);
    case OP_EQUAL: return FLAG(a == b);
    case OP_NEG: return -a;
    case OP_ABS: return fabs(a);
    case OP_SIGN: return signum(a);
    default: return function_of(op, a, b);
    }
}

// The derivative by the first argument, given the value `v`. `operators.rs` generates SLOPE_CASES.
OUTLINED cell rare_slope(uint op, cell a, cell b, cell v) {
    switch (op) {
    case OP_POW: return a == ZERO ? ZERO : b * v / a;
    case OP_MIN: return FLAG(a < b);
    case OP_MAX: return FLAG(a > b);
    case OP_NEG: return -ONE;
    case OP_ABS: return signum(a);
    SLOPE_CASES
    default: return ZERO;
    }
}

OUTLINED cell rare_second_slope(uint op, cell a, cell b, cell v) {
    switch (op) {
    case OP_POW: return v == ZERO ? ZERO : v * call_LOG(a);
    case OP_MIN: return FLAG(a >= b);
    case OP_MAX: return FLAG(a <= b);
    default: return ZERO;
    }
}

// How far from the target `y` a given loss's slope is taken, for a prediction `f` whose loss is `value`.
INLINE cell distance_for_slope(cell f, cell y, cell value, real spread) {
    const cell error = f - y, least = (cell)(NEAREST) * fmin(fabs(y) + fabs(error), (cell)(spread));
    return isfinite(value) ? copysign(fmax(fabs(error), least), error) : least;
}

// Leaves the formula's values in `a`, or under a given loss its slope, with the values and the losses in slots.
// It keeps the partial derivatives if `differentiating`, and else the
// divisors. An instruction is its head, its operand, the slots for its two partial derivatives, and the slots
// for its result and for a divisor or the last argument of `where`.
INLINE void forward(
    GLOBAL const plan *formula, GLOBAL const real *constants, GLOBAL const real *strip, TAPE pack *mine,
    bool differentiating, cell *a
) {
    GLOBAL const uint4 *code = instructions_of(formula);
    EACH_CELL a[i] = ZERO;
    ROLLED for (uint left = formula->forward; left != 0; left--) {
        const uint4 now = *code++;
        const uint op = now.x & OP_MASK, partials = differentiating ? now.z : 0;
        const uint by_a = partials & 0xffffu, by_b = partials >> 16, extra = now.w >> 16;
        const uint divisor = differentiating ? 0 : extra;
        cell b[CELLS];
        real number = (real)0;
        if (IS(COLUMN)) {
            load_cells(b, strip + now.y * STRIP_ROWS);
        } else if (IS(SLOT)) {
            get(b, mine, now.y);
        } else {
            number = constants[now.y];
            EACH_CELL b[i] = (cell)(number);
        }
        if (IS(REVERSED)) {
            EACH_CELL { const cell first = b[i]; b[i] = a[i]; a[i] = first; }
            number = (real)0; // from here on it stands for a constant exponent
        }

        if (op == OP_MUL) {
            KEEP(by_a, b[i]);
            KEEP(by_b, a[i]);
            EACH_CELL a[i] *= b[i];
        } else if (op == OP_LOAD) {
            EACH_CELL a[i] = b[i];
        } else if (op == OP_ADD) {
            EACH_CELL a[i] += b[i];
        } else if (op == OP_SUB) {
            KEEP(by_b, -ONE);
            EACH_CELL a[i] -= b[i];
        } else if (op == OP_DIV) {
            EACH_CELL a[i] /= b[i];
            KEEP(by_a, ONE / b[i]);
            KEEP(by_b, -a[i] / b[i]);
            KEEP(divisor, b[i]);
        } else if (op == OP_SQRT) {
            EACH_CELL a[i] = sqrt(a[i]);
            KEEP(by_a, a[i] == ZERO ? ZERO : ONE / (a[i] + a[i]));
        } else if (op == OP_EXP) {
            EACH_CELL a[i] = call_EXP(a[i]);
            KEEP(by_a, a[i]);
        } else if (op == OP_WHERE) {
            KEEP(by_a, FLAG(a[i] != ZERO));
            KEEP(by_b, FLAG(a[i] == ZERO));
            cell c[CELLS];
            get(c, mine, extra);
            EACH_CELL a[i] = a[i] != ZERO ? b[i] : c[i];
        } else if (op == OP_NUDGE) {
            cell f[CELLS];
            get(f, mine, RESIDUAL_SLOT);
            EACH_CELL a[i] = distance_for_slope(f[i], b[i], a[i], constants[extra]);
            PUT(DISTANCE_SLOT, a[i]);
            EACH_CELL a[i] += b[i];
        } else {
            cell v[CELLS];
            KEEP(divisor, number < (real)0 ? a[i] : ONE);
            if (op == OP_WHOLE_POWER) {
                const uint n = now.x >> POWER_SHIFT & 0xffu;
                EACH_CELL v[i] = a[i];
                if (IS(ROOT)) {
                    EACH_CELL v[i] = half_power(v[i]);
                }
                if (number < (real)0) {
                    EACH_CELL v[i] = ONE / v[i];
                }
                if (n > 1) {
                    whole_power(v, n, now.x >> (POWER_SHIFT + 8));
                }
                KEEP(by_a, a[i] == ZERO ? ZERO : b[i] * v[i] / a[i]);
            } else if (op == OP_POW && number + number != floor(number + number)) {
                // Half the cost of `pow`, for a few ulp, and the derivative needs the logarithm anyway.
                cell logs[CELLS];
                EACH_CELL logs[i] = call_LOG(a[i]);
                EACH_CELL v[i] = call_EXP(logs[i] * b[i]);
                KEEP(by_a, a[i] == ZERO ? ZERO : b[i] * v[i] / a[i]);
                KEEP(by_b, v[i] == ZERO ? ZERO : v[i] * logs[i]);
            } else {
                EACH_CELL v[i] = rare_value(op, a[i], b[i]);
                KEEP(by_a, rare_slope(op, a[i], b[i], v[i]));
                KEEP(by_b, rare_second_slope(op, a[i], b[i], v[i]));
            }
            EACH_CELL a[i] = v[i];
        }
        KEEP(now.w & 0xffffu, a[i]);
    }
}

// An instruction is an operator, and the slots of its result and of its two arguments.
INLINE void backward(GLOBAL const plan *formula, TAPE pack *mine) {
    GLOBAL const uint4 *code = instructions_of(formula) + formula->forward;
    ROLLED for (uint left = formula->backward; left != 0; left--) {
        const uint4 now = *code++;
        cell a[CELLS], b[CELLS];
        get(a, mine, now.z);
        get(b, mine, now.w);
        if (now.x == OP_MUL) {
            PUT(now.y, a[i] * b[i]);
        } else {
            PUT(now.y, a[i] + b[i]);
        }
    }
}
