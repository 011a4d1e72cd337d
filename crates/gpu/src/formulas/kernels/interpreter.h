// The accumulator machine: runs one program over a thread's cells.
//
// Every thread of a group runs the same program, so no branch here diverges. An instruction fetches an
// operand, applies an operator and may store the result, each chosen by flag bits in its head `x`.
// One switch over every combination is longer: NVRTC makes a deep tree of comparisons of it.
// `encode.rs` writes the instructions.

#define HAS(flag) (now.x & (1u << (FIRST_FLAG + FLAG_##flag)))
#define FIELD(shift) ((now.x >> (shift)) & ((1u << FIELD_BITS) - 1))

// Runs `statement` on each cell `i`, with `slot` standing for the slot of this number. An array indexed
// at run time lives in memory, so the slots that nearly all programs stay within are separate variables.
#if REGISTER_SLOTS
#define WITH_SLOT(number, statement)                                                  \
    if ((number) == 0) { cell *slot = slot0; EACH_CELL statement; }                   \
    else if ((number) == 1) { cell *slot = slot1; EACH_CELL statement; }              \
    else if ((number) == 2) { cell *slot = slot2; EACH_CELL statement; }              \
    else { cell *slot = deep[(number) - REGISTER_SLOTS]; EACH_CELL statement; }
#else
#define WITH_SLOT(number, statement) { cell *slot = deep[number]; EACH_CELL statement; }
#endif

// In the switches below the default is a real operator. With a path that computes nothing, NVRTC
// copies the accumulator at every instruction.
#define APPLY(value) EACH_CELL acc[i] = value; break

INLINE void apply_unary(const instruction now, cell *acc) {
    const uint op = now.x & OP_MASK;
    switch (op) {
    case OP_ABS: APPLY(fabs(acc[i]));
    case OP_SIGN: APPLY(signum(acc[i]));
    case OP_SQRT: APPLY(sqrt(acc[i]));
    case OP_HALF_POWER: APPLY(half_power(acc[i]));
    case OP_WHOLE_POWER: whole_power(acc, now.y, FIELD(EXTRA_SHIFT)); break;
#if FUNCTIONS && INLINE_FUNCTIONS
    case OP_EXP: APPLY(exp(acc[i]));
    case OP_LOG: APPLY(log(acc[i]));
    case OP_SIN: APPLY(sin(acc[i]));
    case OP_COS: APPLY(cos(acc[i]));
#endif
    default:
#if FUNCTIONS
        if (op != OP_NEG) { APPLY(call_function(op, acc[i], ZERO)); }
#endif
        APPLY(-acc[i]);
    }
}

// The binary operators that have no flag of their own.
INLINE void apply_binary(const instruction now, cell *acc, const cell *operand) {
    cell left[CELLS], right[CELLS];
    EACH_CELL {
        left[i] = HAS(REVERSED) ? operand[i] : acc[i];
        right[i] = HAS(REVERSED) ? acc[i] : operand[i];
    }
    const uint op = now.x & OP_MASK;
    switch (op) {
    case OP_MIN: APPLY(minimum(left[i], right[i]));
    case OP_MAX: APPLY(maximum(left[i], right[i]));
    case OP_LESS: APPLY(left[i] < right[i] ? ONE : ZERO);
    case OP_LESSEQUAL: APPLY(left[i] <= right[i] ? ONE : ZERO);
#if FUNCTIONS
    case OP_POW: APPLY(call_function(op, left[i], right[i]));
#endif
    default: APPLY(left[i] == right[i] ? ONE : ZERO);
    }
}

// Leaves the values of the program at `code` in `acc`. `strip` points at the thread's first pack of column 0.
INLINE void run_program(GLOBAL const instruction *code, GLOBAL const real *strip, cell *acc) {
#if REGISTER_SLOTS
    cell slot0[CELLS], slot1[CELLS], slot2[CELLS];
#endif
    cell deep[MAX_SLOTS - REGISTER_SLOTS][CELLS];

    for (;;) {
        const instruction now = *code++;
        if (HAS(UNARY)) {
            apply_unary(now, acc);
        } else {
            cell right[CELLS];
            if (HAS(COLUMN)) {
                load_cells(right, strip + now.y * STRIP_ROWS);
            } else if (HAS(CONSTANT)) {
                EACH_CELL right[i] = (cell)(CONSTANT_OF(now));
            } else {
                WITH_SLOT(now.y, right[i] = slot[i])
            }

            if (HAS(LOAD)) {
                EACH_CELL acc[i] = right[i];
            } else if (HAS(ADD)) {
                EACH_CELL acc[i] += right[i];
            } else if (HAS(MUL)) {
                EACH_CELL acc[i] *= right[i];
            } else if (HAS(SUB)) {
                if (HAS(REVERSED)) {
                    EACH_CELL acc[i] = right[i] - acc[i];
                } else {
                    EACH_CELL acc[i] -= right[i];
                }
            } else if (HAS(DIV)) {
                if (HAS(REVERSED)) {
                    EACH_CELL acc[i] = right[i] / acc[i];
                } else {
                    EACH_CELL acc[i] /= right[i];
                }
            } else if (HAS(WHERE)) {
                WITH_SLOT(FIELD(EXTRA_SHIFT), acc[i] = acc[i] != ZERO ? right[i] : slot[i])
            } else {
                apply_binary(now, acc, right);
            }
        }

        if (HAS(STORE)) {
            const uint number = FIELD(STORE_SHIFT);
#if REGISTER_SLOTS
            // With branches here, NVRTC copies every slot at every instruction.
            EACH_CELL slot0[i] = number == 0 ? acc[i] : slot0[i];
            EACH_CELL slot1[i] = number == 1 ? acc[i] : slot1[i];
            EACH_CELL slot2[i] = number == 2 ? acc[i] : slot2[i];
#endif
            if (number >= REGISTER_SLOTS) {
                EACH_CELL deep[number - REGISTER_SLOTS][i] = acc[i];
            }
        }
        if (HAS(LAST)) {
            return;
        }
    }
}
