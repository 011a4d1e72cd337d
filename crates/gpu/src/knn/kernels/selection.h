// Tightens each query's limit from the list that `sieve.h` has grown, and drops the points that are past it.
// A thread has one query, so a warp reads its lists' entries side by side.

#define EACH_ENTRY for (uint entry = 0, at = query; entry < count; entry++, at += queries)

// An integer that ranks as `x` does. Done twice, this gives the bits back.
INLINE int flipped(const int bits) { return bits < 0 ? bits ^ 0x7fffffff : bits; }

// `state` has the lanes' counts, then their limits, then their slacks.
KERNEL run(GLOBAL uint *RESTRICT state, GLOBAL uint *RESTRICT places, GLOBAL uint *RESTRICT keys,
           const uint queries, const uint capacity, const uint lanes, const uint k) {
    const uint query = GROUP_X * THREADS + THREAD;
    if (query >= queries) return;
    const uint count = state[query];
    if (count > capacity) {
        // The list has lost a point. No more pass, and the count tells the host.
        state[lanes + query] = MINUS_INFINITY_BITS;
        return;
    }
    if (count < k) return;

    // Bisects for the kth least upper bound. Both ends move on to values that occur, so few passes are needed.
    GLOBAL uint *uppers = keys + capacity * queries;
    int low = -0x7fffffff, high = 0x7fffffff;
    ROLLED while (low < high) {
        const int middle = low + (int)(((uint)high - (uint)low) / 2);
        int below = low, above = high;
        uint within = 0;
        EACH_ENTRY {
            const int rank = flipped((int)uppers[at]);
            within += rank <= middle;
            below = rank <= middle ? max(below, rank) : below;
            above = rank <= middle ? above : min(above, rank);
        }
        low = within > k ? low : within == k ? below : above;
        high = within < k ? high : below;
    }
    const real limit = FLOAT_FROM_BITS((uint)flipped(high)) + FLOAT_FROM_BITS(state[2 * lanes + query]);

    uint kept = 0;
    ROLLED EACH_ENTRY {
        const uint key = keys[at], upper = uppers[at], place = places[at], to = kept * queries + query;
        if (FLOAT_FROM_BITS(key) <= limit) {
            keys[to] = key;
            uppers[to] = upper;
            places[to] = place;
            kept++;
        }
    }
    state[query] = kept;
    state[lanes + query] = BITS_OF_FLOAT(limit);
}
