// Mutation and crossover of programs. It mirrors `evolute_core::islands::breeding`, draw for draw.

// GROUPS_Y is 1. With a mask that it knows, clang switches on an integer of 4 bits, which Oclgrind gets wrong.
#define ACTION_OF(word) ((word) & 15u * GROUPS_Y)
#define SOURCE_OF(word) ((word) >> 4 & 3u * GROUPS_Y)
#define PAYLOAD_OF(word) ((word) >> 8)
#define WORD(action, source, payload) ((action) | (source) << 4 | (payload) << 8)
#define PAYLOAD_ONE 0x3f8000u
#define PAYLOAD_SIGN 0x800000u
#define OCTAVE 0x8000u

// What a child's edits draw from, and its length so far.
typedef struct {
    uint dice, leaves, joins, functions, length;
} Breeder;

INLINE uint bits(uint *dice) {
    *dice = *dice * 747796405u + 2891336453u;
    const uint word = (*dice >> ((*dice >> 28) + 4) ^ *dice) * 277803737u;
    return word >> 22 ^ word;
}

INLINE uint below(uint *dice, const uint count) { return (bits(dice) >> 16) * count >> 16; }

INLINE uint hashed(uint dice) { return bits(&dice); }

INLINE int growth(const uint word) {
    return (int)(ACTION_OF(word) == ACTION_LOAD) - (int)(SOURCE_OF(word) == SOURCE_STACK);
}

INLINE uint subtree_start(const uint *words, uint end) {
    ROLLED for (int values = 0; values < 1;) values += growth(words[--end]);
    return end;
}

INLINE bool is_well_formed(const uint *words, const uint length) {
    int depth = 0, deepest = 0;
    ROLLED for (uint at = 0; at < length; at++) {
        depth += growth(words[at]);
        deepest = max(deepest, depth);
    }
    return deepest <= DEPTH;
}

INLINE uint summands_of(const uint *words, uint end) {
    uint summands = 0;
    ROLLED for (uint terms = 1; terms < TERMS; terms++) {
        const uint word = words[end - 1], action = ACTION_OF(word);
        if ((action > ACTION_SUB && action != ACTION_SUBFROM) || SOURCE_OF(word) == SOURCE_CONSTANT) break;
        summands |= 1u << --end;
        if (SOURCE_OF(word) == SOURCE_STACK) end = subtree_start(words, end);
    }
    return summands;
}

INLINE uint cost_of(const uint *words, const uint length, const uint summands) {
    uint cost = length;
    ROLLED for (uint at = 0; at < length; at++) {
        cost += TERM_COST * (summands >> at & 1u);
        if (SOURCE_OF(words[at]) == SOURCE_CONSTANT && PAYLOAD_OF(words[at]) != PAYLOAD_ONE) cost += CONSTANT_COST;
    }
    return cost;
}

INLINE uint random_join(Breeder *breeder) { return breeder->joins >> 4 * below(&breeder->dice, 8) & 15u; }

INLINE uint random_function(Breeder *breeder) { return breeder->functions >> 4 * below(&breeder->dice, 8) & 15u; }

INLINE uint with_leaf(Breeder *breeder, const uint action) {
    return WORD(action, SOURCE_LEAF, below(&breeder->dice, breeder->leaves));
}

INLINE uint with_operand(Breeder *breeder, const uint action) {
    const uint kind = below(&breeder->dice, 8);
    if (kind == 0) return WORD(action, SOURCE_CONSTANT, PAYLOAD_ONE);
    if (kind > 2) return with_leaf(breeder, action);
    const uint size = PAYLOAD_ONE - 6 * OCTAVE + 5 * below(&breeder->dice, 2 * OCTAVE);
    return WORD(action, SOURCE_CONSTANT, size | (bits(&breeder->dice) & PAYLOAD_SIGN));
}

INLINE uint changed(Breeder *breeder, const uint word) {
    if (ACTION_OF(word) == ACTION_LOAD) return with_leaf(breeder, ACTION_LOAD);
    if (SOURCE_OF(word) == SOURCE_NOTHING) return random_function(breeder);
    if (SOURCE_OF(word) == SOURCE_STACK || below(&breeder->dice, 2) == 0) return (word & ~15u) | random_join(breeder);
    return with_operand(breeder, ACTION_OF(word));
}

INLINE bool nudge_a_constant(Breeder *breeder, uint *words, uint at) {
    ROLLED for (uint tries = 1; SOURCE_OF(words[at]) != SOURCE_CONSTANT; tries++) {
        if (tries == breeder->length) return false;
        at = at + 1 == breeder->length ? 0 : at + 1;
    }
    const uint payload = PAYLOAD_OF(words[at]), reach = OCTAVE >> below(&breeder->dice, 14);
    const uint moved = (payload & ~PAYLOAD_SIGN) + below(&breeder->dice, 2 * reach);
    const uint size = min(max(moved, PAYLOAD_ONE - 40 * OCTAVE), PAYLOAD_ONE + 40 * OCTAVE) - reach;
    words[at] = WORD(ACTION_OF(words[at]), SOURCE_CONSTANT, (payload & PAYLOAD_SIGN) | size);
    return true;
}

// Makes room for `count` words in place of those from `start` to `end`, if the program stays short enough.
INLINE bool make_room(Breeder *breeder, uint *words, const uint start, const uint end, const uint count) {
    const uint tail = breeder->length - end, to = start + count;
    if (to + tail > LENGTH) return false;
    ROLLED for (uint moved = 0; moved < tail; moved++) {
        const uint at = to < end ? moved : tail - 1 - moved;
        words[to + at] = words[end + at];
    }
    breeder->length = to + tail;
    return true;
}

// One edit of `words`. The words of the `mate`, and then its length, are ISLAND apart.
INLINE void edit(Breeder *breeder, uint *words, LOCAL const uint *mate) {
    const uint end = 1 + below(&breeder->dice, breeder->length), last = words[end - 1];
    const uint kind = below(&breeder->dice, 16);
    if (kind < 4 && nudge_a_constant(breeder, words, end - 1)) return;
    const bool has_step = ACTION_OF(last) != ACTION_LOAD;
    if (kind == 4 || kind == 5 || (!has_step && (kind == 10 || kind == 11))) {
        words[end - 1] = changed(breeder, last);
        return;
    }
    uint start = end;
    if (kind >= 10 && kind <= 12) {
        start = SOURCE_OF(last) == SOURCE_STACK ? subtree_start(words, end - 1) : end - has_step;
    } else if (kind == 13 || kind == 14) {
        start = subtree_start(words, end);
    }

    // What goes in is a load, a run of the mate's words, one more word and a join. Each may be absent.
    bool has_load = kind == 13, has_join = kind == 15;
    const bool has_word = kind <= 9 || kind == 12;
    if (has_word) has_load = has_join = below(&breeder->dice, 3) == 0;
    const uint load = has_load ? with_leaf(breeder, ACTION_LOAD) : 0;
    uint word = 0, from = 0, to = 0;
    if (has_word) {
        word = below(&breeder->dice, 4) == 0 ? random_function(breeder) : with_operand(breeder, random_join(breeder));
    }
    if (kind >= 14) {
        from = to = 1 + below(&breeder->dice, mate[LENGTH * ISLAND]);
        ROLLED for (int values = 0; values < 1;) values += growth(mate[--from * ISLAND]);
    }
    const uint join = has_join ? WORD(random_join(breeder), SOURCE_STACK, 0) : 0;
    if (!make_room(breeder, words, start, end, has_load + (to - from) + has_word + has_join)) return;
    if (has_load) words[start++] = load;
    ROLLED for (; from < to; from++) words[start++] = mate[from * ISLAND];
    if (has_word) words[start++] = word;
    if (has_join) words[start] = join;
}
