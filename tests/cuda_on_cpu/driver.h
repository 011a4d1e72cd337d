// What the files of the stand-in driver share.
//
// `driver.c` holds one lock around each call of CUDA's interface, so the other files keep plain global state.
// Only `load_module` runs outside the lock, so that threads can compile side by side.
#pragma once

#include <stddef.h>

#include "kernel.h"

// report.c

// Reports a misuse and ends the process. A caller might drop an error code, or recover on the CPU.
_Noreturn void fault(const char *format, ...) __attribute__((format(printf, 1, 2)));
void open_log(const char *path);
bool is_logging(void);
// Appends an event to the log, if there is one. `format` gives its further JSON fields, each after a comma.
void log_event(const char *event, const char *format, ...) __attribute__((format(printf, 2, 3)));

// memory.c

#define MEMORY_BYTES ((u64)8 << 30)

u64 free_bytes(void);
// Returns the address of new, poisoned memory, or 0 if there is not enough.
u64 allocate(u64 size);
void release(u64 address);
// Returns the host's copy of a range that must lie within one allocation.
void *locate_copy(u64 address, u64 size);
// Makes a kernel's variables the ones that addresses refer to.
void map_variables(const Kernel *kernel, u32 dynamic_shared_bytes);
// Poisons the shared and local memory, as a block starts.
void poison_variables(u32 threads);

// modules.c

typedef struct {
    // This is a hash of the PTX, and the name of its files.
    char id[17];
    void *library;
    const Kernel *kernel;
    u32 static_shared_bytes;
} Module;

Module *load_module(const char *ptx);
void unload_module(Module *module);

// grid.c

typedef struct {
    const Module *module;
    Dimensions grid, block;
    u32 dynamic_shared_bytes;
    void **arguments;
    bool backwards;
} Launch;

// The warp instructions of a launch. They are counted only for the log.
typedef struct {
    u64 in_all, in_longest_block;
} Counts;

u64 volume(Dimensions dimensions);
Counts run_grid(const Launch *launch);
