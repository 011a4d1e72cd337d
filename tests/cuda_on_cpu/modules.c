// Loads PTX as a host library, which `translation.py` builds the first time that any process asks for it.
//
// The build defines MODULES, the folder for those libraries, PYTHON and TRANSLATOR, which run the translator,
// and COMPILER, the strings of the command that it ends with.
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/wait.h>
#include <unistd.h>

#include "driver.h"

extern char **environ;

// This is FNV-1a.
static u64 hash(const char *text) {
    u64 state = 0xcbf29ce484222325;
    for (; *text; text++) state = (state ^ (u8)*text) * 0x100000001b3;
    return state;
}

static void name_file(char path[PATH_MAX], const Module *module, const char *extension) {
    snprintf(path, PATH_MAX, "%s/%s.%s", MODULES, module->id, extension);
}

static bool succeeds(char *const command[]) {
    pid_t child;
    int status;
    if (posix_spawnp(&child, command[0], NULL, NULL, command, environ) != 0) return false;
    while (waitpid(child, &status, 0) < 0) {
        if (errno != EINTR) return false;
    }
    return status == 0;
}

// A lock on the file of the PTX makes other threads and processes wait for the one that builds. The library
// gets its name only when it is whole.
static void build(const Module *module, const char *ptx, const char *library) {
    char source[PATH_MAX], partial[PATH_MAX];
    name_file(source, module, "ptx");
    name_file(partial, module, "partial");
    int file = open(source, O_WRONLY | O_CREAT | O_CLOEXEC, 0666);
    if (file < 0) fault("cannot open %s: %s", source, strerror(errno));
    while (flock(file, LOCK_EX) != 0) {
        if (errno != EINTR) fault("cannot lock %s: %s", source, strerror(errno));
    }
    if (access(library, F_OK) != 0) {
        ssize_t length = strlen(ptx);
        if (write(file, ptx, length) != length) fault("cannot write %s: %s", source, strerror(errno));
        char *const command[] = {PYTHON, "-ES", TRANSLATOR, source, partial, COMPILER, NULL};
        if (!succeeds(command) || rename(partial, library) != 0) fault("cannot build %s", source);
    }
    close(file);
}

Module *load_module(const char *ptx) {
    Module *module = calloc(1, sizeof *module);
    if (!module) fault("the host is out of memory");
    snprintf(module->id, sizeof module->id, "%016" PRIx64, hash(ptx));
    char library[PATH_MAX];
    name_file(library, module, "so");
    if (access(library, F_OK) != 0) build(module, ptx, library);
    module->library = dlopen(library, RTLD_NOW);
    module->kernel = module->library ? dlsym(module->library, "kernel") : NULL;
    if (!module->kernel) fault("%s", dlerror());
    for (u32 index = 0; index < module->kernel->variable_count; index++) {
        const Region *variable = &module->kernel->variables[index];
        if (variable->space == SHARED) module->static_shared_bytes += variable->size;
    }
    return module;
}

void unload_module(Module *module) {
    dlclose(module->library);
    free(module);
}
