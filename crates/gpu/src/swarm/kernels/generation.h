// One generation of a swarm or of differential evolution, as `evolute_core::Generation` describes it.
//
// A group has one point, and its threads take the coordinates in turn. The arithmetic is that of the
// host's `trials.rs`, in the same order, and gives the same bits. `evaluate` is generated, and comes last.

INLINE uint random_bits(uint key, uint place) {
    uint z = key + place * 0x9e3779b9u;
    z = (z ^ (z >> 16)) * 0x7feb352du;
    z = (z ^ (z >> 15)) * 0x846ca68bu;
    return z ^ (z >> 16);
}

INLINE real inside(real moved, real old, real low, real high) {
    return moved < low ? 0.5 * (old + low) : moved > high ? 0.5 * (old + high) : moved;
}

INLINE real joined(uint op, real a, real b) {
    return op == OP_ADD ? a + b : op == OP_MUL ? a * b : op == OP_MIN ? minimum(a, b) : maximum(a, b);
}

// Joins the threads' totals, in order, into one cell. Every thread must call it.
INLINE void join_group(uint op, real total, LOCAL real *scratch, GLOBAL real *out) {
    scratch[THREAD] = total;
    BARRIER();
    if (THREAD == 0) {
        for (uint other = 1; other < WARP; other++) total = joined(op, total, scratch[other]);
        *out = total;
    }
}

// Fills the point's cells past its coordinates, and its column of `values`, whose rows are `count` long.
INLINE void evaluate(GLOBAL const real *reals, GLOBAL const uint *words, GLOBAL real *point, LOCAL real *scratch,
                     GLOBAL real *values, uint count);

#define EACH_COORDINATE for (uint at = THREAD; at < VARIABLES; at += WARP)
#define KEPT(row) (kept + (size_t)(row) * VARIABLES)
#define PLANNED_REAL(index) REAL_FROM_WORDS(plan[2 * (index)], plan[2 * (index) + 1])

// `reals` starts with the lower and the upper bounds. A row of `points` has all of a point's cells.
KERNEL run(GLOBAL const real *reals, GLOBAL const uint *words, GLOBAL const uint *plan, GLOBAL real *points,
           GLOBAL real *velocities, GLOBAL real *kept, GLOBAL real *values, uint task, uint key, uint count, uint first) {
    LOCAL_ARRAY real scratch[WARP];
    const uint number = first + GROUP_X;
    if (task == TASK_KEEP || task == TASK_FETCH) {
        GLOBAL real *copy = task == TASK_KEEP ? KEPT(plan[2 * number + 1]) : values;
        EACH_COORDINATE copy[at] = points[(size_t)plan[2 * number] * POINT_CELLS + at];
        return;
    }
    GLOBAL real *point = points + (size_t)number * POINT_CELLS;
    GLOBAL real *velocity = velocities + (size_t)number * VARIABLES;
    EACH_COORDINATE {
        const uint bits = random_bits(random_bits(key, number), at);
        const real low = reals[at], high = reals[VARIABLES + at];
        if (task == TASK_FLY) {
            const real x = point[at];
            const real pull = (real)(bits & 0xffffu) * (KEPT(number)[at] - x) + (real)(bits >> 16) * (KEPT(plan[number])[at] - x);
            const real moved = inside(x + (INERTIA * velocity[at] + PULL * pull), x, low, high);
            point[at] = moved;
            velocity[at] = moved - x;
        } else if (task == TASK_CROSS) {
            GLOBAL const uint *recipe = plan + 8 * (size_t)number;
            const real x = KEPT(recipe[0])[at];
            const real scale = bits < recipe[4] || at == recipe[5] ? REAL_FROM_WORDS(recipe[6], recipe[7]) : ZERO;
            const real step = (KEPT(recipe[1])[at] - x) + (KEPT(recipe[2])[at] - KEPT(recipe[3])[at]);
            point[at] = inside(x + scale * step, x, low, high);
        } else {
            const real from = PLANNED_REAL(at), to = PLANNED_REAL(VARIABLES + at);
            const real drawn = minimum(from + (real)bits / 4294967296.0 * (to - from), to);
            point[at] = task == TASK_START && number == 0 ? PLANNED_REAL(2 * VARIABLES + at) : drawn;
            velocity[at] = ZERO;
        }
    }
    GLOBAL_BARRIER();
    evaluate(reals, words, point, scratch, values + number, count);
}
