"""Reading a large CSV file beside pyarrow, on the same threads, with the values checked."""

import argparse
import io
import math
import multiprocessing
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np

import binary
from scale import measure
from summary import markdown

# Rows that are written again and again, since formatting a gigabyte takes minutes.
BLOCK_ROWS = 100_000


def numbers(digits: str) -> Callable[[], str]:
    def block() -> str:
        text, values = io.StringIO(), np.random.default_rng(0).normal(0, 100, (BLOCK_ROWS, 10))
        np.savetxt(text, values, fmt=digits, delimiter=",")
        return text.getvalue()

    return block


def mixed() -> str:
    rng = np.random.default_rng(0)
    sites = rng.choice(["north", "south", "east", "west"], BLOCK_ROWS)
    days = np.datetime64("2000-01-01") + rng.integers(0, 9000, BLOCK_ROWS)
    rows = zip(
        sites, days, rng.integers(0, 10**6, BLOCK_ROWS), numbers("%.7g")().split(), strict=True
    )
    return "".join(f"{site},{day},{count},{rest}\n" for site, day, count, rest in rows)


KINDS = {
    "10 columns of 7 digits": numbers("%.7g"),
    "10 columns of 17 digits": numbers("%.17g"),
    "a category, a date and 11 numbers": mixed,
}


def write(path: Path, kind: str, megabytes: int) -> None:
    block = KINDS[kind]()
    with path.open("w") as file:
        print(*(f"c{at}" for at in range(block.split()[0].count(",") + 1)), sep=",", file=file)
        for _ in range(math.ceil(megabytes * 1e6 / len(block))):
            file.write(block)


def by_pyarrow(path: Path, threads: int) -> tuple[float, int, dict[str, Any]]:
    """The seconds in `read_csv` alone, the rows, and the range of the last column."""
    import pyarrow.compute
    import pyarrow.csv

    pyarrow.set_cpu_count(threads)
    start = time.perf_counter()
    table = pyarrow.csv.read_csv(path)
    seconds = time.perf_counter() - start
    return seconds, table.num_rows, pyarrow.compute.min_max(table.columns[-1]).as_py()


def apart(work: Callable[..., Any], *arguments: object) -> Any:
    """In a fresh process, which leaves this one small."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        return process.submit(work, *arguments).result()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--evolute", type=Path, default=binary.DEFAULT_PATH, help="the binary")
    parser.add_argument("--megabytes", type=int, default=1000)
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--turns", type=int, default=3, help="the fastest counts")
    options = parser.parse_args()
    binary.require(options.evolute)
    lines = [["Table", "pyarrow, s", "Evolute, s", "Ratio", "Peak memory over the columns"]]
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "table.csv"
        for kind in KINDS:
            apart(write, path, kind, options.megabytes)
            theirs, ours, peak = math.inf, math.inf, 0.0
            for _ in range(options.turns):
                seconds, rows, span = apart(by_pyarrow, path, options.threads)
                found, _, megabytes = measure(
                    [options.evolute, "inspect", path, "--threads", options.threads]
                )
                last = found["columns"][-1]
                if (found["rows"], last["min"], last["max"]) != (rows, span["min"], span["max"]):
                    raise SystemExit(f"the readers disagree on {kind}")
                theirs, ours = min(theirs, seconds), min(ours, found["read_seconds"])
                peak = max(peak, megabytes * 1e6 / (8 * rows * len(found["columns"])))
            cells = (f"{theirs:.2f}", f"{ours:.2f}", f"{theirs / ours:.2f}x", f"{peak:.2f}")
            lines.append([kind, *cells])
    print(markdown(lines))


if __name__ == "__main__":
    main()
