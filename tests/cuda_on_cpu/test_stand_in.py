"""The stand-in CUDA driver catches each fault that it claims to, and computes what PTX says."""

import json
import os
import struct
import subprocess
import sys
import sysconfig
from pathlib import Path
from typing import Any

import pytest

HERE = Path(__file__).resolve().parent
SCRIPT = HERE.parents[1] / "scripts" / "cuda-on-cpu"
POISON = 2**64 - 1


@pytest.fixture(autouse=True)
def nvrtc() -> None:
    if not Path(sysconfig.get_path("platlib"), "nvidia/cu13/lib/libnvrtc.so.13").exists():
        (pytest.fail if os.environ.get("CI") else pytest.skip)("NVRTC is not installed")


def launch(body: str, shape: str, *settings: str) -> subprocess.CompletedProcess[str]:
    source = f"""
        typedef unsigned long long word;
        extern "C" __global__ void __launch_bounds__(64) run(word *out) {{
            unsigned thread = threadIdx.x;
            {body}
        }}"""
    command = [str(SCRIPT), *settings, sys.executable, str(HERE / "launch.py"), *shape.split()]
    return subprocess.run(command, input=source, capture_output=True, text=True, timeout=120)


def output(body: str, shape: str, *settings: str) -> Any:
    done = launch(body, shape, *settings)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


FILL = "out[thread] = thread;"
FAULTS = {
    "global": (
        FILL,
        "--threads 5 --words 4",
        "out of bounds: a global access of 8 bytes at offset 32",
    ),
    "shared": (
        "__shared__ volatile int a[4], b[4]; a[thread] = 1; b[thread / 2] = 2;",
        "--threads 5",
        "out of bounds: a shared access of 4 bytes at offset 16",
    ),
    "local": (
        "volatile int a[4]; a[thread] = 1; *out = a[thread / 2];",
        "--threads 5",
        "out of bounds: a local access of 4 bytes at offset 16",
    ),
    "alignment": ("*(uint4 *)(out + 1) = make_uint4(1, 2, 3, 4);", "--words 4", "misaligned"),
    "skipped barrier": (
        "if (thread != 40) __syncthreads();",
        "--threads 64",
        "divergent barrier: thread 40 has ended",
    ),
    "two barriers": (
        "if (thread < 32) { *out = 1; __syncthreads(); } else { __syncthreads(); *out = 2; }",
        "--threads 64",
        "divergent barrier: thread 32 waits at line",
    ),
    "threads": (FILL, "--threads 65 --words 65", "65 threads in a block, and may have 1 to 64"),
    "blocks": (FILL, "--blocks 0", "0 blocks along x"),
    "context": (FILL, "--without-context", "no current context"),
    "instruction": ("*out = __shfl_sync(1, thread, 0);", "", "cannot run `shfl.sync.idx.b32`"),
    "modifier": ('asm volatile("{ .reg .b32 a; add.sat.s32 a, 1, 2; }");', "", ".sat is unknown"),
}


@pytest.mark.parametrize(("body", "shape", "message"), FAULTS.values(), ids=FAULTS)
def test_a_fault_ends_the_process(body: str, shape: str, message: str) -> None:
    done = launch(body, shape)
    assert done.returncode == os.EX_SOFTWARE and message in done.stderr, done.stderr


def test_fresh_memory_is_poisoned_in_every_block() -> None:
    body = """
        __shared__ volatile word shared;
        volatile word local[2];
        out[2 * blockIdx.x] = shared;
        out[2 * blockIdx.x + 1] = local[thread];
        shared = local[thread] = 0;"""
    assert output(body, "--blocks 2 --words 5")["words"] == [POISON] * 5


def test_the_order_of_blocks_and_threads_can_be_reversed() -> None:
    body = "out[2 + atomicAdd(out, 1)] = 10 * blockIdx.x + thread;"
    shape = "--blocks 2 --threads 2 --words 5"
    # The counter starts poisoned, at -1.
    assert output(body, shape)["words"][1:] == [0, 1, 10, 11]
    assert output(body, shape, "--backwards")["words"][1:] == [11, 10, 1, 0]


def test_the_log_counts_both_sides_of_a_divergent_branch(tmp_path: Path) -> None:
    def additions(count: int) -> str:
        return 'asm volatile("add.u32 %0, %0, 1;" : "+r"(sum));' * count

    body = f"""
        unsigned sum = 0;
        if (thread >= 16 * blockIdx.x) {{ {additions(1000)} }} else {{ {additions(2000)} }}
        *out = sum;"""
    log = tmp_path / "log"
    printed = output(body, "--blocks 2 --threads 64", "--log", str(log), "--multiprocessors", "7")
    assert (printed["max_threads"], printed["multiprocessors"]) == (64, 7)
    events = [json.loads(line) for line in log.read_text().splitlines()]
    assert [event["event"] for event in events[-3:]] == ["launch", "synchronize", "download"]
    # Of the four warps, only the first of the second block parts.
    assert 6000 < events[-3]["warp_instructions"] < 6050
    assert 4000 < events[-3]["longest_block"] < 4025


def f32(value: float) -> str:
    return "0f" + struct.pack(">f", value).hex()


ONE, TINY, NAN = f32(1), f32(2**-30), "0f7fc00000"
# Each leaves its result in the 32 bits of `r`. It may use the predicate `p`, the 16 bits of `h`,
# the 64 bits of `w` and the shared word `cell`.
INSTRUCTIONS = {
    "mul.hi.u32 r, 0xffffffff, 3": 2,
    "mul.hi.s32 r, -1, 3": 0xFFFFFFFF,
    "mul.wide.s32 w, -2, 0x7fffffff; mov.b64 {_, r}, w": 0xFFFFFFFF,
    "mul.hi.u64 w, -1, 5; cvt.u32.u64 r, w": 4,
    "mad.lo.s32 r, 0x10000, 0x10001, 7": 0x10007,
    "mul24.lo.s32 r, 0x1ffffff, 5": 0xFFFFFFFB,
    "dp2a.hi.u32.s32 r, 0x30002, 0xff050000, 100": 107,
    "dp4a.s32.u32 r, 0xff000102, 0x03090507, 100": 116,
    "add.cc.u32 r, 0xffffffff, 1; addc.u32 r, 5, 0": 6,
    "sub.cc.u32 r, 0, 1; subc.u32 r, 5, 0": 4,
    "div.s32 r, -7, 2": 0xFFFFFFFD,
    "rem.s32 r, -7, 2": 0xFFFFFFFF,
    "shl.b32 r, 1, 32": 0,
    "shr.s32 r, -8, 40": 0xFFFFFFFF,
    "shf.l.wrap.b32 r, 0x80000000, 1, 33": 3,
    "shf.r.clamp.b32 r, 1, 2, 33": 2,
    "popc.b64 r, 0xf0000000f": 8,
    "clz.b32 r, 0": 32,
    "bfind.s32 r, -5": 2,
    "bfind.shiftamt.u32 r, 1": 31,
    "brev.b32 r, 6": 0x60000000,
    "bfe.u32 r, 0xabcd, 4, 8": 0xBC,
    "bfe.s32 r, 0xabcd, 4, 8": 0xFFFFFFBC,
    "bfi.b32 r, 0xf5, 0xabcd, 4, 4": 0xAB5D,
    "prmt.b32 r, 0x83221100, 0x77665544, 0xb517": 0xFF551177,
    "lop3.b32 r, 0xf0, 0xcc, 0xaa, 0x1e": 0x1E,
    "setp.lt.u32 p, -1, 0; selp.u32 r, 1, 2, p": 2,
    f"setp.ne.f32 p, {NAN}, {ONE}; selp.u32 r, 1, 2, p": 2,
    f"set.geu.u32.f32 r, {NAN}, {ONE}": 0xFFFFFFFF,
    "st.shared.u32 [cell], 0x8180; ld.shared.s8 r, [cell+1]": 0xFFFFFF81,
    "st.shared.u16 [cell+2], 0x8180; ld.shared.u16 h, [cell+2]; cvt.u32.u16 r, h": 0x8180,
    "st.shared.u32 [cell], 5; atom.shared.exch.b32 r, [cell], 6": 5,
    "st.shared.u32 [cell], 5; red.shared.min.s32 [cell], -1; ld.shared.u32 r, [cell]": 0xFFFFFFFF,
    "st.shared.u32 [cell], 5; red.shared.max.u32 [cell], -2; ld.shared.u32 r, [cell]": 0xFFFFFFFE,
    "st.shared.u32 [cell], 5; atom.shared.cas.b32 r, [cell], 5, 6; ld.shared.u32 r, [cell]": 6,
    "st.shared.u32 [cell], 5; atom.shared.cas.b32 r, [cell], 4, 6; ld.shared.u32 r, [cell]": 5,
    "mov.u32 r, 1; T: .branchtargets A, B; brx.idx r, T; A: add.u32 r, r, 8; B: add.u32 r, r, 2": 3,
    f"add.rp.f32 r, {ONE}, {TINY}": 0x3F800001,
    f"fma.rm.f32 r, {TINY}, {f32(-1)}, {ONE}": 0x3F7FFFFF,
    f"mul.ftz.f32 r, {f32(2**-126)}, {f32(-0.5)}": 0x80000000,
    f"min.f32 r, {f32(0.0)}, {f32(-0.0)}": 0x80000000,
    f"max.f32 r, {ONE}, {NAN}": 0x3F800000,
    f"cvt.rni.s32.f32 r, {f32(2.5)}": 2,
    f"cvt.rzi.s32.f32 r, {f32(1e20)}": 0x7FFFFFFF,
    f"cvt.rzi.u32.f32 r, {NAN}": 0,
    "cvt.rz.f32.u32 r, 0xffffffff": 0x4F7FFFFF,
    f"cvt.sat.f32.f32 r, {f32(3)}": 0x3F800000,
    f"sin.approx.f32 r, {ONE}": 0x3F576AA4,
    f"cos.approx.f32 r, {ONE}": 0x3F0A5140,
    f"ex2.approx.f32 r, {f32(3)}": 0x41000000,
    f"lg2.approx.f32 r, {f32(4)}": 0x40000000,
    f"rcp.approx.f32 r, {f32(4)}": 0x3E800000,
    f"sqrt.approx.f32 r, {f32(4)}": 0x40000000,
    f"div.approx.f32 r, {f32(2**127)}, {f32(2**127)}": 0,
    f"div.full.f32 r, {f32(2**127)}, {f32(2**127)}": 0x3F800000,
}


def test_instructions_give_what_the_manual_says() -> None:
    names = ".reg .b32 r; .reg .pred p; .reg .b16 h; .reg .b64 w; .shared .b32 cell;"
    body = "\n".join(
        f'asm volatile("{{ {names} {code}; cvt.u64.u32 %0, r; }}" : "=l"(out[{at}]));'
        for at, code in enumerate(INSTRUCTIONS)
    )
    words = output(body, f"--words {len(INSTRUCTIONS)}")["words"]
    assert dict(zip(INSTRUCTIONS, words, strict=True)) == INSTRUCTIONS
