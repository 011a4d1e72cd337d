"""The scoring benchmark: `evolute score` beside Operon on the same random trees, in float32."""

import argparse
import random
import sys
import tempfile
import time
from collections import defaultdict
from itertools import islice
from pathlib import Path

import numpy as np

import binary
import postfix
import random_trees
from formula import Array, evaluate
from operon_scorer import OperonScorer
from postfix import Token
from summary import markdown

OPERATOR_SETS = {"arithmetic": [], "functions": random_trees.FUNCTIONS}
PROBE_ROWS = 256
CHECKED_TREES = 200
TOLERANCE = 1e-3


def finite_trees(count: int, functions: list[str], x: Array, seed: int) -> list[list[Token]]:
    """Trees whose squares fit float32 on the first rows: giving up early on NaN is not speed."""
    stream = random.Random(seed)

    def draw(size: int) -> list[Token]:
        while True:
            tree = random_trees.tree(stream, size, functions)
            if (np.abs(evaluate(postfix.to_text(tree), x[:PROBE_ROWS])) < 1e15).all():
                return tree

    return [draw(size) for size in islice(random_trees.sizes(stream, functions), count)]


def check(
    formulas: list[str], losses: list[float | None], operon: OperonScorer, x: Array, y: Array
) -> tuple[dict[str, str], bool]:
    """Compares a sample of losses, and says whether Evolute's are as good as Operon's.

    Near a pole float32 cannot match float64, so neither tool agrees with NumPy on every tree.
    """
    sample = formulas[:CHECKED_TREES]
    with np.errstate(all="ignore"):
        exact = np.array([np.mean((evaluate(text, x) - y) ** 2) for text in sample])
        theirs = np.array([np.mean((operon.values(i) - y) ** 2) for i in range(len(sample))])
    ours = np.array(losses[: len(sample)], dtype=np.float64)

    def agreeing(first: Array, second: Array) -> int:
        neither = ~np.isfinite(first) & ~np.isfinite(second)
        return int(np.sum(np.isclose(first, second, rtol=TOLERANCE, atol=0) | neither))

    pairs = {
        "Evolute and NumPy": agreeing(ours, exact),
        "Operon and NumPy": agreeing(theirs, exact),
        "Evolute and Operon": agreeing(ours, theirs),
    }
    cells = {f"Losses that agree: {pair}": f"{n}/{len(sample)}" for pair, n in pairs.items()}
    needed = max(len(sample) / 2, 0.95 * agreeing(theirs, exact))
    return cells, agreeing(ours, exact) >= needed


def measure(
    functions: list[str], folder: Path, options: argparse.Namespace
) -> tuple[dict[str, str], bool]:
    # Rounded to float32, so that all three evaluators start from the same numbers.
    shape = (options.rows, random_trees.COLUMNS + 1)
    table = np.random.default_rng(options.seed).uniform(0.5, 2, shape).astype(np.float32)
    x, y = table[:, :-1].astype(np.float64), table[:, -1].astype(np.float64)
    trees = finite_trees(options.formulas, functions, x, options.seed)
    formulas = [postfix.to_text(tree) for tree in trees]
    (folder / "formulas.txt").write_text("\n".join(formulas) + "\n")
    binary.write_table(folder / "table.csv", x, y)
    command = [options.evolute, "score", folder / "formulas.txt", folder / "table.csv"]
    command += ["--precision", 32, "--device", options.device]
    operon = OperonScorer(trees, x)

    # The tools take turns, so that a slow spell of the machine falls on both.
    times: dict[str, list[float]] = defaultdict(list)
    for _ in range(options.repeats):
        times["Operon"].append(operon.seconds())
        start = time.perf_counter()
        scored = binary.run([*command, "--threads", 1])
        times["Evolute, whole process"].append(time.perf_counter() - start)
        times["Evolute, backend"].append(scored["seconds"])
        times["Evolute, backend, 2 threads"].append(
            binary.run([*command, "--threads", 2])["seconds"]
        )

    node_rows = sum(map(len, trees)) * options.rows
    speed = {name: node_rows / min(seconds) / 1e9 for name, seconds in times.items()}
    ratios = {
        "Backend / Operon": speed["Evolute, backend"] / speed["Operon"],
        "Whole process / Operon": speed["Evolute, whole process"] / speed["Operon"],
        "2 threads / 1": speed["Evolute, backend, 2 threads"] / speed["Evolute, backend"],
    }
    agreement, passed = check(formulas, scored["losses"], operon, x, y)
    return {
        "Device": scored["device"],
        **{f"{name} (G node-rows/s)": f"{value:.2f}" for name, value in speed.items()},
        **{name: f"{value:.2f}x" for name, value in ratios.items()},
        "Finite losses": f"{np.mean([loss is not None for loss in scored['losses']]):.1%}",
        **agreement,
    }, passed


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--evolute", type=Path, default=binary.DEFAULT_PATH, help="the binary")
    parser.add_argument("--operators", choices=OPERATOR_SETS, help="one set instead of both")
    parser.add_argument("--formulas", type=int, default=20_000)
    parser.add_argument("--rows", type=int, default=100_000)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--repeats", type=int, default=3, help="the best time counts")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    binary.require(options.evolute)

    sets = [options.operators] if options.operators else list(OPERATOR_SETS)
    with tempfile.TemporaryDirectory() as folder:
        measured = [measure(OPERATOR_SETS[name], Path(folder), options) for name in sets]
    columns, passed = zip(*measured, strict=True)
    head = [f"{options.formulas:,} formulas x {options.rows:,} rows", *sets]
    print(markdown([head, *([row, *(column[row] for column in columns)] for row in columns[0])]))
    if not all(passed):
        sys.exit("too few of Evolute's losses agree with NumPy's, so these times mean nothing")


if __name__ == "__main__":
    main()
