// The normal equations of one formula: a group's pass over a chunk of rows, and their Cholesky factor.
//
// Threads hold rows while the tape runs, and then entries of the matrix while they multiply its columns.
// So no sum crosses threads, and each is taken in an order that the layout alone fixes.
//
// A pass writes the loss and then `[J r]' [J r]`: its lower triangle, in blocks of 2 x 2, which halve the
// loads. A pass that only assesses writes, for each divisor, whether it was ever <= 0 and ever >= 0.

#define TRIANGLE(n) ((n) * ((n) + 1) / 2)
#define ENTRY(row, column) (1 + 4 * (TRIANGLE((row) / 2) + (column) / 2) + (row) % 2 * 2 + (column) % 2)
#define STRIP_PACKS (WARP * PACKS)
#define EACH_PACK_CELL UNROLLED for (int i = 0; i < PACK_CELLS; i++)

INLINE real pack_sum(const cell *cells) {
#if PACK_CELLS == 1
    return cell_sum(cells[0]);
#elif PACK_CELLS == 2
    return cells[0] + cells[1];
#else
    return (cells[0] + cells[1]) + (cells[2] + cells[3]);
#endif
}

INLINE void add_products(GLOBAL const plan *formula, TAPE const pack *tape, bool first, GLOBAL real *sums) {
    GLOBAL const uint *columns = columns_of(formula);
    const uint blocks = TRIANGLE(formula->parameters / 2 + 1);
    ROLLED for (uint block = THREAD, row = 0, column = THREAD; block < blocks; block += WARP, column += WARP) {
        while (column > row) {
            column -= ++row;
        }
        TAPE const pack *sides[4];
        GLOBAL real *out = sums + 1 + 4 * block;
        real before[4];
        cell products[4][PACK_CELLS];
        UNROLLED for (int k = 0; k < 4; k++) {
            sides[k] = tape + columns[2 * (k < 2 ? row : column) + k % 2] * SLOT_PACKS;
            before[k] = first ? (real)0 : out[k];
            EACH_PACK_CELL products[k][i] = ZERO;
        }
        _Pragma("unroll 4") for (int p = 0; p < STRIP_PACKS; p++) {
            cell values[4][PACK_CELLS];
            UNROLLED for (int k = 0; k < 4; k++) unpack(values[k], sides[k][p]);
            UNROLLED for (int k = 0; k < 4; k++) {
                EACH_PACK_CELL products[k][i] = fma(values[k / 2][i], values[2 + k % 2][i], products[k][i]);
            }
        }
        UNROLLED for (int k = 0; k < 4; k++) out[k] = before[k] + pack_sum(products[k]);
    }
}

INLINE void add_signs(GLOBAL const plan *formula, TAPE const pack *tape, bool first, GLOBAL real *sums) {
    ROLLED for (uint k = THREAD; k < formula->divisors; k += WARP) {
        TAPE const pack *divisor = tape + divisors_of(formula)[k] * SLOT_PACKS;
        cell low = ZERO, high = ZERO;
        ROLLED for (int p = 0; p < STRIP_PACKS; p++) {
            cell values[PACK_CELLS];
            unpack(values, divisor[p]);
            EACH_PACK_CELL {
                low = values[i] <= ZERO ? ONE : low;
                high = values[i] >= ZERO ? ONE : high;
            }
        }
        GLOBAL real *out = sums + 1 + 2 * k;
        out[0] = (first ? (real)0 : out[0]) + cell_sum(low);
        out[1] = (first ? (real)0 : out[1]) + cell_sum(high);
    }
}

// Puts the seed of the backward sweep and the residual on the tape, as `evolute_core::Expansion` defines
// them, and returns the loss. After the target comes the root of each row's share of the weight.
INLINE cell expand(const cell *f, GLOBAL const real *target, uint loss, bool differentiating, TAPE pack *mine) {
    cell y[CELLS], w[CELLS], total = ZERO;
    load_cells(y, target);
    load_cells(w, target + STRIP_ROWS);
    const cell one_half = (cell)((real)0.5f);
    if (loss == LOSS_GIVEN) {
        cell predictions[CELLS], values[CELLS], distances[CELLS];
        get(predictions, mine, RESIDUAL_SLOT);
        get(values, mine, LOSS_SLOT);
        get(distances, mine, DISTANCE_SLOT);
        EACH_CELL {
            const cell pull = isfinite(values[i]) ? ONE : (cell)(OUTSIDE);
            const cell weight = one_half * pull * f[i] / distances[i];
            const cell root = sqrt(weight > ZERO ? weight : ZERO), residual = (y[i] - predictions[i]) * root;
            const cell level = pull == ONE ? values[i] : residual * residual;
            total += w[i] * w[i] * (differentiating ? level : values[i]);
            y[i] = residual * w[i];
            w[i] *= root;
        }
    } else if (loss == LOSS_LOGISTIC) {
        EACH_CELL {
            cell odds;
            total += w[i] * w[i] * log_loss(f[i], y[i], &odds);
            const cell chance = odds / (ONE + odds);
            const cell root = sqrt(one_half * maximum(chance / (ONE + odds), (cell)(LEAST_CURVATURE)));
            y[i] = one_half * (f[i] > ZERO ? y[i] - ONE + chance : y[i] - chance) / root * w[i];
            w[i] *= root;
        }
    } else {
        EACH_CELL {
            y[i] = (y[i] - f[i]) * w[i];
            total += y[i] * y[i];
        }
    }
    PUT(SEED_SLOT, w[i]);
    PUT(RESIDUAL_SLOT, y[i]);
    return total;
}

// Every thread must call it. With no strips it does nothing.
INLINE void pass(
    GLOBAL const plan *formula, GLOBAL const real *constants, GLOBAL const real *table, uint strips,
    uint columns, uint loss, bool differentiating, TAPE pack *tape, GLOBAL real *sums
) {
    TAPE pack *mine = tape + THREAD;
    cell sum = ZERO;
    ROLLED for (uint at = 0; at < strips; at++) {
        GLOBAL const real *strip = table + (size_t)at * columns * STRIP_ROWS + THREAD * PACK;
        cell values[CELLS];
        forward(formula, constants, strip, mine, differentiating, values);
        sum += expand(values, strip + (columns - 2) * STRIP_ROWS, loss, differentiating, mine);
#if WARP == 1
        // Nothing reads the other sums then. A group of several threads would have to agree to stop.
        if (!isfinite(cell_sum(sum))) {
            break;
        }
#endif
        if (differentiating) {
            backward(formula, mine);
        }
        GLOBAL_BARRIER();
        if (differentiating) {
            add_products(formula, tape, at == 0, sums);
        } else {
            add_signs(formula, tape, at == 0, sums);
        }
        GLOBAL_BARRIER();
    }
    TAPE real *losses = (TAPE real *)tape;
    losses[THREAD] = cell_sum(sum);
    GLOBAL_BARRIER();
    if (THREAD == 0 && strips != 0) {
        real total = (real)0;
        ROLLED for (int k = 0; k < WARP; k++) {
            total += losses[k];
        }
        sums[0] = total;
    }
}

// Adds the chunks' sums in order. Kahan's compensation stands in for the float64 that a device may lack.
INLINE void add_chunks(GLOBAL const real *partial, uint chunks, uint stride, uint count, GLOBAL real *sums) {
    ROLLED for (uint k = THREAD; k < count; k += WARP) {
        real total = partial[k], lost = (real)0;
        _Pragma("unroll 4") for (uint chunk = 1; chunk < chunks; chunk++) {
            const real term = partial[chunk * stride + k] - lost, next = total + term;
            lost = (next - total) - term;
            total = next;
        }
        sums[k] = total;
    }
}

INLINE real dot_of(TAPE const real *a, TAPE const real *b, uint count) {
    real sum = (real)0;
    ROLLED for (uint k = 0; k < count; k++) {
        sum = fma(a[k], b[k], sum);
    }
    return sum;
}

// The factor for the first `count` parameters, as `evolute_core::NormalEquations` defines it, with a thread
// to each row. `lower` is a triangle with inverse pivots on its diagonal, 0 for a parameter that is dropped
// as redundant, and its row `count` is the projected residual. Every thread must call it.
INLINE void factorise(
    GLOBAL const plan *formula, GLOBAL const real *sums, uint count, real damping, TAPE real *lower
) {
    ROLLED for (uint column = 0; column < count; column++) {
        TAPE real *known = lower + TRIANGLE(column);
        const real diagonal = sums[ENTRY(column, column)];
        const uint linear = min(formula->linear, column);
        const real beyond_linear = diagonal - dot_of(known, known, linear);
        real pivot = beyond_linear - dot_of(known + linear, known + linear, column - linear);
        if (column >= formula->linear) {
            pivot += damping * beyond_linear;
        }
        const bool kept = pivot > (real)8 * EPSILON * diagonal && diagonal > (real)0;
        const real inverse = kept ? (real)1 / sqrt(pivot) : (real)0;
        ROLLED for (uint row = column + 1 + THREAD; row <= count; row += WARP) {
            TAPE real *rest = lower + TRIANGLE(row);
            const uint source = row == count ? formula->parameters : row;
            rest[column] = kept ? (sums[ENTRY(source, column)] - dot_of(rest, known, column)) * inverse : (real)0;
        }
        if (THREAD == 0) {
            known[column] = inverse;
        }
        GLOBAL_BARRIER();
    }
}

// Replaces the projected residual by the step, and returns the fall in the loss that it promises.
INLINE real solve(TAPE real *lower, uint count) {
    TAPE real *change = lower + TRIANGLE(count);
    const real gain = dot_of(change, change, count);
    ROLLED for (uint row = count; row-- != 0;) {
        TAPE const real *known = lower + TRIANGLE(row);
        if (known[row] != (real)0) {
            const real own = change[row] *= known[row];
            ROLLED for (uint column = 0; column < row; column++) {
                change[column] -= known[column] * own;
            }
        }
    }
    return gain;
}
