// The rough pass of a search for neighbours. A group meets a tile of queries with a tile of points, as in a
// matrix product, and adds each point whose key is within a query's limit to that query's list.
//
// A tile holds one number of each of its TILE rows, then the next. After the numbers, a tile of points has
// their offsets and their slacks. For products, the queries come multiplied by -2.

// A thread has the keys of SPAN queries and SPAN points.
#define SPAN 8
#define ACROSS (TILE / SPAN)
#define LINE (TILE / PACK)
#define EACH(i) UNROLLED for (int i = 0; i < SPAN; i++)

#if MANHATTAN
#define ADD_TERM(key, a, b) ((key) + fabs((a) - (b)))
#else
#define ADD_TERM(key, a, b) fma(a, b, key)
#endif

// A thread's points are two packs half a line apart, so that a warp's loads fall in different banks.
#define POINT(across, j) (((j) / PACK * ACROSS + (across)) * PACK + (j) % PACK)

INLINE real either(const uint second, const real a, const real b) { return second ? b : a; }

// `values[index]`, of SPAN. A variable index would move them out of the registers.
INLINE real one_of(const real *values, const uint index) {
    real pairs[4];
    UNROLLED for (int i = 0; i < 4; i++) pairs[i] = either(index & 1, values[2 * i], values[2 * i + 1]);
    return either(index & 4, either(index & 2, pairs[0], pairs[1]), either(index & 2, pairs[2], pairs[3]));
}

// `state` has a count for each lane of the queries' tiles, then a limit for each. Entry `n` of a query's list is at
// `n * queries + query`: in `places` the point, and in `keys` its key and the key plus its slack.
KERNEL run(GLOBAL const pack *RESTRICT query_tiles, GLOBAL const pack *RESTRICT point_tiles,
           GLOBAL uint *RESTRICT state, GLOBAL uint *RESTRICT places, GLOBAL real *RESTRICT keys,
           const uint queries, const uint capacity, const uint depth, const uint first_tile,
           const uint first_place) {
    // While one half is read, the other is filled.
    LOCAL_ARRAY pack near_queries[2 * STRIDE * LINE];
    LOCAL_ARRAY pack near_points[2 * STRIDE * LINE];
    const uint across = THREAD % ACROSS, down = THREAD / ACROSS, first_query = GROUP_X * TILE + down * SPAN;
    GLOBAL const pack *query_tile = query_tiles + (size_t)GROUP_X * depth * LINE;
    GLOBAL const pack *point_tile = point_tiles + (size_t)(first_tile + GROUP_Y) * (depth + 2) * LINE;

    real key[SPAN * SPAN], a[SPAN], b[SPAN];
    unpack(b, point_tile[depth * LINE + across]);
    unpack(b + PACK, point_tile[depth * LINE + ACROSS + across]);
    EACH(i) EACH(j) key[i * SPAN + j] = b[j];

    pack next_query = query_tile[THREAD], next_point = point_tile[THREAD];
    ROLLED for (uint done = 0; done < depth; done += STRIDE) {
        const uint side = (done & STRIDE) * LINE;
        near_queries[side + THREAD] = next_query;
        near_points[side + THREAD] = next_point;
        BARRIER();
        const uint next = min(done + STRIDE, depth - STRIDE) * LINE + THREAD;
        next_query = query_tile[next];
        next_point = point_tile[next];
        if (first_query < queries) {
            UNROLLED for (uint line = 0; line < STRIDE * LINE; line += LINE) {
                unpack(a, near_queries[side + line + 2 * down]);
                unpack(a + PACK, near_queries[side + line + 2 * down + 1]);
                unpack(b, near_points[side + line + across]);
                unpack(b + PACK, near_points[side + line + ACROSS + across]);
                EACH(i) EACH(j) key[i * SPAN + j] = ADD_TERM(key[i * SPAN + j], a[i], b[j]);
            }
        }
    }
    if (first_query >= queries) return;

    // Few pairs pass. A bit for each keeps the code that lists them out of the unrolled part.
    GLOBAL const real *limits = (GLOBAL const real *)state + GROUPS_X * TILE + first_query;
    uint passed[2] = {0, 0};
    EACH(i) {
        const real limit = limits[i];
        EACH(j) passed[i / 4] |= key[i * SPAN + j] <= limit ? 1u << (i % 4 * SPAN + j) : 0u;
    }
    ROLLED while (passed[0] | passed[1]) {
        const uint low = passed[0], word = low ? low : passed[1], bit = 31 - LEADING_ZEROS(word);
        passed[0] = low ? word ^ 1u << bit : 0u;
        passed[1] = low ? passed[1] : word ^ 1u << bit;
        const uint row = bit / SPAN + (low ? 0 : 4), column = bit % SPAN;
        const uint query = first_query + row, point = POINT(across, column);
        const uint entry = ATOMIC_INCREMENT(state + query);
        EACH(i) a[i] = one_of(key + i * SPAN, column);
        const real found = one_of(a, row);
        if (entry < capacity) {
            const uint at = entry * queries + query;
            places[at] = first_place + GROUP_Y * TILE + point;
            keys[at] = found;
            keys[capacity * queries + at] = found + ((GLOBAL const real *)point_tile)[(depth + 1) * TILE + point];
        }
    }
}
