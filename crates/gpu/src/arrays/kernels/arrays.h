// What a kernel over whole arrays needs beside its formulas. `arrays.rs` writes the entry point.
//
// A group takes one chunk of rows, a strip to each warp at a time. Arrays are padded to whole chunks, and
// their padding holds anything, so loads replace it and reductions leave it out.

// A thread sums the strips of a run, and then the runs, so that no sum has many terms.
#define GROUP_ROWS (MAX_THREADS / WARP * STRIP_ROWS)
#define RUN_ROWS (32 * GROUP_ROWS)
#define CHUNK ((size_t)first_chunk + GROUP_X)
#define CHUNK_END min((int)(rows - GROUP_X * CHUNK_ROWS), CHUNK_ROWS)
#define EACH_RUN for (int begin = 0; begin < CHUNK_END; begin += RUN_ROWS)
#define EACH_STRIP ROLLED for (int at = begin; at < min(begin + RUN_ROWS, CHUNK_END); at += GROUP_ROWS)

// Within EACH_STRIP, the thread's first row in an array, and how many real rows there are from it on.
#define ROW_IN_CHUNK (at + (int)(THREAD / WARP * STRIP_ROWS + THREAD % WARP * PACK))
#define FIRST_ROW (CHUNK * CHUNK_ROWS + ROW_IN_CHUNK)
#define ROWS_LEFT (CHUNK_END - ROW_IN_CHUNK)

// The row of cell `i` in a strip, or of its first lane, counted from the thread's first row.
#define ROW_OF(i) ((i) / PACK_CELLS * WARP * PACK + (i) % PACK_CELLS)

// `value` on the rows before `rows`, and `other` from there on.
INLINE cell before(int rows, cell value, cell other) {
#if !PACKED_CELLS
    return rows > 0 ? value : other;
#elif PACK == 4
    return (cell)(0, 1, 2, 3) < (cell)((real)rows) ? value : other;
#else
    return (cell)(0, 1, 2, 3, 4, 5, 6, 7) < (cell)((real)rows) ? value : other;
#endif
}

INLINE void load_rows(cell *cells, GLOBAL const real *array, int rows) {
    load_cells(cells, array);
    EACH_CELL cells[i] = before(rows - ROW_OF(i), cells[i], ONE);
}

INLINE cell joined(uint op, cell a, cell b) {
    return op == OP_ADD ? a + b : op == OP_MIN ? minimum(a, b) : maximum(a, b);
}

// Joins a thread's values to its `total`, in pairs first.
INLINE void reduce_cells(uint op, real identity, cell *values, int rows, cell *total) {
    EACH_CELL values[i] = before(rows - ROW_OF(i), values[i], (cell)(identity));
    UNROLLED for (int stride = CELLS / 2; stride != 0; stride /= 2) {
        UNROLLED for (int i = 0; i < stride; i++) values[i] = joined(op, values[i], values[i + stride]);
    }
    *total = joined(op, *total, values[0]);
}

// Joins the totals of a group in a tree. Every thread must call it. After the last barrier only thread 0
// reads `scratch`, and only its own place, so the next call may use the same array at once.
INLINE void reduce_group(uint op, cell total, LOCAL real *scratch, GLOBAL real *out) {
#if PACKED_CELLS
    union { cell whole; real lanes[PACK]; } all = {total};
    for (int lane = 1; lane < PACK; lane++) {
        total = joined(op, total, (cell)(all.lanes[lane]));
    }
    *out = total.s0;
#else
    scratch[THREAD] = total;
    BARRIER();
    for (uint stride = MAX_THREADS / 2; stride != 0; stride /= 2) {
        if (THREAD < stride) {
            scratch[THREAD] = joined(op, scratch[THREAD], scratch[THREAD + stride]);
        }
        BARRIER();
    }
    if (THREAD == 0) {
        *out = scratch[0];
    }
#endif
}

// PoCL takes minutes over a long kernel that has a loop for each operator, even a loop of one pass.
#if CELLS == 1
#undef EACH_CELL
#define EACH_CELL
enum { i = 0 };
#endif
