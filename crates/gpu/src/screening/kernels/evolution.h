// Some generations of each island, as `evolute_core::islands::Evolution::island` defines them.
//
// An island's programs lie word by word: the first word of every place, and so on, then the lengths and the ranks.

#define RECORD (LENGTH + 2)
#define LENGTH_OF(place) island[LENGTH * ISLAND + (place)]
#define RANK_OF(place) island[(LENGTH + 1) * ISLAND + (place)]
#define ROW_PACKS (ROWS / PACK)
// One more than a leaf has, so that the same rows of several leaves are in different banks of local memory.
#define LEAF_PACKS (ROW_PACKS + 1)
#define INFINITE FLOAT_FROM_BITS(0x7f800000u)
#define NOT_A_NUMBER FLOAT_FROM_BITS(0x7fffffffu)

// The values of a program's terms on one pack of rows, at which `leaves` and `terms` point. Gives their number, or 0 if
// the last is not finite.
INLINE uint run_program(real *terms, const uint *words, const uint length, const uint summands, LOCAL const pack *leaves) {
    uint count = 0;
    real own[CELLS], first[CELLS], second[CELLS], third[CELLS], operand[CELLS];
    EACH_CELL own[i] = first[i] = second[i] = third[i] = ZERO;
    ROLLED for (uint at = 0; at < length; at++) {
        const uint word = words[at], action = ACTION_OF(word), source = SOURCE_OF(word);
        EACH_CELL operand[i] = source == SOURCE_NOTHING ? own[i] : FLOAT_FROM_BITS(word & ~255u);
        if (source == SOURCE_LEAF) unpack(operand, leaves[PAYLOAD_OF(word) * LEAF_PACKS]);
        if (source == SOURCE_STACK) {
            EACH_CELL { operand[i] = first[i]; first[i] = second[i]; second[i] = third[i]; }
        }
        if (summands >> at & 1u) {
            EACH_CELL terms[count * ROWS + i] = operand[i];
            count++;
        } else if (action == ACTION_LOAD) {
            EACH_CELL { third[i] = second[i]; second[i] = first[i]; first[i] = own[i]; own[i] = operand[i]; }
        } else if (action == ACTION_MUL || action == ACTION_SQUARE) {
            EACH_CELL own[i] *= operand[i];
        } else if (action == ACTION_DIV || action == ACTION_DIVINTO) {
            EACH_CELL own[i] = (action == ACTION_DIV ? own[i] : operand[i]) / (action == ACTION_DIV ? operand[i] : own[i]);
        } else if (action < ACTION_LOAD) {
            EACH_CELL own[i] = (action == ACTION_SUBFROM ? -own[i] : own[i]) + (action == ACTION_SUB ? -operand[i] : operand[i]);
        } else if (action == ACTION_SQRT) {
            EACH_CELL own[i] = sqrt(fabs(own[i]));
        } else if (action == ACTION_EXP) {
            EACH_CELL own[i] = exp(own[i]);
        } else if (action == ACTION_LOG) {
            EACH_CELL own[i] = log(fabs(own[i]));
        } else if (action == ACTION_SIN) {
            EACH_CELL own[i] = fabs(own[i]) <= LARGEST_ANGLE ? call_SIN(own[i]) : NOT_A_NUMBER;
        } else if (action == ACTION_COS) {
            EACH_CELL own[i] = fabs(own[i]) <= LARGEST_ANGLE ? call_COS(own[i]) : NOT_A_NUMBER;
        } else {
            EACH_CELL own[i] = call_TANH(own[i]);
        }
    }
    real sum = ZERO;
    EACH_CELL sum += fabs(terms[count * ROWS + i] = own[i]);
    return sum < INFINITE ? count + 1 : 0;
}

INLINE real overlap(const real *column, const real *other) {
    real sum = ZERO;
    ROLLED for (int r = 0; r < ROWS; r += CELLS) EACH_CELL sum = fma(column[r + i], other[r + i], sum);
    return sum;
}

// Takes from `column` its part along `other`, whose length is 1.
INLINE void take_out(real *column, const real *other) {
    const real along = overlap(column, other);
    ROLLED for (int r = 0; r < ROWS; r += CELLS) EACH_CELL column[r + i] = fma(-along, other[r + i], column[r + i]);
}

// The same for a `vector` that all the threads read together.
INLINE void take_out_shared(real *column, GLOBAL const pack *vector) {
    real entries[PACK], along = ZERO;
    ROLLED for (int r = 0; r < ROW_PACKS; r++) {
        unpack(entries, vector[r]);
        EACH_CELL along = fma(column[r * PACK + i], entries[i], along);
    }
    ROLLED for (int r = 0; r < ROW_PACKS; r++) {
        unpack(entries, vector[r]);
        EACH_CELL column[r * PACK + i] = fma(-along, entries[i], column[r * PACK + i]);
    }
}

// The rank of a program without its price. `vectors` has the multipliers, the residual and the basis.
INLINE uint rank_of(const uint *words, const uint length, const uint summands, LOCAL const pack *leaves,
                    GLOBAL const pack *vectors, const uint basis) {
    real terms[TERMS * ROWS], entries[PACK], alongs[TERMS];
    uint count = 0;
    ROLLED for (int r = 0; r < ROW_PACKS; r++) {
        count = run_program(terms + r * PACK, words, length, summands, leaves + r);
        if (count == 0) return REFUSED;
    }
    ROLLED for (uint term = 0; term < count; term++) {
        real *column = terms + term * ROWS, squares = ZERO, along = ZERO;
        ROLLED for (int r = 0; r < ROW_PACKS; r++) {
            unpack(entries, vectors[r]);
            EACH_CELL {
                const real value = column[r * PACK + i] *= entries[i];
                squares = fma(value, value, squares);
            }
        }
        // This is also true of NaN.
        if (!(squares >= LEAST_SQUARES && squares < INFINITE)) return REFUSED;
        ROLLED for (uint v = 0; v < basis; v++) take_out_shared(column, vectors + (2 + v) * ROW_PACKS);
        ROLLED for (uint earlier = 0; earlier < term; earlier++) take_out(column, terms + earlier * ROWS);
        const real fresh = overlap(column, column), scale = (real)1 / sqrt(fresh);
        if (fresh <= LEAST_NEW_SHARE * squares) return REFUSED;
        ROLLED for (int r = 0; r < ROW_PACKS; r++) {
            unpack(entries, vectors[ROW_PACKS + r]);
            EACH_CELL along = fma(column[r * PACK + i] *= scale, entries[i], along);
        }
        alongs[term] = along;
    }
    real left = ZERO;
    ROLLED for (int r = 0; r < ROW_PACKS; r++) {
        unpack(entries, vectors[ROW_PACKS + r]);
        ROLLED for (uint term = 0; term < count; term++) {
            EACH_CELL entries[i] = fma(-alongs[term], terms[term * ROWS + r * PACK + i], entries[i]);
        }
        EACH_CELL left = fma(entries[i], entries[i], left);
    }
    return BITS_OF_FLOAT(fmax(left, LEAST_UNEXPLAINED)) >> DROPPED_BITS;
}

// `input` has the leaves, a header for each habitat, and their vectors and seeds. `programs` holds the islands between launches.
KERNEL run(GLOBAL const pack *RESTRICT input, GLOBAL uint *RESTRICT programs, GLOBAL uint *RESTRICT elites,
           const uint leaf_count, const uint habitats, const uint first_island, const uint joins,
           const uint functions, const uint seed, const uint price, const uint heat, const uint first_generation,
           const uint end_generation) {
    LOCAL_ARRAY pack leaves[MOST_LEAVES * LEAF_PACKS];
    LOCAL_ARRAY uint island[RECORD * ISLAND];
    GLOBAL const uint *header = (GLOBAL const uint *)(input + leaf_count * ROW_PACKS + (first_island + GROUP_X) % habitats);
    GLOBAL const pack *vectors = input + header[0];
    const uint basis = header[1], seed_count = header[2];
    GLOBAL const uint *seeds = (GLOBAL const uint *)(vectors + (2 + basis) * ROW_PACKS);
    GLOBAL uint *stored = programs + GROUP_X * RECORD * ISLAND;
    const uint place = THREAD, island_hash = hashed(hashed(seed) ^ (first_island + GROUP_X));
    ROLLED for (uint at = place; at < leaf_count * ROW_PACKS; at += ISLAND) {
        leaves[at / ROW_PACKS * LEAF_PACKS + at % ROW_PACKS] = input[at];
    }
    ROLLED for (uint at = place; at < RECORD * ISLAND; at += ISLAND) island[at] = first_generation > 0 ? stored[at] : 0;
    BARRIER();

    ROLLED for (uint generation = first_generation; generation < end_generation; generation++) {
        uint words[LENGTH], worst_rank = REFUSED;
        Breeder breeder = {hashed(hashed(island_hash ^ generation) ^ place), leaf_count, joins, functions, 0};
        if (generation == 0) {
            GLOBAL const uint *chosen = seeds + below(&breeder.dice, seed_count) * RECORD;
            breeder.length = chosen[LENGTH];
            ROLLED for (uint at = 0; at < breeder.length; at++) words[at] = chosen[at];
        } else {
            const uint above = min(place + 1 + below(&breeder.dice, REACH), ISLAND - 1u);
            const uint mate = below(&breeder.dice, ISLAND);
            worst_rank = RANK_OF(place) + heat * place * LEADING_ZEROS(bits(&breeder.dice));
            const uint parent = RANK_OF(above) < RANK_OF(place) ? above : place;
            breeder.length = LENGTH_OF(parent);
            ROLLED for (uint at = 0; at < breeder.length; at++) words[at] = island[at * ISLAND + parent];
            do {
                edit(&breeder, words, island + mate);
            } while (below(&breeder.dice, 3) == 0);
        }
        uint rank = ~0u;
        if (is_well_formed(words, breeder.length)) {
            const uint summands = summands_of(words, breeder.length);
            rank = rank_of(words, breeder.length, summands, leaves, vectors, basis);
            if (rank != REFUSED) rank += price * cost_of(words, breeder.length, summands);
        }
        BARRIER();
        if (rank <= worst_rank) {
            ROLLED for (uint at = 0; at < breeder.length; at++) island[at * ISLAND + place] = words[at];
            LENGTH_OF(place) = breeder.length;
            RANK_OF(place) = rank;
        }
        BARRIER();
    }

    ROLLED for (uint at = place; at < RECORD * ISLAND; at += ISLAND) stored[at] = island[at];
    if (place < RECORD) {
        uint best = 0;
        ROLLED for (uint other = 1; other < ISLAND; other++) best = RANK_OF(other) < RANK_OF(best) ? other : best;
        elites[GROUP_X * RECORD + place] = island[place * ISLAND + best];
    }
}
