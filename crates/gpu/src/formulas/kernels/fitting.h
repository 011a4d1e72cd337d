// The entry point for fitting. Group (x, y) is one warp, which works on fit x and chunk y.
//
// A round is a pass over the rows and then a step. On a table of one chunk, a group runs round after round
// by itself. On a longer one, launches take turns: one makes a pass with a group to each chunk, and the next
// has no rows, and makes the step with a group to each fit.

KERNEL run(
    GLOBAL const uint4 *RESTRICT fits,  // for each fit, where its plan, its state and its work start
    GLOBAL const uint4 *RESTRICT plans,
    GLOBAL const real *RESTRICT table,  // [strip][column][row], ending with the target and the weight
    GLOBAL real *states,
    GLOBAL real *work,
    uint first_fit,
    uint first_strip,
    uint strips,
    uint columns,
    uint chunk_strips,
    uint first_chunk,                   // counted from the start of the whole table
    uint chunks,                        // in the whole table
    uint rounds,                        // 0 for a pass with no step
    uint loss,
    uint first_tape,                    // where tapes start in `work` if they are not local, in packs
    uint tape_packs
#if LOCAL_TAPE
    SIZED_LOCAL_PARAMETER(tape)
#endif
) {
#if LOCAL_TAPE
    SIZED_LOCAL_ARRAY(tape);
#else
    GLOBAL pack *tape = (GLOBAL pack *)work + first_tape + (size_t)(GROUP_Y * GROUPS_X + GROUP_X) * tape_packs;
#endif
    const uint4 starts = fits[first_fit + GROUP_X];
    fit f;
    f.formula = (GLOBAL const plan *)(plans + starts.x);
    f.state = (GLOBAL progress *)(states + starts.y);
    f.constants = (GLOBAL real *)(f.state + 1);
    f.values = work + starts.z;
    f.solved = f.values + f.formula->parameters;
    f.sums = f.solved + f.formula->parameters;
    f.lower = (TAPE real *)tape;
    f.loss = loss;
    const uint size = f.formula->sums, begin = GROUP_Y * chunk_strips;
    GLOBAL real *partial = f.sums + 2 * size;
    table += (size_t)(first_strip + begin) * columns * STRIP_ROWS;

    // No barrier is under a condition, which some OpenCL compilers take very long over.
    uint stage = (uint)f.state->stage;
    for (uint round = 0; round < max(rounds, 1u) && stage != STAGE_DONE; round++) {
        const bool differentiating = stage == STAGE_LINEARISE;
        pass(
            f.formula, f.constants, table, min(chunk_strips, strips - begin), columns, loss,
            differentiating, tape, partial + (first_chunk + GROUP_Y) * size
        );
        GLOBAL_BARRIER();
        if (rounds != 0) {
            const uint order = f.formula->parameters / 2 + 1;
            const uint count = 1 + (differentiating ? 4 * TRIANGLE(order) : 2 * f.formula->divisors);
            add_chunks(partial, chunks, size, count, sums_of(&f, false));
            if (THREAD == 0) {
                f.state->passes += (real)1;
            }
        }
        GLOBAL_BARRIER();
        for (bool stepping = rounds != 0; stepping;) {
            if (THREAD == 0) {
                f.state->stage = (real)advance(&f, stage);
            }
            GLOBAL_BARRIER();
            stage = (uint)f.state->stage;
            stepping = stage == STAGE_PROJECT || stage == STAGE_DAMP;
            const uint count = factor_size(&f, stage);
            factorise(f.formula, sums_of(&f, stage == STAGE_DAMP), count, f.state->damping, f.lower);
            GLOBAL_BARRIER();
        }
    }
}
