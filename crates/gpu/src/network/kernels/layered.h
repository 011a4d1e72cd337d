// Every part of a convolutional network's step of training. Tensors lie in `work`, where tables of offsets find their pixels.
//
// The three products of a layer are implicit: entry (row, level) of the left factor is at the sum of two offsets, so no patch
// is ever copied but into local memory. A group works out TALL x WIDE entries. Every other task on tensors gives a group
// BLOCK channels. All barriers stand outside the choice of task, because some compilers handle one that may be skipped badly.

// The depth that is in local memory at once.
#define LEVELS 16
// One pack more than a tile's side spreads a transposing store over the banks.
#define LEFT_LINE (TALL / PACK + 1)
#define RIGHT_LINE (WIDE / PACK + 1)
#define LEFT_FETCHES (LEVELS * TALL / MAX_THREADS)
#define RIGHT_FETCHES (LEVELS * WIDE / MAX_THREADS)
#define LANES (MAX_THREADS / BLOCK)
#define EACH(i) UNROLLED for (int i = 0; i < PACK; i++)

// As `Task` in plan.rs.
typedef struct {
    uint kind, pixels, channels, size, has_biases, has_relu, weights, sums;
    uint output, input, taps, right, gradient, target, heights, widths, line, target_line;
} Task;

// As `Pick` in mod.rs.
typedef struct {
    uint example;
    int down, across;
    real target, weight;
} Pick;

// A thread's share in copying the factors of a product to local memory.
typedef struct {
    GLOBAL const real *left, *right;
    GLOBAL const uint *left_levels, *right_levels;
    // Neighbouring threads read neighbouring numbers, which lie along the depth or along the tile's side.
    bool is_left_deep, is_right_deep;
    uint end;
    uint left_starts[LEFT_FETCHES], right_starts[RIGHT_FETCHES];
    real next_left[LEFT_FETCHES], next_right[RIGHT_FETCHES];
} Factors;

// Marks a row or a column that is past the end, and the row of ones that gives the gradient by the biases.
#define ZEROS 0xffffffffu
#define ONES 0xfffffffeu

INLINE uint place_of(const bool is_deep, const uint side, const int f) {
    return is_deep ? THREAD / LEVELS + f * (MAX_THREADS / LEVELS) : THREAD % side;
}

INLINE uint level_of(const bool is_deep, const uint side, const int f) {
    return is_deep ? THREAD % LEVELS : THREAD / side + f * (MAX_THREADS / side);
}

INLINE void fetch(Factors *factors, const uint done) {
    UNROLLED for (int f = 0; f < LEFT_FETCHES; f++) {
        const uint level = done + level_of(factors->is_left_deep, TALL, f), start = factors->left_starts[f];
        real value = start == ONES ? 1.0f : 0.0f;
        if (level < factors->end && start < ONES) value = factors->left[start + factors->left_levels[level]];
        factors->next_left[f] = value;
    }
    UNROLLED for (int f = 0; f < RIGHT_FETCHES; f++) {
        const uint level = done + level_of(factors->is_right_deep, WIDE, f), start = factors->right_starts[f];
        real value = 0.0f;
        if (level < factors->end && start < ONES) value = factors->right[start + factors->right_levels[level]];
        factors->next_right[f] = value;
    }
}

INLINE void stash(const Factors *factors, LOCAL real *cells) {
    UNROLLED for (int f = 0; f < LEFT_FETCHES; f++) {
        const bool is_deep = factors->is_left_deep;
        cells[level_of(is_deep, TALL, f) * LEFT_LINE * PACK + place_of(is_deep, TALL, f)] = factors->next_left[f];
    }
    UNROLLED for (int f = 0; f < RIGHT_FETCHES; f++) {
        const bool is_deep = factors->is_right_deep;
        const uint line = LEVELS * LEFT_LINE + level_of(is_deep, WIDE, f) * RIGHT_LINE;
        cells[line * PACK + place_of(is_deep, WIDE, f)] = factors->next_right[f];
    }
}

INLINE real relu(const real z) {
    return z <= 0.0f ? 0.0f : z;
}

// Pools a window, or takes the gradient back to it. The first of its greatest values gets all of that.
INLINE void pool(GLOBAL const Task *task, GLOBAL const uint *tables, GLOBAL real *work, const uint pixel, const uint channel) {
    const uint kind = task->kind, height = tables[task->heights + pixel], width = tables[task->widths + pixel];
    GLOBAL const real *window = work + tables[task->input + pixel] + channel;
    GLOBAL real *output = work + tables[task->output + pixel] + channel;
    if (kind == KIND_MAXPOOL || kind == KIND_AVERAGE) {
        real most = window[0], sum = 0.0f;
        ROLLED for (uint y = 0; y < height; y++) ROLLED for (uint x = 0; x < width; x++) {
            const real value = window[y * task->line + x * task->channels];
            most = value > most ? value : most;
            sum += value;
        }
        *output = kind == KIND_MAXPOOL ? most : sum / (real)(height * width);
        return;
    }
    GLOBAL real *target = work + tables[task->target + pixel] + channel;
    const real most = *output;
    real slope = work[tables[task->gradient + pixel] + channel];
    ROLLED for (uint y = 0; y < height; y++) ROLLED for (uint x = 0; x < width; x++) {
        real share = slope / (real)(height * width);
        if (kind == KIND_MAXPOOLBACKWARD) {
            share = window[y * task->line + x * task->channels] == most ? slope : 0.0f;
            slope -= share;
        }
        target[y * task->target_line + x * task->channels] = share;
    }
}

// The batch is `rows` of the `picks` from `first_row` on. `part` is the depth of a slice of a gradient, the rows of a group
// in a normalisation, or the number of sums that an update adds.
KERNEL run(GLOBAL const Task *RESTRICT tasks, GLOBAL const uint *RESTRICT tables, GLOBAL const Pick *RESTRICT picks,
           GLOBAL const real *RESTRICT inputs, GLOBAL const real *RESTRICT learning_rates,
           GLOBAL const real *RESTRICT decays, GLOBAL real *weights, GLOBAL real *RESTRICT means,
           GLOBAL real *RESTRICT squares, GLOBAL real *work, const uint index, const uint first_row, const uint rows,
           const uint part, const uint smoothing, const uint decay, const uint step_size) {
    LOCAL_ARRAY pack near[LEVELS * (LEFT_LINE + RIGHT_LINE)];
    LOCAL real *cells = (LOCAL real *)near;
    GLOBAL const Task *task = tasks + index;
    const uint kind = task->kind, channels = task->channels, pixels = rows * task->pixels;
    const bool is_gradient = kind == KIND_GRADIENT, is_product = is_gradient || kind == KIND_FORWARD || kind == KIND_BACKWARD;

    // A gradient has a row for each value of a patch, and its depth is cut into slices. The others have a row for each pixel.
    const uint padded = (channels + WIDE - 1) / WIDE * WIDE;
    // A remainder here would compile to an instruction that Oclgrind does not know.
    const uint band = GROUP_X / (padded / WIDE), top = band * TALL, start = GROUP_X * WIDE - band * padded;
    const uint stored = is_gradient ? task->size : pixels, height = stored + (is_gradient ? task->has_biases : 0);
    uint done = is_gradient ? GROUP_Y * part : 0;
    Factors factors;
    factors.left = work;
    factors.right = is_gradient ? work : weights;
    factors.left_levels = tables + (is_gradient ? task->input : task->taps);
    factors.right_levels = tables + task->right;
    factors.is_left_deep = !is_gradient;
    factors.is_right_deep = kind == KIND_BACKWARD;
    factors.end = !is_product ? 0 : is_gradient ? min(pixels, done + part) : task->size;
    UNROLLED for (int f = 0; f < LEFT_FETCHES; f++) {
        const uint row = top + place_of(factors.is_left_deep, TALL, f);
        factors.left_starts[f] = row < height ? ONES : ZEROS;
        if (is_product && row < stored) factors.left_starts[f] = tables[(is_gradient ? task->taps : task->input) + row];
    }
    UNROLLED for (int f = 0; f < RIGHT_FETCHES; f++) {
        const uint column = start + place_of(factors.is_right_deep, WIDE, f);
        factors.right_starts[f] = column < channels ? column * task->line : ZEROS;
    }
    const uint across = THREAD % (WIDE / PACK), down = THREAD / (WIDE / PACK);
    const bool is_needed = is_product && top + down * PACK < height && start + across * PACK < channels;
    real sums[PACK * PACK];
    EACH(i) EACH(j) sums[i * PACK + j] = 0.0f;
    fetch(&factors, done);
    do {
        if (is_product) stash(&factors, cells);
        BARRIER();
        done += LEVELS;
        fetch(&factors, done);
        if (is_needed) {
            for (uint level = 0; level < LEVELS; level++) {
                real a[PACK], b[PACK];
                unpack(a, near[level * LEFT_LINE + down]);
                unpack(b, near[LEVELS * LEFT_LINE + level * RIGHT_LINE + across]);
                EACH(i) EACH(j) sums[i * PACK + j] = fma(a[i], b[j], sums[i * PACK + j]);
            }
        }
        BARRIER();
    } while (done < factors.end);
    if (is_needed) {
        EACH(i) {
            const uint row = top + down * PACK + i;
            if (row >= height) continue;
            GLOBAL real *out = work + (is_gradient ? task->sums + (GROUP_Y * height + row) * channels : tables[task->output + row]);
            EACH(j) {
                const uint column = start + across * PACK + j;
                if (column >= channels) continue;
                real sum = sums[i * PACK + j];
                if (!is_gradient && task->has_biases) sum += weights[task->weights + column];
                out[column] = task->has_relu ? relu(sum) : sum;
            }
        }
    }

    // A normalisation takes two sums in each channel, over the pixels of one group of rows. It keeps five numbers for each
    // channel: the group's terms of the three gradients, and its own mean and variance.
    const uint lane = THREAD / BLOCK, channel = GROUP_Y * BLOCK + THREAD % BLOCK;
    const bool is_forward = kind == KIND_NORMALISE, normalises = is_forward || kind == KIND_NORMALISEBACKWARD;
    const uint first = GROUP_X * part * task->pixels, end = min(pixels, first + part * task->pixels);
    GLOBAL real *kept = work + (normalises ? task->sums + GROUP_X * 5 * channels + channel : 0);
    real origin = 0.0f;
    if (normalises) {
        // Sums of the differences from one value do not cancel.
        origin = is_forward ? work[tables[task->input + first] + channel] : kept[3 * channels];
        real plain = 0.0f, moment = 0.0f;
        for (uint pixel = first + lane; pixel < end; pixel += LANES) {
            const real difference = work[tables[task->input + pixel] + channel] - origin;
            const real term = is_forward ? difference : work[tables[task->gradient + pixel] + channel];
            plain += term;
            moment += term * difference;
        }
        cells[THREAD] = plain;
        cells[MAX_THREADS + THREAD] = moment;
    }
    BARRIER();
    if (normalises) {
        const real count = (real)(end - first);
        real plain = 0.0f, moment = 0.0f;
        ROLLED for (uint other = THREAD % BLOCK; other < MAX_THREADS; other += BLOCK) {
            plain += cells[other];
            moment += cells[MAX_THREADS + other];
        }
        const real level = plain / count, mean = is_forward ? origin + level : origin;
        const real variance = is_forward ? fmax(moment / count - level * level, 0.0f) : kept[4 * channels];
        const real scale = 1.0f / sqrt(variance + VARIANCE_FLOOR), bias = weights[task->weights + channel];
        for (uint pixel = first + lane; pixel < end; pixel += LANES) {
            const real centred = work[tables[task->input + pixel] + channel] - mean;
            if (is_forward) {
                work[tables[task->output + pixel] + channel] = relu(centred * scale + bias);
            } else {
                const real slope = work[tables[task->gradient + pixel] + channel];
                work[tables[task->target + pixel] + channel] = scale * (slope - level - centred * (moment * scale * scale / count));
            }
        }
        if (lane == 0 && is_forward) {
            kept[channels] = mean * (count / (real)pixels);
            kept[2 * channels] = variance * (count / (real)pixels);
            kept[3 * channels] = mean;
            kept[4 * channels] = variance;
        } else if (lane == 0) {
            kept[0] = plain;
        }
    }
    if (is_product || normalises) return;

    const uint item = GROUP_X * MAX_THREADS + THREAD, pixel = GROUP_X * LANES + lane;
    if (kind == KIND_UPDATE) {
        if (item >= task->size) return;
        real slope = 0.0f;
        for (uint each = 0; each < part; each++) slope += work[task->sums + each * task->line + item];
        const uint w = task->weights + item;
        adam(weights + w, means + w, squares + w, slope, FLOAT_FROM_BITS(step_size) * learning_rates[w],
             FLOAT_FROM_BITS(decay) * decays[w]);
    } else if (kind == KIND_GATHER) {
        // Here `heights` and `widths` give each pixel's place, `size` is the height and `line` the width.
        if (item >= task->pixels) return;
        GLOBAL const Pick *pick = picks + first_row + GROUP_Y;
        const int y = max(0, min((int)tables[task->heights + item] + pick->down, (int)task->size - 1));
        const int x = max(0, min((int)tables[task->widths + item] + pick->across, (int)task->line - 1));
        GLOBAL const real *from = inputs + ((size_t)pick->example * task->pixels + y * task->line + x) * channels;
        GLOBAL real *to = work + tables[task->output + GROUP_Y * task->pixels + item];
        ROLLED for (uint c = 0; c < channels; c++) to[c] = from[c];
    } else if (kind == KIND_SQUARED || kind == KIND_CROSSENTROPY) {
        if (item >= rows) return;
        GLOBAL const Pick *pick = picks + first_row + item;
        GLOBAL const real *outputs = work + tables[task->output + item];
        GLOBAL real *slopes = work + tables[task->gradient + item];
        const real share = pick->weight / (real)rows;
        if (kind == KIND_SQUARED) {
            *slopes = share * (*outputs - pick->target);
            return;
        }
        ROLLED for (uint c = 0; c < channels; c++) slopes[c] = outputs[c];
        cross_entropy_slopes(slopes, channels, pick->target, FLOAT_FROM_BITS(smoothing), share);
    } else if (pixel >= pixels) {
        return;
    } else if (kind == KIND_RELUBACKWARD) {
        if (work[tables[task->output + pixel] + channel] <= 0.0f) work[tables[task->gradient + pixel] + channel] = 0.0f;
    } else if (kind == KIND_COPY || kind == KIND_ADD) {
        real sum = work[tables[task->input + pixel] + channel];
        if (kind == KIND_ADD) sum += work[tables[task->right + pixel] + channel];
        work[tables[task->output + pixel] + channel] = sum;
    } else {
        pool(task, tables, work, pixel, channel);
    }
}
