// Runs a launch: block after block, and in a block thread after thread, each up to its next barrier.
//
// A thread is a fiber with a stack of its own. It is started by `setcontext`, and from then on switched by
// `_longjmp`, which makes no system call.
#undef _FORTIFY_SOURCE  // It would refuse a jump to another stack.

#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/mman.h>
#include <ucontext.h>

#include "driver.h"

enum {
    STACK_BYTES = 1 << 20,
    GUARD_BYTES = 64 << 10,
    // A thread that has left the kernel waits at this line.
    ENDED = 0,
};

typedef struct {
    jmp_buf state;
    bool started;
    Dimensions tid;
    // This is the line of the barrier at which it waits.
    u32 line;
} Fiber;

Position position;

static const Launch *running;
static Fiber fibers[MOST_THREADS];
static jmp_buf scheduler;

static bool counting;
static u64 thread_turn, warp_turn, issued;

u64 volume(Dimensions dimensions) { return (u64)dimensions.x * dimensions.y * dimensions.z; }

static Dimensions coordinates(u64 index, Dimensions size) {
    return (Dimensions){index % size.x, index / size.x % size.y, index / size.x / size.y};
}

static u64 in_order(u64 step, u64 count) { return running->backwards ? count - 1 - step : step; }

void thread_fault(u32 line, const char *format, ...) {
    char message[1024];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    fault("%s\n  in thread %u of block (%u, %u, %u), at %s/%s.ptx:%u", message, position.thread,
          position.ctaid.x, position.ctaid.y, position.ctaid.z, MODULES, running->module->id, line);
}

// A warp issues a basic block as often as the thread that runs it most. So it pays for both sides of a branch
// on which its threads part, and its threads are taken to meet again as early as they can.
void issue(Tally *tally, u32 instructions) {
    if (!counting) return;
    if (tally->thread_turn != thread_turn) tally->in_thread = 0;
    if (tally->warp_turn != warp_turn) tally->in_warp = 0;
    tally->thread_turn = thread_turn;
    tally->warp_turn = warp_turn;
    if (++tally->in_thread > tally->in_warp) {
        tally->in_warp++;
        issued += instructions;
    }
}

void barrier(u32 line) {
    Fiber *fiber = &fibers[position.thread];
    fiber->line = line;
    if (!_setjmp(fiber->state)) _longjmp(scheduler, 1);
}

// A fiber serves the thread of its number in every block of every launch.
static void serve(void) {
    for (;;) {
        running->module->kernel->run(running->arguments);
        barrier(ENDED);
    }
}

static OUTLINED void start(Fiber *fiber) {
    u8 *stack = mmap(NULL, STACK_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (stack == MAP_FAILED || mprotect(stack, GUARD_BYTES, PROT_NONE) != 0) fault("cannot map a stack");
    fiber->started = true;
    ucontext_t context;
    getcontext(&context);
    context.uc_stack.ss_sp = stack;
    // Stacks that all began at the same offset in a page would compete for the same sets of the cache.
    context.uc_stack.ss_size = STACK_BYTES - position.thread % 64 * 320;
    context.uc_link = NULL;
    makecontext(&context, serve, 0);
    setcontext(&context);
    fault("cannot start a thread");
}

static void run_to_barrier(u32 thread) {
    Fiber *fiber = &fibers[thread];
    position.thread = thread;
    position.lane = thread % WARP_THREADS;
    position.tid = fiber->tid;
    if (_setjmp(scheduler)) return;
    if (fiber->started) _longjmp(fiber->state, 1);
    start(fiber);
}

// Returns the line at which all the threads wait. A card lets a barrier pass without the threads that have
// ended, but OpenCL does not, and the kernels serve both.
static u32 common_line(u32 threads) {
    u32 waiting = 0;
    while (waiting < threads - 1 && fibers[waiting].line == ENDED) waiting++;
    u32 line = fibers[waiting].line;
    for (u32 other = 0; other < threads; other++) {
        if (fibers[other].line == line) continue;
        position.thread = waiting;
        if (fibers[other].line == ENDED) thread_fault(line, "divergent barrier: thread %u has ended", other);
        thread_fault(line, "divergent barrier: thread %u waits at line %u", other, fibers[other].line);
    }
    return line;
}

static void run_block(u32 threads) {
    poison_variables(threads);
    do {
        for (u32 step = 0; step < threads; step++) {
            u32 thread = in_order(step, threads);
            thread_turn++;
            if (step == 0 || thread / WARP_THREADS != position.thread / WARP_THREADS) warp_turn++;
            run_to_barrier(thread);
        }
    } while (common_line(threads) != ENDED);
}

Counts run_grid(const Launch *launch) {
    u64 blocks = volume(launch->grid);
    u32 threads = volume(launch->block);
    running = launch;
    counting = is_logging();
    position.nctaid = launch->grid;
    position.ntid = launch->block;
    for (u32 thread = 0; thread < threads; thread++) fibers[thread].tid = coordinates(thread, launch->block);
    map_variables(launch->module->kernel, launch->dynamic_shared_bytes);
    Counts counts = {0};
    for (u64 step = 0; step < blocks; step++) {
        position.ctaid = coordinates(in_order(step, blocks), launch->grid);
        issued = 0;
        run_block(threads);
        counts.in_all += issued;
        if (issued > counts.in_longest_block) counts.in_longest_block = issued;
    }
    return counts;
}
