"""Estimates a follower's generation on an H100 with 16 cores, on a machine with no card.

The stand-in for CUDA counts the waits and the warps' instructions. The host's work is timed here.
"""

import argparse
import json
import math
import os
import tempfile
from collections.abc import Callable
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
# This is assumed, and is below what the count of instructions allows.
PROGRAMS_A_SECOND = 1e8
# An evolution waits for the device this often.
SECONDS_A_WAIT = 0.2
# A launch holds this many instructions x rows, which a card should do in well under 0.1 s.
LAUNCH_WORK = 2 * 10**10
# A follower works once in so many generations.
PACE = 16
# It then breeds as many children as the CPU does in so many.
SCALE = math.ceil(WIDTH / 256)


@dataclass
class Totals:
    """Sums over some generations of a follower."""

    # The host's seconds on one thread, for work that every core can share and for all the rest.
    shared_seconds: float
    serial_seconds: float = 0
    waits: float = 0
    instructions: float = 0
    programs: float = 0


def on_the_stand_in(fit: list[object]) -> Totals:
    """All but the work of `programs`, whose evolution would take hours there."""
    with tempfile.TemporaryDirectory() as folder:
        log = Path(folder, "log")
        words = [*fit, "--device", "cuda", "--without", "programs"]
        result = binary.run([STAND_IN, "--log", log, *words])
        events = [json.loads(line) for line in log.read_text().splitlines()]
    events = [event for event in events if event["thread"] == "follower"]
    launches = [event for event in events if event["event"] == "launch"]
    host = result["profile"]["follower"] - sum(launch["seconds"] for launch in launches)
    breeding = result["profile"]["variation"] * SCALE / (SCALE + PACE)
    return Totals(
        shared_seconds=breeding,
        serial_seconds=host - breeding,
        waits=sum(event["event"] == "synchronize" for event in events),
        instructions=sum(launch["warp_instructions"] for launch in launches),
    )


def on_the_twin(fit: list[object]) -> Totals:
    """The work of `programs`."""
    result = binary.run([*fit, "--breadth", BREADTH, "--without", "wide-scan"])
    return Totals(
        shared_seconds=result["profile"]["programs"] - result["profile"]["evolve"],
        programs=result["yields"]["programs"]["screened"],
    )


def per_generation(
    measure: Callable[[list[object]], Totals], fit: list[object], turns: int
) -> Totals:
    """The difference of two runs, which leaves out the follower's start."""
    few, many = (measure([*fit, "--generations", count * PACE]) for count in (1, 1 + turns))
    return Totals(*((vars(many)[name] - value) / turns for name, value in vars(few).items()))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--turns", type=int, default=1, help="the generations that are measured")
    parser.add_argument("--evolute", type=Path, default=binary.DEFAULT_PATH, help="the binary")
    options = parser.parse_args()
    binary.require(options.evolute)
    # A scan at the full breadth is too slow on the stand-in, and is a hundredth of a generation.
    os.environ["EVOLUTE_FAULT"] = f"width={WIDTH},breadth=2,launch-work={LAUNCH_WORK}"
    x = np.random.default_rng(0).uniform(1, 5, (2000, 6))
    with tempfile.TemporaryDirectory() as folder:
        table = Path(folder, "table.csv")
        binary.write_table(table, x, evaluate(LAW, x))
        fit: list[object] = [options.evolute, "fit", table, "--profile", "--threads", 1]
        rest = per_generation(on_the_stand_in, fit, options.turns)
        twin = per_generation(on_the_twin, fit, options.turns)
    shared = rest.shared_seconds + twin.shared_seconds
    on_all_cores = rest.serial_seconds + shared / CORES
    evolving = twin.programs / PROGRAMS_A_SECOND
    device = evolving + rest.instructions / WARP_INSTRUCTIONS_A_SECOND
    print(f"The host: {shared:.3f} s to share, and {rest.serial_seconds:.3f} s taken as serial")
    print(
        f"The device: {twin.programs:.1e} programs, {rest.instructions:.1e} other warp instructions"
    )
    print(f"Estimated generation: {on_all_cores + device:.3f} s")
    print(f"The host's part: {on_all_cores / (on_all_cores + device):.1%}")
    print(f"Waits: {rest.waits + math.ceil(evolving / SECONDS_A_WAIT):.1f}")


if __name__ == "__main__":
    main()
