// Screens a run of an enumeration's pairs, one to a thread at a time, and keeps the best in local memory.
//
// A score is positive, so its bits rank as it does. Ties go to the earlier pair, so the list does not depend on the
// order in which threads reach it.

#define NO_SCORE 0xffffffffu
// Where the basis leaves less than this share of a column's squares, their difference has too few digits.
#define CANCELLATION 0.001f
#define EACH_BASIS UNROLLED for (int v = 2; v < VECTORS; v++)

typedef struct {
    uint rows, join, outer;
    // It is NaN unless the formulas are in logarithms.
    real log_offset;
} Form;

// A formula's values on CELLS rows from `first` on.
INLINE void values_of(real *values, const Form form, GLOBAL const real *left, GLOBAL const real *right,
                      const uint first) {
    real others[CELLS];
    left += first * LANES;
    right += first * LANES;
    EACH_CELL {
        values[i] = left[i * LANES];
        others[i] = right[i * LANES];
    }
    if (form.join == OP_MUL) {
        EACH_CELL values[i] *= others[i];
    } else if (form.join == OP_DIV) {
        EACH_CELL values[i] /= others[i];
    } else {
        EACH_CELL values[i] += form.join == OP_SUB ? -others[i] : others[i];
    }
    if (form.outer == OUTER_RECIPROCAL) {
        EACH_CELL values[i] = ONE / values[i];
    } else if (form.outer == OP_SQRT) {
        EACH_CELL values[i] = sqrt(values[i]);
    } else if (form.outer == OP_SIN) {
        EACH_CELL values[i] = call_SIN(values[i]);
    } else if (form.outer == OP_COS) {
        EACH_CELL values[i] = call_COS(values[i]);
    } else if (form.outer != OUTER_PLAIN) {
        EACH_CELL values[i] = call_function(form.outer, values[i], ZERO);
    }
    if (form.log_offset == form.log_offset) {
        EACH_CELL values[i] = call_LOG(fabs(values[i] + form.log_offset) + LEAST_NORMAL);
    }
}

// One row's multiplier, its residual, and its entry in each vector of the basis.
INLINE void load_entries(real *entries, GLOBAL const real *regressand, const uint first, const int place) {
    GLOBAL const pack *packs = (GLOBAL const pack *)(regressand + first * VECTORS) + place * VECTORS / PACK;
    UNROLLED for (int p = 0; p < VECTORS / PACK; p++) unpack(entries + p * PACK, packs[p]);
}

// The share of the residual's squares that a formula leaves, or NaN if it is passed over.
INLINE real unexplained(const Form form, GLOBAL const real *regressand, GLOBAL const real *left,
                        GLOBAL const real *right) {
    real values[CELLS], entries[VECTORS], overlaps[VECTORS];
    real squares = ZERO, with_residual = ZERO;
    EACH_BASIS overlaps[v] = ZERO;
    ROLLED for (uint first = 0; first < form.rows; first += CELLS) {
        values_of(values, form, left, right, first);
        EACH_CELL {
            load_entries(entries, regressand, first, i);
            const real value = values[i] * entries[0];
            squares = fma(value, value, squares);
            with_residual = fma(value, entries[1], with_residual);
            EACH_BASIS overlaps[v] = fma(value, entries[v], overlaps[v]);
        }
    }
    real fresh = squares;
    EACH_BASIS fresh = fma(-overlaps[v], overlaps[v], fresh);
    if (squares > LEAST_SQUARES && fresh < squares * CANCELLATION) {
        fresh = with_residual = ZERO;
        ROLLED for (uint first = 0; first < form.rows; first += CELLS) {
            values_of(values, form, left, right, first);
            EACH_CELL {
                load_entries(entries, regressand, first, i);
                real rest = values[i] * entries[0];
                EACH_BASIS rest = fma(-overlaps[v], entries[v], rest);
                fresh = fma(rest, rest, fresh);
                with_residual = fma(rest, entries[1], with_residual);
            }
        }
    }
    // This is also false where the squares are not finite.
    const bool is_new = squares > LEAST_SQUARES && fresh > squares * LEAST_NEW_SHARE;
    return is_new ? fmax(ONE - with_residual * with_residual / fresh, LEAST_UNEXPLAINED) : FLOAT_FROM_BITS(NO_SCORE);
}

// `lists` gets `count` entries from each group, in order: the bits of a score, and the number of its pair.
KERNEL run(GLOBAL const real *RESTRICT input, GLOBAL uint *RESTRICT lists, const uint left_values,
           const uint left_penalties, const uint right_values, const uint right_penalties, const uint rows,
           const uint first_left, const uint rights, const uint pairs, const uint run_length, const uint count,
           const uint join, const uint outer, const uint log_offset) {
    // The best so far, and the formulas of this round that beat the last of those.
    LOCAL_ARRAY uint scores[MOST_KEPT + MAX_THREADS], numbers[MOST_KEPT + MAX_THREADS];
    LOCAL_ARRAY uint arrivals;
    const Form form = {rows, join, outer, FLOAT_FROM_BITS(log_offset)};
    if (THREAD < count) {
        scores[THREAD] = NO_SCORE;
        numbers[THREAD] = THREAD;
    }
    if (THREAD == 0) arrivals = 0;
    BARRIER();

    const uint end = min(pairs, (GROUP_X + 1) * run_length);
    uint ranked = 0;
    ROLLED for (uint first = GROUP_X * run_length; first < end; first += MAX_THREADS) {
        const uint pair = first + THREAD;
        uint score = NO_SCORE;
        if (pair < end) {
            // A remainder beside its quotient compiles to an instruction that Oclgrind cannot follow.
            const uint left = first_left + pair / rights, right = (pair + first_left * rights) - left * rights;
            const real share = unexplained(form, input, input + left_values + left / LANES * LANES * rows + left % LANES,
                                           input + right_values + right / LANES * LANES * rows + right % LANES);
            const real penalised = share * (input[right_penalties + right] * input[left_penalties + left]);
            if (penalised == penalised) score = BITS_OF_FLOAT(penalised);
        }
        const bool arrives = score < scores[count - 1];
        if (arrives) {
            const uint place = count + ATOMIC_INCREMENT(&arrivals) - ranked;
            scores[place] = score;
            numbers[place] = pair;
        }
        BARRIER();

        // A thread finds the new places of its own arrival and of one old entry, by counting those that come before.
        const uint listed = count + arrivals - ranked;
        ranked += listed - count;
        const bool holds = THREAD < count && listed > count;
        const uint old_score = holds ? scores[THREAD] : 0, old_pair = holds ? numbers[THREAD] : 0;
        uint place = 0, old_place = 0;
        if (arrives || holds) {
            ROLLED for (uint at = 0; at < listed; at++) {
                const uint other = scores[at], other_pair = numbers[at];
                place += other < score || (other == score && other_pair < pair);
                old_place += other < old_score || (other == old_score && other_pair < old_pair);
            }
        }
        BARRIER();
        if (arrives && place < count) {
            scores[place] = score;
            numbers[place] = pair;
        }
        if (holds && old_place < count) {
            scores[old_place] = old_score;
            numbers[old_place] = old_pair;
        }
        BARRIER();
    }
    if (THREAD < count) {
        lists[2 * (GROUP_X * count + THREAD)] = scores[THREAD];
        lists[2 * (GROUP_X * count + THREAD) + 1] = numbers[THREAD];
    }
}
