"""Whether killed runs lose anything, what checkpoints cost, and a long search's memory (Linux).

The tables are made here, so this needs only NumPy and the binary.
"""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np

import binary
from device_search import table

NETWORK = ["--model", "mlp", "--validation", 0]
RASTRIGIN = "sum((x[i] - 1)**2 - 10*cos(2*pi*(x[i] - 1)) for i in range(100))"


def commands(options: argparse.Namespace, data: Path) -> dict[str, list[Any]]:
    """Runs of some seconds each, with their limits."""
    fit = [options.evolute, "fit", data]
    minimize = [options.evolute, "minimize", RASTRIGIN, "--var", "x[100]=-5:5"]
    runs = {
        "search": [*fit, "--generations", round(400 * options.length)],
        "optimiser": [*minimize, "--max-evaluations", round(2_000_000 * options.length)],
        "network": [*fit, *NETWORK, "--generations", round(300 * options.length)],
    }
    return {name: [*runs[name], "--threads", options.threads] for name in options.runs}


def answer(command: list[Any], folder: Path) -> Any:
    """All of the result that does not depend on the clock."""
    if command[1] == "minimize":
        return binary.run(command) | {"seconds": None}
    binary.run([*command, "--out", folder / "model.json"])
    return json.loads((folder / "model.json").read_text())


def stamp(file: Path) -> int | None:
    return file.stat().st_mtime_ns if file.exists() else None


def kills(options: argparse.Namespace, folder: Path, data: Path) -> None:
    rng, lost = np.random.default_rng(0), False
    for name, command in commands(options, data).items():
        start = time.monotonic()
        unbroken = answer(command, folder)
        step, file = (time.monotonic() - start) / options.kills, folder / name
        command += ["--checkpoint", file, "--checkpoint-every", 0.001, "--resume"]
        states = set()
        for kill in range(options.kills):
            before, quiet = stamp(file), subprocess.DEVNULL
            with subprocess.Popen(list(map(str, command)), stdout=quiet, stderr=quiet) as process:
                # Most wait for a first write, or few kills would fall after the start.
                while kill % 5 and stamp(file) == before and process.poll() is None:
                    time.sleep(0.001)
                time.sleep(rng.uniform(0, step))
                if process.poll() is not None:
                    sys.exit(f"the {name} ended before kill {kill + 1}: give a larger --length")
                process.kill()
            states.add(stamp(file))
        same = answer(command, folder) == unbroken
        lost |= not same
        print(
            f"{name}: {options.kills} kills, {len(states - {None})} different checkpoints;", end=" "
        )
        print("the same result" if same else "ANOTHER RESULT")
    sys.exit(lost)


def timed(command: list[Any], file: Path) -> tuple[float, int]:
    """The seconds that a new run takes, and the writes of `file` that were seen meanwhile."""
    file.unlink(missing_ok=True)
    start, stamps = time.monotonic(), set()
    with subprocess.Popen(list(map(str, command)), stdout=subprocess.DEVNULL) as process:
        while process.poll() is None:
            stamps.add(stamp(file))
            time.sleep(0.002)
    if process.returncode:
        sys.exit(f"exit status {process.returncode}")
    return time.monotonic() - start, len(stamps - {None})


def overhead(options: argparse.Namespace, folder: Path, data: Path) -> None:
    """Writes are timed where they are frequent, since at the default they are lost in the noise."""
    for name, command in commands(options, data).items():
        file = folder / name
        often = [*command, "--checkpoint", file, "--checkpoint-every", options.every]
        turns = [(timed(command, file), timed(often, file)) for _ in range(options.turns)]
        (plain, _), (seconds, writes) = (min(each) for each in zip(*turns, strict=True))
        each, size = (seconds - plain) / writes, file.stat().st_size / 1e6
        print(f"{name}: {plain:.2f} s, and {seconds:.2f} s with {writes} writes ({size:.2f} MB):")
        print(f"  {1e3 * each:.1f} ms each, or {each / 30:.3%} at the default of 30 s")


def memory(options: argparse.Namespace, folder: Path, data: Path) -> None:
    file, tenth = folder / "search", options.time / 10
    command = [options.evolute, "fit", data, "--time", options.time, "--threads", options.threads]
    command += ["--checkpoint", file, "--json"]
    with subprocess.Popen(list(map(str, command)), stdout=subprocess.PIPE) as process:
        start = time.monotonic()
        for part in range(1, 11):
            samples = []
            while time.monotonic() - start < min(part * tenth, options.time - 1):
                status = Path(f"/proc/{process.pid}/status").read_text()
                samples.append(int(status.split("VmRSS:")[1].split()[0]) / 1e3)
                time.sleep(0.2)
            resident = f"median {statistics.median(samples):.0f} MB, most {max(samples):.0f} MB"
            size = file.stat().st_size / 1e6
            print(f"to {part * tenth:5.0f} s: {resident}; checkpoint {size:.1f} MB", flush=True)
        fit = json.loads(process.communicate()[0])
    print(f"{fit['generations']} generations, {fit['formulas_tried']} formulas, R2 {fit['r2']:.4f}")


def main() -> None:
    measures = {each.__name__: each for each in (kills, overhead, memory)}
    runs = ["search", "optimiser", "network"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("measure", choices=measures)
    parser.add_argument("--runs", nargs="+", choices=runs, default=runs)
    parser.add_argument("--length", type=float, default=1.0, help="a factor on each run's limit")
    parser.add_argument("--kills", type=int, default=50)
    parser.add_argument("--every", type=float, default=0.005, help="seconds, for overhead")
    parser.add_argument("--turns", type=int, default=3, help="of which the fastest counts")
    parser.add_argument("--time", type=float, default=1200.0, help="seconds, for memory")
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--evolute", type=Path, default=binary.DEFAULT_PATH, help="the binary")
    options = parser.parse_args()
    binary.require(options.evolute)
    with tempfile.TemporaryDirectory() as folder:
        data = Path(folder, "table.csv")
        binary.write_table(data, *table(5000, np.random.default_rng(0)))
        measures[options.measure](options, Path(folder), data)


if __name__ == "__main__":
    main()
