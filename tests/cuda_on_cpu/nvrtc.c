// Stands in front of the real NVRTC, and gives out a program's PTX when it is asked for the cubin.
//
// The build defines NVRTC and BUILTINS, the paths of NVIDIA's two libraries.
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sysexits.h>
#include <unistd.h>

static void *nvrtc;

static void *found(void *handle) {
    if (handle) return handle;
    fprintf(stderr, "cuda-on-cpu: %s\n", dlerror());
    _exit(EX_SOFTWARE);
}

__attribute__((constructor)) static void load(void) {
    // NVRTC opens its built-in functions by their bare name, which finds them only if they are loaded.
    found(dlopen(BUILTINS, RTLD_NOW));
    nvrtc = found(dlopen(NVRTC, RTLD_NOW));
}

// This is NVIDIA's function of the name `target`, which has the type of our function `name`.
#define REAL(name, target) ((__typeof__(&name))found(dlsym(nvrtc, #target)))

#define REDIRECT(name, target, parameters, arguments) \
    int name parameters { return REAL(name, target) arguments; }
#define FORWARD(name, parameters, arguments) REDIRECT(name, name, parameters, arguments)

typedef const char *const *Strings;

FORWARD(nvrtcVersion, (int *major, int *minor), (major, minor))
FORWARD(nvrtcGetNumSupportedArchs, (int *count), (count))
FORWARD(nvrtcGetSupportedArchs, (int *architectures), (architectures))
FORWARD(nvrtcCreateProgram,
        (void **program, const char *source, const char *name, int count, Strings headers, Strings names),
        (program, source, name, count, headers, names))
FORWARD(nvrtcDestroyProgram, (void **program), (program))
FORWARD(nvrtcGetProgramLogSize, (void *program, size_t *size), (program, size))
FORWARD(nvrtcGetProgramLog, (void *program, char *log), (program, log))
FORWARD(nvrtcGetPTXSize, (void *program, size_t *size), (program, size))
FORWARD(nvrtcGetPTX, (void *program, char *ptx), (program, ptx))
REDIRECT(nvrtcGetCUBINSize, nvrtcGetPTXSize, (void *program, size_t *size), (program, size))
REDIRECT(nvrtcGetCUBIN, nvrtcGetPTX, (void *program, char *ptx), (program, ptx))

int nvrtcCompileProgram(void *program, int count, Strings options) {
    const char *passed[count + 2];
    int kept = 0, flushes = getenv("CUDA_ON_CPU_FLUSH") != NULL;
    for (int index = 0; index < count; index++) {
        if (!flushes || strcmp(options[index], "--ftz=false") != 0) passed[kept++] = options[index];
    }
    if (flushes) passed[kept++] = "--ftz=true";
    // Where it finds a driver, NVRTC keeps a cache through that driver's private interface.
    passed[kept++] = "--no-cache";
    return REAL(nvrtcCompileProgram, nvrtcCompileProgram)(program, kept, passed);
}
