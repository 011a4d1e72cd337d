// The entry point for scoring. Group (x, y) runs program x over chunk y, a strip to each warp at a time.
//
// Groups start in order of x, so those that run together read the same chunk from cache. One entry
// point serves every output, because a copy of the interpreter for each would triple the time
// that compiling takes. `run_program` is the interpreter, or code generated for these very programs.

KERNEL run(
    GLOBAL const instruction *RESTRICT code,
    GLOBAL const real *RESTRICT table, // [strip][column][row]
    GLOBAL real *RESTRICT out,         // [program][row] for values, else [program][chunk][sum]
    uint directory,                    // code[directory + x].x is where program x starts
    uint first_strip,
    uint strips,                       // a multiple of the warps in a group
    uint columns,                      // for sums, the last three are target, centred target and weight
    uint output,
    uint unit_bits                     // the float32 by which predictions are multiplied in sums
) {
    LOCAL_ARRAY real scratch[3 * MAX_THREADS];

    GLOBAL const instruction *program = code + code[directory + GROUP_X].x;
    const uint warp = THREAD / WARP, first_row = THREAD % WARP * PACK;
    const uint begin = GROUP_Y * (CHUNK_ROWS / STRIP_ROWS);
    const uint end = min(begin + CHUNK_ROWS / STRIP_ROWS, strips);
    moments total = {ZERO, ZERO, ZERO, ZERO, ZERO, ZERO};

    for (uint at = begin; at < end; at += THREADS / WARP) {
        const size_t position = first_strip + at + warp;
        GLOBAL const real *strip = table + position * columns * STRIP_ROWS + first_row;
        KEEP_POINTER(strip);
        cell values[CELLS];
        run_program(program, strip, values);

        if (output == OUTPUT_VALUES) {
            store_cells(out + ((size_t)GROUP_X * strips + at + warp) * STRIP_ROWS + first_row, values);
            continue;
        }
        EACH_CELL values[i] *= (cell)((real)FLOAT_FROM_BITS(unit_bits));
        GLOBAL const real *target = strip + (columns - 3) * STRIP_ROWS;
        if (output == OUTPUT_LOSS) {
            total.squares += squared_errors(values, target, target + 2 * STRIP_ROWS);
#if FUNCTIONS
        } else if (output == OUTPUT_LOGLOSS) {
            total.squares += log_losses(values, target, target + 2 * STRIP_ROWS);
#endif
        } else if (output == OUTPUT_SUM) {
            total.squares += weighted_sum(values, target + 2 * STRIP_ROWS);
        } else {
            add_moments(&total, at == begin, values, target + STRIP_ROWS, target + 2 * STRIP_ROWS);
        }
    }

    const uint group = GROUP_X * GROUPS_Y + GROUP_Y;
    if (output == OUTPUT_LOSS || output == OUTPUT_LOGLOSS || output == OUTPUT_SUM) {
        real squares = cell_sum(total.squares);
        sum_over_group(&squares, 1, scratch);
        if (THREAD == 0) {
            out[group] = squares;
        }
    } else if (output == OUTPUT_MOMENTS) {
        write_moments(&total, out + 4 * group, scratch);
    }
}
