// The decisions of `evolute_core::levenberg_marquardt` and `evolute_core::newton`, as a state machine.
//
// One thread of a group runs it. It stops wherever it needs the whole group, for a pass over the rows or
// for a factor, and `stage` says which. So a fit can go on in a later launch, with the same result.

#define FIRST_DAMPING ((real)1 / (real)1000)
#define MOST_DAMPING ((real)1000000)
#define CANCELLATION ((real)1 / (real)1000)
#define INFINITE ((real)FLOAT_FROM_BITS(0x7f800000u))

// Decisions that lead straight on to another, so that the kernel holds one copy of each.
#define THEN_REJECT (STAGE_DONE + 1)
#define THEN_STEP (STAGE_DONE + 2)
#define THEN_FINISH (STAGE_DONE + 3)

// `fitter.rs` has its twin. The constants follow it, the parameters first.
typedef struct {
    real stage, passes, steps, tolerance, bar;
    real level;   // the loss of the best point, and at the end the fit's loss
    real pole;
    real points;  // how many have been kept
    real restarts, damping, stride;
} progress;

typedef struct {
    GLOBAL const plan *formula;
    GLOBAL progress *state;
    GLOBAL real *constants; // where the next pass runs
    GLOBAL real *values;    // the best point
    GLOBAL real *solved;    // the same, with its linear parameters solved for
    GLOBAL real *sums;      // those of the best point and of the last pass, which change places
    TAPE real *lower;
    uint loss;
} fit;

INLINE GLOBAL real *sums_of(const fit *f, bool best) {
    return f->sums + ((uint)f->state->points + best) % 2 * f->formula->sums;
}

INLINE uint finish(const fit *f) {
    bool finite = true;
    ROLLED for (uint k = 0; k < f->formula->parameters; k++) {
        finite &= (bool)isfinite(f->solved[k]);
    }
    ROLLED for (uint k = 0; k < f->formula->parameters; k++) {
        f->constants[k] = (finite ? f->solved : f->values)[k];
    }
    return f->state->level > f->state->bar || !isfinite(f->state->level) ? STAGE_DONE : STAGE_ASSESS;
}

INLINE uint next_step(const fit *f) {
    GLOBAL progress *state = f->state;
    const bool exact = f->loss == LOSS_SQUARED && f->formula->linear == f->formula->parameters;
    if (state->steps == (real)0 || exact || !isfinite(state->level) || state->damping > MOST_DAMPING) {
        return THEN_FINISH;
    }
    state->steps -= (real)1;
    return STAGE_DAMP;
}

INLINE uint reject(const fit *f) {
    f->state->damping = fmax(f->state->damping * (real)10, (real)1 / (real)10);
    f->state->stride /= (real)3;
    return THEN_STEP;
}

// Keeps the point of the last pass if it is the best. Its first `count` parameters are solved by `change`.
INLINE uint judge(const fit *f, real level, TAPE const real *change, uint count) {
    GLOBAL progress *state = f->state;
    const bool first = state->points == (real)0;
    state->restarts = (real)0;
    if (!(first || level < state->level)) {
        return THEN_REJECT;
    }
    ROLLED for (uint k = 0; k < f->formula->parameters; k++) {
        const real value = f->constants[k];
        f->values[k] = value;
        f->solved[k] = k < count ? value + change[k] : value;
    }
    state->level = level;
    state->points += (real)1;
    state->damping = first ? FIRST_DAMPING : state->damping / (real)10;
    state->stride = (real)1;
    return THEN_STEP;
}

INLINE uint after_linearising(const fit *f) {
    GLOBAL progress *state = f->state;
    const real loss = sums_of(f, false)[0];
    if (f->loss == LOSS_SQUARED && isfinite(loss)) {
        return STAGE_PROJECT;
    }
    // From a start that is worse than even odds the steps overshoot, and from even odds they do not.
    if (f->loss == LOSS_LOGISTIC && isfinite(loss) && loss > LN_2 && state->points + state->restarts == (real)0) {
        ROLLED for (uint k = 0; k < f->formula->linear; k++) {
            f->constants[k] = (real)0;
        }
        state->restarts = (real)1;
        return STAGE_LINEARISE;
    }
    return judge(f, isfinite(loss) ? loss : INFINITE, f->lower, 0);
}

INLINE uint after_projecting(const fit *f, real gain) {
    const uint linear = f->formula->linear;
    TAPE const real *change = f->lower + TRIANGLE(linear);
    const real loss = sums_of(f, false)[0], level = fmax(loss - gain, (real)0);
    // A difference of sums that has cancelled is taken afresh from the solved point.
    bool again = level < CANCELLATION * loss && f->state->restarts < (real)3;
    ROLLED for (uint k = 0; again && k < linear; k++) {
        again = isfinite(f->constants[k] + change[k]);
    }
    if (!again) {
        return judge(f, level, change, linear);
    }
    ROLLED for (uint k = 0; k < linear; k++) {
        f->constants[k] += change[k];
    }
    f->state->restarts += (real)1;
    return STAGE_LINEARISE;
}

INLINE uint after_damping(const fit *f, real gain) {
    GLOBAL const progress *state = f->state;
    const uint linear = f->formula->linear, moving = f->formula->moving;
    TAPE const real *change = f->lower + TRIANGLE(moving);
    const real level = state->level;
    bool finished;
    const bool projected = f->loss == LOSS_SQUARED;
    if (!projected) {
        const real flattening = f->loss == LOSS_LOGISTIC ? (real)2 : (real)4;
        // A coefficient of zero hides what the parameters in its term could gain.
        bool blind = false;
        ROLLED for (uint k = 0; k < linear; k++) {
            blind |= linear < moving && f->values[k] == (real)0;
        }
        finished = gain <= state->tolerance * level || (level - flattening * gain > state->bar && !blind);
    } else {
        const real promised = sums_of(f, true)[0] - gain;
        finished = level - promised <= state->tolerance * level || promised > state->bar;
    }
    if (finished) {
        return THEN_FINISH;
    }
    bool finite = true;
    ROLLED for (uint k = 0; k < moving; k++) {
        // The column of an inner parameter is in proportion to its term's coefficient.
        const uint owner = owners_of(f->formula)[k];
        const real scale = !projected ? state->stride : owner == k ? (real)1 : f->values[owner] / f->solved[owner];
        const real trial = f->values[k] + change[k] * scale;
        finite &= (bool)isfinite(trial);
        f->constants[k] = trial;
    }
    return finite ? STAGE_LINEARISE : THEN_REJECT;
}

INLINE uint after_assessing(const fit *f) {
    GLOBAL const real *sums = sums_of(f, false);
    bool pole = false;
    ROLLED for (uint k = 0; isfinite(sums[0]) && k < f->formula->divisors; k++) {
        pole |= sums[1 + 2 * k] > (real)0 && sums[2 + 2 * k] > (real)0;
    }
    f->state->pole = pole ? (real)1 : (real)0;
    f->state->level = isfinite(sums[0]) ? sums[0] : INFINITE;
    return STAGE_DONE;
}

// How many parameters the factor of `stage` has.
INLINE uint factor_size(const fit *f, uint stage) {
    return stage == STAGE_PROJECT ? f->formula->linear : stage == STAGE_DAMP ? f->formula->moving : 0;
}

// The stage that follows `stage`, whose work is done.
INLINE uint advance(const fit *f, uint stage) {
    const real gain = solve(f->lower, factor_size(f, stage));
    switch (stage) {
    case STAGE_LINEARISE: stage = after_linearising(f); break;
    case STAGE_PROJECT: stage = after_projecting(f, gain); break;
    case STAGE_DAMP: stage = after_damping(f, gain); break;
    default: stage = after_assessing(f);
    }
    stage = stage == THEN_REJECT ? reject(f) : stage;
    stage = stage == THEN_STEP ? next_step(f) : stage;
    return stage == THEN_FINISH ? finish(f) : stage;
}
