// The rows that one thread holds, and how they move to and from memory.
//
// A thread holds CELLS cells of each value. On a GPU a cell is one row. On a CPU it is a whole pack,
// because a CPU's OpenCL compiler does not vectorise an interpreter across threads by itself.
//
// A strip is the rows of one warp. Within a column of a strip the warp's threads take packs in turn,
// so each load of the warp reads one unbroken run of memory.

#if PACKED_CELLS
typedef pack cell;
#define CELLS PACKS
#else
typedef real cell;
#define CELLS (PACKS * PACK)
#endif

#define STRIP_ROWS (WARP * PACKS * PACK)
#define ZERO ((cell)((real)0))
#define ONE ((cell)((real)1))

// Unrolled, so that every index is a constant and arrays of cells stay in registers.
#define EACH_CELL UNROLLED for (int i = 0; i < CELLS; i++)

// `column` points at the thread's first pack.
INLINE void load_cells(cell *cells, GLOBAL const real *column) {
    UNROLLED for (int p = 0; p < PACKS; p++) {
        const pack loaded = ((GLOBAL const pack *)column)[p * WARP];
#if PACKED_CELLS
        cells[p] = loaded;
#else
        cells[p * PACK] = loaded.x;
        cells[p * PACK + 1] = loaded.y;
#if PACK == 4
        cells[p * PACK + 2] = loaded.z;
        cells[p * PACK + 3] = loaded.w;
#endif
#endif
    }
}

INLINE void store_cells(GLOBAL real *column, const cell *cells) {
    EACH_CELL {
#if PACKED_CELLS
        ((GLOBAL pack *)column)[i * WARP] = cells[i];
#else
        column[i / PACK * WARP * PACK + i % PACK] = cells[i];
#endif
    }
}

// The sum over the rows of one cell.
INLINE real cell_sum(cell c) {
#if !PACKED_CELLS
    return c;
#elif PACK == 4
    return (c.s0 + c.s1) + (c.s2 + c.s3);
#else
    return ((c.s0 + c.s1) + (c.s2 + c.s3)) + ((c.s4 + c.s5) + (c.s6 + c.s7));
#endif
}
