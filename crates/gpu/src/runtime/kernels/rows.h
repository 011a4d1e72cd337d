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

#define PACK_CELLS (CELLS / PACKS)

INLINE void unpack(cell *cells, const pack whole) {
#if PACKED_CELLS
    cells[0] = whole;
#else
    cells[0] = whole.x;
    cells[1] = whole.y;
#if PACK == 4
    cells[2] = whole.z;
    cells[3] = whole.w;
#endif
#endif
}

INLINE pack packed(const cell *cells) {
#if PACKED_CELLS
    return cells[0];
#else
    pack whole;
    whole.x = cells[0];
    whole.y = cells[1];
#if PACK == 4
    whole.z = cells[2];
    whole.w = cells[3];
#endif
    return whole;
#endif
}

#if defined(__CUDACC__) || PACKED_CELLS
#define STORE_PACK(space, place, cells) *(place) = packed(cells)
#else
// Left to the compiler to merge. To Oclgrind, a vector that is built from scalars looks uninitialised.
#define STORE_PACK(space, place, cells) UNROLLED for (int c = 0; c < PACK; c++) ((space real *)(place))[c] = (cells)[c]
#endif

#define EACH_PACK UNROLLED for (int p = 0; p < PACKS; p++)

// `column` points at the thread's first pack.
INLINE void load_cells(cell *cells, GLOBAL const real *column) {
    EACH_PACK unpack(cells + p * PACK_CELLS, ((GLOBAL const pack *)column)[p * WARP]);
}

INLINE void store_cells(GLOBAL real *column, const cell *cells) {
    EACH_PACK STORE_PACK(GLOBAL, (GLOBAL pack *)column + p * WARP, cells + p * PACK_CELLS);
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
