"""Estimates a follower's generation on an H100 with 16 cores, on a machine with no card.

The stand-in for CUDA counts the waits and the warps' instructions. The host's work is timed here.
"""

import argparse
import json
import math
import os
import tempfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np

import binary
from formula import evaluate

STAND_IN = Path(__file__).resolve().parents[1] / "scripts" / "cuda-on-cpu"
# No search finds this, so every generation has work.
LAW = "x0*x1 + sqrt(x2 + x3*sin(x4*x5*exp(x0 - x1/x2))**2)/(x3 + log(x4*x4 + x5))"
WIDTH, BREADTH, CORES = 4224, 792, 16
WARP_INSTRUCTIONS_A_SECOND = 9e11
# The goal, which is below what the count of instructions allows.
PROGRAMS_A_SECOND = 1e8
# An evolution waits for the device this often.
SECONDS_A_WAIT = 0.2
# A launch holds this many instructions x rows, which a card should do in well under 0.1 s.
LAUNCH_WORK = 2 * 10**10
# A follower works once in so many generations.
PACE = 16


@dataclass
class Totals:
    """Sums over the generations of a follower on the stand-in."""

    host_seconds: float
    waits: float
    instructions: float


def on_the_stand_in(fit: list[object], turns: int, threads: int, log: Path) -> Totals:
    """All but the work of `programs`, whose evolution would take hours there."""
    log.unlink(missing_ok=True)
    words = [*fit, "--device", "cuda", "--threads", threads, "--generations", turns * PACE]
    result = binary.run([STAND_IN, "--log", log, *words, "--without", "programs"])
    events = [json.loads(line) for line in log.read_text().splitlines()]
    launches = [event for event in events if event["event"] == "launch"]
    return Totals(
        host_seconds=result["profile"]["follower"] - sum(launch["seconds"] for launch in launches),
        waits=sum(event["event"] == "synchronize" for event in events),
        instructions=sum(launch["warp_instructions"] for launch in launches),
    )


def per_generation(fit: list[object], turns: int, threads: int, log: Path) -> Totals:
    """The difference of two runs, which leaves out the self-tests and the first generation."""
    few, many = (on_the_stand_in(fit, count, threads, log) for count in (1, 1 + turns))
    return Totals(*((vars(many)[name] - value) / turns for name, value in vars(few).items()))


def on_the_twin(fit: list[object], turns: int, threads: int) -> tuple[float, float]:
    """The host's seconds and the programs in one generation of `programs`."""
    words = [*fit, "--threads", threads, "--generations", turns * PACE, "--breadth", BREADTH]
    result = binary.run([*words, "--without", "wide-scan"])
    seconds = result["profile"]["programs"] - result["profile"]["evolve"]
    return seconds / turns, result["yields"]["programs"]["screened"] / turns


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--turns", type=int, default=2, help="the generations that are measured")
    parser.add_argument("--evolute", type=Path, default=binary.DEFAULT_PATH, help="the binary")
    options = parser.parse_args()
    binary.require(options.evolute)
    # A scan at the full breadth is too slow on the stand-in, and is a hundredth of a generation.
    os.environ["EVOLUTE_FAULT"] = f"width={WIDTH},breadth=2,launch-work={LAUNCH_WORK}"
    x = np.random.default_rng(0).uniform(1, 5, (5000, 6))
    with tempfile.TemporaryDirectory() as folder:
        table, log = Path(folder, "table.csv"), Path(folder, "log")
        binary.write_table(table, x, evaluate(LAW, x))
        fit: list[object] = [options.evolute, "fit", table, "--profile"]
        host = {}
        for threads in (1, 2):
            rest = per_generation(fit, options.turns, threads, log)
            seconds, programs = on_the_twin(fit, options.turns, threads)
            host[threads] = rest.host_seconds + seconds
    serial = min(max(2 * host[2] - host[1], 0), host[1])
    on_all_cores = serial + (host[1] - serial) / CORES
    evolving = programs / PROGRAMS_A_SECOND
    device = evolving + rest.instructions / WARP_INSTRUCTIONS_A_SECOND
    print(f"The host: {host[1]:.3f} s on one thread and {host[2]:.3f} s on two")
    print(f"By Amdahl's law on {CORES}: {on_all_cores:.3f} s")
    print(f"The device: {programs:.1e} programs, {rest.instructions:.1e} other warp instructions")
    print(f"Estimated generation: {on_all_cores + device:.3f} s")
    print(f"The host's part: {on_all_cores / (on_all_cores + device):.1%}")
    print(f"Waits: {rest.waits + math.ceil(evolving / SECONDS_A_WAIT):.1f}")


if __name__ == "__main__":
    main()
