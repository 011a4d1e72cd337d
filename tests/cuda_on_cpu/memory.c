// The device's address space, and the check of every access to it.
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "driver.h"

enum {
    // Allocation n, counted from 1, lies just above n << ALLOCATION_BITS.
    ALLOCATION_BITS = 36,
    MOST_ALLOCATIONS = 1 << 16,
    // CUDA promises this much.
    ALLOCATION_ALIGNMENT = 256,
    // Bytes of this value make a NaN in either precision, and an index that is far out of bounds.
    POISON = 0xff,
};

// A region that is not in use has no bytes. The first of each table never is.
static Region variables[1 + MOST_VARIABLES], allocations[1 + MOST_ALLOCATIONS];
static u32 variable_count;
static u64 allocated_bytes;

static const char *const SPACE_NAMES[] = {
    [GENERIC] = "generic", [GLOBAL] = "global", [CONST] = "constant", [SHARED] = "shared", [LOCAL] = "local",
};

static Region *region_of(u64 address) {
    if (address >> VARIABLE_BITS <= MOST_VARIABLES) return &variables[address >> VARIABLE_BITS];
    u64 number = address >> ALLOCATION_BITS;
    return &allocations[number <= MOST_ALLOCATIONS ? number : 0];
}

static bool holds(const Region *region, u64 address, u64 size) {
    return region->bytes && size <= region->size && address - region->start <= region->size - size;
}

u64 free_bytes(void) { return MEMORY_BYTES - allocated_bytes; }

u64 allocate(u64 size) {
    // Numbers are given out in rotation, so that a freed address stays invalid for long.
    static u64 number;
    if (size > free_bytes()) return 0;
    for (int tried = 0; tried < MOST_ALLOCATIONS; tried++) {
        number = number % MOST_ALLOCATIONS + 1;
        if (allocations[number].bytes) continue;
        u8 *bytes = malloc(size);
        if (!bytes) return 0;
        memset(bytes, POISON, size);
        allocated_bytes += size;
        u64 start = (number << ALLOCATION_BITS) + ALLOCATION_ALIGNMENT;
        allocations[number] = (Region){"an allocation", GLOBAL, start, size, bytes};
        return start;
    }
    return 0;
}

void release(u64 address) {
    Region *region = region_of(address);
    if (address >> ALLOCATION_BITS == 0 || !region->bytes || region->start != address) {
        fault("freeing %#" PRIx64 ", which is not allocated", address);
    }
    allocated_bytes -= region->size;
    free(region->bytes);
    *region = (Region){0};
}

void *locate_copy(u64 address, u64 size) {
    const Region *region = region_of(address);
    if (address >> ALLOCATION_BITS == 0 || !holds(region, address, size)) {
        fault("a copy of %" PRIu64 " bytes at %#" PRIx64 " is out of bounds", size, address);
    }
    return region->bytes + (address - region->start);
}

void map_variables(const Kernel *kernel, u32 dynamic_shared_bytes) {
    memset(&variables[1], 0, variable_count * sizeof(Region));
    variable_count = kernel->variable_count;
    for (u32 index = 0; index < variable_count; index++) {
        Region variable = kernel->variables[index];
        if (variable.space == SHARED && variable.size == 0) variable.size = dynamic_shared_bytes;
        variables[1 + index] = variable;
    }
}

void poison_variables(u32 threads) {
    for (const Region *variable = &variables[1]; variable <= &variables[variable_count]; variable++) {
        if (variable->space == SHARED) memset(variable->bytes, POISON, variable->size);
        if (variable->space == LOCAL) memset(variable->bytes, POISON, variable->size * threads);
    }
}

static _Noreturn void refuse_access(const char *problem, u64 address, u32 size, Space space, u32 line) {
    const Region *region = region_of(address);
    if (!region->bytes) {
        thread_fault(line, "%s: a %s access of %u bytes at %#" PRIx64 ", where there is no memory", problem,
                     SPACE_NAMES[space], size, address);
    }
    thread_fault(line, "%s: a %s access of %u bytes at offset %" PRId64 " of %s (%" PRIu64 " %s bytes)",
                 problem, SPACE_NAMES[space], size, (s64)(address - region->start), region->name,
                 region->size, SPACE_NAMES[region->space]);
}

void *locate(u64 address, u32 size, Space space, u32 line) {
    const Region *region = region_of(address);
    if (!holds(region, address, size)) refuse_access("out of bounds", address, size, space, line);
    if (space != GENERIC && space != region->space) refuse_access("wrong space", address, size, space, line);
    if (address & (size - 1)) refuse_access("misaligned", address, size, space, line);
    u64 of_other_threads = region->space == LOCAL ? position.thread * region->size : 0;
    return region->bytes + of_other_threads + (address - region->start);
}
