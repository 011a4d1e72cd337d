// What a translated kernel and the stand-in driver know of each other.
//
// A device address is no host pointer. Each allocation and each variable has a region of the address space to
// itself, far from any other, so an access that leaves one never lands in the next.
#pragma once

#include <stdbool.h>
#include <stdint.h>

typedef bool pred;
typedef uint8_t u8;
typedef uint16_t u16;
typedef uint32_t u32;
typedef uint64_t u64;
typedef unsigned __int128 u128;
typedef int8_t s8;
typedef int16_t s16;
typedef int32_t s32;
typedef int64_t s64;
typedef __int128 s128;
typedef float f32;
typedef double f64;

#define EXPORTED __attribute__((visibility("default")))
#define OUTLINED __attribute__((noinline))

enum {
    WARP_THREADS = 32,
    MOST_THREADS = 1024,
    MOST_SHARED_BYTES = 48 << 10,
    // Variable n, counted from 1, lies just above n << VARIABLE_BITS, so that its address fits 32 bits.
    VARIABLE_BITS = 24,
    MOST_VARIABLES = 255,
};

// An access with a generic address may reach any space.
typedef enum { GENERIC, GLOBAL, CONST, SHARED, LOCAL } Space;

typedef struct {
    const char *name;
    Space space;
    u64 start;
    // In a kernel's table, shared memory whose size is given at the launch has the size 0.
    u64 size;
    // A local variable has `size` bytes here for each thread.
    u8 *bytes;
} Region;

typedef struct {
    const char *name;
    // Runs one thread.
    void (*run)(void **arguments);
    u32 max_threads;
    // The list ends with a 0.
    const u32 *parameter_sizes;
    u32 variable_count;
    const Region *variables;
} Kernel;

typedef struct {
    u32 x, y, z;
} Dimensions;

// Where the running thread is in the grid, by the names of PTX's special registers.
typedef struct {
    Dimensions tid, ntid, ctaid, nctaid;
    u32 lane;
    // This is its number in the block.
    u32 thread;
} Position;

// How often a basic block has run since the last barrier: in the running thread, and in the thread of the
// running warp that ran it most. A count from an earlier turn is stale.
typedef struct {
    u64 thread_turn, warp_turn;
    u32 in_thread, in_warp;
} Tally;

EXPORTED extern Position position;

// In each of these, `line` is the instruction's line in the PTX.

// Returns the host's copy of the `size` bytes at an address, which must be aligned and within one region.
EXPORTED void *locate(u64 address, u32 size, Space space, u32 line);

// Returns when every thread of the block has come to this barrier.
EXPORTED void barrier(u32 line);

// Counts a basic block of so many instructions, which the running thread has entered.
EXPORTED void issue(Tally *tally, u32 instructions);

// Reports a fault of the running thread, and ends the process.
EXPORTED _Noreturn void thread_fault(u32 line, const char *format, ...) __attribute__((format(printf, 2, 3)));
