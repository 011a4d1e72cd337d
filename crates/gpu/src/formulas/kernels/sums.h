// The sums behind the loss and linear scaling, over one chunk of rows. The host adds the chunks.
//
// Every sum is taken in an order that the layout alone fixes. Rows of padding repeat the last row
// with a weight of zero, so they add nothing and are finite whenever the real rows are.

// A thread's weighted sums of d = prediction - shift, and of the target y.
typedef struct {
    cell shift, weight, target, sum, squares, products;
} moments;

// `target` and `weights` point at the thread's first pack of each column.
INLINE cell squared_errors(const cell *predictions, GLOBAL const real *target, GLOBAL const real *weights) {
    cell y[CELLS], w[CELLS], total = ZERO;
    load_cells(y, target);
    load_cells(w, weights);
    EACH_CELL {
        const cell error = predictions[i] - y[i];
        total += w[i] * error * error;
    }
    return total;
}

INLINE cell weighted_sum(const cell *values, GLOBAL const real *weights) {
    cell w[CELLS], total = ZERO;
    load_cells(w, weights);
    EACH_CELL total += w[i] * values[i];
    return total;
}

#if FUNCTIONS
INLINE cell log_losses(const cell *predictions, GLOBAL const real *target, GLOBAL const real *weights) {
    cell y[CELLS], w[CELLS], odds, total = ZERO;
    load_cells(y, target);
    load_cells(w, weights);
    EACH_CELL total += w[i] * log_loss(predictions[i], y[i], &odds);
    return total;
}
#endif

// Raw sums of squares cancel, so each thread shifts its predictions by the mean of its first ones.
INLINE void add_moments(
    moments *total, bool first, const cell *predictions, GLOBAL const real *target, GLOBAL const real *weights
) {
    cell y[CELLS], w[CELLS], weight = ZERO;
    load_cells(y, target);
    load_cells(w, weights);
    EACH_CELL weight += w[i];
    if (first) {
        cell level = ZERO;
        EACH_CELL level += w[i] * predictions[i];
        total->shift = weight > ZERO ? level / weight : ZERO;
    }
    cell targets = ZERO, sum = ZERO, squares = ZERO, products = ZERO;
    EACH_CELL {
        const cell d = predictions[i] - total->shift, weighted = w[i] * d;
        targets += w[i] * y[i];
        sum += weighted;
        squares += weighted * d;
        products += weighted * y[i];
    }
    total->weight += weight;
    total->target += targets;
    total->sum += sum;
    total->squares += squares;
    total->products += products;
}

// Replaces each of `count` values, at most 3, by its sum over the group. Every thread must call it.
INLINE void sum_over_group(real *values, int count, LOCAL real *scratch) {
#if MAX_THREADS > 1
    LOCAL real *mine = scratch + THREAD;
    UNROLLED for (int k = 0; k < count; k++) mine[k * MAX_THREADS] = values[k];
    BARRIER();
    for (uint stride = THREADS / 2; stride != 0; stride /= 2) {
        if (THREAD < stride) {
            UNROLLED for (int k = 0; k < count; k++) mine[k * MAX_THREADS] += mine[k * MAX_THREADS + stride];
        }
        BARRIER();
    }
    UNROLLED for (int k = 0; k < count; k++) values[k] = scratch[k * MAX_THREADS];
    BARRIER();
#endif
}

// Moves every thread's sums to one shift, the mean of the chunk, and adds them.
// `out` gets the shift, the sum, the squares and the products.
INLINE void write_moments(const moments *mine, GLOBAL real *out, LOCAL real *scratch) {
    real mean[2] = {cell_sum(mine->weight * mine->shift + mine->sum), cell_sum(mine->weight)};
    sum_over_group(mean, 2, scratch);
    const real shift = mean[1] > (real)0 ? mean[0] / mean[1] : (real)0;

    const cell moved = mine->shift - (cell)(shift), sum = mine->sum + mine->weight * moved;
    real sums[3] = {
        cell_sum(sum),
        cell_sum(mine->squares + moved * (mine->sum + sum)),
        cell_sum(mine->products + moved * mine->target),
    };
    sum_over_group(sums, 3, scratch);
    if (THREAD == 0) {
        out[0] = shift;
        out[1] = sums[0];
        out[2] = sums[1];
        out[3] = sums[2];
    }
}
