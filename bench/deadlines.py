"""Whether each command keeps its time limit and heeds a signal, and in how much memory.

Each case runs twice: once with `--time`, and once with no near limit and a SIGINT. The time counts
from the end of reading, which `evolute inspect` measures apart.
"""

import argparse
import json
import os
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

import binary

SIGNAL_ALLOWED = 2.0


class Shape(NamedTuple):
    rows: int
    columns: int
    classes: int = 0
    # If above 0, each input is text with this many labels.
    labels: int = 0
    # Whether the target's errors persist from row to row.
    drifts: bool = False

    def __str__(self) -> str:
        inputs = f" of {self.labels} labels" if self.labels else ""
        classes = f", {self.classes} classes" if self.classes else ""
        drift = ", drifting" if self.drifts else ""
        return f"{self.rows:,} x {self.columns:,}{inputs}{classes}{drift}"


class Case(NamedTuple):
    name: str
    # DATA stands for the table.
    words: list[str]
    shape: Shape | None


class Ending(NamedTuple):
    seconds: float
    megabytes: float
    result: str


def waves(parameters: int) -> str:
    terms = (f"a{at}*sin(b{at}*x{at % 10} + c{at})" for at in range(parameters // 3))
    return " + ".join(terms)


def cases() -> Iterator[Case]:
    usual, long, wide = Shape(30_000, 10), Shape(300_000, 10), Shape(1000, 10_000)
    tables = [usual, long, Shape(3_000_000, 10), Shape(1000, 1000), wide, Shape(300_000, 10, 0, 30)]
    tables += [Shape(10_000, 10, 2), Shape(10_000, 10, 20), Shape(100_000, 100, 50)]
    for shape in tables:
        for model in ["tree", "mlp", "knn"]:
            yield Case(f"fit --model {model}", ["fit", "DATA", "--model", model], shape)
        yield Case("compare", ["compare", "DATA"], shape)
    yield Case("fit --model tree", ["fit", "DATA"], Shape(10_000_000, 10))
    yield Case("fit --model tree", ["fit", "DATA"], Shape(30_000, 10, drifts=True))
    options = [
        "--model linear-gp",
        "--loss huber",
        "--template a*f(x0,x1)+b*x2",
        "--rising x2",
        "--max-size 500",
        "--islands 1000",
        "--out model.json --report report.html",
        "--model mlp --hidden 1280,1280",
        "--model mlp --out model.json --report report.html",
        "--model knn --out model.json --report report.html",
    ]
    for flags in options:
        yield Case(f"fit {flags}", ["fit", "DATA", *flags.split()], long)
    for parameters, rows in [(9, 20_000), (99, 200_000), (9, 2_000_000)]:
        words = ["calibrate", waves(parameters), "DATA"]
        yield Case(f"calibrate, {parameters} parameters", words, Shape(rows, 10))
    for count in [200, 2000]:
        formula = f"sum(x[i]**2 - 10*cos(2*pi*x[i] - 1) for i in range({count}))"
        words = ["minimize", formula, "--var", f"x[{count}]=-5:5"]
        yield Case(f"minimize, {count:,} variables", words, None)
    for cities in [10_000, 100_000]:
        yield Case("tour", ["tour", "DATA"], Shape(cities, 1))


def write(shape: Shape, path: Path) -> None:
    """Inputs x0, x1, ... and a noisy target y that depends on a few. With one input it is a map."""
    rng = np.random.default_rng(0)
    x = rng.uniform(1, 3, (shape.columns, shape.rows))
    if shape.columns == 1:
        pl.DataFrame({"x": x[0], "y": rng.uniform(1, 3, shape.rows)}).write_csv(path)
        return
    errors = rng.normal(0, 0.2, shape.rows)
    if shape.drifts:
        x[2].sort()
        errors = np.cumsum(errors) / 50
    y = pl.Series(x[0] * np.sin(2 * x[1]) + x[2] / x[3] + errors)
    if shape.classes:
        centres = rng.uniform(1, 3, (shape.classes, 6))
        closeness = 2 * centres @ x[:6] - (centres**2).sum(axis=1, keepdims=True)
        y = "c" + pl.Series((closeness + rng.gumbel(0, 0.2, closeness.shape)).argmax(axis=0)).cast(
            str
        )
    columns = [pl.Series(column) for column in x]
    if shape.labels:
        columns = ["g" + ((each - 1) / 2 * shape.labels).cast(int).cast(str) for each in columns]
    frame = pl.DataFrame({f"x{at}": column for at, column in enumerate(columns)} | {"y": y})
    frame.write_csv(path, float_precision=5)


def summary(output: bytes) -> str:
    """Enough of the answer to show that it is one."""
    answer = json.loads(output)
    if "models" in answer:
        return ", ".join(f"{each['name']} {each['score']:.2f}" for each in answer["models"])
    names = ["accuracy", "r2", "value", "length"]
    name = next(name for name in names if answer.get(name) is not None)
    return f"{name} {answer[name]:.3g}"


def run(command: list[str], folder: Path, signal_after: float | None = None) -> Ending:
    """The seconds count from the signal if there is one, and are 0 if it ended before."""
    with (folder / "out").open("w+b") as output, (folder / "errors").open("w+") as errors:
        start = time.perf_counter()
        process = subprocess.Popen([*command, "--json"], cwd=folder, stdout=output, stderr=errors)
        peak, signalled = 0, False
        while process.poll() is None:
            status = Path(f"/proc/{process.pid}/status").read_text().partition("VmHWM:")[2].split()
            peak = int(status[0]) if status else peak
            if signal_after and not signalled and time.perf_counter() - start > signal_after:
                os.kill(process.pid, signal.SIGINT)
                start, signalled = time.perf_counter(), True
            time.sleep(0.01)
        seconds = time.perf_counter() - start if signalled or not signal_after else 0.0
        output.seek(0)
        errors.seek(0)
        if process.returncode:
            sys.exit(f"{command[1]} ended with {process.returncode}: {errors.read()}")
        return Ending(seconds, peak * 1024 / 1e6, summary(output.read()))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--evolute", type=Path, default=binary.DEFAULT_PATH, help="the binary")
    parser.add_argument("--time", type=float, default=2, help="the limit, in seconds")
    parser.add_argument(
        "--signal", type=float, default=1, help="the seconds from reading to SIGINT"
    )
    parser.add_argument("--only", default="", help="run the cases whose line holds this text")
    parser.add_argument("--tables", type=Path, help="a folder in which to keep the tables")
    options = parser.parse_args()
    evolute, allowed, late = options.evolute.resolve(), 1.25 * options.time + 1, 0
    binary.require(evolute)
    print(f"| Command | Table | Seconds of {allowed:g} | After a signal | MB | Answer |")
    print("|---|---|--:|--:|--:|---|")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for case in cases():
            label = f"{case.name} | {case.shape or ''} |"
            if options.only not in label:
                continue
            table, reading = Path(), 0.0
            if case.shape:
                table = (options.tables or folder) / ("-".join(map(str, case.shape)) + ".csv")
                if not table.exists():
                    write(case.shape, table)
                reading = binary.run([evolute, "inspect", table])["read_seconds"]
            command = [str(evolute), *(str(table) if w == "DATA" else w for w in case.words)]
            timed = run([*command, "--time", str(options.time)], folder)
            stopped = run([*command, "--time", "1000"], folder, 1.2 * reading + options.signal)
            seconds = timed.seconds - reading
            is_late = seconds > allowed or stopped.seconds > SIGNAL_ALLOWED
            late += is_late
            figures = f"{seconds:.2f} | {stopped.seconds:.2f} | {timed.megabytes:.0f}"
            print(f"| {label} {figures} | {timed.result}{' LATE' * is_late} |", flush=True)
    sys.exit(f"{late} cases were late" if late else 0)


if __name__ == "__main__":
    main()
