"""Time and peak memory on very many formulas and on very long tables.

Inputs are written piece by piece, because a child's peak memory starts from its parent's.
"""

import argparse
import random
import resource
import sys
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

import binary
import postfix
import random_trees
from formula import column_names, evaluate
from summary import markdown

SCORED_ROWS = 10_000
BLOCK_ROWS = 10_000
TARGET = "x0*x1/x2 + sin(x3) - 2*x4"


def write_table(path: Path, rows: int) -> None:
    """Noise in the target keeps a search from stopping early."""
    stream = np.random.default_rng(0)
    with path.open("w") as file:
        print(*column_names(random_trees.COLUMNS), "y", sep=",", file=file)
        for first in range(0, rows, BLOCK_ROWS):
            x = stream.uniform(1, 5, (min(BLOCK_ROWS, rows - first), random_trees.COLUMNS))
            y = evaluate(TARGET, x) + stream.normal(0, 0.1, len(x))
            np.savetxt(file, np.column_stack([x, y]), fmt="%.7g", delimiter=",")


def write_formulas(path: Path, count: int) -> None:
    stream, functions = random.Random(0), random_trees.FUNCTIONS
    with path.open("w") as file:
        for size in islice(random_trees.sizes(stream, functions), count):
            print(postfix.to_text(random_trees.tree(stream, size, functions)), file=file)


def measure(command: list[object]) -> tuple[Any, float, float]:
    """The command's output, its wall time and its peak memory in MB."""
    # The system keeps one peak for all children of a process, so each command gets its own parent.
    with ProcessPoolExecutor(1) as parent:
        return parent.submit(_measure, command).result()


def _measure(command: list[object]) -> tuple[Any, float, float]:
    start = time.perf_counter()
    output = binary.run(command)
    seconds = time.perf_counter() - start
    unit = 1 if sys.platform == "darwin" else 1024
    return output, seconds, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * unit / 1e6


def report(folder: Path, options: argparse.Namespace) -> Iterator[list[str]]:
    table, formulas = folder / "table.csv", folder / "formulas.txt"
    device = ["--device", "cpu", "--threads", options.threads]
    yield ["Work", "Wall time (s)", "Reading (s)", "Peak memory (MB)"]
    if options.formulas:
        write_table(table, SCORED_ROWS)
        write_formulas(formulas, options.formulas)
        scored, seconds, peak = measure(
            [options.evolute, "score", formulas, table, "--precision", 32, *device]
        )
        work = f"score, {len(scored['losses']):,} formulas x {SCORED_ROWS:,} rows"
        yield [work, f"{seconds:.2f}", "", f"{peak:.0f}"]
    for rows in options.rows:
        write_table(table, rows)
        fit, seconds, peak = measure(
            [options.evolute, "fit", table, "--time", options.time, *device]
        )
        work = f"fit --time {options.time:g}, {fit['rows']:,} rows x {random_trees.COLUMNS}"
        yield [work, f"{seconds:.2f}", f"{fit['read_seconds']:.2f}", f"{peak:.0f}"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--evolute", type=Path, default=binary.DEFAULT_PATH, help="the binary")
    parser.add_argument("--formulas", type=int, default=500_000, help="0 leaves out scoring")
    parser.add_argument("--rows", type=int, nargs="*", default=[1_000_000, 10_000_000])
    parser.add_argument("--time", type=float, default=10.0)
    parser.add_argument("--threads", type=int, default=2)
    options = parser.parse_args()
    binary.require(options.evolute)
    with tempfile.TemporaryDirectory() as folder:
        print(markdown(list(report(Path(folder), options))))


if __name__ == "__main__":
    main()
