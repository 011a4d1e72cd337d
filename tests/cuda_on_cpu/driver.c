// The part of CUDA's driver interface that Evolute calls, for one imaginary sm_90 card.
//
// Each call is over when it returns, and calls from several threads take turns, as on the default stream.
// What a sound program can meet, such as a full card, gives CUDA's error code. A misuse is a `fault`.
#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "driver.h"

// The numbers in these three lists are CUDA's.
typedef enum {
    SUCCESS = 0,
    OUT_OF_MEMORY = 2,
    INVALID_DEVICE = 101,
    INVALID_IMAGE = 200,
    NOT_FOUND = 500,
} Result;

enum {
    DEVICE_MAX_THREADS_PER_BLOCK = 1,
    DEVICE_MAX_SHARED_MEMORY_PER_BLOCK = 8,
    DEVICE_WARP_SIZE = 10,
    DEVICE_MULTIPROCESSOR_COUNT = 16,
    DEVICE_INTEGRATED = 18,
    DEVICE_COMPUTE_CAPABILITY_MAJOR = 75,
    DEVICE_COMPUTE_CAPABILITY_MINOR = 76,
    DEVICE_MEMORY_POOLS_SUPPORTED = 115,
};

enum { FUNCTION_MAX_THREADS_PER_BLOCK = 0, FUNCTION_SHARED_SIZE_BYTES = 1 };

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
// This is the process that called `cuInit`.
static _Atomic pid_t owner;
static int multiprocessors = 132;
static bool backwards;

// The only context is the card's primary one, whose handle is the address of this count.
static int context_references;
static _Thread_local void *current_context;

static void check_process(const char *call) {
    if (owner == 0) fault("%s was called before cuInit", call);
    if (owner != getpid()) fault("%s was called in a fork of the process that called cuInit", call);
}

// Takes the lock for a call that needs a live context on its thread.
static void enter(const char *call) {
    check_process(call);
    pthread_mutex_lock(&lock);
    if (!current_context) fault("%s was called on a thread with no current context", call);
    if (context_references == 0) fault("%s was called after the context was released", call);
}

static Result leave(Result result) {
    pthread_mutex_unlock(&lock);
    return result;
}

// Any stream but the default one is for copies, and its handle is the address of this count.
static int copy_streams;

static void check_copy_stream(const void *stream) {
    if (stream != &copy_streams || copy_streams == 0) fault("%p is no stream for copies", stream);
}

static void initialize(void) {
    const char *count = getenv("CUDA_ON_CPU_MULTIPROCESSORS"), *log = getenv("CUDA_ON_CPU_LOG");
    if (count) multiprocessors = atoi(count);
    if (multiprocessors < 1) fault("`%s` is no number of multiprocessors", count);
    if (log) open_log(log);
    backwards = getenv("CUDA_ON_CPU_BACKWARDS");
    owner = getpid();
}

EXPORTED Result cuInit(unsigned flags) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, initialize);
    check_process(__func__);
    return SUCCESS;
}

EXPORTED Result cuDriverGetVersion(int *version) {
    *version = 13000;
    return SUCCESS;
}

EXPORTED Result cuGetErrorString(Result error, const char **text) {
    switch (error) {
    case OUT_OF_MEMORY: *text = "out of memory"; break;
    case INVALID_DEVICE: *text = "there is no such device"; break;
    case INVALID_IMAGE: *text = "the image is not PTX"; break;
    case NOT_FOUND: *text = "the module has no such kernel"; break;
    default: *text = "no error of the stand-in";
    }
    return SUCCESS;
}

EXPORTED Result cuDeviceGetCount(int *count) {
    check_process(__func__);
    *count = 1;
    return SUCCESS;
}

EXPORTED Result cuDeviceGet(int *device, int ordinal) {
    check_process(__func__);
    *device = 0;
    return ordinal == 0 ? SUCCESS : INVALID_DEVICE;
}

EXPORTED Result cuDeviceGetName(char *name, int size, int device) {
    snprintf(name, size, "CUDA on the CPU");
    return SUCCESS;
}

EXPORTED Result cuDeviceTotalMem_v2(size_t *bytes, int device) {
    *bytes = MEMORY_BYTES;
    return SUCCESS;
}

EXPORTED Result cuDeviceGetAttribute(int *value, int attribute, int device) {
    check_process(__func__);
    switch (attribute) {
    case DEVICE_MAX_THREADS_PER_BLOCK: *value = MOST_THREADS; break;
    case DEVICE_MAX_SHARED_MEMORY_PER_BLOCK: *value = MOST_SHARED_BYTES; break;
    case DEVICE_WARP_SIZE: *value = WARP_THREADS; break;
    case DEVICE_MULTIPROCESSOR_COUNT: *value = multiprocessors; break;
    case DEVICE_INTEGRATED: *value = 0; break;
    case DEVICE_COMPUTE_CAPABILITY_MAJOR: *value = 9; break;
    case DEVICE_COMPUTE_CAPABILITY_MINOR: *value = 0; break;
    case DEVICE_MEMORY_POOLS_SUPPORTED: *value = 0; break;
    default: fault("the device attribute %d is unknown", attribute);
    }
    return SUCCESS;
}

EXPORTED Result cuDevicePrimaryCtxRetain(void **context, int device) {
    check_process(__func__);
    pthread_mutex_lock(&lock);
    if (context_references++ == 0) log_event("context", ", \"live\": true");
    *context = &context_references;
    return leave(SUCCESS);
}

EXPORTED Result cuDevicePrimaryCtxRelease_v2(int device) {
    check_process(__func__);
    pthread_mutex_lock(&lock);
    if (context_references == 0) fault("the context was released more often than it was retained");
    if (--context_references == 0) {
        // A card would free the memory, and leave its owner with a dangling address.
        if (free_bytes() != MEMORY_BYTES) fault("the context was released before its memory");
        log_event("context", ", \"live\": false");
    }
    return leave(SUCCESS);
}

EXPORTED Result cuCtxGetCurrent(void **context) {
    *context = current_context;
    return SUCCESS;
}

EXPORTED Result cuCtxSetCurrent(void *context) {
    if (context && context != &context_references) fault("%p is no context", context);
    current_context = context;
    return SUCCESS;
}

EXPORTED Result cuMemGetInfo_v2(size_t *available, size_t *total) {
    enter(__func__);
    *available = free_bytes();
    *total = MEMORY_BYTES;
    return leave(SUCCESS);
}

EXPORTED Result cuMemAlloc_v2(u64 *address, size_t size) {
    enter(__func__);
    if (size == 0) fault("an allocation of 0 bytes");
    *address = allocate(size);
    if (*address == 0) return leave(OUT_OF_MEMORY);
    log_event("allocate", ", \"bytes\": %zu", size);
    return leave(SUCCESS);
}

EXPORTED Result cuMemFree_v2(u64 address) {
    enter(__func__);
    u64 before = free_bytes();
    release(address);
    log_event("free", ", \"bytes\": %" PRIu64, free_bytes() - before);
    return leave(SUCCESS);
}

EXPORTED Result cuMemcpyHtoD_v2(u64 destination, const void *source, size_t size) {
    enter(__func__);
    memcpy(locate_copy(destination, size), source, size);
    log_event("upload", ", \"bytes\": %zu", size);
    return leave(SUCCESS);
}

EXPORTED Result cuMemcpyDtoH_v2(void *destination, u64 source, size_t size) {
    enter(__func__);
    memcpy(destination, locate_copy(source, size), size);
    log_event("download", ", \"bytes\": %zu", size);
    return leave(SUCCESS);
}

EXPORTED Result cuMemcpyHtoDAsync_v2(u64 destination, const void *source, size_t size, void *stream) {
    check_copy_stream(stream);
    return cuMemcpyHtoD_v2(destination, source, size);
}

EXPORTED Result cuMemcpyDtoHAsync_v2(void *destination, u64 source, size_t size, void *stream) {
    check_copy_stream(stream);
    return cuMemcpyDtoH_v2(destination, source, size);
}

EXPORTED Result cuStreamCreate(void **stream, unsigned flags) {
    enter(__func__);
    copy_streams++;
    *stream = &copy_streams;
    return leave(SUCCESS);
}

EXPORTED Result cuStreamDestroy_v2(void *stream) {
    enter(__func__);
    check_copy_stream(stream);
    copy_streams--;
    return leave(SUCCESS);
}

EXPORTED Result cuStreamSynchronize(void *stream) {
    enter(__func__);
    if (stream) check_copy_stream(stream);
    if (!stream) log_event("synchronize", "%s", "");
    return leave(SUCCESS);
}

EXPORTED Result cuModuleLoadData(Module **module, const char *image) {
    enter(__func__);
    leave(SUCCESS);
    if (!strstr(image, ".address_size 64")) return INVALID_IMAGE;
    *module = load_module(image);
    log_event("load", ", \"module\": \"%s\"", (*module)->id);
    return SUCCESS;
}

EXPORTED Result cuModuleUnload(Module *module) {
    enter(__func__);
    unload_module(module);
    return leave(SUCCESS);
}

// A module has one kernel, so the two share a handle.
EXPORTED Result cuModuleGetFunction(Module **function, Module *module, const char *name) {
    enter(__func__);
    *function = module;
    return leave(strcmp(name, module->kernel->name) == 0 ? SUCCESS : NOT_FOUND);
}

EXPORTED Result cuFuncGetAttribute(int *value, int attribute, const Module *function) {
    enter(__func__);
    switch (attribute) {
    case FUNCTION_MAX_THREADS_PER_BLOCK: *value = function->kernel->max_threads; break;
    case FUNCTION_SHARED_SIZE_BYTES: *value = function->static_shared_bytes; break;
    default: fault("the function attribute %d is unknown", attribute);
    }
    return leave(SUCCESS);
}

static void check_limit(const char *what, u64 value, u64 least, u64 most) {
    if (value >= least && value <= most) return;
    fault("a launch has %" PRIu64 " %s, and may have %" PRIu64 " to %" PRIu64, value, what, least, most);
}

static u64 shared_bytes(const Launch *launch) {
    return (u64)launch->module->static_shared_bytes + launch->dynamic_shared_bytes;
}

static void check_limits(const Launch *launch) {
    check_limit("blocks along x", launch->grid.x, 1, INT32_MAX);
    check_limit("blocks along y", launch->grid.y, 1, 65535);
    check_limit("blocks along z", launch->grid.z, 1, 65535);
    check_limit("threads along z", launch->block.z, 1, 64);
    check_limit("threads in a block", volume(launch->block), 1, launch->module->kernel->max_threads);
    check_limit("bytes of shared memory", shared_bytes(launch), 0, MOST_SHARED_BYTES);
}

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec + 1e-9 * time.tv_nsec;
}

// Arguments of 64 bits are taken for buffers and counted. Those of 32 bits are listed.
static void log_launch(const Launch *launch, Counts counts, double seconds) {
    const u32 *sizes = launch->module->kernel->parameter_sizes;
    char numbers[4096] = "";
    size_t length = 0;
    u32 buffers = 0;
    for (u32 index = 0; sizes[index] != 0; index++) {
        if (sizes[index] == sizeof(u64)) buffers++;
        if (sizes[index] == sizeof(u32) && length < sizeof numbers - sizeof ", 4294967295") {
            length += sprintf(numbers + length, length ? ", %u" : "%u", *(u32 *)launch->arguments[index]);
        }
    }
    log_event("launch",
              ", \"module\": \"%s\", \"grid\": [%u, %u, %u], \"threads\": %" PRIu64
              ", \"shared_bytes\": %" PRIu64 ", \"buffers\": %u, \"numbers\": [%s]"
              ", \"warp_instructions\": %" PRIu64 ", \"longest_block\": %" PRIu64 ", \"seconds\": %.6f",
              launch->module->id, launch->grid.x, launch->grid.y, launch->grid.z, volume(launch->block),
              shared_bytes(launch), buffers, numbers, counts.in_all, counts.in_longest_block, seconds);
}

EXPORTED Result cuLaunchKernel(const Module *function, u32 grid_x, u32 grid_y, u32 grid_z, u32 block_x,
                               u32 block_y, u32 block_z, u32 dynamic_shared_bytes, void *stream,
                               void **arguments, void **extra) {
    enter(__func__);
    if (stream) fault("launches are only for the default stream");
    if (extra) fault("arguments can only be given as a list of pointers");
    Launch launch = {
        .module = function,
        .grid = {grid_x, grid_y, grid_z},
        .block = {block_x, block_y, block_z},
        .dynamic_shared_bytes = dynamic_shared_bytes,
        .arguments = arguments,
        .backwards = backwards,
    };
    check_limits(&launch);
    double started = now();
    Counts counts = run_grid(&launch);
    if (is_logging()) log_launch(&launch, counts, now() - started);
    return leave(SUCCESS);
}
