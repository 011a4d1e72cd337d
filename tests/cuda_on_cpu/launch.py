"""Compiles the CUDA source on standard input, launches its kernel once, and prints its output.

The tests run this under `scripts/cuda-on-cpu`. The kernel is `run`, and its only argument is a
buffer of 64-bit words, which the host does not set. They are printed in a JSON object.
"""

import argparse
import ctypes
import json
import os
import sys
from collections.abc import Callable
from ctypes import byref, c_char_p, c_int, c_size_t, c_uint64, c_void_p


def library(name: str) -> Callable[..., None]:
    """Returns a function that calls one of the library's by its name, and checks the status."""
    loaded = ctypes.CDLL(name)

    def call(function: str, *arguments: object) -> None:
        if status := getattr(loaded, function)(*arguments):
            raise RuntimeError(f"{function} gave {status}")

    return call


def compile_source(source: bytes) -> bytes:
    nvrtc = library(f"{os.environ['EVOLUTE_NVRTC']}/libnvrtc.so.13")
    program, size = c_void_p(), c_size_t()

    def output(name: str) -> bytes:
        nvrtc(f"nvrtcGet{name}Size", program, byref(size))
        text = ctypes.create_string_buffer(size.value)
        nvrtc(f"nvrtcGet{name}", program, text)
        return text.value

    nvrtc("nvrtcCreateProgram", byref(program), source, b"test.cu", 0, None, None)
    try:
        nvrtc("nvrtcCompileProgram", program, 1, (c_char_p * 1)(b"--gpu-architecture=sm_90"))
    except RuntimeError:
        sys.exit(output("ProgramLog").decode())
    return output("CUBIN")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--blocks", type=int, default=1)
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--words", type=int, default=1)
    parser.add_argument("--without-context", action="store_true")
    options = parser.parse_args()
    image = compile_source(sys.stdin.buffer.read())

    cuda = library("libcuda.so.1")
    context, module, kernel, address = c_void_p(), c_void_p(), c_void_p(), c_uint64()
    cuda("cuInit", 0)
    cuda("cuDevicePrimaryCtxRetain", byref(context), 0)
    if not options.without_context:
        cuda("cuCtxSetCurrent", context)
    cuda("cuModuleLoadData", byref(module), image)
    cuda("cuModuleGetFunction", byref(kernel), module, b"run")
    max_threads, multiprocessors = c_int(), c_int()
    cuda("cuFuncGetAttribute", byref(max_threads), 0, kernel)
    cuda("cuDeviceGetAttribute", byref(multiprocessors), 16, 0)

    words = (c_uint64 * options.words)()
    size = c_size_t(ctypes.sizeof(words))
    cuda("cuMemAlloc_v2", byref(address), size)
    arguments = (c_void_p * 1)(ctypes.addressof(address))
    shape = (options.blocks, 1, 1, options.threads, 1, 1)
    cuda("cuLaunchKernel", kernel, *shape, 0, None, arguments, None)
    cuda("cuStreamSynchronize", None)
    cuda("cuMemcpyDtoH_v2", words, address, size)
    attributes = {"max_threads": max_threads.value, "multiprocessors": multiprocessors.value}
    print(json.dumps({"words": list(words), **attributes}))


if __name__ == "__main__":
    main()
