// Every part of a step of training, as a tiled matrix product and what is then done with each of its elements.
//
// A group works out one TILE x TILE tile. Batches are small, so to fill a card its threads also share the depth:
// each of SLICES teams sums a part, and the parts are added in a fixed order.

#define SLICES 4
#define ACROSS (TILE / PACK)
// The depth that is in local memory at once.
#define STRIDE 64
// One pack more than a tile's width spreads a transposing store over the banks.
#define LINE (ACROSS + 1)
#define FETCHES (STRIDE * TILE / MAX_THREADS)
#define EACH(i) UNROLLED for (int i = 0; i < PACK; i++)
#define EACH_FETCH UNROLLED for (int f = 0; f < FETCHES; f++)

// As `Task` in plan.rs.
typedef struct {
    uint kind, height, width, depth, left, right, values, slopes, weights;
} Task;

// A thread's share in copying one factor of the product to local memory: every eighth level of the depth, at one
// place along the tile's side.
typedef struct {
    GLOBAL const real *numbers;
    // From one level to the next in `numbers`.
    uint step;
    // The levels from its first to the end of the depth, and those of them that are to be read.
    int levels, stored;
    uint cell;
    real next[FETCHES];
} Copy;

// The factor has `size` places, of which the tile's start at `first`. If `along_depth`, the numbers of one place
// lie together. Neighbouring threads read neighbouring numbers: 8 levels of 4 places, or else 32 places.
INLINE void aim(Copy *copy, GLOBAL const real *numbers, uint size, uint depth, uint first, bool along_depth) {
    const uint place = along_depth ? THREAD / 8 : THREAD % TILE, level = along_depth ? THREAD % 8 : THREAD / TILE;
    copy->numbers = numbers + (along_depth ? (first + place) * depth + level : level * size + first + place);
    copy->step = along_depth ? 1 : size;
    copy->levels = (int)depth - (int)level;
    copy->stored = first + place < size ? copy->levels : 0;
    copy->cell = level * LINE * PACK + place;
}

// Past the last place there are ones, which makes the biases one more row of a matrix.
INLINE void fetch(Copy *copy, const int done) {
    EACH_FETCH copy->next[f] = 8 * f < copy->stored - done ? copy->numbers[(done + 8 * f) * copy->step] : 1.0f;
}

INLINE void stash(const Copy *copy, const int done, LOCAL real *cells) {
    EACH_FETCH if (8 * f < copy->levels - done) cells[copy->cell + 8 * f * LINE * PACK] = copy->next[f];
}

INLINE real activate(const uint activation, const real z, real *slope) {
    if (activation == ACTIVATION_RELU) {
        *slope = z <= 0.0f ? 0.0f : 1.0f;
        return z <= 0.0f ? 0.0f : z;
    }
    if (activation == ACTIVATION_TANH) {
        const real value = tanh(z);
        *slope = 1.0f - value * value;
        return value;
    }
    const real e = exp(fmin(z, MISH_IS_LINEAR)), n = e * (e + 2.0f), r = 1.0f / (n + 2.0f);
    *slope = n * r + 4.0f * z * (e * r) * ((e + 1.0f) * r);
    return z * (n * r);
}

// Group (x, y) has tile x of task `first_task + y`. The batch is `rows` entries of `order` from `first_row` on.
KERNEL run(GLOBAL const Task *RESTRICT tasks, GLOBAL const uint *RESTRICT order, GLOBAL const real *RESTRICT inputs,
           GLOBAL const real *RESTRICT targets, GLOBAL const real *RESTRICT row_weights,
           GLOBAL const real *RESTRICT learning_rates, GLOBAL const real *RESTRICT decays, GLOBAL real *weights,
           GLOBAL real *RESTRICT means, GLOBAL real *RESTRICT squares, GLOBAL real *work, const uint first_task,
           const uint first_row, const uint rows, const uint activation, const uint smoothing, const uint decay,
           const uint step_size) {
    // Both factors, and at the end the teams' sums.
    LOCAL_ARRAY pack near[2 * STRIDE * LINE];
    LOCAL real *cells = (LOCAL real *)near;
    GLOBAL const Task *task = tasks + first_task + GROUP_Y;
    const uint kind = task->kind, width = task->width, padded = (width + TILE - 1) / TILE * TILE;
    const bool updates = kind == KIND_UPDATE;
    const uint height = updates ? task->height + 1 : rows;
    // A remainder here would compile to an instruction that Oclgrind does not know.
    const uint band = GROUP_X / (padded / TILE), top = band * TILE, start = GROUP_X * TILE - band * padded;
    const uint depth = top >= height ? 0 : updates ? rows : task->depth;
    Copy left, right;
    aim(&left, work + task->left, updates ? height - 1 : height, depth, top, !updates);
    aim(&right, (updates ? work : weights) + task->right, width, depth, start, kind == KIND_BACKWARD);

    const uint across = THREAD % ACROSS, down = THREAD / ACROSS % ACROSS, slice = THREAD / (ACROSS * ACROSS);
    const bool is_needed = top + down * PACK < height && start + across * PACK < width;
    real sums[PACK * PACK];
    EACH(i) EACH(j) sums[i * PACK + j] = 0.0f;
    fetch(&left, 0);
    fetch(&right, 0);
    // At least once, because some compilers handle a barrier that may be skipped badly. It is not ROLLED,
    // since Mesa's compiler aborts the process at that pragma on this loop.
    uint done = 0;
    do {
        stash(&left, done, cells);
        stash(&right, done, cells + STRIDE * LINE * PACK);
        BARRIER();
        fetch(&left, done + STRIDE);
        fetch(&right, done + STRIDE);
        const uint levels = is_needed ? min(depth - done, (uint)STRIDE) : 0;
        for (uint level = slice; level < levels; level += SLICES) {
            real a[PACK], b[PACK];
            unpack(a, near[level * LINE + down]);
            unpack(b, near[(STRIDE + level) * LINE + across]);
            EACH(i) EACH(j) sums[i * PACK + j] = fma(a[i], b[j], sums[i * PACK + j]);
        }
        BARRIER();
        done += STRIDE;
    } while (done < depth);
    if (is_needed) {
        EACH(i) STORE_PACK(LOCAL, near + (slice * TILE + down * PACK + i) * ACROSS + across, sums + i * PACK);
    }
    BARRIER();

    const uint column = start + THREAD % TILE, end = column < width ? min(top + TILE, height) : 0;
    ROLLED for (uint row = top + THREAD / TILE; row < end; row += MAX_THREADS / TILE) {
        const uint at = row * width + column;
        LOCAL const real *parts = cells + (row - top) * TILE + THREAD % TILE;
        const real sum = (parts[0] + parts[TILE * TILE]) + (parts[2 * TILE * TILE] + parts[3 * TILE * TILE]);
        GLOBAL real *value = work + task->values + at, *slope = work + task->slopes + at;
        if (updates) {
            const uint w = task->weights + at;
            adam(weights + w, means + w, squares + w, sum, FLOAT_FROM_BITS(step_size) * learning_rates[w],
                 FLOAT_FROM_BITS(decay) * decays[w]);
        } else if (kind == KIND_BACKWARD) {
            *slope *= sum;
        } else if (kind == KIND_HIDDEN) {
            real steepness;
            *value = activate(activation, sum + weights[task->weights + column], &steepness);
            *slope = steepness;
        } else if (kind == KIND_OUTPUT) {
            *value = sum + weights[task->weights + column];
        } else {
            const uint example = order[first_row + row];
            if (kind == KIND_GATHER) {
                // An input is the slope of its scaled value along the scale.
                const real input = inputs[(size_t)example * width + column];
                *value = input * weights[column];
                *slope = input;
                continue;
            }
            const real share = row_weights[example] / (real)rows;
            GLOBAL real *outputs = work + task->values + row * task->height;
            if (kind == KIND_SQUARED) *outputs = share * (*outputs - targets[example]);
            else cross_entropy_slopes(outputs, task->height, targets[example], FLOAT_FROM_BITS(smoothing), share);
        }
    }
}
